package einsum_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// The files in testdata are of version 1, and must open for as long as that is read. They
// are of this product, scaled, with j and i sliced. The checkpoint has 4 of its 6 slices.
func sampleJob(t *testing.T, checkpoint []byte, n int) (*einsum.Outcome, []einsum.Progress, error) {
	a, b := must(tensor.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)), must(tensor.FromColMajor([]float64{1, 0, 2, 0, 1, 2}, 3, 2))
	var reports []einsum.Progress
	job := einsum.Job{Scaled: true, Checkpoint: filepath.Join(t.TempDir(), "run.tfx"), Progress: func(p einsum.Progress) { reports = append(reports, p) }}
	must(0, os.WriteFile(job.Checkpoint, checkpoint, 0o600))
	plan, err := job.Plan(t.Context(), must(einsum.Parse("ij,jk->ik")), einsum.Specs(a, b), einsum.Options{})
	var o *einsum.Outcome
	if err == nil {
		var all []*einsum.Outcome
		var errs []error
		all, errs = onRanks(n, func(ranks einsum.Ranks) (*einsum.Outcome, error) {
			job := job
			if job.Ranks = ranks; ranks.Rank() > 0 {
				job.Progress = nil
			}
			return job.Run(t.Context(), plan, a, b)
		})
		o, err = all[0], errs[0]
	}
	if errors.Is(err, einsum.ErrJobFile) && !bytes.Equal(must(os.ReadFile(job.Checkpoint)), checkpoint) {
		t.Errorf("the file was changed, and refused: %v", err)
	}
	return o, reports, err
}

func isSample(o *einsum.Outcome) bool {
	return o.Scaled && o.Exponent == 5 && equal(ldexp(o.Value, 5), must(tensor.FromRowMajor([]float64{7, 8, 16, 17}, 2, 2)))
}

func TestFilesOfVersion1(t *testing.T) {
	for ranks := 1; ranks <= 2; ranks++ {
		o, reports, err := sampleJob(t, must(os.ReadFile("../testdata/checkpoint-v1.tfx")), ranks)
		if err != nil || !isSample(o) || reports[0].Done != 4 || reports[len(reports)-1].Done != 6 || reports[len(reports)-1].Fraction != 1 {
			t.Errorf("got %v and %v, after %v", o, err, reports)
		}
	}
	if o, err := einsum.Merge(t.Context(), "../testdata/shard-v1-2of2.tfx", "../testdata/shard-v1-1of2.tfx"); err != nil || !isSample(o) {
		t.Errorf("got %v and %v", o, err)
	}
	if _, err := einsum.Merge(t.Context(), "../testdata/checkpoint-v1.tfx"); !errors.Is(err, einsum.ErrJobFile) || !strings.Contains(err.Error(), "not finished") {
		t.Errorf("merging a checkpoint gave %v", err)
	}
}

func TestDamagedFilesAreRefusedAndKept(t *testing.T) {
	good := must(os.ReadFile("../testdata/checkpoint-v1.tfx"))
	for i := 0; i < len(good); i += 1 + min(i/20, 6) {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		for _, bad := range [][]byte{flipped, good[:i], append(slices.Clone(good), good[:i+1]...)} {
			if _, _, err := sampleJob(t, bad, 1); !errors.Is(err, einsum.ErrJobFile) {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
	good[8] = 3
	if _, _, err := sampleJob(t, good, 1); err == nil || !strings.Contains(err.Error(), "of version 3") {
		t.Errorf("got %v", err)
	}
}

// A writer with a fault would give such files the right checksum.
func TestSenselessFilesDoNotPanic(t *testing.T) {
	good := must(os.ReadFile("../testdata/checkpoint-v1.tfx"))
	var refused int
	for i := bytes.Index(good, []byte(`"outputs"`)); i < len(good)-sha256.Size; i++ {
		if good[i] < '0' && good[i] > 2 || good[i] > '9' {
			continue
		}
		bad := slices.Clone(good[:len(good)-sha256.Size])
		bad[i] = '9'
		sum := sha256.Sum256(bad)
		if _, _, err := sampleJob(t, append(bad, sum[:]...), 1); err != nil {
			refused++
		}
	}
	if refused < 20 {
		t.Errorf("only %d were refused", refused)
	}
}

func TestContentsAreTheSameInAnyLayout(t *testing.T) {
	x := must(tensor.Random(tensor.Float32, 1, 700, 3, 200))
	other := must(must(must(x.Transpose(2, 1, 0)).Clone()).Transpose(2, 1, 0))
	p := problem{inputs: [][]int{{0, 1, 2}}, operands: []*tensor.Tensor{x}}
	job, plan := einsum.Job{Checkpoint: filepath.Join(t.TempDir(), "run.tfx")}, p.plan(t, einsum.Options{})
	if !same(must(job.Run(t.Context(), plan, x)), must(job.Run(t.Context(), plan, other))) {
		t.Error("the finished checkpoint gave another result")
	}
	must(0, other.Set(float32(2), 699, 2, 199))
	if _, err := job.Run(t.Context(), plan, other); !errors.Is(err, einsum.ErrJobFile) {
		t.Errorf("a change of the last element gave %v", err)
	}
}

func TestMisuseOfAJobIsAnError(t *testing.T) {
	x := must(tensor.FromColMajor([]int64{1, 2}, 2))
	plan := problem{inputs: [][]int{{0}}, operands: []*tensor.Tensor{x}}.plan(t, einsum.Options{})
	for _, job := range []einsum.Job{{Shard: 1}, {Shard: -1, Shards: 2}, {Shards: -1}, {Interval: -1}, {Scaled: true}, {Cotangent: x}, {Cotangent: tensor.Scalar(int64(1))}} {
		if _, err := job.Run(t.Context(), plan, x); err == nil {
			t.Errorf("%+v ran", job)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, noPlan := einsum.Job{}.Run(t.Context(), nil, x)
	_, noOperand := einsum.Job{}.Run(t.Context(), plan, nil)
	_, noTime := einsum.Job{}.Run(ended, plan, x)
	_, noSaved := einsum.Job{Shards: 2}.Plan(t.Context(), must(einsum.Parse("i")), einsum.Specs(x), einsum.Options{})
	_, noFiles := einsum.Merge(t.Context())
	if errs := []error{noPlan, noOperand, noTime, noSaved, noFiles, must(einsum.Job{}.Run(t.Context(), plan, x)).SaveShard(t.Context(), "")}; slices.Contains(errs, nil) {
		t.Errorf("got %v", errs)
	}
}
