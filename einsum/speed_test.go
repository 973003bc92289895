package einsum_test

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

func TestEagerPairsAgainstNaiveLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(23, 24))
	for i := 0; i < trials(1500); {
		p := randomProblem(rng, 300)
		if len(p.inputs) != 2 {
			continue
		}
		got, err := must(einsum.FromLabels(p.inputs, p.output)).Apply(eager(p.operands...)...).Tensor()
		if i++; err != nil || !equal(got, p.naive()) {
			t.Fatalf("%s on %v: got %v, error %v", p.text(), einsum.Specs(p.operands...), got, err)
		}
	}
}

func TestDefaultPlansSliceLargeIntermediates(t *testing.T) {
	p := randomGrid(tensor.Float64, 5, 0, 3)
	whole := p.plan(t, einsum.Options{})
	einsum.UseFreshMemory(t, 0, 1e6)
	plan := p.plan(t, einsum.Options{Backend: withThreads(1)})
	if whole.Tree().Log2Slices() > 0 || plan.Tree().Log2Slices() == 0 || plan.PeakMemory() >= whole.PeakMemory() {
		t.Fatalf("with cheap memory:\n%v\nwith dear memory:\n%v", whole, plan)
	}
	if other := p.plan(t, einsum.Options{Backend: withThreads(7)}); !slices.Equal(other.Tree().Sliced(), plan.Tree().Sliced()) {
		t.Errorf("the slices depend on the threads:\n%v\n%v", plan, other)
	}
	if given := p.plan(t, einsum.Options{Path: whole.Tree().Path()}); given.Tree().Log2Slices() > 0 {
		t.Errorf("a given path was sliced:\n%v", given)
	}
	expr, args := must(einsum.FromLabels(p.inputs, p.output)), eager(append([]*tensor.Tensor{tensor.Scalar(1.0)}, p.operands...)...)
	want := must(whole.Run(t.Context(), p.operands...))
	for _, got := range []*tensor.Tensor{must(plan.Run(t.Context(), p.operands...)), must(expr.Apply(args[1:]...).Tensor())} {
		if e := relativeError(got, want); !(e < 1e-12) {
			t.Errorf("the value is off by %g", e)
		}
	}
	gradients := must(pullback(whole.Apply)(args...))
	for i, got := range must(pullback(expr.Apply)(args...)) {
		if e := relativeError(must(got.Tensor()), must(gradients[i].Tensor())); !(e < 1e-12) {
			t.Errorf("gradient %d is off by %g", i, e)
		}
	}
}

// The 243 slices are computed several at a time, and the shards cut through those runs.
func TestScaledGradientsOfManySlices(t *testing.T) {
	p := randomGrid(tensor.Complex128, 3, 1, 3)
	plan := p.plan(t, einsum.Options{Sliced: slices.Concat(p.inputs[4], p.output)})
	job := einsum.Job{Cotangent: must(tensor.Random(tensor.Complex128, 1, 3))}
	want := must(job.Run(t.Context(), p.plan(t, einsum.Options{}), p.operands...))
	job.Scaled = true
	whole := must(job.Run(t.Context(), plan, p.operands...))
	var files []string
	for job.Shards = 7; job.Shard < job.Shards; job.Shard++ {
		files = append(files, filepath.Join(t.TempDir(), "shard"))
		if err := must(job.Run(t.Context(), plan, p.operands...)).SaveShard(t.Context(), files[job.Shard]); err != nil {
			t.Fatal(err)
		}
	}
	for _, o := range []*einsum.Outcome{whole, must(einsum.Merge(t.Context(), files...))} {
		for i, got := range append(o.Gradients, o.Value) {
			if e := relativeError(ldexp(got, o.Exponent), append(want.Gradients, want.Value)[i]); !(e < 1e-12) {
				t.Errorf("output %d is off by %g", i, e)
			}
		}
	}
}

func TestJobsGiveOnlyTheWantedGradients(t *testing.T) {
	p := randomGrid(tensor.Float64, 2, 0, 3)
	plan := p.plan(t, einsum.Options{Sliced: p.inputs[0]})
	for _, scaled := range []bool{false, true} {
		job := einsum.Job{Scaled: scaled, Cotangent: tensor.Scalar(1.0)}
		all := must(job.Run(t.Context(), plan, p.operands...))
		job.Wanted, job.Checkpoint = []int{3, 1}, filepath.Join(t.TempDir(), "checkpoint")
		some := must(job.Run(t.Context(), plan, p.operands...))
		for i, g := range some.Gradients {
			if (g != nil) != (i%2 == 1) || g != nil && !(relativeError(ldexp(g, some.Exponent), ldexp(all.Gradients[i], all.Exponent)) < 1e-13) {
				t.Errorf("scaled %v: gradient %d is %v", scaled, i, g)
			}
		}
		for _, job.Wanted = range [][]int{{0, 2}, nil} {
			if _, err := job.Run(t.Context(), plan, p.operands...); !errors.Is(err, einsum.ErrJobFile) {
				t.Errorf("the checkpoint served for the operands %v: error %v", job.Wanted, err)
			}
		}
		for _, job.Wanted = range [][]int{{-1}, {4}} {
			if _, err := job.Run(t.Context(), plan, p.operands...); !errors.Is(err, einsum.ErrOperand) {
				t.Errorf("the operands %v: error %v", job.Wanted, err)
			}
		}
	}
}
