package hostmem

import "golang.org/x/sys/unix"

// adviseHuge asks for transparent huge pages, which most distributions give
// only on request. Without them the memory is slower, so failure is ignored.
func adviseHuge(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }
