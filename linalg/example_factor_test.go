package linalg_test

import (
	"fmt"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
)

// The leading eigenvector of a Markov chain is its steady state.
func ExampleEig() {
	hops := graph.FromRowMajor([]float64{0.9, 0.3, 0.1, 0.7}, 2, 2)
	values, vectors := linalg.Eig(hops)
	steady := vectors.Index(1, 0).Real()
	fmt.Printf("%.2f\n%.2f\n", values.Real(), steady.Div(steady.Sum()))
	// Output:
	// [1.00 0.60]
	// [0.75 0.25]
}

// The polar factor of a rotation that has been stretched is that rotation.
func ExamplePolar() {
	u, p := linalg.Polar(graph.FromRowMajor([]float64{2, -1, 2, 1}, 2, 2))
	fmt.Printf("%.3f\n%.3f\n", u, p.ExtractDiag(0, 1))
	// Output:
	// [[ 0.707 -0.707]
	//  [ 0.707  0.707]]
	// [2.828 1.414]
}

func ExampleCholesky() {
	fmt.Println(linalg.Cholesky(graph.FromRowMajor([]float64{4, 2, 2, 10}, 2, 2)))
	// Output:
	// [[2 0]
	//  [1 3]]
}

// The determinant itself, −10⁶⁰⁰, would overflow.
func ExampleLogDet() {
	sign, logAbs := linalg.LogDet(graph.FromRowMajor([]float64{0, 1e300, 1e300, 0}, 2, 2))
	fmt.Printf("%v %.2f\n", sign, logAbs)
	// Output: -1 1381.55
}

// This fits a line to four points.
func ExampleLeastSquares() {
	powers := graph.FromRowMajor([]float64{1, 0, 1, 1, 1, 2, 1, 3}, 4, 2)
	fmt.Printf("%.2f\n", linalg.LeastSquares(powers, graph.FromRowMajor([]float64{1, 3, 4, 7}, 4)))
	// Output: [0.90 1.90]
}
