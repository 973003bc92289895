package strided

import (
	"sync/atomic"
	"unsafe"
)

// replica is a copy on a device of the memory that a constant spans.
type replica struct {
	start  unsafe.Pointer
	bytes  int
	buffer *Buffer
}

// Constant returns a read-only view of a host array that follows from no data but
// literals and sizes, and so may be sent to any device that needs it.
func (a *Array) Constant() *Array {
	if a.IsConstant() {
		return a
	}
	v := &struct {
		Array
		at     location
		latest atomic.Pointer[replica]
	}{Array: *a}
	v.at = location{host: a.data, replica: &v.latest}
	v.data, v.located, v.readOnly = unsafe.Pointer(&v.at), true, true
	return &v.Array
}

// IsConstant reports whether a is from Constant, or a view of such an array.
func (a *Array) IsConstant() bool { return a.located && a.location().replica != nil }

// Replica returns a read-only copy of a constant on a device, laid out alike. The
// latest copy lives as long as the constant, and cannot be freed before.
func (a *Array) Replica(m Memory, elemSize int) (*Array, error) {
	lo, hi := 0, -1
	if a.Len() > 0 {
		lo, hi = a.Span()
	}
	start, bytes := unsafe.Add(a.Data(), lo*elemSize), (hi-lo+1)*elemSize
	r := a.location().replica.Load()
	if r == nil || r.buffer.memory != m || r.start != start || r.bytes != bytes {
		buffer, err := Upload(m, start, bytes)
		if err != nil {
			return nil, err
		}
		buffer.shared = true
		r = &replica{start, bytes, buffer}
		a.location().replica.Store(r)
	}
	v := r.buffer.Array(-lo*elemSize, a.dtype, a.shape, a.strides)
	v.readOnly = true
	return v, nil
}
