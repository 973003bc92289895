//go:build unix

package devicesim

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// reserve returns addresses outside Go's heap that cannot be read or written.
func reserve(n int) (address unsafe.Pointer, release func() error, err error) {
	pages, err := unix.Mmap(-1, 0, n, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return unsafe.Pointer(unsafe.SliceData(pages)), func() error { return unix.Munmap(pages) }, err
}
