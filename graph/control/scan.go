package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// ErrIterations is matched by the error of a [While] that reaches its cap.
var ErrIterations = errors.New("too many iterations")

// Options configure a loop. The zero value gives the defaults.
type Options struct {
	// MaxIterations caps a While. The default is 100,000.
	MaxIterations int
	// Rematerialize makes reverse mode through a scan of n steps keep about 2√n
	// steps' values in place of n, and compute the steps twice.
	Rematerialize bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Step is the body of a scan. It returns the next carries, and any number of values
// to be stacked.
//
// A carry keeps its dtype and rank. Its sizes may change, unless it is differentiated
// in reverse or linearized; the step then sees them as symbolic.
type Step func(carry, x []*graph.Value) (next, y []*graph.Value)

// Scan runs step on each position of the first axis of xs, which must be equally
// long. It returns the last carries, and each y stacked along a new first axis.
func Scan(step Step, init, xs []*graph.Value) (carry, ys []*graph.Value, err error) {
	return Options{}.Scan(step, init, xs)
}

// ScanN is like [Scan] for the first n positions. xs may be empty.
func ScanN(n int, step Step, init, xs []*graph.Value) (carry, ys []*graph.Value, err error) {
	return Options{}.ScanN(n, step, init, xs)
}

// While replaces the carries by body(carries) for as long as test(carries), a bool
// scalar, is true, and returns the last. Carries are as for a [Step].
func While(test func(carry []*graph.Value) *graph.Value, body func(carry []*graph.Value) []*graph.Value, init ...*graph.Value) ([]*graph.Value, error) {
	return Options{}.While(test, body, init...)
}

// Scan is like the function [Scan].
func (o Options) Scan(step Step, init, xs []*graph.Value) (carry, ys []*graph.Value, err error) {
	if len(xs) == 0 {
		return nil, nil, graph.Fail("scan", errors.New("there is nothing to scan; give xs, or a length to ScanN"), init...).Err()
	}
	return o.scan(loop{}, step, init, xs)
}

// ScanN is like the function [ScanN].
func (o Options) ScanN(n int, step Step, init, xs []*graph.Value) (carry, ys []*graph.Value, err error) {
	if n < 0 {
		return nil, nil, graph.Fail("scan", fmt.Errorf("%w: the length %d is negative", tensor.ErrShape, n), init...).Err()
	}
	return o.scan(loop{length: n}, step, init, lists.Map(xs, func(x value) value { return x.Slice(0, 0, n, 1) }))
}

func (o Options) scan(l loop, step Step, init, xs []value) (carry, ys []value, err error) {
	in := slices.Concat(init, xs)
	if step == nil {
		return nil, nil, graph.Fail(l.Name(), errNilFunc, in...).Err()
	}
	if slices.ContainsFunc(xs, func(x value) bool { return x.Rank() == 0 }) || opkit.Check(l.Name(), in...) != nil {
		return nil, nil, graph.Fail(l.Name(), fmt.Errorf("%w: a scalar has no axis to scan", tensor.ErrShape), in...).Err()
	}
	// Inside, steps lie along the last axis, where each is compact.
	xs = lists.Map(xs, func(x value) value { return opkit.MoveAxis(x, 0, x.Rank()-1) })
	l, in, err = l.traceGuarded(init, xs, func(carry, x []value) ([]value, error) {
		next, y := step(slices.Clone(carry), x)
		if err := checkCarries(l.Name(), carry, next); err != nil {
			return nil, err
		}
		return checked(l.Name(), func([]value) []value { return slices.Concat(next, y) })()
	})
	var op graph.Op = l
	if o.Rematerialize {
		op = chunked{l}
	}
	var out []value
	if err == nil {
		out, err = graph.ApplyAll(op, in...)
	}
	if err != nil {
		return nil, nil, err
	}
	return slices.Clip(out[:len(init)]), lists.Map(out[len(init):], func(y value) value { return opkit.MoveAxis(y, y.Rank()-1, 0) }), nil
}

// While is like the function [While].
func (o Options) While(test func(carry []*graph.Value) *graph.Value, body func(carry []*graph.Value) []*graph.Value, init ...*graph.Value) ([]*graph.Value, error) {
	l := loop{while: true, length: cmp.Or(o.MaxIterations, 100_000)}
	switch err := opkit.Check(l.Name(), init...); {
	case err != nil:
		return nil, err
	case test == nil || body == nil:
		return nil, graph.Fail(l.Name(), errNilFunc, init...).Err()
	case l.length < 0:
		return nil, graph.Fail(l.Name(), fmt.Errorf("MaxIterations is %d; it must not be negative", l.length), init...).Err()
	}
	// The predicate is the first carry.
	withTest := func(carry []value) ([]value, error) {
		pred := test(slices.Clone(carry))
		if err := checkPredicate(pred.Meta()); err != nil {
			return nil, graph.Fail(l.Name(), err, pred).Err()
		}
		return append([]value{pred}, carry...), nil
	}
	first, err := withTest(init)
	if err != nil {
		return nil, err
	}
	l, in, err := l.traceGuarded(first, nil, func(carry, _ []value) ([]value, error) {
		next := body(slices.Clone(carry[1:]))
		if err := checkCarries(l.Name(), carry[1:], next); err != nil {
			return nil, err
		}
		return withTest(next)
	})
	if err != nil {
		return nil, err
	}
	out, err := graph.ApplyAll(l, in...)
	if err != nil {
		return nil, err
	}
	return out[1:], nil
}

func checkCarries(op string, carry, next []value) error {
	if len(next) != len(carry) {
		return graph.Fail(op, fmt.Errorf("the body takes %d carries but returns %d", len(carry), len(next)), carry...).Err()
	}
	if err := opkit.Check(op, next...); err != nil {
		return err
	}
	for i, v := range next {
		kind := tensor.ErrDType
		if v.DType() == carry[i].DType() {
			kind = tensor.ErrShape
		}
		if v.DType() != carry[i].DType() || v.Rank() != carry[i].Rank() {
			return graph.Fail(op, fmt.Errorf("%w: carry %d goes in as %v but comes out as %v; start it with the dtype and rank that it will have", kind, i, carry[i].Meta(), v.Meta()), carry...).Err()
		}
	}
	return nil
}
