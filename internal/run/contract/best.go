package contract

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// term is an element of a result. It has its value in one field, and 0 in the other.
type term struct {
	index   int // in column-major order
	float   float64
	integer int64
}

func (t term) beats(other term, s dotgeneral.Semiring) bool {
	order := cmp.Or(cmp.Compare(t.float, other.float), cmp.Compare(t.integer, other.integer))
	if s == dotgeneral.MinPlus {
		return order < 0
	}
	return order > 0
}

// bestOf returns the first of the greatest elements, or in min-plus of the least.
func bestOf(t *tensor.Tensor, s dotgeneral.Semiring) (best term, err error) {
	if t, err = device.Download(t); err != nil {
		return best, err
	}
	if t.DType().IsInteger() {
		best.index, best.integer, err = extreme[int64](t, tensor.Int64, s)
		return best, err
	}
	if best.index, best.float, err = extreme[float64](t, tensor.Float64, s); math.IsNaN(best.float) {
		err = fmt.Errorf("%w: the result has a NaN, which no assignment attains", ErrOperand)
	}
	return best, err
}

func extreme[T int64 | float64](t *tensor.Tensor, dtype tensor.DType, s dotgeneral.Semiring) (index int, value T, err error) {
	values, err := elementsOf[T](t, dtype)
	if err != nil {
		return 0, 0, err
	}
	if s == dotgeneral.MinPlus {
		value = slices.Min(values)
	} else {
		value = slices.Max(values)
	}
	return slices.Index(values, value), value, nil
}

// elementsOf returns those of a tensor on the host as a new slice in column-major order.
func elementsOf[T any](t *tensor.Tensor, dtype tensor.DType) ([]T, error) {
	t, err := t.Cast(dtype)
	if err != nil {
		return nil, err
	}
	dense, err := tensor.As[T](t)
	if err != nil {
		return nil, err
	}
	return dense.ColMajor(), nil
}

// isNormal reports whether a positive number has the full precision of a dtype.
func isNormal(x float64, dtype tensor.DType) bool {
	if dtype == tensor.Float32 {
		return 0x1p-126 <= x && x <= math.MaxFloat32
	}
	return 0x1p-1022 <= x && x <= math.MaxFloat64
}

// logarithms returns those of real tensors, in float64 where the back end works.
func logarithms(backend device.Backend, tensors []*tensor.Tensor) ([]*tensor.Tensor, error) {
	logs, known := make([]*tensor.Tensor, len(tensors)), map[*tensor.Tensor]*tensor.Tensor{}
	for i, t := range tensors {
		if known[t] == nil {
			log, err := logarithm(t)
			if err != nil {
				return nil, err
			}
			if known[t], err = device.Upload(backend, log); err != nil {
				return nil, err
			}
		}
		logs[i] = known[t]
	}
	return logs, nil
}

func logarithm(t *tensor.Tensor) (*tensor.Tensor, error) {
	t, err := device.Download(t)
	if err != nil {
		return nil, err
	}
	values, err := elementsOf[float64](t, tensor.Float64)
	if err != nil {
		return nil, err
	}
	for i, x := range values {
		values[i] = math.Log(x)
	}
	return tensor.FromColMajor(values, t.Shape()...)
}
