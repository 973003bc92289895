package graph

import (
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// elementwise is an op that applies a function to broadcast inputs.
type elementwise struct {
	name  string
	arity int
	fn    device.Func
	// work maps the inputs' common dtype to the one that fn computes in. Nil keeps it.
	work func(tensor.DType) tensor.DType
	// keeps reports dtypes on which the op changes nothing, though fn does not take them.
	keeps func(tensor.DType) bool
	// emit, if not nil, stands for one call of fn.
	emit func(e *lower.Expr, in []lower.Ref) lower.Ref

	partial partial // nil if the op is piecewise constant
	adjoint adjoint // nil if it is linear in no input
}

// elementwiseOps is the table of elementwise ops, from which package typed is generated too.
var elementwiseOps []*elementwise

func row(op elementwise) *elementwise {
	elementwiseOps = append(elementwiseOps, &op)
	return &op
}

var (
	opAdd     = row(elementwise{name: "add", arity: 2, fn: device.Add})
	opSub     = row(elementwise{name: "sub", arity: 2, fn: device.Sub})
	opMul     = row(elementwise{name: "mul", arity: 2, fn: device.Mul})
	opDiv     = row(elementwise{name: "div", arity: 2, fn: device.Div, work: quotient})
	opPow     = row(elementwise{name: "pow", arity: 2, fn: device.Pow, work: numeric})
	opMaximum = row(elementwise{name: "maximum", arity: 2, fn: device.Max})
	opMinimum = row(elementwise{name: "minimum", arity: 2, fn: device.Min})
	opClamp   = row(elementwise{name: "clamp", arity: 3, fn: device.Min, emit: clamp})
	opSelect  = row(elementwise{name: "select", arity: 3, fn: device.Select})

	opEqual        = row(elementwise{name: "equal", arity: 2, fn: device.Equal})
	opNotEqual     = row(elementwise{name: "not_equal", arity: 2, fn: device.NotEqual})
	opLess         = row(elementwise{name: "less", arity: 2, fn: device.Less})
	opLessEqual    = row(elementwise{name: "less_equal", arity: 2, fn: device.LessEqual})
	opGreater      = row(elementwise{name: "greater", arity: 2, fn: device.Less, emit: reversed(device.Less)})
	opGreaterEqual = row(elementwise{name: "greater_equal", arity: 2, fn: device.LessEqual, emit: reversed(device.LessEqual)})

	opNeg  = row(elementwise{name: "neg", arity: 1, fn: device.Neg})
	opConj = row(elementwise{name: "conj", arity: 1, fn: device.Conj, keeps: isReal})
	opReal = row(elementwise{name: "real", arity: 1, fn: device.Real, keeps: isReal})
	opImag = row(elementwise{name: "imag", arity: 1, fn: device.Imag, keeps: isReal, emit: imaginary})
	opAbs  = row(elementwise{name: "abs", arity: 1, fn: device.Abs, keeps: func(d tensor.DType) bool { return d == tensor.Bool }})
	opSign = row(elementwise{name: "sign", arity: 1, fn: device.Sign})

	opExp   = row(elementwise{name: "exp", arity: 1, fn: device.Exp, work: floating})
	opExpm1 = row(elementwise{name: "expm1", arity: 1, fn: device.Expm1, work: floating})
	opLog   = row(elementwise{name: "log", arity: 1, fn: device.Log, work: floating})
	opLog1p = row(elementwise{name: "log1p", arity: 1, fn: device.Log1p, work: floating})
	opSin   = row(elementwise{name: "sin", arity: 1, fn: device.Sin, work: floating})
	opCos   = row(elementwise{name: "cos", arity: 1, fn: device.Cos, work: floating})
	opTanh  = row(elementwise{name: "tanh", arity: 1, fn: device.Tanh, work: floating})
	opSqrt  = row(elementwise{name: "sqrt", arity: 1, fn: device.Sqrt, work: floating})
	opRsqrt = row(elementwise{name: "rsqrt", arity: 1, fn: device.Rsqrt, work: floating})
)

// opTanhSlope takes x and tanh(x), and gives the derivative. Only rules apply it.
var opTanhSlope = &elementwise{name: "tanh_slope", arity: 2, fn: device.Tanh, emit: tanhSlope}

func isReal(d tensor.DType) bool { return !d.IsComplex() && !d.IsUserDefined() }

func floating(d tensor.DType) tensor.DType { return tensor.Promote(d, tensor.Float32) }

func quotient(d tensor.DType) tensor.DType { return floating(numeric(d)) }

func numeric(d tensor.DType) tensor.DType {
	if d == tensor.Bool {
		return tensor.Int32
	}
	return d
}

func clamp(e *lower.Expr, in []lower.Ref) lower.Ref {
	return e.Apply(device.Min, e.Apply(device.Max, in[0], in[1]), in[2])
}

// tanhSlope is the square of exp(-x) * (1 + tanh(x)), with x turned to the right of the
// imaginary axis. 1 - tanh(x)² would cancel.
func tanhSlope(e *lower.Expr, in []lower.Ref) lower.Ref {
	x, y := in[0], in[1]
	if x.DType.IsComplex() {
		onLeft := e.Apply(device.Less, e.Apply(device.Real, x), e.Zero(x.DType.Real()))
		x, y = e.Apply(device.Select, onLeft, e.Apply(device.Neg, x), x), e.Apply(device.Select, onLeft, e.Apply(device.Neg, y), y)
	} else {
		x, y = e.Apply(device.Abs, x), e.Apply(device.Abs, y)
	}
	decay := e.Apply(device.Exp, e.Apply(device.Neg, x))
	sech := e.Apply(device.Add, decay, e.Apply(device.Mul, decay, y))
	return e.Apply(device.Mul, sech, sech)
}

func reversed(f device.Func) func(*lower.Expr, []lower.Ref) lower.Ref {
	return func(e *lower.Expr, in []lower.Ref) lower.Ref { return e.Apply(f, in[1], in[0]) }
}

func imaginary(e *lower.Expr, in []lower.Ref) lower.Ref {
	if isReal(in[0].DType) {
		return e.Zero(in[0].DType)
	}
	return e.Apply(device.Imag, in[0])
}

func (op *elementwise) Name() string { return op.name }

func (*elementwise) Attrs() []Attr { return nil }

// conditions is the number of leading inputs that take no part in promotion.
func (op *elementwise) conditions() int {
	if op.fn == device.Select {
		return 1
	}
	return 0
}

// dtypes returns the dtype that the op computes in and that of its result, which
// is 0 if it does not take the inputs' common dtype.
func (op *elementwise) dtypes(common tensor.DType) (work, result tensor.DType) {
	if op.keeps != nil && op.keeps(common) {
		return common, common
	}
	if work = common; op.work != nil {
		work = op.work(common)
	}
	return work, op.fn.Result(work)
}

func (op *elementwise) Infer(in []Meta) ([]Meta, error) {
	if err := checkCount(in, op.arity, op.arity); err != nil {
		return nil, err
	}
	if op.conditions() > 0 && in[0].DType != tensor.Bool {
		return nil, errorf(tensor.ErrDType, "the condition must be bool; compare it with something first")
	}
	common, err := promote(in[op.conditions():])
	if err != nil {
		return nil, err
	}
	var out Meta
	if _, out.DType = op.dtypes(common); out.DType == 0 {
		return nil, errorf(tensor.ErrDType, "it is not defined for %v", common)
	}
	for _, m := range in {
		if out.Extents, err = broadcastShapes(out.Extents, m.Extents); err != nil {
			return nil, err
		}
	}
	return []Meta{out}, nil
}

func promote(in []Meta) (tensor.DType, error) {
	dtype := in[0].DType
	for _, m := range in {
		if dtype = tensor.Promote(dtype, m.DType); dtype == 0 {
			return 0, errorf(tensor.ErrDType, "%v and %v do not mix", in[0].DType, m.DType)
		}
	}
	return dtype, nil
}

// broadcastShapes lines two shapes up on the right. The result may be one of them.
func broadcastShapes(a, b []Extent) ([]Extent, error) {
	long, short := a, b
	if len(b) > len(a) {
		long, short = b, a
	}
	if slices.EqualFunc(long[len(long)-len(short):], short, func(x, y Extent) bool { n, fixed := y.Int(); return fixed && x.is(n) }) {
		return long, nil
	}
	long = slices.Clone(long)
	for i, y := range short {
		x := &long[len(long)-len(short)+i]
		both, ok := x.Broadcast(y)
		if !ok {
			return nil, errorf(tensor.ErrShape, "sizes %v and %v do not broadcast", *x, y)
		}
		*x = both
	}
	return long, nil
}

// Fuses implements lower.Elementwise. An integer power has a kernel of its own so
// that its failure can be traced to its line.
func (op *elementwise) Fuses(out tensor.DType) bool {
	return !out.IsUserDefined() && (op.fn != device.Pow || !out.IsInteger())
}

// Emit implements lower.Elementwise.
func (op *elementwise) Emit(e *lower.Expr, in []lower.Ref) lower.Ref {
	in = slices.Clone(in)
	args := in[op.conditions():]
	common := args[0].DType
	for _, arg := range args {
		common = tensor.Promote(common, arg.DType)
	}
	work, _ := op.dtypes(common)
	for i := range args {
		args[i] = e.Cast(args[i], work)
	}
	switch {
	case op.emit != nil:
		return op.emit(e, in)
	case op.keeps != nil && op.keeps(work):
		return in[0]
	}
	return e.Apply(op.fn, in...)
}

func (op *elementwise) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerElementwise(op, b, in, out[0].Shape)
}

