//go:build !race

package einsum_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

const room = 512 << 20

// shortOfMemory reports whether this process has been left only room. A limit on address space
// is for the whole process, so otherwise it has run the test in another.
func shortOfMemory(t *testing.T) bool {
	const child = "TFX_TEST_SHORT_OF_MEMORY"
	if os.Getenv(child) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1", "GOMAXPROCS=2")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return false
	}
	var pages uint64
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &pages))
	limit := pages*uint64(os.Getpagesize()) + room
	must(0, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))
	return true
}

func TestGradientsAreSlicedWhenMemoryIsShort(t *testing.T) {
	if !shortOfMemory(t) {
		return
	}
	// The value takes 250 MiB, and its gradients twice that.
	const n = 320
	plan, operands := cubePlan(t, n, nil)
	if must(plan.Fit(t.Context(), 0)) != plan {
		t.Fatal("the value does not fit")
	}
	job := einsum.Job{Cotangent: tensor.Scalar(1.0)}
	checkCube(t, n, must(job.Run(t.Context(), plan, operands...)))
	job.Scaled, job.Checkpoint = true, filepath.Join(t.TempDir(), "run.tfx")
	checkCube(t, n, must(job.Run(t.Context(), must(job.Fit(t.Context(), plan, 0)), operands...)))

	// No slicing makes the gradients themselves smaller.
	huge := must(tensor.Scalar(1.0).Broadcast(room / 8))
	plan = must(einsum.NewPlan(t.Context(), must(einsum.Parse("i->")), einsum.Specs(huge), einsum.Options{}))
	if _, err := job.Fit(t.Context(), plan, 0); !errors.Is(err, tensor.ErrNoMemory) {
		t.Errorf("got %v", err)
	}
}

func TestRunSlicesWhenMemoryIsShort(t *testing.T) {
	if !shortOfMemory(t) {
		return
	}
	// The outer product takes a gigabyte.
	const n = 500
	plan, operands := cubePlan(t, n, nil)
	if got, err := plan.Run(t.Context(), operands...); err != nil || plan.PeakMemory() < room || !equal(got, tensor.Scalar(64.*n*n*n)) {
		t.Errorf("got %v, %v from\n%v", got, err, plan)
	}
}
