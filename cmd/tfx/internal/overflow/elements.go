package overflow

import (
	"fmt"
	"iter"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
)

// each returns the images of t's elements in column-major order.
func each[T, U any](t *tensor.Tensor, image func(T) U) iter.Seq[U] {
	dense, _ := tensor.As[T](t) // T is chosen by the dtype, and t is on the host
	return func(yield func(U) bool) {
		for x := range dense.Values() {
			if !yield(image(x)) {
				return
			}
		}
	}
}

// integers returns the elements of a tensor of integers or of bool.
func integers(t *tensor.Tensor) iter.Seq[int64] {
	switch t.DType() {
	case tensor.Int64:
		return each(t, func(n int64) int64 { return n })
	case tensor.Int32:
		return each(t, func(n int32) int64 { return int64(n) })
	}
	return each(t, func(b bool) int64 {
		if b {
			return 1
		}
		return 0
	})
}

// convert returns the images of a tensor of integers, which take 8 bytes each.
func convert[T any](t *tensor.Tensor, image func(int64) T) (*tensor.Tensor, error) {
	if err := hostmem.Check(hostmem.Bytes(t.Shape(), 8)); err != nil {
		return nil, err
	}
	data := make([]T, 0, t.Len())
	for n := range integers(t) {
		data = append(data, image(n))
	}
	dense, err := tensor.DenseFromColMajor(data, t.Shape()...)
	return dense.Tensor(), err
}

// Finite reports whether no tensor has an infinity or a NaN. A nil one has none.
func Finite(tensors ...*tensor.Tensor) bool {
	for _, t := range tensors {
		if t != nil && nonFinite(t) > 0 {
			return false
		}
	}
	return true
}

// nonFinite counts the elements that are infinite or NaN.
func nonFinite(t *tensor.Tensor) int {
	switch t = inMemoryOrder(t); t.DType() {
	case tensor.Float32:
		return countNonFinite[float32](t)
	case tensor.Float64:
		return countNonFinite[float64](t)
	case tensor.Complex64:
		return countNonFinite[complex64](t)
	case tensor.Complex128:
		return countNonFinite[complex128](t)
	}
	return 0
}

func countNonFinite[T float32 | float64 | complex64 | complex128](t *tensor.Tensor) (count int) {
	dense, _ := tensor.As[T](t) // as in each
	for _, x := range dense.ColMajor() {
		if x*0 != 0 {
			count++
		}
	}
	return count
}

// inMemoryOrder reverses the axes of a row-major tensor, for a pass in which order does not matter.
func inMemoryOrder(t *tensor.Tensor) *tensor.Tensor {
	if strides := t.Strides(); len(strides) > 1 && strides[0] > strides[len(strides)-1] {
		axes := make([]int, len(strides))
		for i := range axes {
			axes[i] = len(axes) - 1 - i
		}
		t, _ = t.Transpose(axes...) // they are a permutation
	}
	return t
}

// Cast is Tensor.Cast to a dtype of the same kind or a wider one, but refuses an element
// that is out of its range.
func Cast(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if t.DType() == tensor.Int64 && dtype == tensor.Int32 {
		for n := range integers(inMemoryOrder(t)) {
			if int64(int32(n)) != n {
				return nil, fmt.Errorf("%d is out of the range of %v, which --dtype asks for", n, dtype)
			}
		}
	}
	cast, err := t.Cast(dtype)
	if err == nil && dtype.Real() == tensor.Float32 && !Finite(cast) && nonFinite(cast) > nonFinite(t) {
		return nil, fmt.Errorf("an element is out of the range of %v, which --dtype asks for", dtype)
	}
	return cast, err
}
