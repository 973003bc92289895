package network

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// mulEager is Contract for two dense eager tensors, which is one dot_general and needs no
// expression. It returns nil for any others, and for two that do not fit.
func mulEager(t, u *Tensor) *Tensor {
	if !t.isDenseEager() || !u.isDenseEager() || tensor.Promote(t.value.DType(), u.value.DType()) == 0 {
		return nil
	}
	// An index is labelled by the first axis that has it, counting t's and then u's.
	m, n, shared := len(t.indices), len(u.indices), 0
	labels := make([]int, m+n, 2*(m+n))
	for axis := range labels {
		labels[axis] = axis
	}
	for axis, i := range u.indices {
		if first := slices.Index(t.indices, i); first >= 0 {
			if i.dim == AnyDim && !t.value.Dim(first).Equal(u.value.Dim(axis)) {
				return nil
			}
			labels[m+axis], shared = first, shared+1
		}
	}
	left, right, open := labels[:m:m], labels[m:m+n:m+n], labels[m+n:]
	result := make([]Index, 0, m+n-2*shared)
	for axis, i := range t.indices {
		if !slices.Contains(right, axis) {
			open, result = append(open, axis), append(result, i)
		}
	}
	for axis, i := range u.indices {
		if right[axis] >= m {
			open, result = append(open, m+axis), append(result, i)
		}
	}
	v := graph.Apply(backstage.Dot(left, right, open), t.value, u.value)
	if v.Err() != nil {
		return &Tensor{value: v}
	}
	return &Tensor{value: v, indices: result}
}

func (t *Tensor) isDenseEager() bool {
	return t != nil && t.structure == nil && t.value.Err() == nil && !t.value.IsTraced()
}
