package einsum_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

func same(a, b *einsum.Outcome) bool {
	return a.Exponent == b.Exponent && equal(a.Value, b.Value) &&
		slices.EqualFunc(a.Gradients, b.Gradients, func(x, y *tensor.Tensor) bool { return x == y || equal(x, y) })
}

// fuse is a back end that ends a context after some number of products.
type fuse struct {
	device.Backend
	left atomic.Int64
	blow context.CancelFunc
}

type fusedKernel struct {
	device.Kernel
	*fuse
}

func (f *fuse) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := device.Dot(f.Backend, p, dst, a, b)
	return device.Attest(fusedKernel{k, f}, p), err
}

func (k fusedKernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	if k.left.Add(-1) == 0 {
		k.blow()
	}
	return k.Kernel.Run(ctx, dst, operands)
}

// Each case is cut into shards, which are stopped, resumed on other ranks, and merged.
func TestJobsAgainstNaiveLoops(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(11, 12)), t.TempDir()
	cases, stops := trials(60), 0
	for i := range cases {
		p := randomProblem(rng, 200<<(i%4))
		opts, backend := randomSlicing(rng, p), &fuse{Backend: withThreads(1)}
		opts.Backend, opts.Sliced = backend, append(opts.Sliced, p.inputs[0]...)
		plan, want := p.plan(t, opts), []*tensor.Tensor{p.naive()}
		job := einsum.Job{Shards: 1 + rng.IntN(2)}
		if part := p.dtype.Real(); part == tensor.Float32 || part == tensor.Float64 {
			if job.Scaled = rng.IntN(2) == 0; rng.IntN(2) == 0 {
				job.Cotangent = randomView(rng, p.dtype, p.shape(), true)
				want = append(want, p.naiveGradients(job.Cotangent)...)
			}
		}
		var files []string
		for job.Shard = range job.Shards {
			job.Checkpoint = filepath.Join(dir, fmt.Sprint(i, "-", job.Shard))
			for patience := 1 + rng.IntN(12); ; patience *= 5 {
				ctx, cancel := context.WithCancel(t.Context())
				backend.blow = cancel
				backend.left.Store(int64(patience))
				_, err := runOn(ctx, t, 1+rng.IntN(3), job, plan, p.operands)
				if cancel(); err == nil {
					break
				}
				if stops++; !errors.Is(err, context.Canceled) {
					t.Fatalf("case %d: %v\n%v", i, err, plan)
				}
			}
			files = append(files, job.Checkpoint)
		}
		got := must(einsum.Merge(t.Context(), files...))
		for k, x := range append([]*tensor.Tensor{got.Value}, got.Gradients...) {
			if x != nil && got.Scaled {
				x = ldexp(x, got.Exponent)
			}
			if x != want[k] && !equal(x, want[k]) || len(got.Gradients) != len(want)-1 {
				t.Fatalf("case %d, %+v, output %d:\n%v\ngot  %v\nwant %v", i, job, k, plan, x, want[k])
			}
		}
	}
	if stops < cases {
		t.Errorf("only %d runs were stopped", stops)
	}
}

// naiveGradients puts the cotangent in each operand's place, and sums by loops.
func (p problem) naiveGradients(cotangent *tensor.Tensor) (gradients []*tensor.Tensor) {
	at := func(t *tensor.Tensor, term, values []int) (index []int) {
		for axis, label := range term {
			index = append(index, min(values[label], t.Dim(axis)-1))
		}
		return index
	}
	operands := make([]*tensor.Dense[complex128], len(p.operands))
	for i, t := range p.operands {
		operands[i] = dense(t)
	}
	seed := dense(cotangent)
	for i, t := range p.operands {
		if part := t.DType().Real(); part != tensor.Float32 && part != tensor.Float64 {
			gradients = append(gradients, nil)
			continue
		}
		sum := must(tensor.NewDense[complex128](t.Shape()...))
		for values := range must(tensor.Zeros(tensor.Bool, p.sizes...)).All() {
			product := must(seed.At(at(cotangent, p.output, values)...))
			for k, x := range operands {
				if k != i {
					z := must(x.At(at(p.operands[k], p.inputs[k], values)...))
					product *= complex(real(z), -imag(z))
				}
			}
			index := at(t, p.inputs[i], values)
			must(0, sum.Set(must(sum.At(index...))+product, index...))
		}
		gradients = append(gradients, must(sum.Tensor().Cast(t.DType())))
	}
	return gradients
}

