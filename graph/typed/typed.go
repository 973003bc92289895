// Package typed is eager mathematics on tensor.Dense arrays, in which a wrong
// dtype is a compile error.
//
// Each function is the method of graph.Value that has its name. It takes the back
// end first, where nil means cpu.Default(), reads its arguments without keeping
// them, and returns a new column-major array. Arguments broadcast, but they are not
// promoted: the result's type is in the signature. A Dense is always on the host,
// so a back end with memory of its own gives tensor.ErrDevice.
package typed

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

//go:generate go test .. -run TestTypedIsGenerated -update

// Floating is the floating-point types, real and complex.
type Floating interface {
	float32 | float64 | complex64 | complex128
}

// Number is every built-in element type but bool.
type Number interface{ int32 | int64 | Floating }

// Ordered is every built-in element type but the complex ones.
type Ordered interface {
	bool | int32 | int64 | float32 | float64
}

// FromColMajor is tensor.DenseFromColMajor, but fails unless the shape has the given rank.
func FromColMajor[T any](rank int, data []T, shape ...int) (*tensor.Dense[T], error) {
	if err := checkRank(rank, shape); err != nil {
		return nil, err
	}
	return tensor.DenseFromColMajor(data, shape...)
}

// As is tensor.As, but fails unless t has the given rank.
func As[T any](rank int, t *tensor.Tensor) (*tensor.Dense[T], error) {
	d, err := tensor.As[T](t)
	if err == nil {
		err = checkRank(rank, t.Shape())
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func checkRank(rank int, shape []int) error {
	if len(shape) != rank {
		return fmt.Errorf("%w: %v has rank %d, not %d", tensor.ErrShape, shape, len(shape), rank)
	}
	return nil
}

// compute applies f to eager values over args, and returns a result that shares
// no memory with them.
func compute[R any](b device.Backend, f func(in []*graph.Value) *graph.Value, args ...*tensor.Tensor) (*tensor.Dense[R], error) {
	in := make([]*graph.Value, len(args))
	for i, t := range args {
		in[i] = graph.Eager(b, t)
	}
	t, err := f(in).Tensor()
	if err != nil {
		return nil, err
	}
	result := (*strided.Array)(t)
	shared := slices.ContainsFunc(args, func(arg *tensor.Tensor) bool {
		return result.Overlaps((*strided.Array)(arg), t.DType().Size(), arg.DType().Size())
	})
	// A scalar may be a constant that cached code holds.
	if shared || !result.IsColMajor() || result.Len() <= 1 {
		if t, err = t.Clone(); err != nil {
			return nil, err
		}
		return tensor.As[R](t)
	}
	return tensor.As[R]((*tensor.Tensor)(result.With(result.DType(), false)))
}
