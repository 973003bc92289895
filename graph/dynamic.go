package graph

import (
	"cmp"
	"context"
	"math"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// ShapeOf returns the size of an axis as a float64 scalar. A program that needs
// only this of v does not compute v. Like a [Scalar], it goes to any device.
func (v *Value) ShapeOf(axis int) *Value {
	if size, ok := v.Dim(axis).Int(); ok && !v.IsTraced() {
		return eager(nil, asConstant(tensor.Scalar(float64(size))))
	}
	return Apply(shapeOf{axis}, v)
}

type shapeOf struct{ axis int }

func (shapeOf) Name() string { return "shape_of" }

func (s shapeOf) Attrs() []Attr { return []Attr{{"axis", s.axis}} }

// DataInputs implements lower.Measurer.
func (shapeOf) DataInputs() int { return 0 }

func (shapeOf) IsPiecewiseConstant() bool { return true }

func (s shapeOf) Infer(in []Meta) ([]Meta, error) {
	return []Meta{{DType: tensor.Float64}}, checkOne(in, s.axis)
}

func (s shapeOf) Lower(b *lower.Builder, in []lower.Array, _ []tensor.Spec) []lower.Array {
	return []lower.Array{b.Static(tensor.Scalar(float64(in[0].Shape[s.axis])))}
}

// DynamicTruncate keeps the first positions along an axis. Their number is the
// integer or real scalar size, rounded to the nearest integer, halves up, and
// clamped to the axis. So the result's extent is only a bound, and what uses it is
// planned in mid-run.
func (v *Value) DynamicTruncate(size *Value, axis int) *Value { return Apply(truncate{axis}, v, size) }

type truncate struct{ axis int }

func (truncate) Name() string { return "dynamic_truncate" }

func (t truncate) Attrs() []Attr { return []Attr{{"axis", t.axis}} }

func (t truncate) Infer(in []Meta) ([]Meta, error) {
	if err := cmp.Or(checkCount(in, 2, 2), checkOne(in, t.axis)); err != nil {
		return nil, err
	}
	if in[1].Rank() != 0 {
		return nil, errorf(tensor.ErrShape, "the size must be a scalar")
	}
	if !isReal(in[1].DType) || in[1].DType == tensor.Bool {
		return nil, errorf(tensor.ErrDType, "the size must be an integer or a real number")
	}
	x := in[0].Extents[t.axis]
	if x.kind == exact {
		x = AtMost(x.dim)
	}
	return in[0].with(t.axis, x), nil
}

func (t truncate) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	wide, err := device.Download(in[1])
	if err == nil {
		wide, err = wide.Cast(tensor.Float64)
	}
	if err != nil {
		return nil, err
	}
	size, err := wide.At()
	if err != nil {
		return nil, err
	}
	n := math.Round(size.(float64))
	if math.IsNaN(n) {
		return nil, errorf(tensor.ErrShape, "the size is NaN")
	}
	kept, err := in[0].Slice(t.axis, 0, int(min(max(n, 0), float64(in[0].Dim(t.axis)))), 1)
	return []*tensor.Tensor{kept}, err
}

func (t truncate) JVP(_, out, tangents []*Value) ([]*Value, error) {
	if tangents[0] == nil {
		return only(nil, 1)
	}
	return only(tangents[0].SliceSym(t.axis, Size(0), out[0].Dim(t.axis), 1), 1)
}

func (t truncate) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	ct := cotangents[0]
	return only(ct.PadSym(t.axis, Size(0), in[0].Dim(t.axis).Sub(ct.Dim(t.axis))), 2)
}

func (t truncate) Batch(in []*Value, batched []bool) ([]*Value, error) {
	if batched[1] {
		return nil, errorf(tensor.ErrShape, "the size varies over the batch; use one for all, such as the greatest")
	}
	return ApplyAll(t, in...)
}

// PadToMatch adds zeros after v along an axis, until it is as long as the same
// axis of reference. If it is already as long, it is unchanged. Only the shape of
// reference is used.
func (v *Value) PadToMatch(reference *Value, axis int) *Value {
	return Apply(padToMatch{axis: axis}, v, reference)
}

type padToMatch struct {
	measuring
	axis int
}

func (padToMatch) Name() string { return "pad_to_match" }

func (p padToMatch) Attrs() []Attr { return []Attr{{"axis", p.axis}} }

func (p padToMatch) Infer(in []Meta) ([]Meta, error) {
	if err := checkCount(in, 2, 2); err != nil {
		return nil, err
	}
	if err := cmp.Or(in[0].checkAxes(p.axis), in[1].checkAxes(p.axis)); err != nil {
		return nil, err
	}
	x, reference := in[0].Extents[p.axis], in[1].Extents[p.axis]
	if x.kind != unknown && reference.kind == exact && x.dim.atMost(reference.dim) {
		return in[0].with(p.axis, reference), nil
	}
	return in[0].with(p.axis, x.combine(reference, Dim.Max)), nil
}

func (p padToMatch) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerPad(b, in[0], out[0], p.axis, 0)
}

func (p padToMatch) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(cotangents[0].SliceSym(p.axis, Size(0), in[0].Dim(p.axis), 1), 2)
}

func (p padToMatch) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(p, in...) }
