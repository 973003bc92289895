package einsum

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// RunScaled is like [Plan.Run], for results that would overflow or underflow. The
// result is mantissa times 2^exponent, and its dtype must be real or complex. The
// largest finite real or imaginary part of the mantissa is at least 0.5 and below
// 1 in magnitude. If there is none but 0, the exponent is 0.
//
// The result is as accurate as if the dtype's exponent had no bounds. Tensors are
// rescaled by powers of two, which is exact. If underflow may still have changed a
// slice's result, that slice is computed again, with an exponent for each element
// on the steps that need one. Only the mantissa itself is limited by the dtype: an
// element that is below the largest by more than the dtype's range is 0. Slices are
// added in that form, so it is an error if their largest elements cancel and leave
// such small ones.
//
// An operand that must be rescaled is copied, and a slice that is computed again takes
// several times its share of [Plan.PeakMemory]. On a device, each step waits for its
// largest and smallest elements.
func (p *Plan) RunScaled(ctx context.Context, operands ...*tensor.Tensor) (mantissa *tensor.Tensor, exponent int, err error) {
	if err := p.check(operands); err != nil {
		return nil, 0, err
	}
	if err := p.checkScalable(); err != nil {
		return nil, 0, err
	}
	if p.schedule.empty() {
		mantissa, _, err = p.run(ctx, operands, newTensor, nil)
		return mantissa, 0, err
	}
	in, err := p.schedule.balance(ctx, operands)
	if err != nil {
		return nil, 0, err
	}
	mantissa, shift, err := p.run(ctx, in.tensors, scaledTensor, in)
	if err != nil || shift == block.None {
		return mantissa, 0, err
	}
	return mantissa, int(in.shift + shift), nil
}

// balanced is the operands of a scaled contraction.
type balanced struct {
	given []measured
	// tensors are those, brought into range, and shift the exponent that was taken out of them all.
	tensors []*tensor.Tensor
	scales  []block.Scale
	shift   int64
}

// measureAll measures the operands, and after them any tensor like the result. It skips nil.
func (b *binding) measureAll(ctx context.Context, tensors []*tensor.Tensor) (_ []measured, err error) {
	all := make([]measured, len(tensors))
	for i, t := range tensors {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		if all[i], err = measure(t, b.axesOf(i)); err != nil {
			return nil, fmt.Errorf("einsum: measuring operand %d: %w", i, err)
		}
	}
	return all, nil
}

func (b *binding) balance(ctx context.Context, operands []*tensor.Tensor) (_ *balanced, err error) {
	in := &balanced{tensors: slices.Clone(operands), scales: make([]block.Scale, len(operands))}
	if in.given, err = b.measureAll(ctx, operands); err != nil {
		return nil, err
	}
	for i, x := range in.given {
		dtype, scale := x.tensor.DType(), block.Scale{Extent: x.extent}
		// Any narrower dtype is well within the range of the result's.
		if m := x.extent.Span(0).Top; dtype.Real() == b.result.DType.Real() && m != block.None && !block.InRange(m, dtype) {
			if in.tensors[i], err = x.rescaled(-m); err != nil {
				return nil, fmt.Errorf("einsum: rescaling operand %d: %w", i, err)
			}
			scale, in.shift = scale.Shifted(m, dtype), in.shift+m
			scale.Exponent = 0
		}
		in.scales[i] = scale
	}
	return in, ctx.Err()
}

func (p *Plan) checkScalable() error {
	if dtype := p.schedule.result.DType; !opkit.IsInexact(dtype) {
		return fmt.Errorf("%w: a result of dtype %v has no exponent; convert an operand to a floating-point dtype", ErrOperand, dtype)
	}
	return nil
}

// rescaled returns the operand times 2^n. It copies only the elements that count, each once.
func (m measured) rescaled(n int64) (*tensor.Tensor, error) {
	used, labels := m.distinct()
	clone, err := lower.Clone(used)
	if err == nil {
		err = block.Ldexp(clone, n)
	}
	if err != nil {
		return nil, err
	}
	strides := make([]int, len(m.axes))
	for i, label := range labels {
		if clone.Dim(i) > 1 {
			strides[slices.Index(m.axes, label)] = array(clone).Strides()[i]
		}
	}
	return sibling(clone, array(m.tensor).Shape(), strides), nil
}

// sibling returns another view that starts where t does.
func sibling(t *tensor.Tensor, shape, strides []int) *tensor.Tensor {
	return (*tensor.Tensor)(array(t).At(0, array(t).DType(), shape, strides))
}

// span returns that of the slices so far.
func (s *sweep) span() block.Span {
	all := block.NoSpan
	for _, w := range s.team {
		all = all.Union(w.span)
	}
	return all
}

// normalize gives the blocks of the result one exponent, which it returns, or
// block.None if any would do.
func (s *sweep) normalize(w *worker) (int64, error) {
	spec := s.body.result
	at := func(i int) *tensor.Tensor {
		w.seek(i * s.terms)
		offset := int(uintptr(w.own[inPlace]) - uintptr(w.own[inResult]))
		return (*tensor.Tensor)(array(s.result).At(offset, uint32(spec.DType), spec.Shape, s.place))
	}
	top := int64(block.None)
	for i, exponent := range s.exponents {
		if m, err := block.Magnitude(at(i)); err != nil {
			return 0, err
		} else if m != block.None {
			top = max(top, exponent+m)
		}
	}
	for i, exponent := range s.exponents {
		if err := block.Ldexp(at(i), exponent-top); err != nil {
			return 0, err
		}
	}
	return top, nil
}
