package contract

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
	// Workspace is the most that the built-in kernels use besides a plan's peak.
	Workspace = 48 << 20
	// deviceSpeed is how many times as fast as one thread a device is at best.
	deviceSpeed = 4000
)

// checkReach refuses to spell out steps that can never run, if they are many: their ranks
// can add up to the square of the number of operands.
func (b *Binding) checkReach(tree *pathopt.Tree) error {
	bits := tree.Log2Size() + tree.Log2Slices()
	if b.Empty() || bits <= hopelessBits || bits*float64(len(b.Operands)) <= maxHopelessAxes {
		return nil
	}
	return fmt.Errorf("%w: the path takes 2^%.2f multiply-adds, with an intermediate of 2^%.0f elements", ErrTooSlow, tree.Log2Flops(), tree.Log2Size())
}

// slice slices the tree further until the plan is within its limits.
func (p *Plan) slice(ctx context.Context) (err error) {
	b, limit := p.Binding, p.options.MaxMemory
	if b.Empty() {
		return nil
	}
	// The tree knows neither the order in which steps run nor the gaps between
	// buffers, so its size is lowered until the true peak fits.
	for size := p.options.MaxSize; ; {
		if size > 0 {
			if p.Tree, err = pathopt.Slice(ctx, p.Tree, pathopt.Limit{Size: size}); err != nil {
				return err
			}
		}
		if p.Tree.Log2Slices() > 0 {
			s, err := newSlicing(b, p.Tree)
			if err != nil {
				return err
			}
			p.loop = newLoop(b, s, p.Backend, p.Allowance)
		}
		if limit == 0 || p.need() <= limit {
			return nil
		}
		largest := math.Round(math.Exp2(p.Tree.Log2Size()))
		if largest <= 1 {
			return overLimit("with every intermediate sliced to one element, it still takes", p.need(), limit)
		}
		size = max(1, min(0.75*largest, (limit-b.ResultBytes())/float64(max(b.Result.DType.Size(), 1))))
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
	if live := p.liveBytes(); live > lower.MaxBytes {
		return live
	}
	return p.ResultBytes() + p.arenaBytes(nil)
}

// body returns the steps that the plan runs, and how often it runs each.
func (p *Plan) body() (s *Schedule, runs func(step int) float64) {
	if p.loop != nil {
		return p.loop.body, p.loop.runs
	}
	return p.Schedule, func(int) float64 { return 1 }
}

// MultiplyAdds counts those of all slices, less what they share.
func (p *Plan) MultiplyAdds() (total float64) {
	s, runs := p.body()
	for i, st := range s.Steps {
		total += st.cost * runs(i)
	}
	return total
}

// refusal returns why no machine can run the plan, or why this one should not try.
func (p *Plan) refusal() error { return p.RefusalAmong(1) }

// RefusalAmong is the refusal for one of several processes that share the slices.
func (p *Plan) RefusalAmong(processes float64) error {
	s, _ := p.body()
	seconds, slices := p.Seconds(1)/p.speedup(), p.Slices()
	where := Plural(threads(p.Backend), "thread")
	if p.Memory != nil {
		where = p.Memory.String()
	}
	if seconds > year*min(processes, slices) || slices > maxSlices {
		cost := number(p.MultiplyAdds()) + " multiply-adds"
		if p.loop != nil {
			cost += " in " + number(slices) + " slices"
		}
		err := fmt.Errorf("%w: %s, or about %.2g years on %s", ErrTooSlow, cost, seconds/year, where)
		if short := lower.Check(p.Backend, p.need()); short != nil {
			return fmt.Errorf("%w; and there is %w", err, short)
		}
		return err
	}
	if need := s.liveBytes() + p.ResultBytes(); need > lower.MaxBytes {
		return lower.Check(p.Backend, p.need())
	}
	return nil
}

// Fit returns p if it fits in memory beside reserve bytes, and otherwise a plan with more slices.
func (p *Plan) Fit(ctx context.Context, reserve float64) (*Plan, error) {
	if p.Tree == nil {
		return nil, errNoPlan
	}
	if !(reserve >= 0) {
		return nil, fmt.Errorf("einsum: cannot reserve %v bytes", reserve)
	}
	err := p.refusal()
	if err == nil {
		if err = CheckRoom(p.Memory, p.need()+reserve); err == nil {
			return p, nil
		}
	}
	return p.Shrink(ctx, err, reserve)
}

// CheckRoom fails unless a device's memory, or with nil the host's, has the given bytes available.
func CheckRoom(memory device.Memory, need float64) error {
	if memory != nil {
		return lower.Check(memory, need)
	}
	err := hostmem.Hold(need)
	if err == nil {
		hostmem.Release(need)
	}
	return err
}

// Shrink returns a plan for the memory that is available, if that was the cause of
// a failure.
func (p *Plan) Shrink(ctx context.Context, failure error, reserve float64) (*Plan, error) {
	short, ok := errors.AsType[*tensor.MemoryError](failure)
	if !ok || errors.Is(failure, ErrTooSlow) {
		return nil, failure
	}
	failure = fmt.Errorf("einsum: %w", failure)
	room := short.Available - reserve - Workspace - p.ResultBytes()
	if p.Memory != nil {
		// A device's workspace grows with the tensors, so a plan that seems to fit may have to shrink.
		room = min(room+Workspace, p.need()-p.ResultBytes())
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
	return p.ResultBytes() + math.Exp2(math.Floor(math.Log2(0.9*room)))
}

// limitedTo returns the plan of the same contraction for a MaxMemory of limit.
func (p *Plan) limitedTo(ctx context.Context, limit float64) (*Plan, error) {
	if smaller := p.smaller.Load(); smaller != nil && smaller.options.MaxMemory == limit {
		return smaller, nil
	}
	opts := p.options
	if opts.Optimizer == nil {
		opts = p.samePath()
	}
	opts.MaxMemory = limit
	smaller, err := NewPlan(ctx, p.Binding, opts)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	p.smaller.Store(smaller)
	return smaller, nil
}
