package graph

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// FromRowMajor returns an eager value on the host, with a copy of the given elements, of
// which the last index varies fastest.
func FromRowMajor[T tensor.Element](elements []T, shape ...int) *Value {
	t, err := tensor.FromRowMajor(slices.Clone(elements), shape...)
	if err != nil {
		return fail("eager", nil, err)
	}
	return eager(nil, t)
}

// Item returns the element of a value of rank 0 that has data, or the value's failure. Its
// dtype must promote to T, as for [Value.Convert]. On a device, Item waits for the element
// and downloads it.
func Item[T tensor.Element](v *Value) (item T, err error) {
	if v.Rank() != 0 {
		v = Fail("item", errorf(tensor.ErrShape, "it is not a scalar; use Index or Sum first, or read it with RowMajor"), v)
	}
	if v.isEager() && (*strided.Array)(v.data).Buffer() == nil {
		switch x, _ := v.data.At(); x := x.(type) {
		case T:
			return x, nil
		case float64:
			if z, ok := any(&item).(*complex128); ok {
				*z = complex(x, 0)
				return item, nil
			}
		}
	}
	t, err := onHost[T](v)
	if err != nil {
		return item, err
	}
	return t.At()
}

// RowMajor is like [Item] for a value of any rank. It returns a copy of the elements, of
// which the last index varies fastest.
func RowMajor[T tensor.Element](v *Value) ([]T, error) {
	t, err := onHost[T](v)
	if err != nil {
		return nil, err
	}
	// The first slice is the value's own memory or else a copy.
	if err := hostmem.Check(2 * hostmem.Bytes(t.Shape(), t.Tensor().DType().Size())); err != nil {
		return nil, err
	}
	return slices.Clone(t.RowMajor()), nil
}

func onHost[T tensor.Element](v *Value) (*tensor.Dense[T], error) {
	var zero T
	t, err := v.Tensor()
	if err == nil {
		t, err = Eager(v.backend, t).Convert(tensor.Scalar(zero).DType()).Tensor()
	}
	if err == nil {
		t, err = device.Download(t)
	}
	if err != nil {
		return nil, err
	}
	return tensor.As[T](t)
}

// Format implements [fmt.Formatter]. It prints the elements of an eager value as
// tensor.Tensor.Format does, the Meta of a traced one, or the failure.
func (v *Value) Format(f fmt.State, verb rune) {
	switch err := v.Err(); {
	case err != nil:
		_, _ = fmt.Fprintf(f, "failed: %v", err)
	case v.traced:
		_, _ = fmt.Fprintf(f, "traced %v", v.meta)
	default:
		v.data.Format(f, verb)
	}
}

// String returns v as the %v verb prints it.
func (v *Value) String() string { return fmt.Sprint(v) }
