package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// Contract multiplies tensors, and sums over each index that two or more have. The
// order of contraction and the dtype are those of an einsum. With no tensors it gives 1.
//
// If any is symmetric, an index may be on two of them at most, and must point out of one and
// into the other. The rest must then be scalars, or dense vectors that weight such an index,
// as a Spectrum does. Tensors of odd fermion parity are multiplied in the order given.
func Contract(tensors ...*Tensor) *Tensor { return contract(tensors, nil) }

// Mul returns Contract(t, u).
func (t *Tensor) Mul(u *Tensor) *Tensor { return Contract(t, u) }

// Trace returns the sum over the positions at which two of t's indices are equal. It is the
// product with an [Identity], so for fermions it is the supertrace: see [Tensor.Twist].
func (t *Tensor) Trace(i, j Index) *Tensor {
	t = t.orFailed()
	switch _, err := t.axes([]Index{i, j}); {
	case err != nil:
		return fail("trace", err, t.value)
	case t.structure == nil:
		return t.Mul(Delta(tensor.Bool, i, j))
	case !t.Leg(i).In:
		i, j = j, i
	}
	return t.Mul(Identity(tensor.Float32, i, j))
}

func contract(tensors []*Tensor, keep []Index) *Tensor {
	if len(tensors) == 0 && len(keep) == 0 {
		return New(graph.Scalar(1))
	}
	if len(tensors) == 2 && len(keep) == 0 {
		if product := mulEager(tensors[0], tensors[1]); product != nil {
			return product
		}
	}
	if slices.ContainsFunc(tensors, (*Tensor).IsSymmetric) {
		return contractBlocks(tensors, keep)
	}
	expr, operands, result, err := expression(tensors, keep)
	if err != nil {
		return fail("contract", err)
	}
	return named("contract", expr.Apply(operands...), result)
}

// expression numbers the indices as they come, so that equal networks share a plan and
// give the same bits, whatever their identities.
func expression(tensors []*Tensor, keep []Index) (expr *einsum.Expr, operands []*graph.Value, result []Index, err error) {
	labels, inputs := map[Index]int{}, make([][]int, len(tensors))
	var indices []Index
	var open []bool
	for k, t := range tensors {
		if err := t.Err(); err != nil {
			return nil, nil, nil, err
		}
		if t.structure != nil {
			return nil, nil, nil, fmt.Errorf("%w: an einsum takes dense tensors; call Dense on each", ErrSymmetry)
		}
		operands = append(operands, t.value)
		for _, i := range t.indices {
			label, seen := labels[i]
			if !seen {
				label, labels[i], indices, open = len(indices), len(indices), append(indices, i), append(open, false)
			}
			inputs[k], open[label] = append(inputs[k], label), !seen
		}
	}
	for _, i := range keep {
		label, ok := labels[i]
		if !ok {
			return nil, nil, nil, errNotKept(i)
		}
		open[label] = true
	}
	var output []int
	for label, i := range indices {
		if open[label] {
			output, result = append(output, label), append(result, i)
		}
	}
	expr, err = einsum.FromLabels(inputs, output)
	return expr, operands, result, err
}

func errNotKept(i Index) error {
	return fmt.Errorf("%w: no tensor has the index %v to keep", tensor.ErrIndex, i)
}

// Ncon contracts values whose axes have the given labels. A positive label joins two axes
// of one size, and -1, -2, ... are the axes of the result. The order of contraction is chosen
// as for an einsum, and not by the labels.
func Ncon(values []*graph.Value, labels ...[]int) *graph.Value {
	const op = "ncon"
	if len(labels) != len(values) {
		return graph.Fail(op, fmt.Errorf("%w: there are %d lists of labels for %d values", einsum.ErrExpr, len(labels), len(values)), values...)
	}
	uses, sizes, all := map[int]int{}, map[int]graph.Extent{}, slices.Concat(labels...)
	var output []int
	for _, label := range all {
		if uses[label]++; label < 0 {
			output = append(output, len(output))
		}
	}
	for _, label := range all {
		if label == 0 || label > 0 && uses[label] != 2 || label < 0 && (uses[label] != 1 || label < -len(output)) {
			return graph.Fail(op, fmt.Errorf("%w: the label %d is on %d axes; put each positive label on two, and each of -1, -2, ... on one", einsum.ErrExpr, label, uses[label]), values...)
		}
	}
	inputs, inner := make([][]int, len(labels)), map[int]int{}
	for k, term := range labels {
		extents := values[k].Meta().Extents
		for axis, label := range term {
			if label < 0 {
				inputs[k] = append(inputs[k], -1-label)
				continue
			}
			if _, seen := inner[label]; !seen {
				inner[label] = len(output) + len(inner)
			}
			// An einsum would let a size of 1 broadcast.
			if inputs[k] = append(inputs[k], inner[label]); axis < len(extents) {
				if _, ok := sizes[label].Unify(extents[axis]); !ok {
					return graph.Fail(op, fmt.Errorf("%w: the label %d has sizes %v and %v", tensor.ErrShape, label, sizes[label], extents[axis]), values...)
				}
				sizes[label] = extents[axis]
			}
		}
	}
	expr, err := einsum.FromLabels(inputs, output)
	if err != nil {
		return graph.Fail(op, err, values...)
	}
	return expr.Apply(values...)
}
