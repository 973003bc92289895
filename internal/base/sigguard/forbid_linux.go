//go:build (amd64 || arm64) && !android

package sigguard

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Forbidding calls f on a thread that cannot change a signal's action, so that Go's
// handlers stay in place even while f runs. Threads and processes that f starts inherit
// the ban. On a kernel without seccomp, it is [Restoring].
func Forbidding(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The ban cannot be lifted. A thread that is left locked ends with its goroutine.
		runtime.LockOSThread()
		if forbid() == nil {
			f()
		} else {
			Restoring(f)
		}
	}()
	<-done
}

// forbid makes sigaction fail on the calling thread, unless it only reads.
func forbid() error {
	// To die of a signal, the runtime resets its action, so other threads must take these.
	var fatal unix.Sigset_t
	for _, signal := range []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM} {
		fatal.Val[0] |= 1 << (signal - 1)
	}
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &fatal, nil); err != nil {
		return err
	}

	const (
		load, equal, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
		number, newAction   = 0, 24 // offsets in struct seccomp_data
	)
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: equal, K: unix.SYS_RT_SIGACTION, Jf: 4},
		{Code: load, K: newAction},
		{Code: equal, K: 0, Jf: 3},
		{Code: load, K: newAction + 4},
		{Code: equal, K: 0, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
