package transform

import (
	"slices"
	"sync/atomic"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/backstage"
	"github.com/tfx/tfx/internal/lower"
)

// call is the recorder of one call of a function.
type call struct{ done atomic.Bool }

func (c *call) Recording() bool { return !c.done.Load() }

// Track calls f so that the history from each marked argument to the outputs is kept.
// It returns the values that stood for those arguments, and nil for the others.
func Track(f Func, args []value, marked []bool) (sources, outputs []value, err error) {
	var c call
	defer c.done.Store(true)
	sources = make([]value, len(args))
	for i, v := range args {
		if marked[i] {
			sources[i] = backstage.Record(&c, v)
		}
	}
	outputs, err = f(OrElse(slices.Clone(sources), args)...)
	return sources, outputs, err
}

// Push returns the tangents of outputs, given those of sources. Nil stands for zero.
// The mode is Forward or Linearized.
func Push(mode Mode, sources, tangents, outputs []value) ([]value, error) {
	steps, _ := between(Pick(sources, Present(tangents)), outputs, Derivatives)
	return sweep(steps, sources, besideAll(tangents, sources), outputs, func(s *step, tangents []value) ([]value, error) {
		tangents = Place(Pick(tangents, s.active), s.active)
		if !slices.Contains(Present(tangents), true) {
			return nil, nil
		}
		return s.push(mode, tangents)
	})
}

// push returns the tangents of the step's outputs.
func (s *step) push(mode Mode, tangents []value) (results []value, err error) {
	rules, wanted := s.rules, s.reaches(Present(tangents), Derivatives)
	switch _, linear := s.Op().(graph.Linear); {
	case rules.JVP != nil:
		results, err = rules.JVP(s.in, s.out, tangents)
	case linear:
		n := lower.DataInputs(s.Op(), len(s.in))
		results, err = backstage.Reapply(s.Node, slices.Concat(OrZeros(tangents[:n], s.in), s.in[n:])...)
	case rules.VJP != nil:
		return nil, s.noRule("forward mode", "it has only a VJP, so give it a JVP too or use reverse mode")
	case derivable(s.Op()):
		results, err = derive(s.Op(), Derivation{mode, Present(tangents), wanted}, s.in, tangents)
	default:
		return nil, s.noRule("derivatives", "give it a JVP or VJP method, register rules with ad.Register, or apply it to StopGradient values")
	}
	if results, err = s.checked("in its JVP", len(s.out), results, err); err == nil {
		results, err = s.checked("in its JVP", len(s.out), conformAll(results, s.out, wanted, broadcastTo), nil)
	}
	return results, err
}
