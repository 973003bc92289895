package einsum

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/backstage"
)

// term is a value whose axes have distinct labels.
type term struct {
	value  *graph.Value
	labels []int
}

// combine returns the result of a step, with its labels in the given order.
func (s *schedule) combine(in []term, order []int) *graph.Value {
	if len(in) == 2 {
		return s.contract(in[0], in[1], order)
	}
	return s.sumOthers(in[0], order).transposed(order).Convert(s.result.DType)
}

// diagonal drops an operand's axes of size 1, and those that repeat a label.
func (s *schedule) diagonal(v *graph.Value, axes []int) term {
	labels := withoutUnits(axes)
	if len(labels) < len(axes) {
		v = v.Reshape(s.shape(labels)...)
	}
	for axis, label := range slices.Backward(labels) {
		if first := slices.Index(labels, label); first < axis {
			v = v.ExtractDiag(first, axis)
		}
	}
	return term{value: v, labels: firstOfEach(labels)}
}

// sumOthers sums over the labels that are not in keep, in the result's dtype.
func (s *schedule) sumOthers(t term, keep []int) term {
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
	return term{value: t.value.Convert(s.result.DType).SumAxes(axes...).Cast(s.result.DType), labels: labels}
}

func (s *schedule) contract(a, b term, keep []int) *graph.Value {
	a, b = s.sumOthers(a, slices.Concat(keep, b.labels)), s.sumOthers(b, slices.Concat(keep, a.labels))
	// Two narrow operands must not be multiplied in their own dtype.
	if b.value.DType() != s.result.DType {
		a.value = a.value.Convert(s.result.DType)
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

func withoutUnits(axes []int) []int {
	return slices.DeleteFunc(slices.Clone(axes), func(label int) bool { return label == unit })
}

func firstOfEach(labels []int) []int {
	var first []int
	for _, label := range labels {
		if !slices.Contains(first, label) {
			first = append(first, label)
		}
	}
	return first
}
