package graph

import (
	"errors"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Reshape keeps the column-major order of the elements, like NumPy's order="F"
// and unlike its default, and gives them a new shape. One size may be -1, to be inferred.
func (v *Value) Reshape(shape ...int) *Value {
	return Apply(reshape{shape: Sizes(shape...), inferred: slices.Index(shape, -1)}, v)
}

// ReshapeSym is like [Value.Reshape] with symbolic sizes, one of which may be Size(-1).
func (v *Value) ReshapeSym(shape ...Dim) *Value {
	params, inputs := capture(v, shape...)
	return Apply(reshape{shape: params, inferred: slices.IndexFunc(params, func(d Dim) bool { return d.is(-1) })}, inputs...)
}

type reshape struct {
	measuring
	shape    []Dim
	inferred int // an axis, or -1
}

func (reshape) Name() string { return "reshape" }

func (r reshape) Attrs() []Attr { return []Attr{{"shape", slices.Clone(r.shape)}} }

func (r reshape) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in); err != nil {
		return nil, err
	}
	given := r.shape
	if r.inferred >= 0 {
		given = without(given, r.inferred)
	}
	extents, err := resolveSizes(given, in)
	if err != nil {
		return nil, err
	}
	have, want := product(in[0].Extents), product(extents)
	if r.inferred >= 0 {
		var rest Extent
		if want.is(0) {
			return nil, errorf(tensor.ErrShape, "a size cannot be inferred beside one of 0")
		} else if want.kind == exact {
			rest = have.combine(want, Dim.Div)
		}
		extents, want = slices.Insert(extents, r.inferred, rest), want.combine(rest, Dim.Mul)
	}
	if _, ok := have.Unify(want); !ok || errors.Is(want.dim.err(), errOverflow) {
		return nil, errorf(tensor.ErrShape, "%v elements do not fill the shape %v", have, extents)
	}
	return []Meta{{in[0].DType, extents}}, nil
}

func product(extents []Extent) Extent {
	if slices.ContainsFunc(extents, func(x Extent) bool { return x.is(0) }) {
		return Exactly(Size(0))
	}
	total := Exactly(Size(1))
	for _, x := range extents {
		total = total.combine(x, Dim.Mul)
	}
	return total
}

func (reshape) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return []lower.Array{b.Reshape(in[0], out[0].Shape)}
}

func (reshape) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(cotangents[0].ReshapeSym(in[0].Dims()...), len(in))
}

func (r reshape) Batch(in []*Value, _ []bool) ([]*Value, error) {
	r.shape = slices.Clone(r.shape)
	// The size is spelt out, since none could be inferred in an empty batch.
	if r.inferred >= 0 {
		size := Size(1)
		for axis := range in[0].Rank() - 1 {
			size = size.Mul((&atom{axis: axis}).dim())
		}
		for _, d := range without(r.shape, r.inferred) {
			size = size.Div(d)
		}
		r.shape[r.inferred], r.inferred = size, -1
	}
	r.shape = append(r.shape, batchSize(in))
	return ApplyAll(r, in...)
}

// Transpose returns the value whose axis i is v's axis axes[i].
func (v *Value) Transpose(axes ...int) *Value { return Apply(transpose{slices.Clone(axes)}, v) }

type transpose struct{ axes []int }

func (transpose) Name() string { return "transpose" }

func (t transpose) Attrs() []Attr { return []Attr{{"axes", slices.Clone(t.axes)}} }

func (t transpose) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, t.axes...); err != nil {
		return nil, err
	}
	if len(t.axes) != in[0].Rank() {
		return nil, errorf(tensor.ErrIndex, "the permutation %v does not name all %d axes", t.axes, in[0].Rank())
	}
	return []Meta{{in[0].DType, permuted(in[0].Extents, t.axes)}}, nil
}

func (t transpose) Lower(_ *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return []lower.Array{in[0].View(out[0].Shape, permuted(in[0].Strides, t.axes), 0)}
}

func (t transpose) Transpose(_, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(cotangents[0].Transpose(inverse(t.axes, len(t.axes))...), 1)
}

func (t transpose) Batch(in []*Value, _ []bool) ([]*Value, error) {
	return only(in[0].Transpose(append(slices.Clip(t.axes), len(t.axes))...), 1)
}

// inverse returns where each number below n stands among the distinct axes.
func inverse(axes []int, n int) []int {
	places := make([]int, n)
	for i, axis := range axes {
		places[axis] = i
	}
	return places
}

func permuted[T any](s []T, order []int) []T {
	p := make([]T, len(order))
	for to, from := range order {
		p[to] = s[from]
	}
	return p
}
