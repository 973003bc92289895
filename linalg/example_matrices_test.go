package linalg_test

import (
	"fmt"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
)

// The singular values of a state of two spins, as a matrix, are its Schmidt values.
func ExampleSVD() {
	_, s, _ := linalg.SVD(graph.FromRowMajor([]float64{0, 0.6, -0.8, 0}, 2, 2))
	fmt.Printf("%.2f\n", s)
	// Output: [0.80 0.60]
}

func ExampleQR() {
	a := graph.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 3, 2)
	q, r := linalg.QR(a)
	fmt.Println(q.Meta(), r.Meta())
	fmt.Printf("%.2f\n", q.MatMul(r))
	// Output:
	// float64[3,2] float64[2,2]
	// [[1.00 2.00]
	//  [3.00 4.00]
	//  [5.00 6.00]]
}

// The Green's function (ω - H)⁻¹ of two coupled sites, applied to the first, at ω = 2.
func ExampleSolve() {
	shifted := graph.FromRowMajor([]float64{2, 1, 1, 2}, 2, 2)
	fmt.Printf("%.4f\n", linalg.Solve(shifted, graph.FromRowMajor([]float64{1, 0}, 2, 1)))
	// Output:
	// [[ 0.6667]
	//  [-0.3333]]
}

// exp(σˣ) is cosh 1 + σˣ sinh 1.
func ExampleExpm() {
	fmt.Printf("%.4f\n", linalg.Expm(graph.FromRowMajor([]float64{0, 1, 1, 0}, 2, 2)))
	// Output:
	// [[1.5431 1.1752]
	//  [1.1752 1.5431]]
}

// The Fermi function of a hopping matrix gives the correlations of free fermions, here at β = 1.
func ExampleHermitianFunc() {
	h := graph.FromRowMajor([]float64{0, -1, -1, 0}, 2, 2)
	one := graph.Scalar(1)
	fermi := func(energy *graph.Value) *graph.Value { return one.Div(energy.Exp().Add(one)) }
	fmt.Printf("%.4f\n", linalg.HermitianFunc(h, fermi))
	// Output:
	// [[0.5000 0.2311]
	//  [0.2311 0.5000]]
}
