package ad

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

type value = *graph.Value

// ValueFunc is a function that returns one value.
type ValueFunc interface {
	func(x *graph.Value) *graph.Value |
		func(x, y *graph.Value) *graph.Value |
		func(x, y, z *graph.Value) *graph.Value |
		func(args ...*graph.Value) *graph.Value
}

// Func is a [ValueFunc], a function that returns several values, or one that
// [ValueAndGrad] returns. The results of the last count as the value and then the gradients.
type Func interface {
	ValueFunc |
		func(args ...*graph.Value) ([]*graph.Value, error) |
		func(args ...*graph.Value) (*graph.Value, []*graph.Value, error)
}

// general returns f in the one form that transforms take. No result is nil or has
// failed, unless there is an error, which is blamed on op.
func general[F Func](op string, f F) transform.Func {
	var g transform.Func
	arity := -1
	switch f := any(f).(type) {
	case func(value) value:
		arity, g = 1, func(a ...value) ([]value, error) { return []value{f(a[0])}, nil }
	case func(x, y value) value:
		arity, g = 2, func(a ...value) ([]value, error) { return []value{f(a[0], a[1])}, nil }
	case func(x, y, z value) value:
		arity, g = 3, func(a ...value) ([]value, error) { return []value{f(a[0], a[1], a[2])}, nil }
	case func(...value) value:
		g = func(a ...value) ([]value, error) { return []value{f(a...)}, nil }
	case transform.Func:
		g = f
	case func(...value) (value, []value, error):
		g = func(a ...value) ([]value, error) {
			first, rest, err := f(a...)
			return append([]value{first}, rest...), err
		}
	}
	return func(args ...value) ([]value, error) {
		if f == nil {
			return nil, fail(op, errors.New("the function is nil"), args...)
		}
		if arity >= 0 && len(args) != arity {
			return nil, fail(op, fmt.Errorf("the function takes %d arguments, not %d", arity, len(args)), args...)
		}
		results, err := g(slices.Clone(args)...)
		if err != nil {
			return nil, err
		}
		if len(results) == 0 {
			return nil, fail(op, errors.New("the function returned no values"), args...)
		}
		return slices.Clone(results), opkit.Check(op, results...)
	}
}

// special undoes general. It calls g only on arguments that have not failed.
func special[F Func](op string, g transform.Func) (f F) {
	many := func(args ...value) ([]value, error) {
		if err := opkit.Check(op, args...); err != nil {
			return nil, err
		}
		results, err := g(args...)
		if err != nil {
			return nil, err
		}
		return results, nil
	}
	one := func(args ...value) value {
		results, err := many(args...)
		if err != nil {
			return graph.Fail(op, err)
		}
		return results[0]
	}
	switch f := any(&f).(type) {
	case *func(value) value:
		*f = func(x value) value { return one(x) }
	case *func(x, y value) value:
		*f = func(x, y value) value { return one(x, y) }
	case *func(x, y, z value) value:
		*f = func(x, y, z value) value { return one(x, y, z) }
	case *func(...value) value:
		*f = one
	case *transform.Func:
		*f = many
	case *func(...value) (value, []value, error):
		*f = func(args ...value) (value, []value, error) {
			results, err := many(args...)
			if err != nil {
				return graph.Fail(op, err), nil, err
			}
			return results[0], results[1:], nil
		}
	}
	return f
}

// fail returns the failure of op at the caller's line, or that of one of its inputs.
func fail(op string, cause error, inputs ...value) error {
	return graph.Fail(op, cause, inputs...).Err()
}
