package hostmem

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

const (
	// Large is the need from which a block is held for its owner, and may take all the room
	// there is. Smaller ones come in crowds, and must leave some.
	Large = 4 << 20
	// Needs under sampleBelow are sampled. Each is taken to bring overhead with it, in
	// headers and in nodes of a graph.
	sampleBelow, overhead = 256 << 10, 1 << 10
	// maxHeap stands in where the system names no limit. Go's allocator
	// panics on sizes not far above it.
	maxHeap = min(1<<47, math.MaxInt)
)

// ErrNoMemory matches every [Error].
var ErrNoMemory = errors.New("not enough memory")

// Error reports a need for more memory than the process can get.
type Error struct {
	// In bytes. They are floats because the need of a bad plan can overflow any integer.
	Need, Available float64
}

// Error gives both amounts.
func (e *Error) Error() string {
	return fmt.Sprintf("%v: need %s, but %s is available",
		ErrNoMemory, FormatBytes(e.Need), FormatBytes(e.Available))
}

// Unwrap returns [ErrNoMemory].
func (e *Error) Unwrap() error { return ErrNoMemory }

// FormatBytes returns n in binary units, such as "1.5 GiB".
func FormatBytes(n float64) string {
	if n < 1024 {
		return fmt.Sprintf("%.0f B", n)
	}
	if math.IsInf(n, 1) {
		return "over 1e308 B"
	}
	scaled := n
	for _, prefix := range "KMGTPE" {
		if scaled /= 1024; scaled < 1024 {
			return fmt.Sprintf("%.1f %ciB", scaled, prefix)
		}
	}
	return fmt.Sprintf("%.3g B", n)
}

// Check returns an [*Error] if the process cannot get that many more bytes, even after
// a collection. Go cannot recover from a failed allocation, so this must be asked first.
func Check(bytes float64) error {
	if bytes >= sampleBelow {
		return host.grant(bytes)
	}
	if bytes == 0 || !drawn(bytes) {
		return nil
	}
	return host.grant(sampleBelow)
}

// drawn picks the needs that stand for the rest, by their size. A count would be a cache line
// for all threads to fight over.
func drawn(bytes float64) bool { return rand.Uint32()%sampleBelow < uint32(bytes)+overhead }

// Sweep is for code that makes a little garbage and cannot fail. It collects if room is short.
func Sweep() {
	if drawn(0) {
		host.sweep()
	}
}

// Hold is like Check, and keeps the bytes from other calls of Hold until Release.
// The system does not count memory that has been granted but not yet touched.
func Hold(bytes float64) error {
	if bytes < Large {
		return Check(bytes)
	}
	return host.hold(bytes)
}

// Release ends a Hold that succeeded.
func Release(bytes float64) {
	if bytes >= Large {
		host.mu.Lock()
		defer host.mu.Unlock()
		host.held -= bytes
	}
}

// Ample reports whether that many bytes are a small part of what is available as it is.
// It is for memory that would only save time.
func Ample(bytes float64) bool { return host.ample(bytes) }

// OnShortage has drop called before each collection that a want of memory forces, to let go of
// what is kept only for reuse. It is for init functions, and drop must not call this package.
func OnShortage(drop func()) { drops = append(drops, drop) }

var drops []func()

var host = ledger{read: available, heap: readHeap, now: time.Now, collect: func() {
	for _, drop := range drops {
		drop()
	}
	debug.FreeOSMemory()
}}

// Bytes returns the size of an array, however large.
func Bytes(shape []int, elemSize int) float64 {
	if slices.Contains(shape, 0) {
		return 0
	}
	bytes := float64(elemSize)
	for _, n := range shape {
		bytes *= float64(n)
	}
	return bytes
}
