package job

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// Gradients returns the value and the wanted gradients of a unit, from its operands and its cotangent.
type Gradients func(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)

// gradientWork sets the units and the outputs. A unit is the slices in which the slowest of the
// sliced labels are fixed. The last of tensors is the cotangent.
func (j *process) gradientWork(ctx context.Context, p *contract.Plan, tensors []*tensor.Tensor) (Work, error) {
	outputs, wanted := []int{len(p.Specs)}, make([]bool, len(p.Specs)) // for each output, the tensor whose shape it has
	for i, spec := range p.Specs {
		if wanted[i] = spec.DType.Real().IsFloat(); wanted[i] {
			outputs, j.Outputs = append(outputs, i), append(j.Outputs, newOutput(spec, i))
		}
	}
	if len(outputs) == 1 {
		return nil, fmt.Errorf("%w: operands of dtype %v have no gradients; convert one to a floating-point dtype", contract.ErrOperand, p.Result.DType)
	}
	all, free := p.Slicing(), 0 // A scaled unit is one slice.
	if !j.Scaled {
		free = all.FreeInUnit()
	}
	inner, fixed := &contract.Slicing{One: all.One, Labels: all.Labels[:free]}, all.Labels[free:]
	j.Units, j.Grain = int(contract.Combinations(fixed)), int(contract.Combinations(inner.Labels))
	j.UnitCost = 3 * math.Exp2(p.Tree.Log2Flops()) / float64(j.Units)
	position := func(unit int) contract.Position {
		at := p.NewPosition()
		at.Seek(fixed, unit)
		return at
	}
	if j.Scaled {
		terms, err := p.SliceGradients(ctx, tensors, append(wanted, true))
		return &serial{sum: j.newSum(), unit: func(ctx context.Context, n int) ([]scaled.Array, placement, error) {
			at := position(n)
			found, err := terms(ctx, at)
			return lists.At(found, outputs), func(t *tensor.Tensor, i int) *tensor.Tensor {
				part, _ := at.Part(t, p.AxesOf(outputs[i]))
				return part
			}, err
		}}, err
	}
	cut := func(at contract.Position) []*tensor.Tensor {
		return lists.Map(ints.Range(len(tensors)), func(i int) *tensor.Tensor { return at.Cut(tensors[i], p.AxesOf(i)) })
	}
	run, err := j.job.Differentiate(p, p.Without(contract.Distinct(all.Order()[free:])), inner, lists.Map(cut(position(0)), (*tensor.Tensor).Spec), wanted)
	return &serial{sum: j.newSum(), unit: func(ctx context.Context, n int) ([]scaled.Array, placement, error) {
		at := position(n)
		out, err := run(ctx, cut(at))
		terms := make([]scaled.Array, len(out))
		for i := 0; i < len(out) && err == nil; i++ {
			terms[i].Tensor, err = fetch(out[i])
		}
		if err != nil {
			return nil, nil, cmp.Or(ctx.Err(), err)
		}
		return terms, func(t *tensor.Tensor, i int) *tensor.Tensor { return at.Cut(t, p.AxesOf(outputs[i])) }, nil
	}}, err
}
