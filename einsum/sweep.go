package einsum

import (
	"context"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/einsum/internal/ranges"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// sweep is one run through some or all of the slices. Which terms are added in which
// order depends only on the plan and those slices, and not on which thread gets there
// first, nor on whether the sweep was stopped and restored on the way.
//
// It goes in rounds. If there are blocks enough, one round has tasks of whole blocks.
// Otherwise a round is one block, split into a task for each worker.
type sweep struct {
	*loopCode
	held      float64 // bytes of the host's memory
	terms     int     // the slices of one block
	result    *tensor.Tensor
	scaled    *balanced // the operands, or nil if the result has no exponent
	exponents []int64   // of each block, if scaled
	team      []*worker
	// The workers have only addresses, which do not keep a device's memory alive.
	inputs, temporaries []*tensor.Tensor

	// The rest changes only while all workers are locked, and a task while its worker is.
	split bool
	tasks []*task    // of this round
	later ranges.Set // the slices of the rounds to come
}

// task is slices that one worker takes in order.
type task struct {
	left  ranges.Set
	taken atomic.Bool
}

// newTask gives left a cache line of its own, as each slice writes to it.
func newTask(left ranges.Set) *task { return &task{left: slices.Grow(left, 8)} }

// run returns the result, or nil if it is in a given destination, and its exponent.
func (c *loopCode) run(ctx context.Context, inputs []*tensor.Tensor, scaled *balanced) (_ *tensor.Tensor, exponent int64, err error) {
	s, err := c.newSweep(inputs, scaled)
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		s.free()
		err = lower.Shortfall(c.memory, c.peak()+float64(c.code.Workspace()), err)
	}()
	s.assign(ranges.Below(int(combinations(c.labels))))
	if c.embeds {
		err = s.clear(ctx)
	}
	if err == nil {
		err = s.fill(ctx)
	}
	if err == nil {
		err = s.team[0].frame.Run(ctx, c.copyOut, c.end)
	}
	if err == nil && c.to == scaledTensor {
		if exponent, err = s.normalize(s.team[0]); err == nil {
			err = s.span().CheckSum(s.result, exponent+scaled.shift)
		}
	}
	if err != nil || c.to == overlapping {
		s.dropResult()
		return nil, 0, err
	}
	return s.result, exponent, nil
}

// newSweep returns a sweep with nothing to do, which the caller must free.
func (c *loopCode) newSweep(inputs []*tensor.Tensor, scaled *balanced) (*sweep, error) {
	blocks := int(combinations(c.labels[c.summed:]))
	s := &sweep{loopCode: c, scaled: scaled, held: c.peak() + float64(c.workers*c.code.Workspace()), terms: int(combinations(c.labels[:c.summed]))}
	if c.to == scaledTensor {
		s.held += 8 * float64(blocks)
	} else if c.to == lastInput && !c.direct() {
		s.held -= c.whole.resultBytes()
	}
	need, err := s.held, checkDevice(c.memory, inputs)
	if c.memory != nil {
		s.held = 0
	}
	if err == nil {
		err = hostmem.Hold(s.held)
	}
	if err != nil {
		return nil, err
	}
	if s.inputs = slices.Clone(inputs); c.to == scaledTensor {
		s.exponents = make([]int64, blocks)
	}
	if err := s.allocate(); err != nil {
		s.dropResult()
		s.free()
		return nil, lower.Shortfall(c.memory, need, err)
	}
	return s, nil
}

// allocate makes the result, unless it is given, and the workers.
func (s *sweep) allocate() (err error) {
	n := len(s.whole.operands)
	addresses := make([]unsafe.Pointer, n+numInputs)
	for i, t := range s.inputs[:n] {
		addresses[i] = array(t).Address()
	}
	s.result = s.inputs[len(s.inputs)-1]
	if addresses[n+inCopy] = array(s.result).Address(); s.to != lastInput {
		if s.result, err = lower.Empty(s.memory, s.whole.result.DType, s.whole.result.Shape); err != nil {
			return err
		}
	}
	addresses[n+inPlace], addresses[n+inResult] = array(s.result).Address(), array(s.result).Address()
	for i := 0; i < s.workers && err == nil; i++ {
		err = s.hire(addresses)
	}
	return err
}

