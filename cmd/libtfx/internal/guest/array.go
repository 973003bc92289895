// Package guest runs contractions for a program in another language, on that program's
// memory. It is all of libtfx that needs no cgo, and tfx.h describes its behavior.
package guest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

var (
	// ErrLayout matches the errors for an array that would be accepted if it were copied.
	ErrLayout = errors.New("unsuitable layout")
	// ErrNull is the error for a pointer that is needed and is nil.
	ErrNull = errors.New("a pointer is NULL")
)

// Array is laid out as tfx_array.
type Array struct {
	Data           unsafe.Pointer
	DType, Rank    int32
	Shape, Strides *int
}

// spec checks all that planning reads. The shape is still the caller's memory.
func (a *Array) spec() (tensor.Spec, error) {
	switch {
	case a == nil || a.Rank > 0 && a.Shape == nil:
		return tensor.Spec{}, ErrNull
	case a.DType < int32(tensor.Bool) || a.DType > int32(tensor.Complex128):
		return tensor.Spec{}, fmt.Errorf("%w: %d", tensor.ErrDType, a.DType)
	case a.Rank < 0:
		return tensor.Spec{}, fmt.Errorf("%w: the rank is %d", tensor.ErrShape, a.Rank)
	}
	return tensor.Spec{DType: tensor.DType(a.DType), Shape: unsafe.Slice(a.Shape, a.Rank)}, nil
}

func specs(operands []Array) (all []tensor.Spec, err error) {
	all = make([]tensor.Spec, len(operands))
	for i := range operands {
		if all[i], err = operands[i].spec(); err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
	}
	return all, nil
}

// view returns a tensor on the caller's memory.
func (a *Array) view() (*tensor.Tensor, error) {
	spec, err := a.spec()
	if err != nil {
		return nil, err
	}
	size := spec.DType.Size()
	count, err := strided.Count(spec.Shape, size)
	switch {
	case err != nil:
		return nil, err
	case count == 0:
		return tensor.Zeros(spec.DType, spec.Shape...)
	case a.Data == nil:
		return nil, ErrNull
	case uintptr(a.Data)&uintptr(spec.DType.Real().Size()-1) != 0:
		return nil, fmt.Errorf("%w: the data is not aligned for %v", ErrLayout, spec.DType)
	}
	var room [16]int
	w := window{first: a.Data, shape: spec.Shape}
	if a.Strides == nil {
		w.strides = strided.RowMajor(spec.Shape)
	} else if w.strides, err = a.appendStrides(room[:0], size); err != nil {
		return nil, err
	}
	switch spec.DType {
	case tensor.Bool:
		return wrap[bool](w)
	case tensor.Int32:
		return wrap[int32](w)
	case tensor.Int64:
		return wrap[int64](w)
	case tensor.Float32:
		return wrap[float32](w)
	case tensor.Float64:
		return wrap[float64](w)
	case tensor.Complex64:
		return wrap[complex64](w)
	}
	return wrap[complex128](w)
}

// appendStrides converts the strides from bytes to elements.
func (a *Array) appendStrides(strides []int, size int) ([]int, error) {
	span := 0.0
	for axis, n := range unsafe.Slice(a.Shape, a.Rank) {
		bytes := unsafe.Slice(a.Strides, a.Rank)[axis]
		if n > 1 && bytes&(size-1) != 0 {
			return nil, fmt.Errorf("%w: axis %d has a stride of %d bytes, for elements of %d", ErrLayout, axis, bytes, size)
		}
		if span += float64(n-1) * math.Abs(float64(bytes)); span > math.MaxInt/2 {
			return nil, fmt.Errorf("%w: axis %d has a stride of %d bytes, which leaves the address space", tensor.ErrShape, axis, bytes)
		}
		strides = append(strides, bytes/size)
	}
	return strides, nil
}

// A window is a view that is not empty, with strides in elements.
type window struct {
	first          unsafe.Pointer
	shape, strides []int
}

func wrap[T tensor.Element](w window) (*tensor.Tensor, error) {
	before, after := 0, 0
	for axis, n := range w.shape {
		reach := (n - 1) * w.strides[axis]
		before, after = before+max(-reach, 0), after+max(reach, 0)
	}
	lowest := (*T)(unsafe.Add(w.first, -before*int(unsafe.Sizeof(*new(T)))))
	return tensor.FromStrided(unsafe.Slice(lowest, before+after+1), before, w.shape, w.strides)
}

// destination returns a writable view, which must be as wanted.
func (a *Array) destination(name string, want *tensor.Spec) (*tensor.Tensor, error) {
	t, err := a.view()
	switch {
	case err != nil:
		return nil, fmt.Errorf("the destination of %s: %w", name, err)
	case !slices.Equal((*strided.Array)(t).Shape(), want.Shape):
		return nil, fmt.Errorf("%w: %s is %v, but its destination is %v", tensor.ErrShape, name, want, t.Spec())
	case t.DType() != want.DType:
		return nil, fmt.Errorf("%w: %s is %v, but its destination is %v", tensor.ErrDType, name, want, t.Spec())
	case (*strided.Array)(t).ReadOnly():
		return nil, fmt.Errorf("%w: the elements of the destination of %s may coincide", ErrLayout, name)
	}
	return t, nil
}
