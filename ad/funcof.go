package ad

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// FuncOf returns a graph that has been traced as a function, which [Vmap] and the other
// transforms take. It applies the operations that lead from inputs to outputs to its
// arguments, and captures whatever else they read.
//
// The inputs are distinct traced leaves, with data or without. Each argument must have
// its input's dtype and rank, and those of its sizes that are not symbolic.
func FuncOf(outputs, inputs []*graph.Value) func(args ...*graph.Value) ([]*graph.Value, error) {
	const op = "call"
	outputs, inputs = slices.Clone(outputs), slices.Clone(inputs)
	invalid := checkLeaves(op, outputs, inputs)
	return special[transform.Func](op, func(args ...value) ([]value, error) {
		if invalid != nil {
			return nil, invalid
		}
		if len(args) != len(inputs) {
			return nil, fail(op, fmt.Errorf("there are %d arguments for %d inputs", len(args), len(inputs)), args...)
		}
		fitted := make([]value, len(args))
		for i, v := range args {
			fitted[i] = fit(op, fmt.Sprintf("argument %d", i), v, inputs[i])
		}
		if err := opkit.Failure(fitted); err != nil {
			return nil, err
		}
		return transform.Substitute(inputs, fitted, outputs)
	})
}

func checkLeaves(op string, outputs, inputs []value) error {
	if err := opkit.Check(op, slices.Concat(outputs, inputs)...); err != nil {
		return err
	}
	seen := map[value]bool{}
	for _, v := range inputs {
		if _, leaf := v.Key(); !leaf || !v.IsTraced() || seen[v] {
			return fail(op, errors.New("an input is computed, eager or given twice; give distinct values from graph.Input, graph.Data or their symbolic forms"), v)
		}
		seen[v] = true
	}
	return nil
}

// fit returns v if it can stand for input, in a graph that may rely on input's constant sizes.
func fit(op, what string, v, input value) value {
	if v.DType() != input.DType() {
		return graph.Fail(op, fmt.Errorf("%w: %s is %v, but its input %v; Convert it", tensor.ErrDType, what, v.DType(), input.DType()), v)
	}
	shape := input.Dims()
	for axis, size := range shape {
		if _, constant := size.Int(); !constant && axis < v.Rank() {
			shape[axis] = v.Dim(axis)
		}
	}
	return transform.Expect(op, what, v, shape)
}
