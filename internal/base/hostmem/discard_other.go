//go:build !linux

package hostmem

import "unsafe"

// Discard does nothing on this system, which compresses or swaps pages that lie idle.
func Discard(unsafe.Pointer, int) {}
