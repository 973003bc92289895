package contract

import (
	"context"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/base/ranges"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// Sweep is one run through some or all of the slices. Which terms are added in which
// order depends only on the plan and those slices, and not on which thread gets there
// first, nor on whether the sweep was stopped and restored on the way.
//
// It goes in rounds. If there are blocks enough, one round has tasks of whole blocks.
// Otherwise a round is one block, split into a task for each worker.
type Sweep struct {
	*loopCode
	held       float64 // bytes of the host's memory
	assigned   int     // the slices of this sweep
	terms      int     // the slices of one block
	result     *tensor.Tensor
	scaled     *balanced // the operands, or nil if the result has no exponent
	exponents  []int64   // of each block, if scaled
	workerList []*worker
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
func (c *loopCode) run(ctx context.Context, inputs []*tensor.Tensor, in *balanced) (_ *tensor.Tensor, exponent int64, err error) {
	s, err := c.newSweep(inputs, in)
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		s.Free()
		err = lower.Shortfall(c.memory, c.peak()+float64(c.code.Workspace()), err)
	}()
	s.Assign(ranges.Below(int(Combinations(c.Labels))))
	if c.embeds {
		err = s.clear(ctx)
	}
	if err == nil {
		err = s.Run(ctx)
	}
	if err == nil {
		err = s.workerList[0].frame.Run(ctx, c.copyOut, c.end)
	}
	if err == nil && c.to == scaledTensor {
		if exponent, err = s.normalize(s.result, s.exponents); err == nil {
			in.span = s.span()
			err = in.span.CheckSum(s.result, exponent+in.shift)
		}
	}
	if err != nil || c.to == overlapping {
		s.dropResult()
		return nil, 0, err
	}
	return s.result, exponent, nil
}

// newSweep returns a sweep with nothing to do, which the caller must free.
func (c *loopCode) newSweep(inputs []*tensor.Tensor, in *balanced) (*Sweep, error) {
	blocks := int(Combinations(c.Labels[c.summed:]))
	s := &Sweep{loopCode: c, scaled: in, held: c.peak() + float64(c.workers*c.code.Workspace()), terms: int(Combinations(c.Labels[:c.summed]))}
	if c.to == scaledTensor {
		s.held += 8 * float64(blocks)
	} else if c.to == lastInput && !c.direct() {
		s.held -= c.whole.ResultBytes()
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
		s.Free()
		return nil, lower.Shortfall(c.memory, need, err)
	}
	return s, nil
}

// allocate makes the result, unless it is given, and the workers.
func (s *Sweep) allocate() (err error) {
	n := len(s.whole.Operands)
	addresses := make([]unsafe.Pointer, n+numInputs)
	for i, t := range s.inputs[:n] {
		addresses[i] = array(t).Address()
	}
	s.result = s.inputs[len(s.inputs)-1]
	if addresses[n+inCopy] = array(s.result).Address(); s.to != lastInput {
		if s.result, err = lower.Empty(s.memory, s.whole.Result.DType, s.whole.Result.Shape); err != nil {
			return err
		}
	}
	addresses[n+inPlace], addresses[n+inResult] = array(s.result).Address(), array(s.result).Address()
	for i := 0; i < s.workers && err == nil; i++ {
		err = s.addWorker(addresses)
	}
	return err
}

// dropResult makes free release the result too, unless it was given.
func (s *Sweep) dropResult() {
	if s.to != lastInput {
		s.temporaries = append(s.temporaries, s.result)
	}
}

const tasksPerWorker = 8

// Assign gives the sweep its slices.
func (s *Sweep) Assign(share ranges.Set) {
	s.later, s.assigned = share, share.Len()
	s.split = s.workers > 1 && share.Divided(s.terms).Len() < tasksPerWorker*s.workers && s.terms >= s.workers
}

// clear fills the result with zeros.
func (s *Sweep) clear(ctx context.Context) error {
	return s.workerList[0].frame.Run(ctx, 0, s.starts[len(s.starts)-1])
}

// Run computes the slices that are left.
func (s *Sweep) Run(ctx context.Context) error {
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
func (s *Sweep) nextRound() error {
	if slices.ContainsFunc(s.tasks, func(t *task) bool { return len(t.left) > 0 }) {
		return nil
	}
	if first := s.workerList[0]; first.height > 0 {
		for _, w := range s.workerList[1:] {
			if w.height > 0 {
				if err := first.blocks[0].Add(&w.blocks[0]); err != nil {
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
		for i, w := range s.workerList {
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

// share runs a round on the workers' threads. The first failure stops the rest.
func (s *Sweep) share(ctx context.Context) error {
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	pool.Run(pool.Func(func(i int) {
		if err := s.workerList[i].work(inner, i*len(s.tasks)/s.workers); err != nil {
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
func (s *Sweep) paused(f func()) {
	for _, w := range s.workerList {
		w.lock.Lock()
		defer w.lock.Unlock()
	}
	f()
}

// Free releases the sweep's memory.
func (s *Sweep) Free() {
	for _, w := range s.workerList {
		w.frame.Free()
	}
	for _, t := range s.temporaries {
		_ = t.Free() // A device that cannot free fails its next call too.
	}
	hostmem.Release(s.held)
}

// span returns that of the slices so far.
func (s *Sweep) span() scaled.Span {
	all := scaled.NoSpan
	for _, w := range s.workerList {
		all = all.Union(w.span)
	}
	return all
}

// normalize gives the blocks of a result one exponent in place of their own, and returns it.
func (s *Sweep) normalize(result *tensor.Tensor, exponents []int64) (int64, error) {
	return scaled.Normalize(func(i int) *tensor.Tensor { return s.block(result, i) }, exponents...)
}

// block returns the view of a block within a column-major result.
func (s *Sweep) block(result *tensor.Tensor, number int) *tensor.Tensor {
	offset := 0
	for k := s.summed; k < len(s.Labels); k++ {
		// The last of a label's moves is that of the result.
		offset += number % s.Labels[k].Size * s.moves[k][len(s.moves[k])-1].bytes
		number /= s.Labels[k].Size
	}
	return (*tensor.Tensor)(array(result).At(offset, array(result).DType(), s.body.Result.Shape, s.place))
}
