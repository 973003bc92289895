package einsum_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// Each run of a shard has its own threads, ranks and memory order, and is stopped at a
// random moment. The elements are small integers, so any order of sums is exact.
func TestJobsResumeOnAnyThreadsAndLayout(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(13, 14)), t.TempDir()
	for i := range trials(40) {
		p := randomProblem(rng, 8000)
		for i%4 > 0 && must(tensor.Zeros(tensor.Bool, p.sizes...)).Len() < 1500 {
			p = randomProblem(rng, 8000)
		}
		opts := einsum.Options{Path: randomPath(rng, len(p.inputs)), Sliced: slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.inputs...))))}
		job := einsum.Job{Shards: 1 + rng.IntN(3), Scaled: p.dtype.Real() == tensor.Float64 && rng.IntN(2) == 0}
		var files []string
		for job.Shard = range job.Shards {
			job.Checkpoint = filepath.Join(dir, fmt.Sprint(i, "-", job.Shard))
			files = append(files, job.Checkpoint)
			for patience := 20 * time.Microsecond; ; patience *= 2 {
				operands := slices.Clone(p.operands)
				if k := rng.IntN(len(operands)); rng.IntN(2) == 0 {
					operands[k] = must(operands[k].Clone())
				}
				opts.Backend = withThreads(1 + rng.IntN(3))
				ctx, cancel := context.WithCancel(t.Context())
				job.Progress = func(einsum.Progress) { time.AfterFunc(patience, cancel) }
				_, err := runOn(ctx, t, 1+rng.IntN(2), job, p.plan(t, opts), operands)
				if cancel(); err == nil {
					break
				} else if !errors.Is(err, context.Canceled) {
					t.Fatalf("case %d: %v", i, err)
				}
			}
		}
		o := must(einsum.Merge(t.Context(), files...))
		if o.Scaled {
			o.Value = ldexp(o.Value, o.Exponent)
		}
		if !equal(o.Value, p.naive()) {
			t.Fatalf("case %d, %+v:\n%v\ngot  %v\nwant %v", i, job, p.plan(t, opts), o.Value, p.naive())
		}
	}
}

// Ranks and shards whose slices are all 0, or that have none, must not drown the others.
func TestExponentsOfEmptyShares(t *testing.T) {
	for _, power := range []int{-900, 900} {
		x := must(tensor.FromColMajor([]float64{0, 0, math.Ldexp(1, power), 0}, 4))
		for _, output := range [][]int{nil, {0}} {
			p := problem{inputs: [][]int{{0}, {0}, {0}}, output: output, operands: []*tensor.Tensor{x, x, x}}
			plan, job := p.plan(t, einsum.Options{Sliced: []int{0}}), einsum.Job{Scaled: true, Shards: 3}
			var files []string
			for job.Shard = range job.Shards {
				job.Checkpoint = filepath.Join(t.TempDir(), "shard")
				files = append(files, job.Checkpoint)
				must(runOn(t.Context(), t, 3, job, plan, p.operands))
			}
			want := tensor.Scalar(0.5)
			if output != nil {
				want = must(tensor.FromColMajor([]float64{0, 0, 0.5, 0}, 4))
			}
			for _, got := range []*einsum.Outcome{must(einsum.Merge(t.Context(), files...)), must(runOn(t.Context(), t, 5, einsum.Job{Scaled: true}, plan, p.operands))} {
				if got.Exponent != 3*power+1 || !equal(got.Value, want) {
					t.Errorf("the cube of 2^%d is %v * 2^%d", power, got.Value, got.Exponent)
				}
			}
		}
	}
}

func TestScaledGradientsOfZero(t *testing.T) {
	for _, power := range []int{-900, 900} {
		x, y := must(tensor.Zeros(tensor.Float64, 2)), must(tensor.FromColMajor([]float64{math.Ldexp(1, power), math.Ldexp(1, power-1)}, 2))
		p := problem{inputs: [][]int{{0}, {0}, {0}}, operands: []*tensor.Tensor{x, y, y}}
		for _, sliced := range [][]int{nil, {0}} {
			got := must(runOn(t.Context(), t, 2, einsum.Job{Scaled: true, Cotangent: tensor.Scalar(1.0)}, p.plan(t, einsum.Options{Sliced: sliced}), p.operands))
			if got.Exponent != 2*power+1 || !equal(got.Value, tensor.Scalar(0.0)) || !equal(got.Gradients[0], must(tensor.FromColMajor([]float64{0.5, 0.125}, 2))) {
				t.Errorf("with 2^%d and slices %v the gradient is %v * 2^%d", power, sliced, got.Gradients[0], got.Exponent)
			}
		}
	}
}

// expired is a back end whose products all pass a deadline of its own.
type expired struct{ device.Backend }

type expiredKernel struct{ device.Kernel }

func (e expired) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := e.Backend.Dot(p, dst, a, b)
	return expiredKernel{k}, err
}

func (expiredKernel) Run(context.Context, unsafe.Pointer, []unsafe.Pointer) error {
	return context.DeadlineExceeded
}

func TestABackEndThatTimesOutFailsTheJob(t *testing.T) {
	p, plan := slicedGrid(t, 0, expired{withThreads(1)})
	for ranks := 1; ranks <= 2; ranks++ {
		if o, err := runOn(t.Context(), t, ranks, einsum.Job{}, plan, p.operands); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v and %v", o, err)
		}
	}
}
