package einsum

import (
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/internal/ints"
	"github.com/tfx/tfx/internal/transform"
	"github.com/tfx/tfx/tensor"
)

// tracer spells a contraction out in core ops, with a scan for each sliced label.
type tracer struct {
	*slicing
	// budget is about the most bytes of a slice's intermediates that reverse mode keeps.
	budget float64
	// exponent, if not nil, is the power of two to take out of the result. Every tensor
	// is then rescaled, and shift is the sum of the powers that have been taken out.
	exponent, shift *graph.Value
	// found, if not nil, is told the power of two that the result came to, in place of
	// that being given.
	found func(exponent *graph.Value)

	terms  []term // by tensor
	orders *axisOrders
	level  []int // by tensor
}

// trace returns the result of the whole contraction s.
func (t tracer) trace(s *schedule, operands []*graph.Value) *graph.Value {
	dtype := s.result.DType
	if s.empty() {
		return emptySum(dtype, operands).BroadcastInDim(s.result.Shape, nil)
	}
	t.terms, t.level, t.shift = make([]term, len(t.one.labels)), t.one.levels(t.labels), graph.Scalar(0)
	orders := make([][]int, len(operands))
	for i, v := range operands {
		if t.terms[i] = s.diagonal(v, s.operands[i]); t.exponent != nil && v.DType().Real() == dtype.Real() {
			t.terms[i].value = t.terms[i].value.Mul(t.takeFactor(t.terms[i].value.StopGradient()))
		}
		orders[i] = slices.DeleteFunc(slices.Clone(t.terms[i].labels), func(label int) bool { return !has(t.one.labels[i], label) })
	}
	final := firstOfEach(withoutUnits(t.one.output))
	t.orders = newAxisOrders(t.one, orders, final)
	for i := range len(t.one.steps) - 1 {
		t.orders.next(i)
	}
	t.orders.order = append(t.orders.order, final)

	output := withoutUnits(s.output)
	whole := t.finish(len(t.labels))
	if t.found != nil {
		t.found(whole.exponent)
	}
	v := whole.transposed(firstOfEach(output))
	for axis, label := range output {
		if first := slices.Index(output, label); first < axis {
			v = v.EmbedDiag(first, axis)
		}
	}
	if len(output) < len(s.output) {
		v = v.Reshape(s.result.Shape...)
	}
	return v
}

// emptySum returns a sum of no elements of each operand, so that each has a derivative of zero.
func emptySum(dtype tensor.DType, operands []*graph.Value) (zero *graph.Value) {
	for _, v := range operands {
		none := v.BroadcastInDimSym(append(v.Dims(), graph.Size(0)), ints.Range(v.Rank()))
		zero = transform.Plus(zero, none.Convert(dtype).Sum().Cast(dtype))
	}
	return zero
}

// finish returns the result over all values of the first n sliced labels. The others
// are fixed, and the steps that depend on none of them but label n are still to do.
func (t tracer) finish(n int) term {
	var steps []int
	for i, level := range t.level[len(t.one.operands):] {
		if level == n {
			steps = append(steps, i)
		}
	}
	t.terms = slices.Clone(t.terms)
	if t.takeSteps(steps); n > 0 {
		return t.scan(n - 1)
	}
	result := t.terms[len(t.terms)-1]
	if t.found != nil {
		result.exponent = t.shift
	} else if t.exponent != nil {
		result.value = timesPowerOfTwo(result.value, t.shift.Sub(t.exponent))
	}
	return result
}

