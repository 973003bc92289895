package transform

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// Custom returns f as one op that has the given rules in place of f's.
func Custom(name string, f Func, rules Rules) Func {
	return func(args ...value) ([]value, error) {
		op := custom{name: name, given: rules, args: lists.Map(args, func(v value) uint64 { return v.Node().ID() })}
		// An eager call lets f read its arguments.
		if !slices.ContainsFunc(args, value.IsTraced) {
			outputs, err := f(lists.Map(args, value.StopGradient)...)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(outputs, opkit.IsTracked) {
				op.body = observed{len(args)}
				return attach(op, slices.Concat(args, lists.Map(outputs, value.StopGradient)), outputs)
			}
		}
		fn, captured, err := Trace(WithScalars(f, args), args)
		if err != nil {
			return nil, err
		}
		op.body = fn
		return graph.ApplyAll(op, slices.Concat(args, captured)...)
	}
}

type custom struct {
	name  string
	given Rules
	args  []uint64 // the nodes that it was first given; any further inputs are captured
	body  interface {
		Call(args ...value) ([]value, error)
		Infer(in []graph.Meta) ([]graph.Meta, error)
		String() string
	}
}

func (c custom) Name() string { return c.name }

// Attrs identifies what the op computes. Its rules matter only to a derived op, which sees to them.
func (c custom) Attrs() []graph.Attr { return []graph.Attr{{Name: "body", Value: c.body}} }

func (c custom) Infer(in []graph.Meta) ([]graph.Meta, error) { return c.body.Infer(in) }

func (c custom) Expand(_ context.Context, in []value) ([]value, error) { return c.body.Call(in...) }

// HasUserRules implements [UserRuled].
func (custom) HasUserRules() bool { return true }

// HoldsRules implements rulebook.Holder.
func (custom) HoldsRules() {}

var errCaptured = errors.New("its rules do not cover a value that its function captures; make that value an argument, or apply StopGradient to it")

var errStale = errors.New("it uses a traced value from the function that applied the op, which has since been transformed; make that value an argument")

// rules hides the captured inputs from the given rules.
func (c custom) rules() Rules {
	n, r := len(c.args), Rules{Zero: c.given.Zero}
	if c.given.JVP != nil {
		r.JVP = func(in, out, tangents []value) ([]value, error) {
			if slices.Contains(opkit.Present(tangents[n:]), true) {
				return nil, errCaptured
			}
			return c.call(in[:n], out, tangents, func() ([]value, error) { return c.given.JVP(in[:n], out, tangents[:n]) })
		}
	}
	if c.given.VJP != nil {
		r.VJP = func(in, out, cotangents []value, wanted []bool) ([]value, error) {
			if slices.Contains(wanted[n:], true) {
				return nil, errCaptured
			}
			results, err := c.call(in[:n], out, cotangents, func() ([]value, error) { return c.given.VJP(in[:n], out, cotangents, wanted[:n]) })
			return slices.Concat(results, make([]value, len(in)-n)), cmp.Or(err, checkCount(results, n))
		}
	}
	return r
}

// call calls a rule. If the op has been copied to another graph, the traced values that
// the rule closes over have been left behind, so it must use none.
func (c custom) call(in, out, seeds []value, rule func() ([]value, error)) ([]value, error) {
	start, given := Now(), slices.Concat(in, out, seeds)
	results, err := rule()
	if err != nil || slices.EqualFunc(in, c.args, func(v value, id uint64) bool { return v.Node().ID() == id }) {
		return results, err
	}
	used := slices.Clone(results)
	for _, s := range history(results, start, Elements) {
		used = append(used, s.in[:lower.DataInputs(s.Op(), len(s.in))]...)
	}
	if slices.ContainsFunc(used, func(v value) bool { return v.IsTraced() && v.Node().ID() < start && !slices.Contains(given, v) }) {
		return nil, errStale
	}
	return results, nil
}

// observed is a function that has been called, but not traced. It cannot be called again, since
// what it captures may have changed, so its results follow its arguments as inputs.
type observed struct{ args int }

func (o observed) Call(in ...value) ([]value, error) { return in[o.args:], nil }

func (o observed) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) <= o.args {
		return nil, opkit.ErrInputs
	}
	return in[o.args:], nil
}

func (o observed) String() string { return "inputs from " + strconv.Itoa(o.args) }
