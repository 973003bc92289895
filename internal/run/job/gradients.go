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
	wanted, err := j.job.wanted(p)
	if err != nil {
		return nil, err
	}
	outputs := []int{len(p.Specs)} // for each output, the tensor whose shape it has
	for i, spec := range p.Specs {
		if wanted[i] {
			outputs, j.Outputs = append(outputs, i), append(j.Outputs, newOutput(spec, i))
		} else if spec.DType.Real().IsFloat() {
			j.Constant = append(j.Constant, i)
		}
	}
	if len(outputs) == 1 {
		return nil, fmt.Errorf("%w: operands of dtype %v have no gradients; convert one to a floating-point dtype", contract.ErrOperand, p.Result.DType)
	}
	all, free := p.Slicing(), 0 // A scaled unit is one slice, but several are computed together.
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
		shared := all.Labels[:all.FreeInUnit()]
		batch := func(n, most int) int { return int(contract.Combinations(shared[:freeAt(shared, n, most)])) }
		return &serial{sum: j.newSum(), batch: batch, unit: func(ctx context.Context, n, count int) ([]scaled.Array, placement, error) {
			at, free := p.NewPosition(), freeAt(shared, n, count)
			at.Seek(fixed[free:], n/count)
			found, err := terms(ctx, at, free)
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
	return &serial{sum: j.newSum(), unit: func(ctx context.Context, n, _ int) ([]scaled.Array, placement, error) {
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

// freeAt returns how many of the fastest labels take all their values in the longest run of slices
// that starts at slice n, and has at most the given length.
func freeAt(labels []contract.SlicedLabel, n, most int) int {
	length := 1
	for k, l := range labels {
		if length *= l.Size; length > most || n%length != 0 {
			return k
		}
	}
	return len(labels)
}

// wanted marks the operands whose gradients the job computes.
func (j Job) wanted(p *contract.Plan) ([]bool, error) {
	wanted := lists.Map(p.Specs, func(spec tensor.Spec) bool { return len(j.Wanted) == 0 && spec.DType.Real().IsFloat() })
	for _, i := range j.Wanted {
		switch {
		case i < 0 || i >= len(wanted):
			return nil, fmt.Errorf("%w: there is no operand %d to give the gradient of; they run from 0 to %d", contract.ErrOperand, i, len(wanted)-1)
		case !p.Specs[i].DType.Real().IsFloat():
			return nil, fmt.Errorf("%w: operand %d has dtype %v, and so no gradient; convert it to a floating-point dtype", contract.ErrOperand, i, p.Specs[i].DType)
		}
		wanted[i] = true
	}
	return wanted, nil
}
