package contract

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// RunScaled is like Run, for a result of mantissa times 2^exponent.
func (p *Plan) RunScaled(ctx context.Context, operands ...*tensor.Tensor) (mantissa *tensor.Tensor, exponent int, err error) {
	if err := p.check(operands); err != nil {
		return nil, 0, err
	}
	if err := p.CheckScalable(); err != nil {
		return nil, 0, err
	}
	if p.Empty() {
		mantissa, _, err = p.run(ctx, operands, newTensor, nil)
		return mantissa, 0, err
	}
	in, err := p.balance(ctx, operands)
	if err != nil {
		return nil, 0, err
	}
	mantissa, shift, err := p.run(ctx, in.tensors, scaledTensor, in)
	if err != nil || shift == scaled.None {
		return mantissa, 0, err
	}
	return mantissa, int(in.shift + shift), nil
}

// balanced is the operands of a scaled contraction.
type balanced struct {
	given []measured
	// tensors are those, brought into range, and shift the exponent that was taken out of them all.
	tensors []*tensor.Tensor
	scales  []scaled.Scale
	shift   int64
}

// measureAll measures the operands, and after them any tensor like the result. It skips nil.
func (b *Binding) measureAll(ctx context.Context, tensors []*tensor.Tensor) (_ []measured, err error) {
	all := make([]measured, len(tensors))
	for i, t := range tensors {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		if all[i], err = measure(t, b.AxesOf(i)); err != nil {
			return nil, fmt.Errorf("einsum: measuring operand %d: %w", i, err)
		}
	}
	return all, nil
}

func (b *Binding) balance(ctx context.Context, operands []*tensor.Tensor) (_ *balanced, err error) {
	in := &balanced{tensors: slices.Clone(operands), scales: make([]scaled.Scale, len(operands))}
	if in.given, err = b.measureAll(ctx, operands); err != nil {
		return nil, err
	}
	for i, x := range in.given {
		dtype, scale := x.tensor.DType(), scaled.Scale{Extent: x.extent}
		// Any narrower dtype is well within the range of the result's.
		if m := x.extent.Span(0).Top; dtype.Real() == b.Result.DType.Real() && m != scaled.None && !scaled.InRange(m, dtype) {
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

// CheckScalable fails unless the result is real or complex.
func (p *Plan) CheckScalable() error {
	if dtype := p.Result.DType; !dtype.Real().IsFloat() {
		return fmt.Errorf("%w: a result of dtype %v has no exponent; convert an operand to a floating-point dtype", ErrOperand, dtype)
	}
	return nil
}

// rescaled returns the operand times 2^n. It copies only the elements that count, each once.
func (m measured) rescaled(n int64) (*tensor.Tensor, error) {
	used, labels := m.distinct()
	clone, err := lower.Clone(used)
	if err == nil {
		err = scaled.Ldexp(clone, n)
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
