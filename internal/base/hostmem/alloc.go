// Package hostmem allocates host memory for tensors, and says how much is left.
package hostmem

import (
	"strings"
	"unsafe"
)

const (
	// clearBelow is the size under which clearing costs less than avoiding it.
	clearBelow = 1 << 10
	// hugeFrom is the size from which huge pages repay the system call.
	hugeFrom = 4 << 20
)

// Uninit returns n bytes on the Go heap, aligned for any numeric type, whose
// contents are arbitrary. They must not hold pointers.
func Uninit(n int) unsafe.Pointer {
	if n < clearBelow {
		return unsafe.Pointer(unsafe.SliceData(make([]uint64, (n+7)/8)))
	}
	// A Builder is the one supported way to get heap memory that is not cleared.
	var b strings.Builder
	b.Grow(n)
	b.WriteByte(0)
	p := unsafe.StringData(b.String())
	if n >= hugeFrom {
		adviseHuge(unsafe.Slice(p, n))
	}
	return unsafe.Pointer(p)
}
