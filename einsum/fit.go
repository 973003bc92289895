package einsum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

const (
	year = 365.25 * 24 * 3600
	// maxSlices keeps the numbers of slices exact as floats.
	maxSlices = 1 << 53
	// No plan with an intermediate of 2^hopelessBits elements can run, however it is sliced.
	hopelessBits = 128
	// maxHopelessAxes bounds the axes of all the intermediates of such a plan.
	maxHopelessAxes = 1 << 22
	// workspace is the most that the built-in kernels use besides a plan's peak.
	workspace = 48 << 20
	// deviceSpeed is how many times as fast as one thread a device is at best.
	deviceSpeed = 4000
)

// checkReach refuses to spell out steps that can never run, if they are many: their ranks
// can add up to the square of the number of operands.
func (b *binding) checkReach(tree *pathopt.Tree) error {
	bits := tree.Log2Size() + tree.Log2Slices()
	if b.empty() || bits <= hopelessBits || bits*float64(len(b.operands)) <= maxHopelessAxes {
		return nil
	}
	return fmt.Errorf("%w: the path takes 2^%.2f multiply-adds, with an intermediate of 2^%.0f elements", ErrTooSlow, tree.Log2Flops(), tree.Log2Size())
}

// slice slices the tree further until the plan is within its limits.
func (p *Plan) slice(ctx context.Context) (err error) {
	b, limit := p.schedule.binding, p.options.MaxMemory
	if b.empty() {
		return nil
	}
	// The tree knows neither the order in which steps run nor the gaps between
	// buffers, so its size is lowered until the true peak fits.
	for size := p.options.MaxSize; ; {
		if size > 0 {
			if p.tree, err = pathopt.Slice(ctx, p.tree, pathopt.Limit{Size: size}); err != nil {
				return err
			}
		}
		if p.tree.Log2Slices() > 0 {
			s, err := newSlicing(b, p.tree)
			if err != nil {
				return err
			}
			p.loop = newLoop(b, s, p.backend, p.allowance)
		}
		if limit == 0 || p.need() <= limit {
			return nil
		}
		largest := math.Round(math.Exp2(p.tree.Log2Size()))
		if largest <= 1 {
			return overLimit("with every intermediate sliced to one element, it still takes", p.need(), limit)
		}
		size = max(1, min(0.75*largest, (limit-b.resultBytes())/float64(max(b.result.DType.Size(), 1))))
	}
}

func overLimit(what string, need, limit float64) error {
	return fmt.Errorf("einsum: %w: %s %s, and the limit is %s", tensor.ErrNoMemory, what, hostmem.FormatBytes(need), hostmem.FormatBytes(limit))
}

// need returns the bytes for the result and the intermediates.
func (p *Plan) need() float64 {
	if p.loop != nil {
		return p.loop.peak()
	}
	if live := p.schedule.liveBytes(); live > lower.MaxBytes {
		return live
	}
	return p.schedule.resultBytes() + p.schedule.arenaBytes(nil)
}

// body returns the steps that the plan runs, and how often it runs each.
func (p *Plan) body() (s *schedule, runs func(step int) float64) {
	if p.loop != nil {
		return p.loop.body, p.loop.runs
	}
	return p.schedule, func(int) float64 { return 1 }
}

func (p *Plan) multiplyAdds() (total float64) {
	s, runs := p.body()
	for i, st := range s.steps {
		total += st.cost * runs(i)
	}
	return total
}

// Seconds returns a rough prediction of the time that Run takes. It comes from a
// fixed model of the CPU kernels, and allows for the dtype, the threads and what
// is reused between slices. It says nothing of a GPU.
func (p *Plan) Seconds() float64 {
	if p = p.orEmpty(); p.loop != nil {
		return p.loop.work(threads(p.backend)) / workPerSecond
	}
	var work float64
	for i := range p.schedule.steps {
		work += shared(p.schedule.work(i), threads(p.backend))
	}
	return work / workPerSecond
}

// refusal returns why no machine can run the plan, or why this one should not try.
func (p *Plan) refusal() error { return p.refusalAmong(1) }

