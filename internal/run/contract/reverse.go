package contract

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// StaysWhole reports whether the plan is sliced, or reverse mode could not keep all its
// intermediates with room to spare.
func (p *Plan) StaysWhole(backend device.Backend) bool {
	return p.loop != nil || !p.keepsAll(backend)
}

// NeedsNoSlices reports whether the plan has slices only for speed, and reverse mode, which would
// compute each of them twice, has the room to do without.
func (p *Plan) NeedsNoSlices(backend device.Backend) bool { return p.forSpeed && p.keepsAll(backend) }

func (p *Plan) keepsAll(backend device.Backend) bool {
	return lower.Check(backend, 3*p.KeptBytes(ints.Range(len(p.Steps))...)) == nil
}

// WithRoomToDifferentiate returns p, with more slices if it needs most of the memory.
func (p *Plan) WithRoomToDifferentiate() (*Plan, error) {
	const factor = 12
	peak := p.Peak
	if peak == 0 { // as in a plan that was moved to another back end
		peak = p.need()
	}
	intermediates := peak - p.ResultBytes()
	if short, ok := errors.AsType[*tensor.MemoryError](lower.Check(p.Backend, factor*intermediates)); ok {
		return p.Fit(context.Background(), max(short.Available-p.ResultBytes(), 0)*(1-1.0/factor))
	}
	return p, p.refusal()
}

// ReverseBudget returns about the most bytes of a slice's intermediates that reverse mode should keep.
func (p *Plan) ReverseBudget() float64 {
	if !p.StaysWhole(p.Backend) && p.options.MaxMemory == 0 {
		return math.Inf(1)
	}
	// Recomputing a step costs more than keeping a few megabytes.
	return max(2*p.Slicing().One.liveBytes(), 4<<20)
}

// sliceBytes returns the most that the intermediates of one slice take at a time.
func (p *Plan) sliceBytes() float64 {
	one := p.Slicing().One
	return one.liveBytes() - one.ResultBytes()
}

// ReverseBytes estimates the memory of reverse mode on one slice: what it keeps for the backward pass,
// and what is live at one time. It keeps two peaks' worth of intermediates, and what is live at each
// halving of the steps that it takes to get so few.
func (p *Plan) ReverseBytes() (kept, live float64) {
	one, live := p.Slicing().One, p.sliceBytes()
	if kept = one.KeptBytes(ints.Range(max(len(one.Steps)-1, 0))...); kept > 2*live {
		kept = min(kept, live*(1+math.Ceil(math.Log2(kept/live))))
	}
	return kept, live
}

// Thinner returns a plan whose slices take at most the given part of the memory of p's, and at most
// half. It returns nil if there is none that can run, or next to nothing to gain.
func (p *Plan) Thinner(ctx context.Context, part float64) *Plan {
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

// ScaledGradients returns the wanted gradients of the closed network of a walk, in the given dtype and
// divided by 2^exponent. Layer 0 has the operands and the cotangent, each further layer a direction
// along which to differentiate, and nil stands for zero.
func (p *Plan) ScaledGradients(ctx context.Context, layers [][]*tensor.Tensor, wanted []bool, dtype tensor.DType, exponent int64) (_ []*tensor.Tensor, err error) {
	k, gradients, inputs := p.walker(), make([]*tensor.Tensor, len(wanted)), make([][]measured, len(layers))
	for i := 0; i < len(wanted) && err == nil; i++ {
		if wanted[i] {
			gradients[i], err = k.engine.Zeros(ctx, dtype, p.ShapeOf(i))
		}
	}
	for i := 0; i < len(layers) && err == nil && !p.Empty(); i++ {
		inputs[i], err = p.measureAll(ctx, layers[i])
	}
	if err != nil || p.Empty() {
		return lists.Pick(gradients, wanted), err
	}
	w, u := k.newWalk(ctx, p.NewPosition(), inputs, wanted)
	w.budget, w.emit = p.ReverseBudget(), func(operand int, term *scaled.Tensor) {
		part, labels := w.at.Part(gradients[operand], p.AxesOf(operand))
		u.failure = u.Store(ctx, part, labels, term, exponent, p.loop != nil)
	}
	return lists.Pick(gradients, wanted), w.all()
}

// SliceGradients returns the function that gives, on the host, some slices' terms of the wanted gradients
// of Re<cotangent, result>, and last their term of the result. The cotangent is the last of tensors. The
// slices have every value of the fastest free labels, and the position fixes the others. Each term has
// the axes of the Part at that position.
func (p *Plan) SliceGradients(ctx context.Context, tensors []*tensor.Tensor, wanted []bool) (_ func(ctx context.Context, at Position, free int) ([]scaled.Array, error), err error) {
	all, last := p.Slicing(), len(tensors)-1
	engine, orders := scaled.NewEngine(p.Backend, p.Result.DType), make([]*walkOrder, len(all.Labels)+1)
	// A walk gives the transpose of the derivative, and the gradients need its adjoint.
	conjugate := func(ctx context.Context, e *scaled.Engine, t *tensor.Tensor) (*tensor.Tensor, error) {
		if !t.DType().IsComplex() {
			return t, nil
		}
		return e.Map(ctx, device.Conj, t, t.DType())
	}
	tensors = slices.Clone(tensors)
	if tensors[last], err = conjugate(ctx, engine, tensors[last]); err != nil {
		return nil, err
	}
	operands, err := p.measureAll(ctx, tensors)
	host, budget := scaled.NewEngine(cpu.Default(), p.Result.DType), p.ReverseBudget()
	return func(ctx context.Context, fixed Position, free int) ([]scaled.Array, error) {
		terms := make([]scaled.Array, len(tensors))
		if p.Empty() {
			return terms, nil
		}
		if orders[free] == nil {
			inner := &Slicing{One: all.One, Labels: all.Labels[:free]}
			orders[free] = newWalkOrder(newLoop(p.Without(Distinct(all.Order()[free:])), inner, nil, p.Allowance))
		}
		w, u := (&walker{orders[free], engine}).newWalk(ctx, slices.Clone(fixed), [][]measured{operands}, wanted)
		add := func(i int, found *scaled.Tensor) (err error) {
			part, labels := w.at.Part(tensors[i], p.AxesOf(i))
			term, err := scaled.Fetch(found, labels, part.Shape())
			if err == nil && i != last {
				term.Tensor, err = conjugate(ctx, host, term.Tensor)
			}
			// A tensor with none of the free labels has only this term.
			whole, axes := fixed.Part(tensors[i], p.AxesOf(i))
			if err != nil || len(axes) == len(labels) {
				terms[i] = term
				return err
			}
			if terms[i].Tensor == nil {
				if terms[i], err = scaled.SpreadZeros(p.Result.DType, whole.Shape()); err != nil {
					return err
				}
			}
			return terms[i].Add(func(t *tensor.Tensor) *tensor.Tensor { part, _ := w.at.Part(t, axes); return part }, term, true)
		}
		w.budget, w.emit = budget, func(i int, found *scaled.Tensor) { u.failure = add(i, found) }
		return terms, w.all()
	}, err
}
