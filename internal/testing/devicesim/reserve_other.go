//go:build !unix

package devicesim

import (
	"runtime"
	"unsafe"
)

// reserve returns addresses that do not fault here, but hold none of the data.
func reserve(n int) (address unsafe.Pointer, release func() error, err error) {
	decoy := make([]byte, n+64)
	address = unsafe.Pointer(&decoy[0])
	return unsafe.Add(address, -uintptr(address)%64), func() error { runtime.KeepAlive(decoy); return nil }, nil
}
