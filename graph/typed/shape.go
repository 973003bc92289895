package typed

import (
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// SumAxes sums x over the given axes. For the types whose sum is wider, use [SumAxesBool]
// and [SumAxesInt32].
func SumAxes[T int64 | Floating](b device.Backend, x *tensor.Dense[T], axes ...int) (*tensor.Dense[T], error) {
	return sumAxes[T](b, x.Tensor(), axes)
}

// SumAxesBool counts the true elements of x over the given axes.
func SumAxesBool(b device.Backend, x *tensor.Dense[bool], axes ...int) (*tensor.Dense[int64], error) {
	return sumAxes[int64](b, x.Tensor(), axes)
}

// SumAxesInt32 sums x over the given axes, in int64.
func SumAxesInt32(b device.Backend, x *tensor.Dense[int32], axes ...int) (*tensor.Dense[int64], error) {
	return sumAxes[int64](b, x.Tensor(), axes)
}

func sumAxes[R any](b device.Backend, x *tensor.Tensor, axes []int) (*tensor.Dense[R], error) {
	return compute[R](b, func(in []*graph.Value) *graph.Value { return in[0].SumAxes(axes...) }, x)
}

// MaxAxes takes the greatest element of x over the given axes.
func MaxAxes[T Ordered](b device.Backend, x *tensor.Dense[T], axes ...int) (*tensor.Dense[T], error) {
	return compute[T](b, func(in []*graph.Value) *graph.Value { return in[0].MaxAxes(axes...) }, x.Tensor())
}

// MinAxes takes the least element of x over the given axes.
func MinAxes[T Ordered](b device.Backend, x *tensor.Dense[T], axes ...int) (*tensor.Dense[T], error) {
	return compute[T](b, func(in []*graph.Value) *graph.Value { return in[0].MinAxes(axes...) }, x.Tensor())
}

// Reshape keeps the column-major order of x's elements, and gives them a new shape.
func Reshape[T tensor.Element](b device.Backend, x *tensor.Dense[T], shape ...int) (*tensor.Dense[T], error) {
	return compute[T](b, func(in []*graph.Value) *graph.Value { return in[0].Reshape(shape...) }, x.Tensor())
}

// Transpose returns the array whose axis i is x's axis axes[i].
func Transpose[T tensor.Element](b device.Backend, x *tensor.Dense[T], axes ...int) (*tensor.Dense[T], error) {
	return compute[T](b, func(in []*graph.Value) *graph.Value { return in[0].Transpose(axes...) }, x.Tensor())
}

// BroadcastInDim repeats x to fill shape, with its axis i as axis axes[i].
func BroadcastInDim[T tensor.Element](b device.Backend, x *tensor.Dense[T], shape, axes []int) (*tensor.Dense[T], error) {
	return compute[T](b, func(in []*graph.Value) *graph.Value { return in[0].BroadcastInDim(shape, axes) }, x.Tensor())
}

// MatMul returns the matrix product of x and y.
func MatMul[T tensor.Element](b device.Backend, x, y *tensor.Dense[T]) (*tensor.Dense[T], error) {
	return compute[T](b, func(in []*graph.Value) *graph.Value { return in[0].MatMul(in[1]) }, x.Tensor(), y.Tensor())
}