// dropResult makes free release the result too, unless it was given.
func (s *sweep) dropResult() {
	if s.to != lastInput {
		s.temporaries = append(s.temporaries, s.result)
	}
}

const tasksPerWorker = 8

// assign gives the sweep its slices.
func (s *sweep) assign(share ranges.Set) {
	s.later = share
	s.split = s.workers > 1 && share.Divided(s.terms).Len() < tasksPerWorker*s.workers && s.terms >= s.workers
}

// clear fills the result with zeros.
func (s *sweep) clear(ctx context.Context) error {
	return s.team[0].frame.Run(ctx, 0, s.starts[len(s.starts)-1])
}

// fill computes the slices that are left.
func (s *sweep) fill(ctx context.Context) error {
	for {
		var err error
		if s.paused(func() { err = s.nextRound() }); err != nil || len(s.tasks) == 0 {
			return err
		}
		if err := s.share(ctx); err != nil {
			return err
		}
	}
}

// nextRound stores the block that the workers have split and makes new tasks, if
// the old ones are done.
func (s *sweep) nextRound() error {
	if slices.ContainsFunc(s.tasks, func(t *task) bool { return len(t.left) > 0 }) {
		return nil
	}
	if first := s.team[0]; first.height > 0 {
		for _, w := range s.team[1:] {
			if w.height > 0 {
				if err := s.add(&first.blocks[0], &w.blocks[0]); err != nil {
					return err
				}
			}
			w.height, w.added = 0, 0
		}
		if err := first.storeBlock(); err != nil {
			return err
		}
	}
	switch s.tasks = nil; {
	case len(s.later) == 0:
	case s.split:
		end := (s.later.First()/s.terms + 1) * s.terms
		for i, w := range s.team {
			w.task = newTask(s.later.Within(0, end).Portion(i, s.workers))
			w.task.taken.Store(true)
			s.tasks = append(s.tasks, w.task)
		}
		s.later = s.later.Within(end, s.later.End())
	default:
		blocks := s.later.Divided(s.terms)
		n := min(blocks.Len(), tasksPerWorker*s.workers)
		for i := range n {
			part := blocks.Portion(i, n)
			s.tasks = append(s.tasks, newTask(s.later.Within(part.First()*s.terms, part.End()*s.terms)))
		}
		s.later = nil
	}
	return nil
}

type threadJob func(task int)

// Do implements pool.Job.
func (j threadJob) Do(_, task int) { j(task) }

// share runs a round on the workers' threads. The first failure stops the rest.
func (s *sweep) share(ctx context.Context) error {
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	pool.Run(threadJob(func(i int) {
		if err := s.team[i].work(inner, i*len(s.tasks)/s.workers); err != nil {
			cancel(err)
		}
	}), s.workers, s.workers)
	if err := ctx.Err(); err != nil {
		return err
	}
	return context.Cause(inner)
}

// paused calls f while no worker changes a sum or a task. They may be in the middle
// of a slice, and go on with that.
func (s *sweep) paused(f func()) {
	for _, w := range s.team {
		w.lock.Lock()
		defer w.lock.Unlock()
	}
	f()
}

// add is the only arithmetic on partial sums.
func (s *sweep) add(sum, term *block.Block) error {
	if err := sum.Add(term); err != nil || s.to != scaledTensor {
		return err
	}
	return sum.Balance()
}

func (s *sweep) free() {
	for _, w := range s.team {
		w.frame.Free()
	}
	for _, t := range s.temporaries {
		_ = t.Free() // A device that cannot free fails its next call too.
	}
	hostmem.Release(s.held)
}
