//go:build (amd64 || arm64) && !android

package sigguard

import (
	"syscall"
	"testing"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/tfx/tfx/internal/base/sigguard/sigtest"
)

// meddle ignores SIGTERM and then puts its handler back, as a C library would.
func meddle() {
	var signal func(number int32, handler uintptr) uintptr
	purego.RegisterLibFunc(&signal, purego.RTLD_DEFAULT, "signal")
	const ignore = 1
	signal(int32(syscall.SIGTERM), signal(int32(syscall.SIGTERM), ignore))
}

func TestRestoring(t *testing.T) {
	before := sigtest.Actions()
	Restoring(func() {
		if meddle(); sigtest.Actions() == before {
			t.Error("signal() changed nothing")
		}
	})
	if after := sigtest.Actions(); after != before {
		t.Errorf("the actions went from %x to %x", before, after)
	}
}

func TestForbidding(t *testing.T) {
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil {
		t.Skip("the kernel lacks seccomp")
	}
	before, during := sigtest.Actions(), [32]sigtest.Action{}
	Forbidding(func() { meddle(); during = sigtest.Actions() })
	if during != before {
		t.Errorf("the actions went from %x to %x", before, during)
	}
	// Other threads are as free as they were.
	TestRestoring(t)
}
