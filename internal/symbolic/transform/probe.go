package transform

import (
	"context"
	"reflect"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// The chain rule fails where a smooth function is computed by steps that are not smooth:
// U·S·Vᴴ has a derivative at a degenerate matrix, and U has none. No rule can tell from
// cotangents that this has happened. But it can from a tangent, which splits the multiplet
// or does not. So a probe pushes a random tangent through the graph, each rule puts NaN
// in what it cannot give, and the chain rule holds if none of that reaches the outputs.

// Prober is an op with a rule for [Probing].
type Prober interface {
	// Probe is JVP, with NaN in the elements that are wrong for these tangents. Those
	// follow from a change of order 1 in the sources, so far smaller ones are rounding errors.
	Probe(in, out, tangents []value) ([]value, error)
}

// Fragile is an op whose JVP is wrong at some points.
type Fragile interface {
	Prober
	// Regular reports whether the eager inputs are far from all those points.
	Regular(in, out []value) bool
}

// fragile reports whether a probe of the step may find NaN of a rule's making.
func (s *step) fragile() bool {
	base := s.Op()
	for d, ok := base.(transformed); ok; d, ok = base.(transformed) {
		base = d.original()
	}
	if op, ok := base.(implicit); ok {
		return op.mayBeWrong(s.in, s.out)
	}
	rules := RulesOf(base)
	if op, ok := base.(Fragile); ok {
		_, isDerived := s.Op().(derived)
		return rules.Probe != nil && !rules.Zero && (isDerived || s.out[0].IsTraced() || !op.Regular(s.in, s.out))
	}
	if bodies := bodiesOf(base); bodies != nil {
		return slices.ContainsFunc(bodies, func(f *Function) bool { return f.fragile() })
	}
	if !derivable(base) || isCore(base) || rules.JVP != nil || rules.VJP != nil || rules.Zero {
		return false
	}
	// A user's op that waits to be expanded may stand for anything.
	if slices.Contains(lists.Map(s.in, opkit.IsConcrete), false) {
		return true
	}
	params := opkit.Parameters(s.in)
	outputs, err := backstage.Expand(context.Background(), s.Op().(graph.Expander), params)
	steps, _ := between(params, outputs, Derivatives)
	return err == nil && slices.ContainsFunc(steps, (*step).fragile)
}

// factorizes reports whether the step may be fragile at other inputs, or in a higher derivative.
func (s *step) factorizes() bool {
	switch op := s.Op().(type) {
	case implicit:
		return op.mayBeWrong(nil, nil)
	case Fragile:
		return !RulesOf(s.Op()).Zero
	}
	return s.fragile()
}

// isCore reports whether op is a contraction or one of package graph.
func isCore(op graph.Op) bool {
	_, lowers := op.(lower.Op)
	return lowers || reflect.TypeOf(op).PkgPath() == reflect.TypeFor[graph.Value]().PkgPath()
}

// bodiesOf returns the functions that an op is differentiated through, or nil if it has none.
func bodiesOf(op graph.Op) (bodies []*Function) {
	switch op := op.(type) {
	case custom:
		return nil
	case Branching:
		branches := op.Branches()
		return []*Function{branches[0].Function, branches[1].Function}
	}
	if derivable(op) {
		for _, attr := range op.Attrs() {
			if body, ok := attr.Value.(*Function); ok {
				bodies = append(bodies, body)
			}
		}
	}
	return bodies
}

// probe returns the tangents of outputs that are not zero. If the graph is eager, it also
// returns the first fragile step to give NaN, if there is one. If it is rough, the tangents need not be accurate.
func probe(sources, direction, outputs []value, detached, rough bool) (tangents []value, culprit *step, err error) {
	tangents, err = push(sources, direction, outputs, func(s *step, tangents []value) ([]value, error) {
		seen := *s
		if detached {
			seen.in, seen.out = lists.Map(s.in, value.StopGradient), lists.Map(s.out, value.StopGradient)
		}
		if op, ok := s.Op().(implicit); ok && rough {
			seen.rules.Probe = op.roughly().Probe
		}
		results, err := seen.push(Probing, tangents)
		if err == nil && culprit == nil && !s.out[0].IsTraced() && s.fragile() && isFinite(tangents) && !isFinite(results) {
			culprit = s
		}
		return results, err
	})
	return tangents, culprit, err
}

// pushByVJP lets a probe pass an op that has no forward mode. The JVP is the adjoint of
// the VJP. If that is opaque, any linear map serves to carry the probe on.
func (s *step) pushByVJP(tangents []value) []value {
	active, inexact := opkit.Present(tangents), lists.Map(s.out, func(v value) bool { return opkit.IsInexact(v.DType()) })
	seeds := opkit.Place(randomLike(lists.Pick(s.out, inexact), probeSeed), inexact)
	cotangents, pulled, err := Track(func(seeds ...value) ([]value, error) {
		pulled, err := s.rules.VJP(s.in, s.out, seeds, active)
		if pulled, err = s.checked("in reverse mode", len(s.in), pulled, err); err != nil {
			return nil, err
		}
		return conformAll(pulled, s.in, active, sumTo), nil
	}, seeds, inexact)
	if err == nil {
		given := opkit.Present(pulled)
		results, err := Pull(cotangents, lists.Pick(pulled, given), lists.Pick(tangents, given))
		if err == nil && slices.Contains(opkit.Present(results), true) {
			return results
		}
	}
	var weight value
	for i, mix := range randomLike(lists.Pick(s.in, active), probeSeed) {
		weight = opkit.Plus(weight, lists.Pick(tangents, active)[i].Mul(mix).Sum().Real())
	}
	return opkit.Place(lists.Map(lists.Pick(seeds, inexact), weight.Mul), inexact)
}

// doubtOf returns a real scalar that is 0 if all the values are finite, and otherwise NaN.
// It is linear in them, and ignores nil.
func doubtOf(values []value) value {
	doubt := graph.Scalar(0.0)
	for _, v := range values {
		if v != nil && opkit.IsInexact(v.DType()) {
			doubt = doubt.Add(v.Scale(0).Sum().Real())
		}
	}
	return doubt
}

// isFinite reports whether eager values are. It ignores nil.
func isFinite(values []value) bool {
	doubt, err := graph.Item[float64](doubtOf(values))
	return err == nil && doubt == 0
}
