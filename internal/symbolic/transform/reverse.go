package transform

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// Pull returns the cotangents of sources, given those of outputs. Nil stands for zero.
func Pull(sources, outputs, cotangents []value) ([]value, error) {
	return sweepBack(sources, outputs, cotangents, nil, (*step).pull)
}

// PullConstants is like Pull on eager values, and records no history even if a
// recorder is on. It does not pass what was computed while the sources' tape was paused.
func PullConstants(sources, outputs, cotangents []value) ([]value, error) {
	var tape hook.Recorder
	for _, r := range backstage.Recorders(cmp.Or(sources...)) {
		if _, ok := r.(hook.Tape); ok {
			tape = r
		}
	}
	found, err := sweepBack(sources, outputs, cotangents, tape, func(s *step, cotangents []value) ([]value, error) {
		detached := *s
		detached.in, detached.out = lists.Map(s.in, value.StopGradient), lists.Map(s.out, value.StopGradient)
		return detached.pull(cotangents)
	})
	return opkit.Place(lists.Map(lists.Pick(found, opkit.Present(found)), value.StopGradient), opkit.Present(found)), err
}

// Recorded returns the values that r has recorded and from which derivatives pass to outputs,
// one for each node.
func Recorded(r hook.Recorder, outputs ...value) (values []value) {
	seen := map[*graph.Node]bool{}
	reach := func(v value) {
		if !seen[v.Node()] && slices.Contains(backstage.Recorders(v), r) {
			seen[v.Node()], values = true, append(values, v)
		}
	}
	for _, v := range outputs {
		reach(v)
	}
	for i := 0; i < len(values); i++ {
		s := step{Node: values[i].Node(), rules: RulesOf(values[i].Node().Op())}
		s.in, s.out = backstage.Edges(s.Node)
		for k, v := range s.in {
			if s.carries(k, Derivatives) {
				reach(v)
			}
		}
	}
	return values
}

// sweepBack visits, last first, the steps from sources to outputs that have a cotangent. If tape
// is not nil, it stops at those that tape has not recorded.
func sweepBack(sources, outputs, cotangents []value, tape hook.Recorder, visit func(s *step, cotangents []value) ([]value, error)) ([]value, error) {
	steps, reached, err := careful.between(sources, lists.Pick(outputs, opkit.Present(cotangents)), Derivatives)
	if err != nil {
		return nil, err
	}
	isSource := map[value]bool{}
	for _, v := range sources {
		isSource[v] = true
	}
	known, seeded := sums{}, lists.Map(outputs, func(v value) bool { return reached[v] })
	known.add(lists.Pick(outputs, seeded), lists.Pick(besideAll(cotangents, outputs), seeded))
	parts := pending{}
	for _, s := range slices.Backward(steps) {
		parts.settle(s.out, known)
		cotangents := known.of(s.out)
		if !slices.Contains(opkit.Present(cotangents), true) {
			continue
		}
		for _, v := range s.out {
			if !isSource[v] {
				delete(known, v)
			}
		}
		if tape != nil && !slices.Contains(backstage.Recorders(s.out[0]), tape) || parts.postpone(s, cotangents[0], known) {
			continue
		}
		results, err := visit(s, cotangents)
		if err == nil {
			results, err = s.checked("in reverse mode", len(s.in), conformAll(results, s.in, s.active, sumTo), nil)
		}
		if err != nil {
			return nil, err
		}
		known.add(s.in, results)
	}
	parts.settle(sources, known)
	results := known.of(sources)
	return results, opkit.Failure(results)
}

// besideAll puts seeds on the back ends of their values, where what follows from them is computed.
func besideAll(seeds, values []value) []value {
	seeds = slices.Clone(seeds)
	for i, v := range values {
		seeds[i] = opkit.Beside(seeds[i], v)
	}
	return seeds
}

// pull returns the cotangents of the step's active inputs.
func (s *step) pull(cotangents []value) (results []value, err error) {
	rules := s.rules
	switch op, linear := s.Op().(graph.Linear); {
	case rules.VJP != nil:
		results, err = rules.VJP(s.in, s.out, cotangents, s.active)
	case rules.JVP == nil && linear:
		results, err = op.Transpose(s.in, cotangents, s.active)
	case rules.JVP == nil && derivable(s.Op()):
		results, err = derive(s.Op(), Derivation{Reverse, s.active, opkit.Present(cotangents)}, s.in, cotangents)
	default:
		return s.linearizeAndTranspose(cotangents)
	}
	return s.checked("in reverse mode", len(s.in), results, err)
}

// linearizeAndTranspose traces the step's JVP on placeholders for the tangents, and
// transposes what it finds. Nothing is ever computed from the placeholders.
func (s *step) linearizeAndTranspose(cotangents []value) ([]value, error) {
	placeholders := make([]value, len(s.in))
	for i, v := range s.in {
		if s.active[i] && s.out[0].IsTraced() {
			// A program may need the sizes that follow from it, so it cannot be a placeholder.
			placeholders[i] = barrier(opkit.ZerosLike(v), s.out[0])
		} else if s.active[i] {
			placeholders[i] = backstage.Seed(v)
		}
	}
	tangents, err := s.push(Linearized, placeholders)
	if err != nil {
		return nil, err
	}
	results, err := sweepBack(placeholders, tangents, cotangents, nil, (*step).transpose)
	return s.checked("transposing its JVP", len(s.in), results, err)
}

// transpose is pull for a step that is linear in its active inputs, which have no data.
func (s *step) transpose(cotangents []value) (results []value, err error) {
	if op, linear := s.Op().(graph.Linear); linear {
		results, err = op.Transpose(s.in, cotangents, s.active)
		return s.checked("in its Transpose", len(s.in), results, err)
	}
	// The transpose of a linear function is its VJP at any point.
	in := opkit.OrElse(opkit.Place(lists.Map(lists.Pick(s.in, s.active), opkit.ZerosLike), s.active), s.in)
	switch rules := s.rules; {
	case rules.VJP != nil:
		results, err = rules.VJP(in, lists.Map(s.out, opkit.ZerosLike), cotangents, s.active)
	case derivable(s.Op()):
		results, err = derive(s.Op(), Derivation{Reverse, s.active, opkit.Present(cotangents)}, in, cotangents)
	default:
		return nil, s.noRule("transposition", "a JVP applies it to a tangent, so give it a Transpose or VJP method")
	}
	return s.checked("in reverse mode", len(s.in), results, err)
}
