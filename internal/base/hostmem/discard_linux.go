package hostmem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Discard gives the system the whole pages among n bytes from [Uninit], whose contents become arbitrary.
func Discard(p unsafe.Pointer, n int) {
	page := os.Getpagesize()
	if skip := int(-uintptr(p) % uintptr(page)); n-skip >= page {
		// If this fails, the pages go back after a collection.
		_ = unix.Madvise(unsafe.Slice((*byte)(p), n)[skip:][:(n-skip)/page*page], unix.MADV_DONTNEED)
	}
}
