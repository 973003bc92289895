//go:build (linux || darwin) && (amd64 || arm64) && !android

package sigguard

import (
	"sync"
	"syscall"

	"github.com/ebitengine/purego"
)

// guarded are the signals that Go's runtime lives by, and those that people and
// schedulers send. A library may have a use of its own for the rest, such as SIGCHLD,
// SIGALRM and SIGPIPE.
var guarded = [...]syscall.Signal{
	syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT, syscall.SIGURG, syscall.SIGPROF,
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU, syscall.SIGXFSZ,
}

// action has room for C's struct sigaction, of 152 bytes on Linux and 16 on macOS.
type action [32]uint64

var sigaction = sync.OnceValue(func() (f func(signal int32, set, get *action) int32) {
	purego.RegisterLibFunc(&f, purego.RTLD_DEFAULT, "sigaction")
	return f
})

// restoring keeps one call of Restoring from saving the actions that another's f has set.
var restoring sync.Mutex

// Restoring calls f, and then puts back the signals' actions as they were.
func Restoring(f func()) {
	restoring.Lock()
	defer restoring.Unlock()
	var saved [len(guarded)]action
	for i, signal := range guarded {
		sigaction()(int32(signal), nil, &saved[i])
	}
	defer func() {
		for i, signal := range guarded {
			sigaction()(int32(signal), &saved[i], nil)
		}
	}()
	f()
}
