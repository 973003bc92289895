// Package devicesim is a back end for tests, which behaves as a GPU does and
// computes on the CPU.
//
// Its addresses fault if the host follows them. Work waits in a queue until
// something synchronizes. New memory is full of NaNs, and a kernel or a copy that
// reaches outside a live allocation fails.
package devicesim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/internal/testing/reach"
	"github.com/tfx/tfx/tensor"
)

// maxQueue is the length at which the queue runs unasked, as a driver's would.
const maxQueue = 1024

// Device implements device.Memory.
type Device struct {
	name     string
	capacity int

	mu          sync.Mutex
	allocations []allocation // by address
	used        int
	queue       []func() error
	failure     error // of queued work, not yet reported
}

type allocation struct {
	address uintptr
	data    []byte
	release func() error
}

// New returns a device that has capacity bytes.
func New(name string, capacity int) *Device { return &Device{name: name, capacity: capacity} }

func (d *Device) String() string { return d.name }

// Alloc implements device.Memory.
func (d *Device) Alloc(n int) (unsafe.Pointer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n <= 0 {
		return nil, fmt.Errorf("devicesim: cannot allocate %d bytes", n)
	}
	if n > d.capacity-d.used {
		return nil, tensor.ErrNoMemory
	}
	address, release, err := reserve(n)
	if err != nil {
		return nil, err
	}
	// The spare bytes keep the address just past the end inside the slice.
	a := allocation{uintptr(address), bytes.Repeat([]byte{0xff}, n+16)[:n], release}
	i, _ := d.search(a.address)
	d.allocations, d.used = slices.Insert(d.allocations, i, a), d.used+n
	return address, nil
}

func (d *Device) search(address uintptr) (int, bool) {
	return slices.BinarySearchFunc(d.allocations, address, func(a allocation, at uintptr) int { return cmp.Compare(a.address, at) })
}

// Free implements device.Memory.
func (d *Device) Free(address unsafe.Pointer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	i, found := d.search(uintptr(address))
	if !found {
		return fmt.Errorf("devicesim: %p is not an allocation", address)
	}
	a := d.allocations[i]
	d.allocations, d.used = slices.Delete(d.allocations, i, i+1), d.used-len(a.data)
	d.enqueue(a.release)
	return nil
}

// Available implements device.Memory.
func (d *Device) Available() (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.capacity - d.used, nil
}

// resolve returns the host memory behind an address, from which r must stay within
// one allocation.
func (d *Device) resolve(address unsafe.Pointer, r reach.Range) (unsafe.Pointer, error) {
	if r.Len == 0 {
		return unsafe.Pointer(new(complex128)), nil
	}
	i, found := d.search(uintptr(address))
	if !found {
		i--
	}
	if i >= 0 {
		a := d.allocations[i]
		if at := int(uintptr(address) - a.address); at+r.Start >= 0 && at+r.Start+r.Len <= len(a.data) {
			return unsafe.Pointer(&a.data[at]), nil
		}
	}
	return nil, fmt.Errorf("devicesim: %d bytes at %p%+d are not within an allocation of %s", r.Len, address, r.Start, d.name)
}

var errEmpty = errors.New("devicesim: a copy of no bytes")

// Upload implements device.Memory.
func (d *Device) Upload(dst unsafe.Pointer, src []byte) error {
	return d.copy(dst, len(src), func(data []byte) error {
		staged := bytes.Clone(src)
		d.enqueue(func() error { copy(data, staged); return nil })
		return nil
	})
}

// Download implements device.Memory.
func (d *Device) Download(dst []byte, src unsafe.Pointer) error {
	return d.copy(src, len(dst), func(data []byte) error {
		defer copy(dst, data)
		return d.wait()
	})
}

func (d *Device) copy(address unsafe.Pointer, n int, do func(data []byte) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n == 0 {
		return errEmpty
	}
	data, err := d.resolve(address, reach.Range{Len: n})
	if err != nil {
		return err
	}
	return do(unsafe.Slice((*byte)(data), n))
}

// Synchronize implements device.Memory.
func (d *Device) Synchronize() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.wait()
}

func (d *Device) wait() (err error) {
	d.drain()
	err, d.failure = d.failure, nil
	return err
}

func (d *Device) enqueue(work func() error) {
	if d.queue = append(d.queue, work); len(d.queue) == maxQueue {
		d.drain()
	}
}

func (d *Device) drain() {
	for _, work := range d.queue {
		d.failure = cmp.Or(d.failure, work())
	}
	d.queue = nil
}
