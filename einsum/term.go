package einsum

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/symbolic/backstage"
)

// term is a value whose axes have distinct labels.
type term struct {
	value  *graph.Value
	labels []int
}

// algebra is the operations on the terms of one contraction.
type algebra struct{ *contract.Binding }

// combine returns the result of a step, with its labels in the given order.
func (s algebra) combine(in []term, order []int) *graph.Value {
	if len(in) == 2 {
		return s.dot(in[0], in[1], order)
	}
	return s.sumOthers(in[0], order).transposed(order).Convert(s.Result.DType)
}

// diagonal drops an operand's axes of size 1, and those that repeat a label.
func (s algebra) diagonal(v *graph.Value, axes []int) term {
	labels := contract.WithoutUnits(axes)
	if len(labels) < len(axes) {
		v = v.Reshape(s.Shape(labels)...)
	}
	for axis, label := range slices.Backward(labels) {
		if first := slices.Index(labels, label); first < axis {
			v = v.ExtractDiag(first, axis)
		}
	}
	return term{value: v, labels: contract.FirstOfEach(labels)}
}

// sumOthers sums over the labels that are not in keep, in the result's dtype.
func (s algebra) sumOthers(t term, keep []int) term {
	var axes, labels []int
	for axis, label := range t.labels {
		if slices.Contains(keep, label) {
			labels = append(labels, label)
		} else {
			axes = append(axes, axis)
		}
	}
	if axes == nil {
		return t
	}
	return term{value: t.value.Convert(s.Result.DType).SumAxes(axes...).Cast(s.Result.DType), labels: labels}
}

func (s algebra) dot(a, b term, keep []int) *graph.Value {
	a, b = s.sumOthers(a, slices.Concat(keep, b.labels)), s.sumOthers(b, slices.Concat(keep, a.labels))
	// Two narrow operands must not be multiplied in their own dtype.
	if b.value.DType() != s.Result.DType {
		a.value = a.value.Convert(s.Result.DType)
	}
	return backstage.DotLabeled(a.value, b.value, a.labels, b.labels, keep)
}

func (t term) transposed(order []int) *graph.Value {
	if slices.Equal(t.labels, order) {
		return t.value
	}
	axes := make([]int, len(order))
	for i, label := range order {
		axes[i] = slices.Index(t.labels, label)
	}
	return t.value.Transpose(axes...)
}
