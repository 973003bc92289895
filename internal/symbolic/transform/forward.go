package transform

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// call is the recorder of one call of a function.
type call struct {
	done        atomic.Bool
	copiesAfter uint64
}

func (c *call) Recording() bool { return !c.done.Load() }

func (c *call) CopiesAfter() uint64 { return c.copiesAfter }

// Track calls f so that the history from each marked argument to the outputs is kept.
// It returns the values that stood for those arguments, and nil for the others. The history
// must be used before the user's code goes on, and may write to the memory of older values.
func Track(f Func, args []value, marked []bool) (sources, outputs []value, err error) {
	return (&call{copiesAfter: Now()}).track(f, args, marked)
}

// TrackForLater is like [Track], but the history shares no memory with the user.
func TrackForLater(f Func, args []value, marked []bool) (sources, outputs []value, err error) {
	return new(call).track(f, args, marked)
}

func (c *call) track(f Func, args []value, marked []bool) (sources, outputs []value, err error) {
	defer c.done.Store(true)
	sources = make([]value, len(args))
	for i, v := range args {
		if marked[i] {
			sources[i] = backstage.Record(c, v)
		}
	}
	outputs, err = f(opkit.OrElse(slices.Clone(sources), args)...)
	return sources, outputs, err
}

// Push returns the tangents of outputs, given those of sources. Nil stands for zero.
// The mode is Forward, Linearized or Probing.
func Push(mode Mode, sources, tangents, outputs []value) ([]value, error) {
	return push(sources, tangents, outputs, func(s *step, tangents []value) ([]value, error) { return s.push(mode, tangents) })
}

// PushAlong is forward mode on what [Track] returned. It traces the outputs again, with
// each step's tangents right after the step. A program runs in the order of tracing, and
// would otherwise keep every intermediate until the tangents begin.
func PushAlong(sources, tangents, outputs []value) (results, found []value, err error) {
	var waiting []*step
	if slices.ContainsFunc(outputs, value.IsTraced) {
		waiting = history(outputs, sources[len(sources)-1].Node().ID(), Shapes)
		// A rule of the user's may close over values of the first trace, and would not see their copies.
		if slices.ContainsFunc(waiting, func(s *step) bool { _, ok := s.Op().(custom); return ok }) {
			waiting = nil
		}
		waiting = slices.DeleteFunc(waiting, func(s *step) bool { _, err := s.out[0].Tensor(); return err == nil })
	}
	copies := sums{}
	latest := func(values []value) []value { return opkit.OrElse(copies.of(values), values) }
	traceUpTo := func(id uint64) error {
		for ; len(waiting) > 0 && waiting[0].ID() <= id; waiting = waiting[1:] {
			out, err := backstage.Reapply(waiting[0].Node, latest(waiting[0].in)...)
			if err != nil {
				return err
			}
			copies.add(waiting[0].out, out)
			supersede(waiting[0].out)
		}
		return nil
	}
	found, err = push(sources, tangents, outputs, func(s *step, tangents []value) ([]value, error) {
		if err := traceUpTo(s.ID()); err != nil {
			return nil, err
		}
		again := *s
		again.in, again.out = latest(s.in), latest(s.out)
		return again.push(Forward, tangents)
	})
	if err == nil {
		err = traceUpTo(math.MaxUint64)
	}
	return latest(outputs), found, err
}

// supersede notes that results follow from copies of values, and so have no derivatives
// with respect to them.
func supersede(values []value) {
	for _, v := range values {
		backstage.Superseded(v).Store(true)
	}
}

// push calls visit, in order, on each step that a tangent reaches.
func push(sources, tangents, outputs []value, visit func(s *step, tangents []value) ([]value, error)) ([]value, error) {
	steps, _, err := careful.between(lists.Pick(sources, opkit.Present(tangents)), outputs, Derivatives)
	if err != nil {
		return nil, err
	}
	return sweep(steps, sources, besideAll(tangents, sources), outputs, func(s *step, tangents []value) ([]value, error) {
		tangents = opkit.Place(lists.Pick(tangents, s.active), s.active)
		if !slices.Contains(opkit.Present(tangents), true) {
			return nil, nil
		}
		return visit(s, tangents)
	})
}

// push returns the tangents of the step's outputs.
func (s *step) push(mode Mode, tangents []value) (results []value, err error) {
	rules, wanted := s.rules, s.reaches(opkit.Present(tangents), Derivatives)
	switch _, linear := s.Op().(graph.Linear); {
	case mode == Probing && rules.Probe != nil:
		results, err = rules.Probe(s.in, s.out, tangents)
	case rules.JVP != nil:
		results, err = rules.JVP(s.in, s.out, tangents)
	case linear:
		n := lower.DataInputs(s.Op(), len(s.in))
		results, err = backstage.Reapply(s.Node, slices.Concat(opkit.OrZeros(tangents[:n], s.in), s.in[n:])...)
	case mode == Probing && rules.VJP != nil:
		results = s.pushByVJP(tangents)
	case rules.VJP != nil:
		return nil, s.noRule("forward mode", "it has only a VJP, so give it a JVP too or use reverse mode")
	case derivable(s.Op()):
		results, err = derive(s.Op(), Derivation{mode, opkit.Present(tangents), wanted}, s.in, tangents)
	default:
		return nil, s.noRule("derivatives", "give it a JVP or VJP method, register rules with ad.Register, or apply it to StopGradient values")
	}
	if results, err = s.checked("in its JVP", len(s.out), results, err); err == nil {
		results, err = s.checked("in its JVP", len(s.out), conformAll(results, s.out, wanted, broadcastTo), nil)
	}
	return results, err
}
