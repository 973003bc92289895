package strided

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// Memory is the part of device.Memory that buffers need.
type Memory interface {
	fmt.Stringer
	Alloc(bytes int) (unsafe.Pointer, error)
	Free(address unsafe.Pointer) error
	Available() (int, error)
	Upload(dst unsafe.Pointer, src []byte) error
}

// Buffer is a block of a device's memory, which is freed once the Buffer is
// unreachable. So whoever takes an address in it must keep the Buffer alive until
// the kernels that use the address are queued.
type Buffer struct {
	*block
	cleanup runtime.Cleanup
	shared  bool // by cached code and values, so that Free must leave it
}

// block is what outlives a Buffer, for its cleanup.
type block struct {
	memory   Memory
	borrowed bool
	// address is nil once freed: the system may then give that range to Go's
	// heap, and the collector must not find it in a pointer.
	address atomic.Pointer[byte]
	release sync.Once
}

// live lists the blocks that are not freed, since cleanups run only some time
// after a collection, and Collect cannot wait for them.
var live = struct {
	sync.Mutex
	owners map[*block]weak.Pointer[Buffer]
}{owners: map[*block]weak.Pointer[Buffer]{}}

// Allocate returns a buffer with arbitrary contents. If the device is short of
// memory, it collects and tries again, and then fails with a *hostmem.Error.
func Allocate(m Memory, bytes int) (*Buffer, error) {
	bytes = max(bytes, 1)
	address, err := m.Alloc(bytes)
	if errors.Is(err, hostmem.ErrNoMemory) {
		Collect()
		address, err = m.Alloc(bytes)
	}
	if errors.Is(err, hostmem.ErrNoMemory) {
		var available int
		if available, err = m.Available(); err == nil {
			err = fmt.Errorf("%v: %w", m, &hostmem.Error{Need: float64(bytes), Available: float64(available)})
		}
	}
	if err != nil {
		return nil, err
	}
	b := &Buffer{block: &block{memory: m}}
	b.address.Store((*byte)(address))
	live.Lock()
	defer live.Unlock()
	live.owners[b.block] = weak.Make(b)
	b.cleanup = runtime.AddCleanup(b, (*block).discard, b.block)
	return b, nil
}

// Upload returns a new buffer that holds a copy of host memory.
func Upload(m Memory, src unsafe.Pointer, bytes int) (*Buffer, error) {
	b, err := Allocate(m, bytes)
	if err != nil || bytes == 0 {
		return b, err
	}
	if err := m.Upload(b.Address(), unsafe.Slice((*byte)(src), bytes)); err != nil {
		return nil, errors.Join(err, b.Free())
	}
	return b, nil
}

// Borrow returns a buffer over memory that somebody else will free.
func Borrow(m Memory, address unsafe.Pointer) *Buffer {
	b := &Buffer{block: &block{memory: m, borrowed: true}}
	b.address.Store((*byte)(address))
	return b
}

// Collect frees the buffers that are unreachable, before it returns.
func Collect() {
	runtime.GC()
	live.Lock()
	owners := maps.Clone(live.owners)
	live.Unlock()
	for b, owner := range owners {
		if owner.Value() == nil {
			b.discard()
		}
	}
}

// Address returns the start of the buffer, or nil if it is freed.
func (b *Buffer) Address() unsafe.Pointer { return unsafe.Pointer(b.address.Load()) }

// Free gives the memory back, the first time that it is called. b may be nil.
func (b *Buffer) Free() error {
	if b == nil || b.shared {
		return nil
	}
	b.cleanup.Stop()
	return b.free()
}

func (b *block) free() (err error) {
	b.release.Do(func() {
		if address := b.address.Swap(nil); !b.borrowed {
			err = b.memory.Free(unsafe.Pointer(address))
		}
		live.Lock()
		defer live.Unlock()
		delete(live.owners, b)
	})
	return err
}

// discard has no caller to tell of a failure. A device that cannot free fails its next call too.
func (b *block) discard() { _ = b.free() }
