package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tfx/tfx/internal/base/meter"
	"github.com/tfx/tfx/internal/base/ranges"
)

const (
	// beat is how often the ranks compare notes.
	beat = 200 * time.Millisecond
	// By default, checkpoints are a minute apart, or this many times as long as one takes.
	defaultInterval = time.Minute
	restPerSave     = 100
)

// process is one process's view of a job.
type process struct {
	Header
	job      Job
	Group    *Group
	Work     Work
	UnitCost float64   // the multiply-adds of a unit
	held     []func()  // what gives memory back at the end
	began    time.Time // of the first report
	before   float64   // the units that were done by then

	// earlier is rank 0's sum of what other ranks or threads did before this run.
	earlier         *Sum
	fresh, finished bool // there was no checkpoint, or it had nothing left to do
	nextSave        time.Time
	seal            seal // of the checkpoint, when this run last read or wrote it
	unsealed        bool // that could not be read back
	warned          string
}

func (j *process) share() ranges.Set {
	return ranges.Below(j.Units).Portion(j.shardIndex(), max(j.Shards, 1))
}

// run does what is left of the job, and returns the same sum on all ranks.
func (j *process) run(ctx context.Context) (*Result, error) {
	g := j.Group
	if err := j.meet(); err != nil {
		return nil, err
	}
	unlock, err := lockCheckpoint(ctx, g, j.job.Checkpoint)
	defer unlock()
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	if err := j.start(ctx); err != nil {
		return nil, err
	}
	if err := j.supervise(ctx); err != nil {
		return nil, err
	}
	r := &Result{Header: j.Header, Sum: j.newSum()}
	r.Workers = nil
	if !j.finished {
		err = j.Work.Finish(r.Sum)
	}
	if err == nil {
		err = r.Sum.absorb(j.earlier)
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	if err := g.up(r.Sum.AddFrom, r.Sum.Write); err != nil {
		return nil, err
	}
	if g.Rank > 0 {
		r.Sum.Terms = nil
	} else if err = r.Sum.normalize(); err == nil && j.saving() {
		r.Unsaved = j.replace(r.Write)
	}
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	if j.saving() {
		r.Unsaved = g.Agree(r.Unsaved) // if the ranks are out of step, down fails
	}
	return r, g.down(r.Sum.AddFrom, r.Sum.Write)
}

// meet checks that all ranks have the same job, and counts their workers.
func (j *process) meet() error {
	type terms struct {
		Header
		Checkpoints bool
	}
	own := terms{Header{Identity: j.Identity, Shard: j.Shard, Shards: j.Shards}, j.job.Checkpoint != ""}
	first, err := broadcast(j.Group, own)
	if how := own.differs(&first.Header); err == nil && how != "" {
		err = fmt.Errorf("einsum: its job is not that of rank 0: it has %s", how)
	} else if err == nil && own.Checkpoints != first.Checkpoints {
		err = fmt.Errorf("einsum: of ranks 0 and %d, only one has a checkpoint", j.Group.Rank)
	}
	if err := j.Group.Agree(err); err != nil {
		return err
	}
	j.Workers, err = reduce(j.Group, []int{j.Work.Workers()}, func(a, b []int) []int { return slices.Concat(a, b) })
	return err
}

// status is what the ranks tell each other at each beat.
type status struct {
	Left                     int
	Fresh                    float64
	Running, Stop, Cut, Save bool
}

func (a status) plus(b status) status {
	return status{a.Left + b.Left, a.Fresh + b.Fresh, a.Running || b.Running, a.Stop || b.Stop, a.Cut || b.Cut, a.Save || b.Save}
}

// supervise runs the work on another goroutine, until all ranks have finished or
// one has stopped.
func (j *process) supervise(ctx context.Context) error {
	var counted atomic.Int64
	assigned, total := j.Work.Left(), j.share().Len()
	compare := func(s status) (status, error) {
		// The kernels' count gives a measure within a unit.
		s.Left = j.Work.Left()
		done := float64(assigned - s.Left)
		s.Fresh = min(max(float64(counted.Load())/max(j.UnitCost, 1), done), done+0.99*float64(min(j.Work.Workers(), s.Left)))
		s, err := reduce(j.Group, s, status.plus)
		if err == nil {
			j.report(total-s.Left, total, s.Fresh)
		}
		return s, err
	}
	if _, err := compare(status{}); err != nil {
		return err
	}
	if j.fresh && j.saving() {
		// This keeps the plan, which may have taken long to find, and tries the path before any work is done.
		if err := j.save(); err != nil {
			return err
		}
	}

	inner, cancel := context.WithCancel(meter.With(ctx, &counted))
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		failure = j.Work.Run(inner)
	}()
	halt := func() { cancel(); <-ended }
	defer halt()
	pause := beat
	if j.job.Interval > 0 {
		pause = min(pause, j.job.Interval)
	}
	var own status
	for {
		select {
		case <-ended:
			own = status{Cut: failure != nil}
		case <-time.After(pause):
			own = status{Running: true}
		}
		own.Stop, own.Save = ctx.Err() != nil, j.Group.Rank == 0 && j.saving() && time.Now().After(j.nextSave)
		own.Save = j.saveRequested() && j.saving() || own.Save
		all, err := compare(own)
		if err != nil || !all.Running && !all.Cut {
			return err
		}
		if all.Stop || all.Cut {
			break
		}
		if all.Save {
			if err := j.saveOrWarn(); err != nil {
				return err
			}
		}
	}

	// A back end may time out by itself, which is a failure even though ctx goes on.
	if halt(); !own.Cut && cancelled(failure) {
		failure = nil
	}
	if failure == nil || cancelled(failure) {
		failure = cmp.Or(ctx.Err(), failure)
	}
	if failure = j.Group.Agree(failure); cancelled(failure) && j.saving() {
		if err := j.save(); err != nil {
			return err
		}
		if _, err := compare(status{}); err != nil {
			return err
		}
	}
	return failure
}

func (j *process) saveRequested() (requested bool) {
	select {
	case _, requested = <-j.job.SaveOn:
	default:
	}
	return requested
}

func (j *process) saving() bool { return j.job.Checkpoint != "" && !j.finished }
