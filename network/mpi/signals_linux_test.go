//go:build amd64 || arm64

package mpi_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tfx/tfx/internal/base/sigguard/sigtest"
	"github.com/tfx/tfx/network/mpi"
)

func init() {
	roles["signals"] = func() {
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, syscall.SIGUSR1)
		before := sigtest.Actions()
		check := func(*mpi.World) error {
			now := sigtest.Actions()
			for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGSEGV, syscall.SIGURG} {
				if now[s] != before[s] {
					return fmt.Errorf("%v went from %x to %x", s, before[s], now[s])
				}
			}
			// This one arrives on a goroutine's stack, unless the handler has its own.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			if _, _, errno := syscall.RawSyscall(syscall.SYS_TGKILL, uintptr(os.Getpid()), uintptr(syscall.Gettid()), uintptr(syscall.SIGUSR1)); errno != 0 {
				return errno
			}
			<-caught
			return nil
		}
		fmt.Printf("signals: %v\n", errors.Join(mpi.Run(check), check(nil)))
	}
}

func TestMPILeavesSignalsAlone(t *testing.T) {
	if out := launch(t, 2, "signals"); strings.Count(out, "signals: <nil>") != 2 {
		t.Error(out)
	}
}
