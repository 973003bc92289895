package graph

import (
	"errors"
	"reflect"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// maxRank bounds the rank of a symbolic input, far above any use.
const maxRank = 1 << 20

// Eager returns a value whose operations are computed at once on backend. If that is
// nil, they are computed on t's device, or on cpu.Default() if t is on the host. An
// operation on several eager values uses the first back end among them, and fails
// with tensor.ErrDevice unless all are in its memory or follow from [Scalar] alone.
// Combined with a traced value, an eager one acts like [Data].
//
// The value shares t's memory, and so does a view of it, such as its transpose: writing to t
// changes them. A history that is kept for later derivatives has a copy of its own.
func Eager(backend device.Backend, t *tensor.Tensor) *Value {
	if !t.DType().Valid() {
		return fail("eager", nil, tensor.ErrNil)
	}
	if backend != nil && !reflect.ValueOf(backend).Comparable() {
		return fail("eager", nil, errors.New("the back end is not comparable; pass a pointer to it"))
	}
	if backend == nil {
		backend = device.Of(t)
	}
	t, err := lower.Place(backend, t)
	if err != nil {
		return fail("eager", nil, err)
	}
	v := eager(backend, t)
	if !v.isConstant() {
		v.borrowed = v.node.id
	}
	return v
}

func eager(backend device.Backend, t *tensor.Tensor) *Value {
	v := newNode(nil, nil, nil, 1)[0]
	v.data, v.backend = t, backend
	return v
}

// Backend returns the back end of an eager value, as [Eager] chose it: nil stands
// for the default.
func (v *Value) Backend() device.Backend {
	if v == nil {
		return nil
	}
	return v.backend
}

// Input returns a placeholder of a fixed shape, to be bound when a program runs.
func Input(dtype tensor.DType, shape ...int) *Value {
	if _, err := strided.Count(shape, dtype.Size()); err != nil {
		return fail("input", nil, err)
	}
	return leaf(MetaOf(tensor.Spec{DType: dtype, Shape: shape}), nil)
}

// seed returns a placeholder for a derivative of a value of a concrete shape. The nodes that
// follow from it are made by rules, far from any line of the user's, so no time is spent on finding one.
func seed(like *Value) *Value {
	v := newTraced(nil, nil, []Meta{like.sharedMeta()}, nil)[0]
	v.quiet = true
	return v
}

// SymbolicInput returns a placeholder of the given rank, each of whose sizes is a
// new symbol.
func SymbolicInput(dtype tensor.DType, rank int) *Value {
	if rank < 0 || rank > maxRank {
		return fail("input", nil, errorf(tensor.ErrShape, "the rank %d is not from 0 to %d", rank, maxRank))
	}
	return leaf(symbolic(dtype, rank), nil)
}

// parameter returns a placeholder for an argument of a function that is traced to be
// transformed. It keeps the constant sizes of m, and has a new symbol for each other.
// An [Expander] stays whole on what follows from it, until a program is bound.
func parameter(m Meta) *Value { return newParameter(m, nil) }

// placeholder returns a parameter that takes the place of any of values.
func placeholder(m Meta, values ...*Value) *Value {
	v := newParameter(m, jitOf(values))
	v.recorders = recorders(values)
	return v
}

// argument returns a parameter of a jitted function.
func argument(like *Value, in *hook.Jit) *Value { return newParameter(like.sharedMeta(), in) }

func newParameter(m Meta, jit *hook.Jit) *Value {
	if !m.DType.Valid() {
		return leaf(m, nil)
	}
	fresh := symbolic(m.DType, m.Rank())
	for axis, x := range m.Extents {
		if n, ok := x.Int(); ok && n >= 0 {
			fresh.Extents[axis] = x
		}
	}
	v := newTraced(nil, nil, []Meta{fresh}, site(nil).orHereIn(jit))[0]
	v.late, v.jit = v.node.id, jit
	return v
}

// jitOf returns the trace of a jitted function that one of values is part of, or nil.
func jitOf(values []*Value) *hook.Jit {
	for _, v := range values {
		if v.jit != nil {
			return v.jit
		}
	}
	return nil
}

// Data returns a traced leaf that holds t, whose memory it shares as [Eager] does.
// The data is an input of a program, not a part of it, but needs no binding.
func Data(t *tensor.Tensor) *Value { return leaf(MetaOf(t.Spec()), t) }

// SymbolicData is like [Data], but hides t's sizes behind symbols, so that nothing
// traced from it is specialized to them.
func SymbolicData(t *tensor.Tensor) *Value { return leaf(symbolic(t.DType(), t.Rank()), t) }

func symbolic(dtype tensor.DType, rank int) Meta {
	m := Meta{dtype, make([]Extent, rank)}
	for i := range m.Extents {
		m.Extents[i] = Exactly(opaque)
	}
	return m
}

func leaf(m Meta, data *tensor.Tensor) *Value {
	if !m.DType.Valid() {
		return fail("input", nil, errorf(tensor.ErrDType, "the tensor is nil or the dtype is not valid"))
	}
	v := newTraced(nil, nil, []Meta{m}, site(nil).orHere())[0]
	v.data = data
	return v
}

// Scalar returns a constant that can be combined with eager and traced values alike.
// Like a Go constant it has a kind but no precision: 2 times a float32 tensor is
// float32, and 2.5 times an integer tensor is float64. On its own it is bool,
// int64, float64 or complex128. In a program it is part of the code. It goes to
// the device of whatever uses it, and so does a value computed from scalars alone.
//
// One that is out of float32's range is applied in double precision, and only the result is
// rounded. One that is out of int32's range can be compared with it, and is otherwise an error.
func Scalar[T bool | int | float64 | complex128](x T) *Value {
	var t *tensor.Tensor
	switch x := any(x).(type) {
	case bool:
		t = tensor.Scalar(x)
	case int:
		t = tensor.Scalar(int64(x))
	case float64:
		t = tensor.Scalar(x)
	case complex128:
		t = tensor.Scalar(x)
	}
	return literal(t, true)
}

func literal(t *tensor.Tensor, weak bool) *Value {
	v := newNode(constant{t}, nil, nil, 1)[0]
	v.data, v.weak = asConstant(t), weak
	return v
}

// asLiteral returns a literal that holds t, and has v's context.
func (v *Value) asLiteral(t *tensor.Tensor, weak bool) *Value {
	w := literal(t, weak)
	w.ctx = v.ctx
	return w
}

func asConstant(t *tensor.Tensor) *tensor.Tensor {
	return (*tensor.Tensor)((*strided.Array)(t).Constant())
}

func (v *Value) isConstant() bool { return (*strided.Array)(v.data).IsConstant() }

func (v *Value) isLiteral() bool { _, ok := v.node.op.(constant); return ok }

// constant is the op of a Scalar.
type constant struct{ value *tensor.Tensor }

func (constant) Name() string { return "constant" }

func (c constant) Attrs() []Attr {
	value, _ := c.value.At()
	return []Attr{{"dtype", c.value.DType()}, {"value", value}}
}

func (c constant) Infer(in []Meta) ([]Meta, error) {
	return []Meta{{DType: c.value.DType()}}, checkCount(in, 0, 0)
}

func (c constant) Lower(b *lower.Builder, _ []lower.Array, _ []tensor.Spec) []lower.Array {
	return []lower.Array{b.Static(c.value)}
}
