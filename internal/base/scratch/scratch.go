// Package scratch lends temporary memory, so that a contraction that is run
// again finds its buffers mapped and warm.
//
// A sync.Pool would not do: it keeps a copy for each processor that the caller
// has run on, and buffers here may be most of the machine's memory.
package scratch

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
)

const (
	// Align is the alignment of a buffer: one cache line.
	Align = 64
	// A buffer that lies idle for between one and two periods is dropped.
	period = time.Second
	// maxIdle bounds the search for a buffer.
	maxIdle = 64
	// outgrownFrom is the size from which buffers that are a little too small are not worth keeping.
	outgrownFrom = 1 << 20
)

// Buffer is borrowed memory. Its contents are arbitrary, and it must not hold pointers.
type Buffer struct {
	Data  unsafe.Pointer
	size  int
	stale bool
}

var (
	mu       sync.Mutex
	idle     []Buffer // most recently returned last
	sweeping bool
)

// Get borrows at least n bytes, or fails if the machine does not have them.
func Get(n int) (Buffer, error) {
	mu.Lock()
	for i, b := range slices.Backward(idle) {
		// A much larger buffer is left for the job that it was made for.
		if n <= b.size && b.size <= 2*n+1<<16 {
			idle = slices.Delete(idle, i, i+1)
			mu.Unlock()
			return b, nil
		}
	}
	// A job that has outgrown a large buffer will be served by the new one from now on.
	if n >= outgrownFrom {
		idle = slices.DeleteFunc(idle, func(b Buffer) bool { return n/2 <= b.size && b.size < n })
	}
	mu.Unlock()
	if err := hostmem.Check(float64(n)); err != nil {
		return Buffer{}, err
	}
	p := hostmem.Uninit(n + Align)
	return Buffer{Data: unsafe.Add(p, -uintptr(p)%Align), size: n}, nil
}

// Put returns a buffer. The zero Buffer is ignored.
func Put(b Buffer) {
	if b.Data == nil {
		return
	}
	b.stale = false
	mu.Lock()
	defer mu.Unlock()
	if len(idle) == maxIdle {
		idle = slices.Delete(idle, 0, 1)
	}
	idle = append(idle, b)
	if !sweeping {
		sweeping = true
		time.AfterFunc(period, sweep)
	}
}

func init() {
	hostmem.OnShortage(func() {
		mu.Lock()
		defer mu.Unlock()
		idle = nil
	})
}

// RoundUp returns the least multiple of Align that is at least n.
func RoundUp(n int) int { return (n + Align - 1) &^ (Align - 1) }

func sweep() {
	mu.Lock()
	defer mu.Unlock()
	idle = slices.DeleteFunc(idle, drop)
	for i := range idle {
		idle[i].stale = true
	}
	if sweeping = len(idle) > 0; sweeping {
		time.AfterFunc(period, sweep)
	}
}
