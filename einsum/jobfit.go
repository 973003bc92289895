package einsum

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Fit is [Plan.Fit] for this job: with a Cotangent, it leaves room for the gradients and for the
// way back, whose memory is an estimate. Run does that by itself, except for a job
// with a checkpoint, shards or ranks. Give a new checkpoint the plan from Fit.
func (j Job) Fit(ctx context.Context, p *Plan, reserve float64) (*Plan, error) {
	if j.Cotangent == nil || p == nil || p.schedule == nil || !(reserve >= 0) || errors.Is(p.refusal(), ErrTooSlow) {
		return p.Fit(ctx, reserve)
	}
	terms, sums := j.outputBytes(p)
	if p.memory == nil {
		reserve += sums
		sums = reserve
	}
	if err := checkRoom(nil, sums); err != nil {
		return nil, fmt.Errorf("einsum: for the gradients: %w", err)
	}
	for q := p; q != nil; {
		short, ok := errors.AsType[*tensor.MemoryError](checkRoom(p.memory, reserve+terms+j.wayBack(q)))
		if !ok {
			return q, nil
		}
		room := short.Available - reserve - terms - workspace
		if room <= 0 {
			// The terms may be smaller than they seem, if their operands are sliced.
			room = (short.Available - reserve) / 4
		}
		if room >= j.wayBack(q) {
			return q, nil
		}
		q = q.thinner(ctx, room/j.wayBack(q))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// An estimate is no reason to refuse.
	return p.Fit(ctx, reserve)
}

// outputBytes returns the most that a unit's value and gradients take, and their sums on the host.
func (j Job) outputBytes(p *Plan) (terms, sums float64) {
	for _, spec := range append([]tensor.Spec{p.schedule.result}, p.operands...) {
		if !opkit.IsInexact(spec.DType) {
			continue
		}
		size := tensor.Promote(spec.DType, tensor.Float64).Size()
		if j.Scaled {
			size += tensor.Int64.Size()
		}
		terms, sums = terms+hostmem.Bytes(spec.Shape, spec.DType.Size()), sums+hostmem.Bytes(spec.Shape, size)
	}
	return terms, sums
}

// sliceBytes returns the most that the intermediates of one slice take at a time.
func (p *Plan) sliceBytes() float64 {
	one := p.slicing().one
	return one.liveBytes() - one.resultBytes()
}

// wayBack estimates the memory of reverse mode on one slice. That keeps two peaks' worth of
// intermediates, and what is live at each halving of the steps that it takes to get so few.
func (j Job) wayBack(p *Plan) float64 {
	one, live := p.slicing().one, p.sliceBytes()
	var kept float64
	for i := range len(one.steps) - 1 {
		kept += one.keptBytes(i)
	}
	if kept > 2*live {
		kept = min(kept, live*(1+math.Ceil(math.Log2(kept/live))))
	}
	switch {
	case !j.pinned():
		// That bound is often twice too high, and this job can try again with more slices.
		return max((kept+live)/2, 2*live)
	case j.Scaled: // for an exponent beside each element
		return 2 * (kept + live)
	}
	return kept + live
}

// thinner returns a plan whose slices take at most the given part of the memory of p's, and at most
// half. It returns nil if there is none that can run, or next to nothing to gain.
func (p *Plan) thinner(ctx context.Context, part float64) *Plan {
	live := p.sliceBytes()
	if live < hostmem.Large || !(part > 0) {
		return nil
	}
	limit := p.limitFor(live * min(part, 0.55))
	q, err := p.limitedTo(ctx, limit)
	if err != nil || q.refusal() != nil || q.sliceBytes() >= live {
		return nil
	}
	return q
}

// retry returns a plan for gradients that have run out of memory although they were predicted to fit, or nil.
func (j Job) retry(ctx context.Context, p *Plan, failure error) *Plan {
	if j.Cotangent == nil || j.pinned() || !errors.Is(failure, tensor.ErrNoMemory) {
		return nil
	}
	return p.thinner(ctx, 0.5)
}