func lowerElementwise(op lower.Elementwise, b *lower.Builder, in []lower.Array, shape []int) []lower.Array {
	e := b.Expr(shape)
	refs := make([]lower.Ref, len(in))
	for i, a := range in {
		refs[i] = e.Load(a)
	}
	return []lower.Array{e.Store(op.Emit(e, refs))}
}

// apply gives each weak scalar the precision of the other inputs.
func (op *elementwise) apply(inputs ...*Value) *Value {
	if failed := firstFailure(op.name, inputs); failed != nil {
		return failed
	}
	args := inputs[op.conditions():]
	allWeak := !slices.ContainsFunc(inputs, func(v *Value) bool { return !v.weak })
	var strong tensor.DType
	for _, v := range args {
		if v.DType().IsUserDefined() {
			return Apply(op, inputs...)
		}
		if !v.weak {
			strong = tensor.Promote(max(strong, tensor.Bool), v.DType())
		}
	}
	if slices.ContainsFunc(args, func(v *Value) bool { return v.weak && op.outgrows(v, strong) }) {
		return op.applyWidened(inputs, strong)
	}
	for i, v := range args {
		if !v.weak || strong == 0 {
			continue
		}
		dtype := weakDType(strong, v.DType())
		if op.fn == device.Div {
			dtype = quotient(dtype)
		}
		if dtype == v.DType() {
			continue
		}
		if n, _ := v.data.At(); dtype == tensor.Int32 && v.DType() == tensor.Int64 && (n.(int64) < math.MinInt32 || n.(int64) > math.MaxInt32) {
			return fail(op.name, metas(inputs), errorf(tensor.ErrDType, "the constant %d does not fit in int32", n))
		}
		t, err := v.data.Cast(dtype)
		if err != nil {
			return fail(op.name, metas(inputs), err)
		}
		args[i] = v.asLiteral(t, false)
	}
	result := Apply(op, inputs...)
	if result.err == nil && allWeak {
		return result.asLiteral(result.data, true)
	}
	return result
}

// weakDType returns the dtype of a weak scalar beside inputs of dtype strong.
func weakDType(strong, weak tensor.DType) tensor.DType {
	switch {
	case weak == tensor.Int64 && strong != tensor.Bool, weak == tensor.Float64 && strong == floating(strong):
		return strong
	case weak == tensor.Complex128 && strong.Real() == tensor.Float32:
		return tensor.Complex64
	}
	return tensor.Promote(strong, weak)
}
