package strided

import (
	"sync/atomic"
	"unsafe"
)

// location is where the first element is, for an array that is on a device or is a
// constant. It never changes.
type location struct {
	buffer *Buffer // on a device
	offset int     // into it, in bytes

	host    unsafe.Pointer           // of a constant
	replica *atomic.Pointer[replica] // shared by the constant's views
}

func (a *Array) location() *location { return (*location)(a.data) }

func (l location) moved(bytes int) *location {
	if l.buffer != nil {
		l.offset += bytes
	} else {
		l.host = unsafe.Add(l.host, bytes)
	}
	return &l
}

// Array returns a writable array that starts offset bytes into the buffer. It
// keeps shape and strides, and checks nothing.
func (b *Buffer) Array(offset int, dtype uint32, shape, strides []int) *Array {
	return &Array{data: unsafe.Pointer(&location{buffer: b, offset: offset}), shape: shape, strides: strides, dtype: dtype, located: true}
}

// Buffer returns the device memory that holds a, or nil if a is on the host.
func (a *Array) Buffer() *Buffer {
	if !a.located {
		return nil
	}
	return a.location().buffer
}

// Memory returns the device that holds a, or nil for the host.
func (a *Array) Memory() Memory {
	if b := a.Buffer(); b != nil {
		return b.memory
	}
	return nil
}

// Address is like Data, but for a kernel on the device that holds a. Call On first.
func (a *Array) Address() unsafe.Pointer {
	if b := a.Buffer(); b != nil {
		return unsafe.Add(b.Address(), a.location().offset)
	}
	return a.Data()
}

// On returns an error unless a's elements are on m, where nil is the host.
func (a *Array) On(m Memory) error {
	if !a.located && m == nil {
		return nil
	}
	return a.locate(m)
}

func (a *Array) locate(m Memory) error {
	switch at := a.Memory(); {
	case at != nil && a.Buffer().Address() == nil:
		return errorf(ErrDevice, "its memory on %v has been freed", at)
	case at == m:
		return nil
	case m == nil:
		return errorf(ErrDevice, "it is on %v, not the host; call device.Download first", at)
	case at == nil:
		return errorf(ErrDevice, "it is on the host, not %v; call device.Upload first", m)
	case at.String() == m.String():
		return errorf(ErrDevice, "it belongs to another back end on %v", at)
	default:
		return errorf(ErrDevice, "it is on %v, not %v; call device.Download, then device.Upload", at, m)
	}
}
