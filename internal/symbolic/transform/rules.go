package transform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/rulebook"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// ErrNoRule is matched by the error for an op that cannot be transformed.
var ErrNoRule = errors.New("no rule")

// Rules are the derivative rules of an op, as graph.Differentiable and
// graph.ReverseDifferentiable and [Prober] describe them. Any may be nil.
type Rules struct {
	JVP   func(in, out, tangents []value) ([]value, error)
	VJP   func(in, out, cotangents []value, wanted []bool) ([]value, error)
	Probe func(in, out, tangents []value) ([]value, error)
	Zero  bool
}

// holder is an op whose rules are data.
type holder interface{ rules() Rules }

// RulesOf returns an op's own rules, overridden by those registered for its name.
func RulesOf(op graph.Op) (r Rules) {
	switch op := op.(type) {
	case nil:
		return r
	case holder:
		return op.rules()
	}
	if op, ok := op.(graph.Differentiable); ok {
		r.JVP = op.JVP
	}
	if op, ok := op.(graph.ReverseDifferentiable); ok {
		r.VJP = op.VJP
	}
	if op, ok := op.(Prober); ok {
		r.Probe = op.Probe
	}
	if op, ok := op.(graph.PiecewiseConstant); ok {
		r.Zero = op.IsPiecewiseConstant()
	}
	if named, ok := rulebook.Named.Load(op.Name()); ok {
		named := named.(interface{ Rules() Rules }).Rules()
		if r.Zero = named.Zero; named.JVP != nil {
			r.JVP, r.Probe = named.JVP, nil
		}
		if named.VJP != nil {
			r.VJP, r.Probe = named.VJP, nil
		}
	}
	return r
}

// UserRuled is an op that may have, or may run an op that has, rules that are Go closures of
// the user's. They may give something else at every call, so nothing that they give is reused.
type UserRuled interface{ HasUserRules() bool }

func hasUserRules(op graph.Op) bool {
	if op, ok := op.(UserRuled); ok && op.HasUserRules() {
		return true
	}
	_, registered := rulebook.Named.Load(op.Name())
	return registered
}

// derivable reports whether a transform of op can be found from what it stands for.
func derivable(op graph.Op) bool {
	switch op.(type) {
	case graph.Expander, Nested:
		return true
	}
	return false
}

// Modes reports whether op can be differentiated in forward and in reverse mode.
func Modes(op graph.Op) (forward, reverse bool) {
	r := RulesOf(op)
	_, linear := op.(graph.Linear)
	forward = r.Zero || r.JVP != nil || linear || r.VJP == nil && derivable(op)
	return forward, forward || r.VJP != nil
}

// checked reports the failure of a rule that must give n results at the step's line.
func (s *step) checked(rule string, n int, results []value, err error) ([]value, error) {
	if err = cmp.Or(err, checkCount(results, n), opkit.Failure(results)); err != nil {
		return nil, backstage.Blame(s.Node, opkit.Metas(s.in), fmt.Errorf("%s: %w", rule, err))
	}
	return results, nil
}

func checkCount(results []value, n int) error {
	if len(results) != n {
		return fmt.Errorf("it returned %d values; it must return %d", len(results), n)
	}
	return nil
}

func (s *step) noRule(mode, fix string) error {
	return backstage.Blame(s.Node, opkit.Metas(s.in), fmt.Errorf("%w for %s; %s", ErrNoRule, mode, fix))
}

// conformAll gives each wanted derivative the dtype and shape of its value, and
// drops the others.
func conformAll(derivatives, like []value, wanted []bool, conform func(v, like value) value) []value {
	all := make([]value, len(like))
	for i, v := range derivatives {
		if v != nil && wanted[i] {
			if all[i] = v.Cast(like[i].DType()); !slices.EqualFunc(v.Dims(), like[i].Dims(), graph.Dim.Equal) {
				all[i] = conform(all[i], like[i])
			}
		}
	}
	return all
}

func broadcastTo(v, like value) value {
	return v.BroadcastInDimSym(like.Dims(), ints.Range(like.Rank())[max(like.Rank()-v.Rank(), 0):])
}

// sumTo broadcasts instead a value that is provably smaller.
func sumTo(v, like value) value {
	smaller := v.Rank() < like.Rank()
	for axis := 0; axis < v.Rank() && v.Rank() == like.Rank(); axis++ {
		n, fixed := like.Dim(axis).Int()
		smaller = smaller || fixed && n != 1 && v.Dim(axis).Equal(graph.Size(1))
	}
	if smaller {
		return broadcastTo(v, like)
	}
	return v.SumTo(like.Dims()...)
}
