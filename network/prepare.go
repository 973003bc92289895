package network

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
)

// Prepare returns the function that multiplies the factors, in order, by a tensor on their
// right. That must have the indices of like and, if it is symmetric, its directions and total
// charge. The result is what [Contract] would give.
//
// It is for an operator that is applied many times. The contraction is planned once, and each
// call runs as one operation. For symmetric tensors, the work on the factors alone is done once too.
func Prepare(like *Tensor, factors ...*Tensor) func(*Tensor) *Tensor {
	const op = "prepare"
	like = like.orFailed()
	all := append(slices.Clone(factors), like)
	var run func(*graph.Value) *Tensor
	var err error
	switch {
	case !slices.ContainsFunc(all, (*Tensor).IsSymmetric):
		run, err = prepareDense(all)
	case !slices.ContainsFunc(all, func(t *Tensor) bool { return !t.IsSymmetric() }):
		run, err = prepareBlocks(all)
	default:
		// Weights may have to go into the argument, at each call.
		run = func(v *graph.Value) *Tensor {
			return Contract(append(slices.Clone(all[:len(factors)]), like.with(v))...)
		}
	}
	if err != nil {
		failed := fail(op, err)
		return func(*Tensor) *Tensor { return failed }
	}
	return func(t *Tensor) *Tensor { return run(t.storedAs(op, like)) }
}

func prepareDense(all []*Tensor) (func(*graph.Value) *Tensor, error) {
	expr, operands, result, err := expression(all, nil)
	return func(v *graph.Value) *Tensor {
		return named("contract", expr.Apply(append(slices.Clone(operands[:len(operands)-1]), v)...), result)
	}, err
}

func prepareBlocks(all []*Tensor) (func(*graph.Value) *Tensor, error) {
	fixed := len(all) - 1
	plan, result, err := planBlocks(all, nil, fixed)
	if err != nil {
		return nil, err
	}
	apply := plan.Bind(lists.Map(all[:fixed], (*Tensor).Stored)...)
	return func(v *graph.Value) *Tensor { return result(apply(v)) }, nil
}
