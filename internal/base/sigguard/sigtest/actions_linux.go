//go:build amd64 || arm64

package sigtest

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Actions returns what the kernel does on each of the standard signals but SIGPIPE, which
// a library may ignore.
func Actions() (all [32]Action) {
	for signal := range all {
		var raw struct{ handler, flags, restorer, mask uint64 }
		if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&raw)), 8, 0, 0); errno == 0 {
			const hasRestorer = 0x4000000 // which is the C library's affair
			all[signal] = Action{raw.handler, raw.flags &^ hasRestorer}
		}
	}
	all[unix.SIGPIPE] = Action{}
	return all
}
