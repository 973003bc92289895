package graph

import (
	"context"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// BroadcastInDim repeats v to fill shape. Axis i of v becomes axis axes[i] of the
// result, and must have that axis's size or size 1.
func (v *Value) BroadcastInDim(shape, axes []int) *Value {
	return v.BroadcastInDimSym(Sizes(shape...), axes)
}

// BroadcastInDimSym is like [Value.BroadcastInDim] with symbolic sizes.
func (v *Value) BroadcastInDimSym(shape []Dim, axes []int) *Value {
	params, inputs := capture(v, shape...)
	return Apply(broadcast{shape: params, axes: append([]int{}, axes...)}, inputs...)
}

type broadcast struct {
	measuring
	shape []Dim
	axes  []int
}

func (broadcast) Name() string { return "broadcast_in_dim" }

func (b broadcast) Attrs() []Attr {
	return []Attr{{"shape", slices.Clone(b.shape)}, {"axes", slices.Clone(b.axes)}}
}

func (b broadcast) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in); err != nil {
		return nil, err
	}
	extents, err := resolveSizes(b.shape, in)
	if err != nil {
		return nil, err
	}
	out := Meta{in[0].DType, extents}
	if len(b.axes) != in[0].Rank() {
		return nil, errorf(tensor.ErrIndex, "%v does not give a place to each of %d axes", b.axes, in[0].Rank())
	}
	if err := out.checkAxes(b.axes...); err != nil {
		return nil, err
	}
	for i, x := range in[0].Extents {
		if !x.stretchesTo(extents[b.axes[i]]) {
			return nil, errorf(tensor.ErrShape, "axis %d, of size %v, cannot stretch to %v", i, x, extents[b.axes[i]])
		}
	}
	return []Meta{out}, nil
}

func (b broadcast) Lower(_ *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return []lower.Array{in[0].Broadcast(out[0].Shape, b.axes)}
}

// changesNothing reports whether the output provably is the first input.
func (b broadcast) changesNothing(in, out Meta) bool {
	return slices.Equal(b.axes, ints.Range(out.Rank())) && sameShape(in, out)
}

func sameShape(m, n Meta) bool {
	return slices.EqualFunc(m.Extents, n.Extents, func(x, y Extent) bool {
		return x.kind == exact && y.kind == exact && x.dim.Equal(y.dim)
	})
}

// Transpose leaves the axes that were stretched from size 1 to be summed later.
func (b broadcast) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	ct := cotangents[0]
	if added := slices.DeleteFunc(ints.Range(ct.Rank()), func(axis int) bool { return slices.Contains(b.axes, axis) }); len(added) > 0 {
		ct = ct.SumAxes(added...)
	}
	if left := slices.Sorted(slices.Values(b.axes)); !slices.Equal(left, b.axes) {
		ct = ct.Transpose(permuted(inverse(left, len(b.shape)), b.axes)...)
	}
	return only(ct, len(in))
}

func (b broadcast) Batch(in []*Value, _ []bool) ([]*Value, error) {
	b.shape, b.axes = append(slices.Clip(b.shape), batchSize(in)), append(slices.Clip(b.axes), len(b.shape))
	return ApplyAll(b, in...)
}

// SumTo undoes broadcasting. It sums over v's leading axes until it has as many as
// shape, and over each other axis whose size in shape is 1. It keeps the dtype, as
// an einsum does: integers wrap, and for bool it is OR. To count, use [Value.SumAxes].
func (v *Value) SumTo(shape ...Dim) *Value {
	params, inputs := capture(v, shape...)
	return Apply(sumTo{shape: params}, inputs...)
}

// sumTo expands, so that nothing is left of it where no size turns out to be 1.
type sumTo struct {
	measuring
	shape []Dim
}

func (sumTo) Name() string { return "sum_to" }

func (s sumTo) Attrs() []Attr { return []Attr{{"shape", slices.Clone(s.shape)}} }

func (s sumTo) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in); err != nil {
		return nil, err
	}
	extents, err := resolveSizes(s.shape, in)
	if err != nil {
		return nil, err
	}
	leading := in[0].Rank() - len(extents)
	if leading < 0 || !slices.EqualFunc(extents, in[0].Extents[leading:], Extent.stretchesTo) {
		return nil, errorf(tensor.ErrShape, "the shape %v does not broadcast to that of the input", extents)
	}
	return []Meta{{in[0].DType, extents}}, nil
}

func (s sumTo) Expand(_ context.Context, in []*Value) ([]*Value, error) {
	v, shape := in[0], bindAll(s.shape, in)
	leading := v.Rank() - len(shape)
	axes := slices.DeleteFunc(ints.Range(v.Rank()), func(axis int) bool { return axis >= leading && v.Dim(axis).Equal(shape[axis-leading]) })
	if len(axes) > 0 {
		v = v.SumAxes(axes...).Cast(v.DType())
	}
	if v.Rank() < len(shape) {
		v = v.ReshapeSym(shape...)
	}
	return only(v, 1)
}

func (sumTo) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	ct, rank := cotangents[0], in[0].Rank()
	return only(ct.BroadcastInDimSym(in[0].Dims(), ints.Range(rank)[rank-ct.Rank():]), len(in))
}

func (s sumTo) Batch(in []*Value, _ []bool) ([]*Value, error) {
	s.shape = append(slices.Clip(s.shape), batchSize(in))
	return ApplyAll(s, in...)
}
