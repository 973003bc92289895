package graph

import (
	"cmp"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// CumSum returns the running sums along an axis: element i is the sum of v's up to and including
// i. Its dtype is that of [Value.Sum]. On the host the terms are added in order, as in NumPy.
func (v *Value) CumSum(axis int) *Value { return Apply(cumSum{axis}, v) }

type cumSum struct{ axis int }

func (cumSum) Name() string { return "cumsum" }

func (c cumSum) Attrs() []Attr { return []Attr{{"axis", c.axis}} }

// AppendKey implements lower.Keyed.
func (c cumSum) AppendKey(key []byte) []byte { return lower.AppendInts(key, c.axis) }

func (c cumSum) Infer(in []Meta) ([]Meta, error) {
	if err := cmp.Or(checkCount(in, 1, 1), checkOne(in, c.axis)); err != nil {
		return nil, err
	}
	return []Meta{{reduce{fn: device.Add}.dtype(in[0].DType), in[0].Extents}}, nil
}

func (c cumSum) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return []lower.Array{b.CumSum(in[0], c.axis, out[0].DType)}
}

func (c cumSum) Transpose(_, cotangents []*Value, _ []bool) ([]*Value, error) {
	reversed := func(v *Value) *Value { return v.SliceSym(c.axis, v.Dim(c.axis).Sub(Size(1)), Size(-1), -1) }
	return only(reversed(reversed(cotangents[0]).CumSum(c.axis)), 1)
}

func (c cumSum) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(c, in...) }
