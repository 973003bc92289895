package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/network/internal/blocks"
	"github.com/tfx/tfx/tensor"
)

// contractBlocks is contract for tensors of which some are symmetric.
func contractBlocks(tensors []*Tensor, keep []Index) *Tensor {
	tensors, err := absorbDense(tensors, keep)
	if err != nil {
		return fail("contract", err)
	}
	plan, result, err := planBlocks(tensors, keep, 0)
	if err != nil {
		return fail("contract", err)
	}
	return result(plan.Bind()(lists.Map(tensors, (*Tensor).Stored)...))
}

// absorbDense returns the symmetric tensors, with the scalars and the weights multiplied into them.
func absorbDense(tensors []*Tensor, keep []Index) (symmetric []*Tensor, err error) {
	var dense []*Tensor
	for _, t := range tensors {
		if err := t.Err(); err != nil {
			return nil, err
		} else if t.structure == nil {
			dense = append(dense, t)
		} else {
			symmetric = append(symmetric, t)
		}
	}
	for _, w := range dense {
		if len(w.indices) == 0 {
			symmetric[0] = symmetric[0].Map(w.value.Mul)
			continue
		}
		i := w.indices[0]
		has := func(t *Tensor) bool { return slices.Contains(t.indices, i) }
		holder := slices.IndexFunc(symmetric, has)
		if len(w.indices) > 1 || holder < 0 {
			return nil, errMixed(w, symmetric[0])
		}
		if !slices.Contains(keep, i) && !slices.ContainsFunc(symmetric[holder+1:], has) {
			return nil, fmt.Errorf("%w: the sum over %v with a dense vector would mix its sectors; call Weight to scale along it, or Symmetric on the vector", ErrSymmetry, i)
		}
		symmetric[holder] = symmetric[holder].Weight(w)
	}
	return symmetric, opkit.Failure(lists.Map(symmetric, (*Tensor).Stored))
}

// Weight returns t times a dense vector on one of its indices, such as a Spectrum, with no sum.
func (t *Tensor) Weight(w *Tensor) *Tensor {
	const op = "weight"
	t, w = t.orFailed(), w.orFailed()
	if len(w.indices) != 1 || w.structure != nil || !slices.Contains(t.indices, w.indices[0]) {
		return fail(op, fmt.Errorf("%w: the weights must be a dense vector on one of %v", tensor.ErrIndex, t.indices), t.value, w.value)
	}
	i := w.indices[0]
	if t.structure == nil {
		return contract([]*Tensor{t, w}, w.indices)
	}
	out, in := i.Similar(), i
	other := out
	if t.Leg(i).In {
		out, in = in, out
	}
	return t.Mul(diagonal(op, w.value.Convert(tensor.Promote(w.value.DType(), tensor.Float32)), out, in)).Replace(other, i)
}

// planBlocks plans the product of symmetric tensors, of which so many are fixed. The function
// names the value that the plan gives.
func planBlocks(tensors []*Tensor, keep []Index, fixed int) (*blocks.Plan, func(*graph.Value) *Tensor, error) {
	labels, operands := map[Index]int{}, make([]blocks.Operand, len(tensors))
	var legs []Leg
	var summed []bool
	for k, t := range tensors {
		if err := checkGroups(tensors[0].indices[0], t.indices[0]); err != nil {
			return nil, nil, err
		}
		operands[k] = blocks.Operand{Structure: t.structure, Labels: make([]int, len(t.indices))}
		for axis, i := range t.indices {
			leg := Leg{i, t.structure.Legs[axis].In}
			label, seen := labels[i]
			switch {
			case !seen:
				label, labels[i], legs, summed = len(legs), len(legs), append(legs, leg), append(summed, false)
			case summed[label] || slices.Contains(keep, i):
				return nil, nil, fmt.Errorf("%w: %v is a hyperedge, on three tensors or on two and kept, which no charge can flow along", ErrSymmetry, i)
			case leg == legs[label]:
				return nil, nil, fmt.Errorf("%w: two tensors have the leg %v, but it must point into one and out of the other; Conj flips a tensor's legs", ErrSymmetry, leg)
			default:
				summed[label] = true
			}
			operands[k].Labels[axis] = label
		}
	}
	for _, i := range keep {
		if _, ok := labels[i]; !ok {
			return nil, nil, errNotKept(i)
		}
	}
	plan, err := blocks.NewPlan(operands, fixed)
	if err != nil {
		return nil, nil, err
	}
	indices := indicesOf(lists.At(legs, plan.Result.Labels))
	return plan, func(v *graph.Value) *Tensor {
		return ofBlocks(blocks.Tensor{Structure: plan.Result.Structure, Value: v}, indices)
	}, nil
}
