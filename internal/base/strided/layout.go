package strided

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// Count returns the number of elements in shape. It fails if a size is
// negative, or if the sizes other than 0 describe more bytes than an int holds,
// so that no stride can overflow even in an empty array.
func Count(shape []int, elemSize int) (int, error) {
	count, bytes := 1, uint64(max(elemSize, 1))
	for axis, n := range shape {
		if n < 0 {
			return 0, errorf(ErrShape, "axis %d has negative size %d", axis, n)
		}
		hi, lo := bits.Mul64(bytes, uint64(max(n, 1)))
		if hi != 0 || lo > math.MaxInt {
			return 0, errorf(ErrShape, "%v has too many elements to address", slices.Clone(shape))
		}
		count, bytes = count*n, lo
	}
	return count, nil
}

// RowMajor returns the strides of a compact row-major array.
func RowMajor(shape []int) []int {
	strides := make([]int, len(shape))
	step := 1
	for i, n := range slices.Backward(shape) {
		strides[i] = step
		step *= n
	}
	return strides
}

// Valid reports whether a is neither nil nor the zero Array.
func (a *Array) Valid() bool {
	return a != nil && (a.data != nil || len(a.shape) > 0)
}

// Len returns the number of elements, or 0 if a is not valid.
func (a *Array) Len() int {
	if !a.Valid() {
		return 0
	}
	count := 1
	for _, n := range a.shape {
		count *= n
	}
	return count
}

// IsColMajor reports whether the elements are adjacent with the first index fastest.
func (a *Array) IsColMajor() bool { return a.compact(0, 1) }

// IsRowMajor reports whether the elements are adjacent with the last index fastest.
func (a *Array) IsRowMajor() bool { return a.compact(len(a.shape)-1, -1) }

func (a *Array) compact(axis, direction int) bool {
	step := 1
	for range a.shape {
		if a.shape[axis] != 1 && a.strides[axis] != step {
			return a.Len() == 0
		}
		step *= a.shape[axis]
		axis += direction
	}
	return true
}

// Fused returns the view with the fewest axes, but at least one, that has the
// same elements in the same column-major order.
func (a *Array) Fused() *Array {
	shape, strides := []int{1}, []int{1}
	for i, n := range a.shape {
		switch last := len(shape) - 1; {
		case n == 1:
		case shape[last] == 1:
			shape[last], strides[last] = n, a.strides[i]
		case a.strides[i] == shape[last]*strides[last]:
			shape[last] *= n
		default:
			shape, strides = append(shape, n), append(strides, a.strides[i])
		}
	}
	return a.view(shape, strides, 0)
}

// Element returns the address of the element at index, which must be on the host.
func (a *Array) Element(index []int, elemSize int) (unsafe.Pointer, error) {
	if !a.Valid() {
		return nil, ErrNil
	}
	if err := a.On(nil); err != nil {
		return nil, err
	}
	if len(index) != len(a.shape) {
		return nil, errorf(ErrIndex, "%d indices for shape %v", len(index), a.shape)
	}
	offset := 0
	for axis, i := range index {
		if uint(i) >= uint(a.shape[axis]) {
			return nil, a.outOfRange(axis, i)
		}
		offset += i * a.strides[axis]
	}
	return unsafe.Add(a.Data(), offset*elemSize), nil
}

func (a *Array) outOfRange(axis, i int) error {
	return errorf(ErrIndex, "%d is out of range for axis %d, of size %d", i, axis, a.shape[axis])
}
