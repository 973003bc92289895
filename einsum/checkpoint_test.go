package einsum_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// hooked is a back end that calls a function before each product.
type hooked struct {
	device.Backend
	before func()
}

type hookedKernel struct {
	device.Kernel
	before func()
}

func (h hooked) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := h.Backend.Dot(p, dst, a, b)
	return hookedKernel{k, h.before}, err
}

func (k hookedKernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	k.before()
	return k.Kernel.Run(ctx, dst, operands)
}

// As when the tasks of a job array are all given one name.
func TestASecondRunIsRefusedAtItsStart(t *testing.T) {
	p, plan := slicedGrid(t, 0, nil)
	job := einsum.Job{Checkpoint: filepath.Join(t.TempDir(), "run.tfx")}
	first := job
	var once sync.Once
	first.Progress = func(einsum.Progress) {
		once.Do(func() {
			var refusals sync.WaitGroup
			errs := make([]error, 2)
			refusals.Go(func() { _, errs[0] = runOn(t.Context(), t, 2, job, plan, p.operands) })
			refusals.Go(func() {
				_, errs[1] = job.Plan(t.Context(), must(einsum.Parse("i")), einsum.Specs(must(tensor.Zeros(tensor.Float64, 2))), einsum.Options{})
			})
			refusals.Wait()
			for _, err := range errs {
				if !errors.Is(err, einsum.ErrJobFile) || !strings.Contains(err.Error(), "another run is using it") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	if !same(must(first.Run(t.Context(), plan, p.operands...)), must(job.Run(t.Context(), plan, p.operands...))) {
		t.Error("the finished checkpoint gave another result")
	}
	if entries := must(os.ReadDir(filepath.Dir(job.Checkpoint))); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

// As on a file system without locks.
func TestACheckpointThatAnotherWroteIsLeft(t *testing.T) {
	p, plan := slicedGrid(t, 0, nil)
	theirs := must(os.ReadFile("../testdata/checkpoint-v1.tfx"))
	for ranks := 1; ranks <= 2; ranks++ {
		job := einsum.Job{Checkpoint: filepath.Join(t.TempDir(), "run.tfx")}
		job.Progress = func(einsum.Progress) { must(0, os.WriteFile(job.Checkpoint, theirs, 0o600)) }
		_, err := runOn(t.Context(), t, ranks, job, plan, p.operands)
		if !errors.Is(err, einsum.ErrJobFile) || !strings.Contains(err.Error(), "another process") || !bytes.Equal(must(os.ReadFile(job.Checkpoint)), theirs) {
			t.Errorf("got %v", err)
		}
	}
}

func TestFailedSavesDoNotLoseTheResult(t *testing.T) {
	for _, c := range []struct {
		ranks, shards int
		recovers      bool
	}{{1, 0, false}, {1, 0, true}, {3, 0, false}, {2, 1, true}, {2, 1, false}} {
		dir := filepath.Join(t.TempDir(), "disk")
		var lose, regain sync.Once
		var warnings atomic.Int64
		// The folder goes as the work begins, and that is slow until all ranks have been told.
		p, plan := slicedGrid(t, 0, hooked{withThreads(1), func() {
			if lose.Do(func() { must(0, os.Rename(dir, dir+".gone")) }); warnings.Load() < int64(c.ranks) {
				time.Sleep(time.Millisecond)
			}
		}})
		job := einsum.Job{Checkpoint: filepath.Join(dir, "run.tfx"), Interval: time.Millisecond, Shards: c.shards}
		job.SaveFailed = func(error) {
			if warnings.Add(1); c.recovers {
				regain.Do(func() { must(0, os.Rename(dir+".gone", dir)) })
			}
		}
		if _, err := runOn(t.Context(), t, c.ranks, job, plan, p.operands); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("%+v: a path that is unusable from the start gave %v", c, err)
		}
		must(0, os.Mkdir(dir, 0o700))
		got := must(runOn(t.Context(), t, c.ranks, job, plan, p.operands))
		if want := int64(c.ranks); c.recovers != (got.Unsaved == nil) || c.recovers && warnings.Load() != want || !c.recovers && warnings.Load() < 2*want {
			t.Errorf("%+v: %d warnings, and in the end %v", c, warnings.Load(), got.Unsaved)
		}
		if !same(got, must(runOn(t.Context(), t, c.ranks, einsum.Job{}, plan, p.operands))) {
			t.Errorf("%+v: the result has other bits", c)
		}
		if c.shards > 0 {
			must(0, got.SaveShard(t.Context(), dir+".tfx"))
			if !same(got, must(einsum.Merge(t.Context(), dir+".tfx"))) {
				t.Errorf("%+v: the shard has other bits", c)
			}
		}
	}
}

func TestAFailedSaveIsNeverSilent(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	for _, stops := range []bool{false, true} {
		dir := t.TempDir()
		ctx, cancel := context.WithCancel(t.Context())
		p, plan := slicedGrid(t, 0, hooked{withThreads(1), func() {
			if _ = os.RemoveAll(dir); stops {
				cancel()
			}
		}})
		_, err := einsum.Job{Checkpoint: filepath.Join(dir, "run.tfx")}.Run(ctx, plan, p.operands...)
		if cancel(); stops != errors.Is(err, fs.ErrNotExist) || errors.Is(err, context.Canceled) || strings.Count(logged.String(), "saving the checkpoint") != 1 {
			t.Errorf("got %v, and logged %q", err, &logged)
		}
	}
}
