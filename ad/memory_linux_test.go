//go:build !race

package ad_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime/debug"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// A limit on address space is for the whole process, so each case runs in another.
func TestEagerGradientUnderALimitOnAddressSpace(t *testing.T) {
	const child, room = "TFX_TEST_SHORT_OF_MEMORY", 384 << 20
	for name, c := range map[string]struct {
		elements, steps int
		fits, long      bool
	}{
		"2 MiB":           {1 << 18, 36, true, false},
		"too many 2 MiB":  {1 << 18, 200, false, false},
		"32 KiB":          {1 << 12, 2000, true, true},
		"too many 32 KiB": {1 << 12, 20000, false, true},
		"too many nodes":  {16, 2000000, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.long && testing.Short() {
				t.Skip("takes seconds")
			}
			if os.Getenv(child) == "" {
				cmd := exec.Command(os.Args[0], "-test.run=^TestEagerGradientUnder/^"+t.Name()[len("TestEagerGradientUnderALimitOnAddressSpace/"):]+"$")
				cmd.Env = append(os.Environ(), child+"=1", "GOMAXPROCS=2", "GOMEMLIMIT=off", "GOGC=300")
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%.2000s", err, out)
				}
				return
			}
			statm, err := os.ReadFile("/proc/self/statm")
			var pages uint64
			_, errScan := fmt.Sscan(string(statm), &pages)
			limit := pages*uint64(os.Getpagesize()) + room
			if err := errors.Join(err, errScan, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit})); err != nil {
				t.Fatal(err)
			}
			got, err := ad.Grad(func(x *graph.Value) *graph.Value {
				for range c.steps {
					x = x.Sin().Add(x).Scale(0.5)
				}
				return x.Sum()
			})(graph.Scalar(1.0).BroadcastInDim([]int{c.elements}, nil).Exp()).Sum().Tensor()
			if !c.fits && errors.Is(err, tensor.ErrNoMemory) {
				return
			} else if !c.fits || err != nil {
				t.Fatalf("got %v, %v", got, err)
			}
			x, want := math.E, float64(c.elements)
			for range c.steps {
				x, want = (math.Sin(x)+x)/2, want*(math.Cos(x)+1)/2
			}
			if sum, err := tensor.As[float64](got); err != nil || math.Abs(sum.ColMajor()[0]/want-1) > 1e-9 {
				t.Errorf("got %v, want %v", got, want)
			}
			if debug.SetMemoryLimit(-1) != math.MaxInt64 || debug.SetGCPercent(100) != 300 {
				t.Error("the collector's settings were changed")
			}
		})
	}
}
