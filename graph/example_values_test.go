package graph_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// A value shares the elements of a tensor, and gives its result back as one.
func ExampleEager() {
	energies, _ := tensor.FromRowMajor([]float64{0, 1, 2}, 3)
	weights := graph.Eager(nil, energies).Neg().Exp()
	probabilities, err := weights.Div(weights.Sum()).Tensor()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", probabilities)
	// Output: [0.6652 0.2447 0.0900]
}

func ExampleRowMajor() {
	a := graph.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	fmt.Println(graph.RowMajor[float64](a.Transpose(1, 0)))
	// Output: [1 4 2 5 3 6] <nil>
}

// The product of σˣ and σʸ is iσᶻ.
func ExampleValue_MatMul() {
	x := graph.FromRowMajor([]float64{0, 1, 1, 0}, 2, 2)
	y := graph.FromRowMajor([]complex128{0, -1i, 1i, 0}, 2, 2)
	fmt.Println(x.MatMul(y).Imag())
	// Output:
	// [[ 1  0]
	//  [ 0 -1]]
}

// The ground state of a tight-binding band fills the levels below zero.
func ExampleValue_Select() {
	levels := graph.FromRowMajor([]float64{-2, -1, 1, 2}, 4)
	filled := levels.Less(graph.Scalar(0))
	fmt.Println(filled.Sum(), filled.Select(levels, graph.Scalar(0)).Sum())
	// Output: 2 -3
}

// Reshape is column-major: the first axis varies fastest.
func ExampleValue_Reshape() {
	fmt.Println(graph.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 6).Reshape(2, 3))
	// Output:
	// [[1 3 5]
	//  [2 4 6]]
}

// A failure passes through later operations, so one check at the end is enough.
func ExampleValue_Err() {
	a, b := graph.FromRowMajor([]float64{1, 2}, 2), graph.FromRowMajor([]float64{1, 2, 3}, 3)
	err := a.Add(b).Exp().Sum().Err()
	fmt.Println(errors.Unwrap(err)) // The whole error also has the operation, the file and the line.
	// Output: sizes 2 and 3 do not broadcast
}

// Operations on a placeholder are recorded, and run when it is bound to a tensor of any size.
func ExampleSymbolicInput() {
	psi := graph.SymbolicInput(tensor.Float64, 1)
	normalized := psi.Div(psi.Mul(psi).Sum().Sqrt())
	for _, elements := range [][]float64{{3, 4}, {1, 1, 1, 1}} {
		t, _ := tensor.FromRowMajor(elements, len(elements))
		fmt.Println(engine.Eval(normalized, engine.Bind(psi, t)))
	}
	// Output:
	// [0.6 0.8] <nil>
	// [0.5 0.5 0.5 0.5] <nil>
}