// inBursts runs a job that is stopped whenever it has come a fifth further.
func inBursts(t *testing.T, job einsum.Job, operands []*tensor.Tensor, next func() (ranks int, plan *einsum.Plan)) (o *einsum.Outcome, stops int) {
	job.Checkpoint, job.Interval = filepath.Join(t.TempDir(), "checkpoint"), 200*time.Microsecond
	for reached := 0; ; stops++ {
		ctx, cancel := context.WithCancel(t.Context())
		start := reached
		job.Progress = func(p einsum.Progress) {
			if p.Done < reached {
				t.Errorf("%d slices are done, after %d", p.Done, reached)
			}
			if reached = p.Done; reached > start+p.Slices/5 {
				cancel()
			}
		}
		ranks, plan := next()
		o, err := runOn(ctx, t, ranks, job, plan, operands)
		if cancel(); err == nil {
			return o, stops
		} else if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
}

// slicedGrid has 729 slices for each of 3^open blocks.
func slicedGrid(t *testing.T, open int, backend device.Backend) (problem, *einsum.Plan) {
	p := randomGrid(tensor.Complex64, 4, open, 3)
	return p, p.plan(t, einsum.Options{Backend: backend, Sliced: append([]int{2, 10, 11, 13, 18, 26}, p.output...)})
}

func TestResumedJobsGiveTheSameBits(t *testing.T) {
	var stops int
	for i, c := range []struct {
		open, ranks int
		backend     device.Backend
	}{{0, 1, withThreads(1)}, {1, 1, withThreads(3)}, {3, 1, withThreads(2)}, {2, 3, withThreads(2)}, {1, 2, gpu}} {
		p, plan := slicedGrid(t, c.open, c.backend)
		job := einsum.Job{Scaled: i%2 == 0}
		want := must(runOn(t.Context(), t, c.ranks, job, plan, p.operands))
		if c.ranks == 1 {
			plain := new(einsum.Outcome)
			if plain.Value = must(plan.Run(t.Context(), p.operands...)); job.Scaled {
				plain.Value, plain.Exponent, _ = plan.RunScaled(t.Context(), p.operands...)
			}
			if !same(plain, want) {
				t.Errorf("case %d: the job gives %v, and the plan %v", i, want, plain)
			}
		}
		got, n := inBursts(t, job, p.operands, func() (int, *einsum.Plan) { return c.ranks, plan })
		if stops += n; !same(got, want) {
			t.Errorf("case %d: after %d stops got %v, want %v", i, n, got, want)
		}
	}
	if stops == 0 {
		t.Error("no run was stopped")
	}
}

func TestResumingOnOtherThreadsAndRanks(t *testing.T) {
	for _, open := range []int{1, 3} {
		p, plan := slicedGrid(t, open, nil)
		want, turn := must(plan.Run(t.Context(), p.operands...)), 0
		got, _ := inBursts(t, einsum.Job{Scaled: open == 3}, p.operands, func() (int, *einsum.Plan) {
			turn++
			_, plan := slicedGrid(t, open, withThreads(1+turn%3))
			return 1 + turn%4, plan
		})
		if e := relativeError(ldexp(got.Value, got.Exponent), want); !(e < 1e-5) {
			t.Errorf("with %d open labels it is off by %g", open, e)
		}
	}
}

func TestGradientsOfAJobResumeAndMatchReverseMode(t *testing.T) {
	p, plan := slicedGrid(t, 1, nil)
	job := einsum.Job{Cotangent: must(tensor.Random(tensor.Complex64, 1, 3))}
	whole := must(runOn(t.Context(), t, 2, job, plan, p.operands))
	if got, _ := inBursts(t, job, p.operands, func() (int, *einsum.Plan) { return 2, plan }); !same(got, whole) {
		t.Error("the resumed job gave other bits")
	}
	_, onDevice := slicedGrid(t, 1, gpu)
	remote := must(job.Run(t.Context(), onDevice, p.operands...))
	want := must(pullback(p.plan(t, einsum.Options{}).Apply)(eager(append([]*tensor.Tensor{job.Cotangent}, p.operands...)...)...))
	for _, o := range []*einsum.Outcome{whole, remote} {
		for i, got := range append(o.Gradients, o.Value) {
			if e := relativeError(got, must(engine.Eval(want[i]))); !(e < 1e-5) {
				t.Errorf("output %d is off by %g", i, e)
			}
		}
	}
}

// The second slice is 0, but not its gradient.
func TestScaledGradientsPastAnyRange(t *testing.T) {
	x, y := must(tensor.FromColMajor([]float64{0x1p900, 0}, 2)), must(tensor.FromColMajor([]float64{0x1p900, 0x1p901}, 2))
	p := problem{inputs: [][]int{{0}, {0}, {0}}, operands: []*tensor.Tensor{x, y, y}}
	got := must(runOn(t.Context(), t, 2, einsum.Job{Scaled: true, Cotangent: tensor.Scalar(1.0)}, p.plan(t, einsum.Options{Sliced: []int{0}}), p.operands))
	if want := must(tensor.FromColMajor([]float64{0x1p-901, 0x1p-899}, 2)); got.Exponent != 2701 || !equal(got.Value, tensor.Scalar(0.5)) || !equal(got.Gradients[0], want) {
		t.Errorf("got %v", got)
	}
}

func TestProgressAndCancellationWithinOneStep(t *testing.T) {
	const n = 1 << 13
	x := must(must(tensor.Random(tensor.Float32, 1, n, 1, 2)).Broadcast(n, 1<<20, 2))
	p := problem{inputs: [][]int{{0, 1, 2}, {3, 1, 2}}, output: []int{0, 3}, operands: []*tensor.Tensor{x, must(x.Slice(0, 0, 512, 1))}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last einsum.Progress
	_, err := einsum.Job{Interval: time.Millisecond, Progress: func(now einsum.Progress) {
		if last = now; now.Fraction > 0 {
			cancel()
		}
	}}.Run(ctx, p.plan(t, einsum.Options{}), p.operands...)
	if !errors.Is(err, context.Canceled) || last.Done != 0 || last.Slices != 1 || last.Fraction > 0.5 || last.Rate <= 0 || last.Left <= 0 {
		t.Errorf("got %v after %+v", err, last)
	}
}

// A resumed job follows the saved form of the plan that the first run found.
func TestAStoredPlanGivesTheBitsOfTheFirst(t *testing.T) {
	for i := range 12 {
		p := randomGrid(tensor.Float32, 3+i%3, i%4, 2+i%2)
		opts := einsum.Options{MaxSize: float64(i / 8 * 256)}
		job, expr := einsum.Job{Checkpoint: filepath.Join(t.TempDir(), "checkpoint")}, must(einsum.FromLabels(p.inputs, p.output))
		must(job.Run(t.Context(), must(job.Plan(t.Context(), expr, einsum.Specs(p.operands...), opts)), p.operands...))
		stored := must(job.Plan(t.Context(), expr, einsum.Specs(p.operands...), opts))
		if !equal(must(stored.Run(t.Context(), p.operands...)), must(p.plan(t, opts).Run(t.Context(), p.operands...))) {
			t.Errorf("case %d gives other bits", i)
		}
	}
}
