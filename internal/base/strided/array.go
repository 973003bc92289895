// Package strided is the representation behind tensor.Tensor: an address, a
// shape and strides. The module's other packages convert a *tensor.Tensor to
// an *Array to reach it without copies, which keeps all of this out of the
// public API.
package strided

import "unsafe"

// Array is a strided view of memory. Its shape and strides never change, so
// arrays may share them. The fields are unexported because tensor.Tensor is
// defined as this type.
type Array struct {
	data     unsafe.Pointer // the element at index (0, 0, ...), or a *location
	shape    []int
	strides  []int // in elements; any sign
	dtype    uint32
	readOnly bool
	located  bool // whether data is a *location, which keeps a host array to one cache line
}

// New returns a writable array over data. It keeps shape and strides, and
// checks nothing.
func New(data unsafe.Pointer, dtype uint32, shape, strides []int) *Array {
	return &Array{data: data, shape: shape, strides: strides, dtype: dtype}
}

// Data returns the address of the element whose indices are all 0. It is nil on a
// device, so that no mistake makes the host follow an address there.
func (a *Array) Data() unsafe.Pointer {
	if a.located {
		return a.location().host
	}
	return a.data
}

// DType returns the tensor.DType of the elements.
func (a *Array) DType() uint32 { return a.dtype }

// Shape returns the size of each axis. The caller must not change it.
func (a *Array) Shape() []int { return a.shape }

// Strides returns the step of each axis in elements. The caller must not change it.
func (a *Array) Strides() []int { return a.strides }

// ReadOnly reports whether writes must be refused, as they are through a broadcast.
func (a *Array) ReadOnly() bool { return a.readOnly }

// With returns a view of the same elements with another dtype and writability.
func (a *Array) With(dtype uint32, readOnly bool) *Array {
	v := *a
	if v.dtype, v.readOnly = dtype, readOnly; !readOnly && a.IsConstant() {
		v.data, v.located = a.Data(), false
	}
	return &v
}

// At returns a writable array over a's memory that starts offset bytes further on.
// It keeps shape and strides, and checks nothing.
func (a *Array) At(offset int, dtype uint32, shape, strides []int) *Array {
	return a.view(shape, strides, offset).With(dtype, false)
}

// Overlaps reports whether the ranges of memory that two arrays span meet.
func (a *Array) Overlaps(b *Array, elemSizeA, elemSizeB int) bool {
	if a.Len() == 0 || b.Len() == 0 || a.Memory() != b.Memory() {
		return false
	}
	startA, endA := a.Bounds(elemSizeA)
	startB, endB := b.Bounds(elemSizeB)
	return startA < endB && startB < endA
}

// Bounds returns the range of addresses that a non-empty array spans.
func (a *Array) Bounds(elemSize int) (start, end uintptr) {
	lo, hi := a.Span()
	return uintptr(a.Address()) + uintptr(lo*elemSize), uintptr(a.Address()) + uintptr((hi+1)*elemSize)
}

// ColMajor returns the strides of a compact column-major array.
func ColMajor(shape []int) []int {
	strides := make([]int, len(shape))
	step := 1
	for i, n := range shape {
		strides[i] = step
		step *= n
	}
	return strides
}

// Span returns the least and greatest offset, in elements from Data, that a
// non-empty array reaches.
func (a *Array) Span() (lo, hi int) {
	for i, n := range a.shape {
		reach := (n - 1) * a.strides[i]
		lo += min(reach, 0)
		hi += max(reach, 0)
	}
	return lo, hi
}
