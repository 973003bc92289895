package einsum

import (
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Definition implements transform.Defined, with a scan for each sliced label.
func (w wholePlan) Definition() transform.Definition {
	return func(operands ...*graph.Value) ([]*graph.Value, error) {
		p, s := w.plan, w.plan.Binding
		if !w.scaled || s.Empty() {
			out := []*graph.Value{tracer{Slicing: p.Slicing(), budget: math.Inf(1)}.trace(s, operands)}
			if w.scaled {
				out = append(out, graph.Scalar(0))
			}
			return out, nil
		}
		n := len(operands)
		return spellOut(p, [][]*graph.Value{append(operands[:n:n], nil)}, contract.OnlyResult(n), func(found []*floating) []*graph.Value {
			top := found[0].exponent.Max()
			mantissa, exponent := normalized(algebra{p.Binding}.whole(found[0], n, top), top)
			return []*graph.Value{mantissa, exponent}
		})
	}
}

// Definition implements transform.Defined.
func (g scaledGradient) Definition() transform.Definition {
	return func(in ...*graph.Value) ([]*graph.Value, error) {
		p := g.plan
		finish := func(found []*floating) (out []*graph.Value) {
			for operand, wanted := range g.wanted {
				if !wanted {
					continue
				}
				v := opkit.Zeros(g.dtype(), graph.Sizes(p.ShapeOf(operand)...))
				if x := found[len(out)]; x != nil {
					v = algebra{p.Binding}.whole(x, operand, in[0]).Cast(g.dtype())
				}
				out = append(out, v)
			}
			return out
		}
		if p.Empty() {
			return finish(make([]*floating, len(g.wanted))), nil
		}
		return spellOut(p, layersOf(g.present, in), g.wanted, finish)
	}
}

// whole returns x divided by 2^exponent, in the shape of an operand or of the result.
func (s algebra) whole(x *floating, operand int, exponent *graph.Value) *graph.Value {
	axes := s.AxesOf(operand)
	v := term{ldexp(x.value, x.exponent.Sub(exponent)), x.labels}
	labels := contract.FirstOfEach(axes)
	return embed(term{s.aligned(v, labels).BroadcastInDim(s.Shape(labels), ints.Range(len(labels))), labels}, axes, s.ShapeOf(operand))
}

// spellOut traces a walk with one exponent for each tensor, and for the case that this is in
// doubt another with one for each element. finish makes the outputs of the wanted gradients.
func spellOut(p *contract.Plan, layers [][]*graph.Value, wanted []bool, finish func([]*floating) []*graph.Value) ([]*graph.Value, error) {
	s := algebra{p.Binding}
	terms := make([][]term, len(layers))
	for k, layer := range layers {
		terms[k] = make([]term, len(layer))
		for i, v := range layer {
			if v != nil {
				terms[k][i] = s.diagonal(v, s.AxesOf(i))
			}
		}
	}
	trace := func(spread bool) []*floating {
		t := scaledTracer{&coreOps{s, spread}, p.Slicing().One, wanted}
		return t.over(p.Slicing().Labels, terms)
	}
	found, doubt := trace(false), graph.Scalar(false)
	for _, x := range found {
		if x != nil {
			doubt = doubt.Add(x.doubt)
		}
	}
	return control.CondWith(doubt,
		func([]*graph.Value) []*graph.Value { return finish(trace(true)) },
		func([]*graph.Value) []*graph.Value { return finish(found) })
}

// scaledTracer spells out the walk through one slice, within a scan for each sliced label.
type scaledTracer struct {
	*coreOps
	one    *contract.Schedule
	wanted []bool
}

// over returns the wanted gradients over all values of the sliced labels. Nil stands for zero.
func (t scaledTracer) over(sliced []contract.SlicedLabel, layers [][]term) []*floating {
	if len(sliced) == 0 {
		return t.slice(layers)
	}
	label := sliced[len(sliced)-1].Label
	var xs []*graph.Value
	for _, x := range slices.Concat(layers...) {
		if axis := slices.Index(x.labels, label); axis >= 0 {
			xs = append(xs, opkit.MoveAxis(x.value, axis, 0))
		}
	}
	// A gradient that has the label is stacked along it, and any other is summed.
	var stacked []bool
	var init []*floating
	for operand, wanted := range t.wanted {
		if axes := t.AxesOf(operand); wanted {
			labels := slices.DeleteFunc(contract.FirstOfEach(axes), func(l int) bool {
				return !slices.Contains(t.one.AxesOf(operand), l) && !slices.ContainsFunc(sliced[:len(sliced)-1], func(w contract.SlicedLabel) bool { return w.Label == l })
			})
			stacked, init = append(stacked, slices.Contains(axes, label)), append(init, t.zeros(labels))
		}
	}
	return t.scan(label, init, stacked, xs, func(x []*graph.Value) []*floating {
		inner := make([][]term, len(layers))
		for k, layer := range layers {
			inner[k] = slices.Clone(layer)
			for i, whole := range layer {
				if axis := slices.Index(whole.labels, label); axis >= 0 {
					inner[k][i], x = term{x[0], slices.Delete(slices.Clone(whole.labels), axis, axis+1)}, x[1:]
				}
			}
		}
		return t.over(sliced[:len(sliced)-1], inner)
	})
}

func (t scaledTracer) slice(layers [][]term) []*floating {
	load := func(layer, operand int) *floating { return t.load(layers[layer][operand]) }
	found, _ := contract.Walk(t.one, t.coreOps, len(layers), load, t.wanted) // Values carry their failures.
	return found
}

// normalized returns v times 2^exponent in the form that RunScaled gives.
func normalized(v, exponent *graph.Value) (mantissa, power *graph.Value) {
	largest := finiteSize(v).Max()
	usable := largest.Greater(graph.Scalar(0))
	largest = usable.Select(largest, graph.Scalar(0.5))
	// The logarithm is rounded, so comparisons have the last word.
	power = largest.Log().Scale(math.Log2E).Cast(tensor.Int64)
	near := ldexp(largest, power.Neg())
	for _, bound := range []float64{0.5, 1, 2} {
		power = power.Add(near.GreaterEqual(graph.Scalar(bound)))
	}
	power = power.Sub(graph.Scalar(1))
	return ldexp(v, power.Neg()), usable.Select(exponent.Add(power), graph.Scalar(0))
}
