//go:build amd64 || arm64

package plan

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"testing"

	"github.com/tfx/tfx/device/cuda/internal/driver"
	"github.com/tfx/tfx/internal/base/sigguard/sigtest"
)

func TestNVRTCLeavesSignalsAlone(t *testing.T) {
	major, err := strconv.Atoi(os.Getenv("TFX_TEST_NVRTC"))
	if err != nil {
		t.Skip("TFX_TEST_NVRTC is not set: see docs/guides/gpu.md")
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(caught)
	before := sigtest.Actions()
	c, err := driver.NewCompiler(driver.Device{Version: 1000 * major, Major: 9})
	if err != nil {
		t.Fatal(err)
	}
	p, err := Planner{Processors: 132, Route: Tiled}.Dot(matrices(999, 999, 99), f64, f64, f64)
	if err != nil {
		t.Fatal(err)
	}
	const compilations = 2
	results := make(chan error, compilations)
	for range compilations {
		go func() {
			_, err := c.Compile(p.Steps[0].Source.Text())
			results <- err
		}()
	}
	// Signals arrive all through the compilations, and once after them.
	for i, finished := 0, 0; finished < compilations; i++ {
		select {
		case err := <-results:
			if finished++; err != nil {
				t.Error(err)
			}
		default:
		}
		if now := sigtest.Actions(); now != before {
			t.Fatalf("the actions went from %x to %x", before, now)
		}
		sent := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}[i%2]
		if err := syscall.Kill(os.Getpid(), sent); err != nil {
			t.Fatal(err)
		}
		if got := <-caught; got != sent {
			t.Fatalf("sent %v, and caught %v", sent, got)
		}
	}
}
