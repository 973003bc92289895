package einsum

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// tracer spells a contraction out in core ops, with a scan for each sliced label.
type tracer struct {
	*contract.Slicing
	// budget is about the most bytes of a slice's intermediates that reverse mode keeps.
	budget float64

	terms  []term // by tensor
	orders *contract.AxisOrders
	level  []int // by tensor
}

// trace returns the result of the whole contraction s.
func (t tracer) trace(s *contract.Binding, operands []*graph.Value) *graph.Value {
	dtype := s.Result.DType
	if s.Empty() {
		return emptySum(dtype, operands).BroadcastInDim(s.Result.Shape, nil)
	}
	t.terms, t.level, t.orders = make([]term, len(t.One.Labels)), t.One.Levels(t.Labels), t.One.Orders()
	for i, v := range operands {
		t.terms[i] = algebra{s}.diagonal(v, s.Operands[i])
	}
	return embed(t.finish(len(t.Labels)), s.Output, s.Result.Shape)
}

// function is trace, for a transform.
func (t tracer) function(s *contract.Binding) transform.Func {
	return func(operands ...*graph.Value) ([]*graph.Value, error) {
		result := t.trace(s, operands)
		return []*graph.Value{result}, result.Err()
	}
}

// embed undoes algebra.diagonal, with zeros off the diagonals.
func embed(x term, axes, shape []int) *graph.Value {
	labels := contract.WithoutUnits(axes)
	v := x.transposed(contract.FirstOfEach(labels))
	for axis, label := range labels {
		if first := slices.Index(labels, label); first < axis {
			v = v.EmbedDiag(first, axis)
		}
	}
	if len(labels) < len(axes) {
		v = v.Reshape(shape...)
	}
	return v
}

// emptySum returns a sum of no elements of each operand, so that each has a derivative of zero.
func emptySum(dtype tensor.DType, operands []*graph.Value) (zero *graph.Value) {
	for _, v := range operands {
		none := v.BroadcastInDimSym(append(v.Dims(), graph.Size(0)), ints.Range(v.Rank()))
		zero = opkit.Plus(zero, none.Convert(dtype).Sum().Cast(dtype))
	}
	return zero
}

// finish returns the result over all values of the first n sliced labels. The others
// are fixed, and the steps that depend on none of them but label n are still to do.
func (t tracer) finish(n int) term {
	var steps []int
	for i, level := range t.level[len(t.One.Operands):] {
		if level == n {
			steps = append(steps, i)
		}
	}
	t.terms = slices.Clone(t.terms)
	if t.takeSteps(steps); n > 0 {
		return t.scan(n - 1)
	}
	return t.terms[len(t.terms)-1]
}

// scan sums or stacks the results for each value of sliced label k.
func (t tracer) scan(k int) (result term) {
	l := t.Labels[k]
	var cut []int // the operands that have the label
	var xs, init []*graph.Value
	for _, at := range l.Operands {
		if x := t.terms[at.Operand]; !slices.Contains(cut, at.Operand) {
			cut, xs = append(cut, at.Operand), append(xs, opkit.MoveAxis(x.value, slices.Index(x.labels, l.Label), 0))
		}
	}
	if len(l.Output) == 0 {
		init = append(init, opkit.Zeros(t.One.Result.DType, graph.Sizes(t.One.Shape(t.orders.Order[len(t.terms)-1])...)))
	}
	slice := func(x []*graph.Value) term {
		inner := t
		inner.terms = slices.Clone(t.terms)
		for i, id := range cut {
			inner.terms[id] = term{value: x[i], labels: slices.DeleteFunc(slices.Clone(t.terms[id].labels), func(label int) bool { return label == l.Label })}
		}
		return inner.finish(k)
	}
	sums, stacks, err := control.Scan(func(sum, x []*graph.Value) (next, y []*graph.Value) {
		v := firstOf(transform.Remat(func(x ...*graph.Value) ([]*graph.Value, error) {
			result = slice(x)
			return []*graph.Value{result.value}, result.value.Err()
		}, x...))
		if init == nil {
			return nil, []*graph.Value{v}
		}
		return []*graph.Value{sum[0].Add(v)}, nil
	}, init, xs)
	if init == nil {
		return term{value: firstOf(stacks, err), labels: append([]int{l.Label}, result.labels...)}
	}
	return term{value: firstOf(sums, err), labels: result.labels}
}

func firstOf(values []*graph.Value, err error) *graph.Value {
	if err != nil {
		return graph.Fail(naryEinsum{}.Name(), err)
	}
	return values[0]
}

// takeSteps adds the terms of the given steps. While their results are over the budget,
// the first half of those that are left is rematerialized, so the memory of reverse mode
// grows only with the logarithm of their number.
func (t *tracer) takeSteps(steps []int) {
	first := len(t.One.Operands)
	for len(steps) > 1 && t.One.KeptBytes(steps...) > t.budget {
		half := steps[:len(steps)/2]
		steps = steps[len(half):]
		var live []**graph.Value // what later steps need of these
		for _, i := range half {
			if !contract.Has(half, t.orders.Reader[first+i]) {
				live = append(live, &t.terms[first+i].value)
			}
		}
		kept, err := transform.Remat(func(...*graph.Value) ([]*graph.Value, error) {
			t.takeSteps(half)
			kept := lists.Map(live, func(v **graph.Value) *graph.Value { return *v })
			return kept, opkit.Failure(kept)
		})
		for k, v := range live {
			if *v = firstOf(kept, err); err == nil {
				*v = kept[k]
			}
		}
	}
	for _, i := range steps {
		inputs, order := t.One.Steps[i].Inputs, t.orders.Order[first+i]
		in := lists.Map(inputs, func(id int) term { return t.terms[id] })
		t.terms[first+i] = term{value: algebra{t.One.Binding}.combine(in, order), labels: order}
		// An eager intermediate is freed when it has been read.
		for _, id := range inputs {
			t.terms[id] = term{}
		}
	}
}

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
