package lower

import (
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// shortSum is the longest floating-point sum for which the order of the terms
// matters too little to forgo the back end's fastest kernel.
const shortSum = 256

// Expr collects elementwise functions over one shape into one kernel.
type Expr struct {
	b        *Builder
	shape    []int
	operands []Array
	terms    []device.Term // whose Args are the ids of Refs
}

// Ref is a value of an Expr.
type Ref struct {
	DType tensor.DType
	id    int // the index of a term, or the complement of that of an operand
}

// Expr starts an expression.
func (b *Builder) Expr(shape []int) *Expr { return &Expr{b: b, shape: shape} }

// Load returns the value of an array that broadcasts to the expression's shape.
func (e *Expr) Load(a Array) Ref {
	a = a.Broadcast(e.shape, nil)
	i := slices.IndexFunc(e.operands, func(o Array) bool {
		return o.buffer == a.buffer && o.offset == a.offset && slices.Equal(o.Strides, a.Strides) && !a.DType.IsUserDefined()
	})
	if i < 0 {
		i, e.operands = len(e.operands), append(e.operands, a)
	}
	return Ref{a.DType, ^i}
}

// Zero returns 0.
func (e *Expr) Zero(dtype tensor.DType) Ref {
	zero, err := tensor.Zeros(dtype)
	if e.b.Fail(err); err != nil {
		return Ref{}
	}
	return e.Load(e.b.Static(zero))
}

// Apply returns f of arguments that it takes.
func (e *Expr) Apply(f device.Func, args ...Ref) Ref {
	return e.term(f, f.Result(args[len(args)-1].DType), args...)
}

// Cast returns r in another dtype.
func (e *Expr) Cast(r Ref, dtype tensor.DType) Ref {
	if r.DType == dtype {
		return r
	}
	return e.term(device.Cast, dtype, r)
}

func (e *Expr) term(f device.Func, dtype tensor.DType, args ...Ref) Ref {
	t := device.Term{Func: f, DType: dtype, Args: make([]int, len(args))}
	for i, arg := range args {
		t.Args[i] = arg.id
	}
	e.terms = append(e.terms, t)
	return Ref{dtype, len(e.terms) - 1}
}

// Store returns the array of r's values.
func (e *Expr) Store(r Ref) Array { return e.Reduce(r, 0, nil) }

// Reduce returns the array of r's values combined by f along distinct axes.
func (e *Expr) Reduce(r Ref, f device.Func, axes []int) Array {
	if r.id < 0 && len(axes) == 0 {
		return e.operands[^r.id]
	}
	kept, shape := make([]int, 0, len(e.shape)), make([]int, 0, len(e.shape))
	for axis, size := range e.shape {
		if !slices.Contains(axes, axis) {
			kept, shape = append(kept, axis), append(shape, size)
		}
	}
	dst := e.b.New(r.DType, shape)
	spread := dst.Broadcast(e.shape, kept)
	if r.id < 0 && f == device.Add && e.plainSum(dst, spread, e.operands[^r.id], axes) {
		return dst
	}
	e.launch(dst, spread, r, f, axes)
	return dst
}

// StoreIn writes r's values to dst, which has r's dtype and the expression's shape.
func (e *Expr) StoreIn(dst Array, r Ref) { e.launch(dst, dst, r, 0, nil) }

// launch adds the kernel. Spread is dst, broadcast to the expression's shape.
func (e *Expr) launch(dst, spread Array, r Ref, f device.Func, axes []int) {
	m := device.Map{Shape: e.shape, Reduce: f, Reduced: axes, Strides: spread.Strides}
	operands, terms := e.operands, e.terms[:max(r.id+1, 0)]
	if r.id < 0 {
		operands = operands[^r.id:][:1]
	}
	key := AppendInts(append(make([]byte, 0, keyBytes), 'm'), int(f), len(e.shape), len(axes), len(operands), len(terms))
	key = AppendInts(AppendInts(AppendInts(key, e.shape...), axes...), spread.Strides...)
	m.Operands, m.Terms = make([]device.Operand, 0, len(operands)), make([]device.Term, 0, len(terms))
	for _, a := range operands {
		m.Operands, key = append(m.Operands, device.Operand{DType: a.DType, Strides: a.Strides}), AppendInts(key, a.Strides...)
	}
	for _, t := range terms {
		t.Args = slices.Clone(t.Args)
		for i, id := range t.Args {
			if t.Args[i] = len(operands) + id; id < 0 {
				t.Args[i] = ^id
			}
		}
		m.Terms, key = append(m.Terms, t), AppendInts(AppendInts(key, int(t.Func), int(t.DType)), t.Args...)
	}
	e.b.launch(key, func() (device.Kernel, error) { return e.b.Backend.Map(m) }, append(append(make([]Array, 0, 4), dst), operands...)...)
}

// plainSum sums an operand with the contraction kernels, if that is accurate enough.
func (e *Expr) plainSum(dst, spread, src Array, axes []int) bool {
	var p dotgeneral.Problem
	for axis, x := range copyAxes(spread, src) {
		if slices.Contains(axes, axis) {
			p.Summed = append(p.Summed, x)
		} else {
			p.Kept = append(p.Kept, x)
		}
	}
	rounds := device.Div.Result(src.DType) != 0
	if rounds && dotgeneral.Count(p.Summed) > shortSum {
		return false
	}
	e.b.Sum(p, dst, src)
	return true
}