// scan sums or stacks the results for each value of sliced label k.
func (t tracer) scan(k int) (result term) {
	l := t.labels[k]
	var cut []int // the operands that have the label
	var xs, init []*graph.Value
	for _, at := range l.operands {
		if x := t.terms[at.operand]; !slices.Contains(cut, at.operand) {
			cut, xs = append(cut, at.operand), append(xs, transform.MoveAxis(x.value, slices.Index(x.labels, l.label), 0))
		}
	}
	if len(l.output) == 0 {
		init = append(init, transform.Zeros(t.one.result.DType, graph.Sizes(t.one.shape(t.orders.order[len(t.terms)-1])...)))
	}
	slice := func(x []*graph.Value) term {
		inner := t
		inner.terms = slices.Clone(t.terms)
		for i, id := range cut {
			inner.terms[id] = term{value: x[i], labels: slices.DeleteFunc(slices.Clone(t.terms[id].labels), func(label int) bool { return label == l.label })}
		}
		return inner.finish(k)
	}
	if t.found != nil {
		return scanScaled(slice, l.label, init, xs)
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
		return term{value: firstOf(stacks, err), labels: append([]int{l.label}, result.labels...)}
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
	first := len(t.one.operands)
	for len(steps) > 1 && t.one.keptBytes(steps...) > t.budget {
		half := steps[:len(steps)/2]
		steps = steps[len(half):]
		var live []**graph.Value // what later steps need of these
		for _, i := range half {
			if x := &t.terms[first+i]; !has(half, t.orders.reader[first+i]) {
				if live = append(live, &x.value); t.exponent != nil {
					live = append(live, &x.probe)
				}
			}
		}
		live = append(live, &t.shift)
		kept, err := transform.Remat(func(...*graph.Value) ([]*graph.Value, error) {
			t.takeSteps(half)
			kept := transform.Map(live, func(v **graph.Value) *graph.Value { return *v })
			return kept, transform.Failure(kept)
		})
		for k, v := range live {
			if *v = firstOf(kept, err); err == nil {
				*v = kept[k]
			}
		}
	}
	for _, i := range steps {
		inputs, order := t.one.steps[i].inputs, t.orders.order[first+i]
		in := transform.Map(inputs, func(id int) term { return t.terms[id] })
		x := term{value: t.one.combine(in, order), labels: order}
		if t.exponent != nil {
			x.probe = t.one.combine(transform.Map(in, term.probed), order)
			factor := t.takeFactor(x.probe)
			x.value, x.probe = x.value.Mul(factor), x.probe.Mul(factor)
			x.probe = x.probe.NotEqual(graph.Scalar(0)).Sum().Cast(tensor.Bool).Select(x.probe, graph.Scalar(1))
		}
		t.terms[first+i] = x
		// An eager intermediate is freed when it has been read.
		for _, id := range inputs {
			t.terms[id] = term{}
		}
	}
}

// keptBytes returns the size of the results of the given steps.
func (s *schedule) keptBytes(steps ...int) (bytes float64) {
	for _, i := range steps {
		bytes += s.bytes(s.labels[len(s.operands)+i])
	}
	return bytes
}

// takeFactor returns the power of two that brings v's largest element near 1, or as near as
// a normal number can, and accounts for it in the shift. These ops on scalars are most of
// the graph of a long chain, so they are kept few.
func (t *tracer) takeFactor(v *graph.Value) *graph.Value {
	dtype, reach := v.DType().Real(), 1022.0
	if dtype == tensor.Float32 {
		reach = 126
	}
	largest := v.Abs().Max()
	usable := largest.Greater(graph.Scalar(0)).Mul(largest.Less(graph.Scalar(math.Inf(1))))
	power := usable.Select(largest, graph.Scalar(1)).Log().Scale(-math.Log2E).Clamp(graph.Scalar(-reach), graph.Scalar(reach)).Cast(tensor.Int64)
	t.shift = t.shift.Sub(power)
	return graph.Scalar(2.0).Pow(power).Cast(dtype)
}

// timesPowerOfTwo multiplies in two halves, since 2^power alone may be out of range.
func timesPowerOfTwo(v, power *graph.Value) *graph.Value {
	half := power.Scale(0.5).Cast(tensor.Int64)
	factor := func(n *graph.Value) *graph.Value { return graph.Scalar(2.0).Pow(n).Cast(v.DType().Real()) }
	return v.Mul(factor(half)).Mul(factor(power.Sub(half)))
}
