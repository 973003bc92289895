package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/tensor"
)

// Fit is Plan.Fit with room for any gradients and for the backward pass.
func (j Job) Fit(ctx context.Context, p *contract.Plan, reserve float64) (*contract.Plan, error) {
	if j.Cotangent == nil || p.Tree == nil || !(reserve >= 0) || errors.Is(p.RefusalAmong(1), contract.ErrTooSlow) {
		return p.Fit(ctx, reserve)
	}
	terms, sums := j.outputBytes(p)
	if p.Memory == nil {
		reserve += sums
		sums = reserve
	}
	if err := contract.CheckRoom(nil, sums); err != nil {
		return nil, fmt.Errorf("einsum: for the gradients: %w", err)
	}
	for q := p; q != nil; {
		short, ok := errors.AsType[*tensor.MemoryError](contract.CheckRoom(p.Memory, reserve+terms+j.reverseBytes(q)))
		if !ok {
			return q, nil
		}
		room := short.Available - reserve - terms - contract.Workspace
		if room <= 0 {
			// The terms may be smaller than they seem, if their operands are sliced.
			room = (short.Available - reserve) / 4
		}
		if room >= j.reverseBytes(q) {
			return q, nil
		}
		q = q.Thinner(ctx, room/j.reverseBytes(q))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// An estimate is no reason to refuse.
	return p.Fit(ctx, reserve)
}

// outputBytes returns the most that a unit's value and gradients take, and their sums on the host.
func (j Job) outputBytes(p *contract.Plan) (terms, sums float64) {
	for _, spec := range append([]tensor.Spec{p.Result}, p.Specs...) {
		if !spec.DType.Real().IsFloat() {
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

// reverseBytes estimates the memory of reverse mode on one slice.
func (j Job) reverseBytes(p *contract.Plan) float64 {
	kept, live := p.ReverseBytes()
	switch {
	case !j.pinned():
		// That bound is often twice too high, and this job can try again with more slices.
		return max((kept+live)/2, 2*live)
	case j.Scaled: // for an exponent beside each element
		return 2 * (kept + live)
	}
	return kept + live
}
