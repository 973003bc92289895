package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Sum returns the sum of all elements. That of bool or int32 is int64, as in NumPy,
// so it counts the true elements of a mask. Other dtypes are kept. Its rounding error
// grows only with the logarithm of the number of terms.
func (v *Value) Sum() *Value { return v.SumAxes(ints.Range(v.Rank())...) }

// SumAxes is like [Value.Sum] over the given axes, which it drops. With none it
// changes at most the dtype.
func (v *Value) SumAxes(axes ...int) *Value { return Apply(sum{newReduce(device.Add, axes)}, v) }

// Max returns the greatest element, or NaN if there is one. v must not be complex or empty.
func (v *Value) Max() *Value { return v.MaxAxes(ints.Range(v.Rank())...) }

// MaxAxes is like [Value.Max] over the given axes, which it drops.
func (v *Value) MaxAxes(axes ...int) *Value { return Apply(extremum{newReduce(device.Max, axes)}, v) }

// Min returns the least element, or NaN if there is one. v must not be complex or empty.
func (v *Value) Min() *Value { return v.MinAxes(ints.Range(v.Rank())...) }

// MinAxes is like [Value.Min] over the given axes, which it drops.
func (v *Value) MinAxes(axes ...int) *Value { return Apply(extremum{newReduce(device.Min, axes)}, v) }

// ArgMax returns the positions of the greatest elements along an axis, which it drops, as int64.
// As in NumPy, that is the first of any that tie, and the first NaN if there is one. v must not
// be complex, nor the axis empty.
func (v *Value) ArgMax(axis int) *Value { return v.argExtremum("argmax", device.Max, axis) }

// ArgMin is like [Value.ArgMax] for the least elements.
func (v *Value) ArgMin(axis int) *Value { return v.argExtremum("argmin", device.Min, axis) }

func (v *Value) argExtremum(op string, fn device.Func, axis int) *Value {
	e := extremum{newReduce(fn, []int{axis})}
	if _, err := e.Infer([]Meta{v.sharedMeta()}); err != nil {
		return Fail(op, err, v)
	}
	v = v.StopGradient()
	ordinals := Scalar(1).spreadTo([]Dim{v.Dim(axis)}).CumSum(0).BroadcastInDimSym(v.Dims(), []int{axis})
	found := v.Equal(e.spread(Apply(e, v), v))
	if v.DType().IsFloat() {
		found = found.Maximum(v.NotEqual(v))
	}
	return found.Select(ordinals, Scalar(math.MaxInt)).MinAxes(axis).Sub(Scalar(1))
}

// reduce is what the reductions have in common.
type reduce struct {
	fn   device.Func
	axes []int // sorted
}

func newReduce(fn device.Func, axes []int) reduce {
	axes = slices.Clone(axes)
	slices.Sort(axes)
	return reduce{fn, axes}
}

// AppendKey implements lower.Keyed.
func (r reduce) AppendKey(key []byte) []byte {
	return lower.AppendInts(lower.AppendInts(key, len(r.axes)), r.axes...)
}

func (r reduce) Attrs() []Attr { return []Attr{{"axes", slices.Clone(r.axes)}} }

// dtype returns the dtype that the reduction computes in, or 0 if it does not take the input's.
func (r reduce) dtype(in tensor.DType) tensor.DType {
	if r.fn == device.Add && (in == tensor.Bool || in == tensor.Int32) {
		return tensor.Int64
	}
	return r.fn.Result(in)
}

func (r reduce) Infer(in []Meta) ([]Meta, error) {
	if err := cmp.Or(checkCount(in, 1, 1), checkOne(in, r.axes...)); err != nil {
		return nil, err
	}
	out := Meta{DType: r.dtype(in[0].DType)}
	if out.DType == 0 {
		return nil, errorf(tensor.ErrDType, "it is not defined for %v", in[0].DType)
	}
	for axis, x := range in[0].Extents {
		if _, reduced := slices.BinarySearch(r.axes, axis); !reduced {
			out.Extents = append(out.Extents, x)
		} else if x.is(0) && r.fn != device.Add {
			return nil, errorf(tensor.ErrShape, "axis %d is empty", axis)
		}
	}
	return []Meta{out}, nil
}

// checkOne checks that there is an input, and that it has the given distinct axes.
func checkOne(in []Meta, axes ...int) error {
	if len(in) == 0 {
		return checkCount(in, 1, 1)
	}
	return in[0].checkAxes(axes...)
}

// Finish implements lower.Reduction.
func (r reduce) Finish(e *lower.Expr, in lower.Ref) lower.Array {
	return e.Reduce(e.Cast(in, r.dtype(in.DType)), r.fn, r.axes)
}

func (r reduce) Lower(b *lower.Builder, in []lower.Array, _ []tensor.Spec) []lower.Array {
	e := b.Expr(in[0].Shape)
	return []lower.Array{r.Finish(e, e.Load(in[0]))}
}

// spread repeats a reduced value to fill the shape of v.
func (r reduce) spread(reduced, v *Value) *Value {
	kept := slices.DeleteFunc(ints.Range(v.Rank()), func(axis int) bool { return slices.Contains(r.axes, axis) })
	return reduced.BroadcastInDimSym(v.Dims(), kept)
}

type sum struct{ reduce }

func (sum) Name() string { return "sum" }

func (s sum) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(s.spread(cotangents[0], in[0]), 1)
}

func (s sum) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(s, in...) }

type extremum struct{ reduce }

func (e extremum) Name() string { return e.fn.String() }

// JVP shares the derivative equally among tied elements.
func (e extremum) JVP(in, out, tangents []*Value) ([]*Value, error) {
	tied := in[0].Equal(e.spread(out[0], in[0]))
	ties := tied.SumAxes(e.axes...).Cast(out[0].DType())
	return only(tied.Select(tangents[0], Scalar(0)).SumAxes(e.axes...).Div(ties), 1)
}

func (e extremum) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(e, in...) }
