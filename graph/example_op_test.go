package graph_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// runningSum adds up a vector, from the front or from the back.
type runningSum struct{ backward bool }

func (runningSum) Name() string { return "running_sum" }

func (op runningSum) Attrs() []graph.Attr {
	return []graph.Attr{{Name: "backward", Value: op.backward}}
}

func (runningSum) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 1 || in[0].Rank() != 1 || in[0].DType != tensor.Float64 {
		return nil, errors.New("it takes one vector of float64")
	}
	return []graph.Meta{in[0]}, nil
}

func (op runningSum) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	x, err := tensor.As[float64](in[0])
	if err != nil {
		return nil, err
	}
	sums, total := slices.Collect(x.Values()), 0.0
	order := slices.All(sums)
	if op.backward {
		order = slices.Backward(sums)
	}
	for i, v := range order {
		total += v
		sums[i] = total
	}
	out, err := tensor.FromColMajor(sums, len(sums))
	return []*tensor.Tensor{out}, err
}

// Transpose makes it a graph.Linear, which needs no other rule.
func (op runningSum) Transpose(_, cotangents []*graph.Value, _ []bool) ([]*graph.Value, error) {
	return []*graph.Value{graph.Apply(runningSum{!op.backward}, cotangents[0])}, nil
}

// A new op runs eagerly and in programs, and has derivatives.
func ExampleOp() {
	sums := func(x *graph.Value) *graph.Value { return graph.Apply(runningSum{}, x) }
	x := graph.FromRowMajor([]float64{1, 2, 3}, 3)
	fmt.Println(sums(x)) // [1 3 6]

	total := func(x *graph.Value) *graph.Value { return sums(x).Sum() }
	fmt.Println(ad.Grad(total)(x)) // [3 2 1]

	input := graph.SymbolicInput(tensor.Float64, 1)
	t, _ := tensor.FromColMajor([]float64{1, 1, 1, 1}, 4)
	fmt.Println(engine.Eval(ad.GradOf(total(input), input), engine.Bind(input, t)))
	// Output:
	// [1 3 6]
	// [3 2 1]
	// [4 3 2 1] <nil>
}
