package graph_test

import (
	"fmt"
	"log"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// One function serves eager and traced values.
func Example() {
	normalize := func(x *graph.Value) *graph.Value { return x.Div(x.Mul(x).Sum().Sqrt()) }
	t, _ := tensor.FromColMajor([]float64{3, 4}, 2)
	fmt.Println(normalize(graph.Eager(nil, t)))

	x := graph.SymbolicInput(tensor.Float64, 1)
	result, err := engine.Eval(normalize(x), engine.Bind(x, t))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
	// Output:
	// [0.6 0.8]
	// [0.6 0.8]
}

func ExampleValue_DynamicTruncate() {
	t, _ := tensor.FromColMajor([]float64{0.9, 0.4, 1e-9, 1e-12}, 4)
	spectrum := graph.Data(t)
	rank := spectrum.Greater(graph.Scalar(1e-6)).Convert(tensor.Int64).Sum()
	kept := spectrum.DynamicTruncate(rank, 0)
	fmt.Println(kept.Meta())
	fmt.Println(engine.Eval(kept))
	// Output:
	// float64[<=4]
	// [0.9 0.4] <nil>
}

func ExampleValue_Gather() {
	energies := graph.FromRowMajor([]float64{-1, 0.5, 2}, 3)
	states := graph.FromRowMajor([]int64{2, 0, 0, 1}, 4)
	fmt.Println(energies.Gather(0, states))

	counts := graph.FromRowMajor(make([]int64, 3), 3).ScatterAdd(0, states, graph.Scalar(1))
	fmt.Println(counts, counts.CumSum(0), counts.ArgMax(0))
	// Output:
	// [ 2   -1   -1    0.5]
	// [2 1 1] [2 3 4] 0
}

// Each column is given the sign that makes its largest element positive.
func ExampleValue_GatherAlong() {
	u := graph.Stack(1, graph.FromRowMajor([]float64{3, -4}, 2), graph.FromRowMajor([]float64{4, 3}, 2))
	pivots := u.GatherAlong(0, u.Abs().ArgMax(0).Reshape(1, -1))
	fmt.Println(u.Mul(pivots.Sign()))
	// Output:
	// [[-3  4]
	//  [ 4  3]]
}
