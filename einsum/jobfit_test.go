package einsum_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// cubePlan contracts six vectors of n twos in pairs, by way of an outer product of three.
func cubePlan(t *testing.T, n int, backend device.Backend) (*einsum.Plan, []*tensor.Tensor) {
	operands := slices.Repeat([]*tensor.Tensor{must(tensor.FromColMajor(slices.Repeat([]float64{2}, n), n))}, 6)
	opts := einsum.Options{Path: pathopt.Path{{0, 1}, {0, 4}, {0, 3}, {0, 2}, {0, 1}}, Backend: backend}
	return must(einsum.NewPlan(t.Context(), must(einsum.Parse("a,b,c,a,b,c->")), einsum.Specs(operands...), opts)), operands
}

func checkCube(t *testing.T, n int, o *einsum.Outcome) {
	t.Helper()
	pair := 4 * float64(n)
	if !equal(ldexp(o.Value, o.Exponent), tensor.Scalar(pair*pair*pair)) || len(o.Gradients) != 6 {
		t.Errorf("got %v * 2^%d, and %d gradients", o.Value, o.Exponent, len(o.Gradients))
	}
	for i, g := range o.Gradients {
		if !equal(ldexp(g, o.Exponent), must(tensor.Scalar(2*pair*pair).Broadcast(n))) {
			t.Errorf("gradient %d is %v * 2^%d", i, g, o.Exponent)
		}
	}
}

// cramped is a back end that finds no room for a product of over 2^18 elements, once it runs.
type cramped struct{ device.Backend }

type crampedKernel struct{ device.Kernel }

func (c cramped) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := c.Backend.Dot(p, dst, a, b)
	if dotgeneral.Count(p.Kept) > 1<<18 {
		k = crampedKernel{k}
	}
	return k, err
}

func (crampedKernel) Run(context.Context, unsafe.Pointer, []unsafe.Pointer) error {
	return &tensor.MemoryError{Need: 2, Available: 1}
}

func TestGradientsThatRunOutOfMemoryBeginAgain(t *testing.T) {
	const n = 100
	plan, operands := cubePlan(t, n, cramped{withThreads(1)})
	for _, scaled := range []bool{false, true} {
		job := einsum.Job{Scaled: scaled, Cotangent: tensor.Scalar(1.0)}
		checkCube(t, n, must(job.Run(t.Context(), plan, operands...)))
		job.Checkpoint = filepath.Join(t.TempDir(), "run.tfx")
		if _, err := job.Run(t.Context(), plan, operands...); !errors.Is(err, tensor.ErrNoMemory) {
			t.Errorf("a job that must keep to its plan gave %v", err)
		}
	}
}
