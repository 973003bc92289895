package tensor

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
)

// FromStrided returns a view of data with any strides, in elements, which may be negative or 0.
// The element at index (i, j, ...) is data[offset + i*strides[0] + j*strides[1] + ...], and
// all must lie within data. For memory from another language, make data with [unsafe.Slice].
//
// The view is read-only unless each axis steps past all that the axes with smaller steps
// span, which ensures that no two indices share an element.
func FromStrided[T Element](data []T, offset int, shape, strides []int) (*Tensor, error) {
	count, err := strided.Count(shape, sizeOf[T]())
	if err != nil {
		return nil, err
	}
	rank := len(shape)
	if len(strides) != rank {
		return nil, fmt.Errorf("%w: %d strides for %d axes", ErrShape, len(strides), rank)
	}
	own := append(append(make([]int, 0, 2*rank), shape...), strides...)
	sizes, steps := own[:rank:rank], own[rank:]
	if count == 0 {
		return asTensor(wrap(data[:0], sizes, strided.ColMajor))
	}
	if !within(len(data), offset, sizes, steps) {
		return nil, fmt.Errorf("%w: %v with strides %v from offset %d does not lie within %d elements", ErrShape, sizes, steps, offset, len(data))
	}
	for axis, n := range sizes {
		if n == 1 {
			steps[axis] = 0 // It is never taken, and may be large enough to overflow.
		}
	}
	a := strided.New(unsafe.Pointer(&data[offset]), uint32(dtypeOf[T]()), sizes, steps)
	if !nested(sizes, steps) {
		a = a.With(a.DType(), true)
	}
	return (*Tensor)(a), nil
}

// within reports whether a view that is not empty keeps to the first n elements.
func within(n, offset int, shape, strides []int) bool {
	if offset < 0 || offset >= n {
		return false
	}
	before, after := uint(offset), uint(n-1-offset)
	for axis, stride := range strides {
		room := &after
		if stride < 0 {
			room = &before
		}
		overflow, reach := bits.Mul(uint(shape[axis]-1), magnitude(stride))
		if overflow != 0 || reach > *room {
			return false
		}
		*room -= reach
	}
	return true
}

// nested reports whether each axis steps past the span of those with no larger steps.
func nested(shape, strides []int) bool {
	for axis, n := range shape {
		if n == 1 {
			continue
		}
		step, span := magnitude(strides[axis]), uint(0)
		for other, stride := range strides {
			if other != axis && magnitude(stride) <= step {
				span += uint(shape[other]-1) * magnitude(stride)
			}
		}
		if step <= span {
			return false
		}
	}
	return true
}

func magnitude(stride int) uint { return uint(max(stride, -stride)) }