// refusalAmong is the refusal for one of several processes that share the slices.
func (p *Plan) refusalAmong(processes float64) error {
	s, _ := p.body()
	seconds, slices := p.Seconds(), 1.0
	if p.loop != nil {
		slices = combinations(p.loop.labels)
	}
	where := count(threads(p.backend), "thread")
	if p.memory != nil {
		seconds, where = seconds/deviceSpeed, p.memory.String()
	}
	if seconds > year*min(processes, slices) || slices > maxSlices {
		cost := number(p.multiplyAdds()) + " multiply-adds"
		if p.loop != nil {
			cost += " in " + number(slices) + " slices"
		}
		err := fmt.Errorf("%w: %s, or about %.2g years on %s", ErrTooSlow, cost, seconds/year, where)
		if short := lower.Check(p.backend, p.need()); short != nil {
			return fmt.Errorf("%w; and there is %w", err, short)
		}
		return err
	}
	if need := s.liveBytes() + p.schedule.resultBytes(); need > lower.MaxBytes {
		return lower.Check(p.backend, p.need())
	}
	return nil
}

// Fit returns the plan that Run would follow on this machine at this moment, if
// another reserve bytes were in use, such as those of operands still to be loaded.
// That is p itself if its peak memory is available, and otherwise a plan with more
// slices, whose results can differ by rounding. The memory is the device's, if the back
// end has its own.
//
// The error matches tensor.ErrNoMemory if no slicing fits, and [ErrTooSlow] if the
// contraction would take over a year.
func (p *Plan) Fit(ctx context.Context, reserve float64) (*Plan, error) {
	if p == nil || p.schedule == nil {
		return nil, errNoPlan
	}
	if !(reserve >= 0) {
		return nil, fmt.Errorf("einsum: cannot reserve %v bytes", reserve)
	}
	err := p.refusal()
	if err == nil {
		if err = checkRoom(p.memory, p.need()+reserve); err == nil {
			return p, nil
		}
	}
	return p.shrink(ctx, err, reserve)
}

func checkRoom(memory device.Memory, need float64) error {
	if memory != nil {
		return lower.Check(memory, need)
	}
	err := hostmem.Hold(need)
	if err == nil {
		hostmem.Release(need)
	}
	return err
}

// shrink returns a plan for the memory that is available, if that was the cause of
// a failure.
func (p *Plan) shrink(ctx context.Context, failure error, reserve float64) (*Plan, error) {
	short, ok := errors.AsType[*tensor.MemoryError](failure)
	if !ok || errors.Is(failure, ErrTooSlow) {
		return nil, failure
	}
	failure = fmt.Errorf("einsum: %w", failure)
	room := short.Available - reserve - workspace - p.schedule.resultBytes()
	if p.memory != nil {
		// A device's workspace grows with the tensors, so a plan that seems to fit may have to shrink.
		room = min(room+workspace, p.need()-p.schedule.resultBytes())
	}
	limit := p.limitFor(room)
	if room <= 0 || p.options.MaxMemory > 0 && p.options.MaxMemory <= limit {
		return nil, failure
	}
	smaller, err := p.limitedTo(ctx, limit)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), failure)
	}
	if err := smaller.refusal(); err != nil {
		return nil, fmt.Errorf("%w; sliced to fit, %w", failure, err)
	}
	return smaller, nil
}

// limitFor returns the MaxMemory that keeps the intermediates within room. Rounding down
// leaves a margin, and gives the same plan from one run to the next.
func (p *Plan) limitFor(room float64) float64 {
	return p.schedule.resultBytes() + math.Exp2(math.Floor(math.Log2(0.9*room)))
}

// limitedTo returns the plan of the same contraction for a MaxMemory of limit.
func (p *Plan) limitedTo(ctx context.Context, limit float64) (*Plan, error) {
	if smaller := p.smaller.Load(); smaller != nil && smaller.options.MaxMemory == limit {
		return smaller, nil
	}
	opts := p.options
	if opts.MaxMemory = limit; opts.Optimizer == nil {
		opts.Path, opts.Sliced = p.tree.Path(), p.slicedLabels()
	}
	smaller, err := NewPlan(ctx, p.expr, p.operands, opts)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	p.smaller.Store(smaller)
	return smaller, nil
}
