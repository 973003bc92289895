package ad

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/rulebook"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// ErrNoRule is matched by the error for differentiating or batching an op that has no
// rule for it.
var ErrNoRule = transform.ErrNoRule

// Rules say how to differentiate a function or an op. A JVP serves both modes, and a
// VJP only reverse mode.
//
// A rule is given the inputs, the outputs, and derivatives of which none is nil. It may
// return nil for zero. Anything else is cast to the right dtype, and broadcast or summed
// to the right shape. Rules use ordinary operations, so they are differentiated in turn.
// They are called for every derivative that is taken, even under [Jit].
type Rules struct {
	// JVP returns a tangent for each output. It must be linear in the tangents, which
	// may be traced though the inputs are eager.
	JVP func(in, out, tangents []*graph.Value) ([]*graph.Value, error)
	// VJP returns a cotangent for each input. Those that it is given may be traced too.
	VJP func(in, out, cotangents []*graph.Value) ([]*graph.Value, error)
	// Zero says that the derivative is zero, as that of a step function is.
	Zero bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

func (r Rules) check() error {
	if given := r.JVP != nil || r.VJP != nil; given == r.Zero {
		return errors.New("the rules must have a JVP, a VJP or both, or else be Zero")
	}
	return nil
}

// filled presents rules to the sweeps, which leave zeros out.
type filled struct{ given Rules }

// Rules is how package transform reads an entry of the rule book.
func (f filled) Rules() transform.Rules {
	r := transform.Rules{Zero: f.given.Zero}
	if f.given.JVP != nil {
		r.JVP = func(in, out, tangents []value) ([]value, error) {
			return f.given.JVP(slices.Clone(in), slices.Clone(out), opkit.OrZeros(tangents, in))
		}
	}
	if f.given.VJP != nil {
		r.VJP = func(in, out, cotangents []value, _ []bool) ([]value, error) {
			return f.given.VJP(slices.Clone(in), slices.Clone(out), opkit.OrZeros(cotangents, out))
		}
	}
	return r
}

// Custom returns f as an op of the given name, which is differentiated by rules in
// place of f's own operations. To hand a rule something that f has computed, return it
// from f too. On eager arguments f computes at once, so it may use any code.
func Custom[F Func](name string, f F, rules Rules) F {
	if err := rules.check(); err != nil {
		return special[F](name, func(...value) ([]value, error) { return nil, err })
	}
	return special[F](name, transform.Custom(name, general(name, f), filled{rules}.Rules()))
}

// Register gives rules to every op of the given name, in place of any of the same kind
// that it has. A name can be registered once, and that must be before the op is used.
func Register(name string, rules Rules) error {
	if err := rules.check(); err != nil {
		return fmt.Errorf("ad: registering %q: %w", name, err)
	}
	if _, taken := rulebook.Named.LoadOrStore(name, filled{rules}); taken {
		return fmt.Errorf("ad: rules for %q are registered already", name)
	}
	return nil
}

// Lookup returns the rules that have been registered for a name.
func Lookup(name string) (rules Rules, ok bool) {
	entry, ok := rulebook.Named.Load(name)
	if !ok {
		return Rules{}, false
	}
	return entry.(filled).given, true
}

// HasJVP reports whether op can be differentiated in forward mode. One that stands for
// other ops counts, though they may not.
func HasJVP(op graph.Op) bool {
	forward, _ := transform.Modes(op)
	return forward
}

// HasVJP is like [HasJVP] for reverse mode.
func HasVJP(op graph.Op) bool {
	_, reverse := transform.Modes(op)
	return reverse
}

// HasZeroDerivative reports whether no derivative ever passes through op.
func HasZeroDerivative(op graph.Op) bool { return transform.RulesOf(op).Zero }
