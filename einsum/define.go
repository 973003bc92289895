package einsum

import (
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/internal/transform"
	"github.com/tfx/tfx/tensor"
)

// noExponent is the exponent of zero, below any other.
const noExponent = math.MinInt32

// Definition implements transform.Defined, with a scan for each sliced label.
func (w wholePlan) Definition() transform.Definition {
	return func(operands ...*graph.Value) ([]*graph.Value, error) {
		s := w.plan.schedule
		t := tracer{slicing: &slicing{one: s}, budget: math.Inf(1)}
		if w.plan.loop != nil {
			t.slicing = w.plan.loop.slicing
		}
		if !w.scaled {
			return []*graph.Value{t.trace(s, operands)}, nil
		}
		exponent := graph.Scalar(0)
		t.exponent, t.found = exponent, func(found *graph.Value) { exponent = found }
		mantissa := t.trace(s, operands)
		if !s.empty() {
			mantissa, exponent = normalized(mantissa, exponent)
		}
		return []*graph.Value{mantissa, exponent}, nil
	}
}

// scanScaled is the end of tracer.scan for slices that each have an exponent.
func scanScaled(slice func(x []*graph.Value) term, label int, init, xs []*graph.Value) term {
	if init != nil {
		init = append(init, graph.Scalar(noExponent))
	}
	var one term
	sums, stacks, err := control.Scan(func(sum, x []*graph.Value) (next, y []*graph.Value) {
		one = slice(x)
		one.exponent = one.value.NotEqual(graph.Scalar(0)).Sum().Cast(tensor.Bool).Select(one.exponent, graph.Scalar(noExponent))
		if init == nil {
			return nil, []*graph.Value{one.value, one.exponent}
		}
		top := sum[1].Maximum(one.exponent)
		return []*graph.Value{timesPowerOfTwo(sum[0], sum[1].Sub(top)).Add(timesPowerOfTwo(one.value, one.exponent.Sub(top))), top}, nil
	}, init, xs)
	switch {
	case err != nil:
		return term{value: firstOf(nil, err), exponent: firstOf(nil, err)}
	case init != nil:
		return term{value: sums[0], exponent: sums[1], labels: one.labels}
	}
	top := stacks[1].Max()
	values := timesPowerOfTwo(transform.MoveAxis(stacks[0], 0, len(one.labels)), stacks[1].Sub(top))
	return term{value: transform.MoveAxis(values, len(one.labels), 0), exponent: top, labels: append([]int{label}, one.labels...)}
}

// normalized returns v times 2^exponent in the form that RunScaled gives.
func normalized(v, exponent *graph.Value) (mantissa, power *graph.Value) {
	largestOf := func(part *graph.Value) *graph.Value {
		part = part.Abs()
		return part.Less(graph.Scalar(math.Inf(1))).Select(part, graph.Scalar(0)).Max()
	}
	largest := largestOf(v.Real()).Maximum(largestOf(v.Imag()))
	usable := largest.Greater(graph.Scalar(0))
	largest = usable.Select(largest, graph.Scalar(0.5))
	// The logarithm is rounded, so comparisons have the last word.
	power = largest.Log().Scale(math.Log2E).Cast(tensor.Int64)
	near := timesPowerOfTwo(largest, power.Neg())
	for _, bound := range []float64{0.5, 1, 2} {
		power = power.Add(near.GreaterEqual(graph.Scalar(bound)))
	}
	power = power.Sub(graph.Scalar(1))
	return timesPowerOfTwo(v, power.Neg()), usable.Select(exponent.Add(power), graph.Scalar(0))
}
