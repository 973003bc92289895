package einsum_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

func TestPlanOfVersion1(t *testing.T) {
	plan := newPlan(t, "ij,jk,kl,lm->im", einsum.Options{Saved: must(einsum.LoadPlan("../testdata/plan-v1.json"))}, []int{2, 3}, []int{3, 4}, []int{4, 5}, []int{5, 6})
	var sliced []rune
	for _, label := range plan.Tree().Sliced() {
		sliced = append(sliced, rune(plan.Labels()[label]))
	}
	slices.Sort(sliced)
	// A slice takes 3·5 + 3·5 + 2·3 multiply-adds, which no other order does.
	if flops := 4 * 6 * 36.0; string(sliced) != "km" || math.Abs(plan.Tree().Log2Flops()-math.Log2(flops)) > 1e-9 {
		t.Errorf("got %v", plan)
	}
}

func matrix(rows int, data ...float64) *tensor.Tensor {
	return must(tensor.FromRowMajor(data, rows, len(data)/rows))
}

func checkSampleGradients(t *testing.T, o *einsum.Outcome) {
	t.Helper()
	for i, want := range []*tensor.Tensor{matrix(2, 7, 8, 16, 17), matrix(2, 1, 10, 22, 100, 1000, 2200), matrix(3, 401, 4010, 502, 5020, 603, 6030)} {
		if got := ldexp(append([]*tensor.Tensor{o.Value}, o.Gradients...)[i], o.Exponent); !equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// The shards are of the same job as the checkpoint below, with j sliced.
func TestShardsOfVersions1And2WithGradients(t *testing.T) {
	checkSampleGradients(t, must(einsum.Merge(t.Context(), "../testdata/shard-v1-gradients-1of2.tfx", "../testdata/shard-v2-gradients-2of2.tfx")))
}

// The shards are of [[1,2],[3,4]] and [[5,6],[7,8]], with j sliced.
func TestShardsInASemiring(t *testing.T) {
	o := must(einsum.Merge(t.Context(), "../testdata/shard-v2-min-plus-1of2.tfx", "../testdata/shard-v2-min-plus-2of2.tfx"))
	if o.Semiring.String() != "min-plus" || !equal(o.Value, matrix(2, 6, 7, 8, 9)) {
		t.Errorf("got %v in %v", o.Value, o.Semiring)
	}
}

// The checkpoint is of a scaled job with gradients, stopped on two threads in mid-run.
func TestCheckpointOfVersion1WithGradients(t *testing.T) {
	a, b := matrix(2, 1, 2, 3, 4, 5, 6), matrix(3, 1, 0, 0, 1, 2, 2)
	var done []int
	job := einsum.Job{
		Scaled: true, Cotangent: matrix(2, 1, 10, 100, 1000), Checkpoint: filepath.Join(t.TempDir(), "run.tfx"),
		Progress: func(p einsum.Progress) { done = append(done, p.Done) },
	}
	must(0, os.WriteFile(job.Checkpoint, must(os.ReadFile("../testdata/checkpoint-v1-gradients.tfx")), 0o600))
	o := must(job.Run(t.Context(), must(job.Plan(t.Context(), must(einsum.Parse("ij,jk->ik")), einsum.Specs(a, b), einsum.Options{})), a, b))
	checkSampleGradients(t, o)
	if done[0] == 0 || done[0] == done[len(done)-1] {
		t.Errorf("it did not resume in mid-run: %v", done)
	}
}
