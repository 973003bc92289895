package cuda

import (
	"fmt"
	"os"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/device/cuda/internal/standin"
	"github.com/tfx/tfx/device/devicetest"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/testing/residencytest"
	"github.com/tfx/tfx/tensor"
)

func TestMain(m *testing.M) {
	status := m.Run()
	if standin.Active() {
		for _, s := range []standin.Setting{standin.Violations, standin.Contexts, standin.Pushed, standin.Programs} {
			if s.Get() != 0 {
				fmt.Printf("FAIL: the stand-in ends with %s = %d\n", s, s.Get())
				status = 1
			}
		}
	}
	os.Exit(status)
}

// open returns a back end whose blocks have no slack. On the stand-in, closing it
// fails if anything has leaked.
func open(tb testing.TB, opts Options) *Backend {
	tb.Helper()
	standin.NeedDevice(tb)
	b, err := Open(opts)
	must(tb, err)
	b.pool.exact = true
	tb.Cleanup(func() { must(tb, b.Close()) })
	return b
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// tiling takes the tiled kernels, except for large batches and long sums: nearly all of
// their tiles would be padding, which is slow on the stand-in.
type tiling struct{ *Backend }

func (b tiling) Dot(p dotgeneral.Problem, dst, left, right tensor.DType) (device.Kernel, error) {
	planner := b.planner
	if batch, _, _ := p.Groups(); dotgeneral.Count(batch) > 6 || dotgeneral.Count(p.Summed) > 200 {
		planner.Route = plan.Direct
	}
	k, err := b.prepare(func() (*plan.Plan, error) { return planner.Dot(p, dst, left, right) })
	return device.Attest(k, p), err
}

func TestConformance(t *testing.T) {
	b := open(t, Options{})
	t.Run("fastest", func(t *testing.T) { devicetest.TestBackend(t, b) })
	b.planner.Route = plan.BLAS
	t.Run("blas", func(t *testing.T) { devicetest.TestBackend(t, b) })
	b.planner.Route = plan.Tiled
	t.Run("tiled", func(t *testing.T) { devicetest.TestBackend(t, tiling{b}) })
}

func TestResidency(t *testing.T) {
	b := open(t, Options{})
	b.pool.exact = false
	residencytest.Run(t, b)
}
