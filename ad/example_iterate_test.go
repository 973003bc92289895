package ad_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
)

// In mean-field theory the magnetization solves m = tanh((m + h)/T). At T = 2 and h = 0, its
// derivative is the susceptibility 1/(T - 1).
func ExampleFixedPoint() {
	ctx := context.Background()
	magnetization := func(h *graph.Value) *graph.Value {
		m, err := ad.FixedPoint(ctx, func(m ...*graph.Value) ([]*graph.Value, error) {
			return []*graph.Value{m[0].Add(h).Scale(0.5).Tanh()}, nil
		}, []*graph.Value{graph.Scalar(1.0)}, ad.FixedPointOptions{})
		if err != nil {
			return graph.Fail("magnetization", err)
		}
		return m[0]
	}
	susceptibility := ad.Grad(magnetization)(graph.Scalar(0.0))
	fmt.Printf("%.9f\n", susceptibility)
	// Output: 1.000000000
}

// The least Rayleigh quotient of a matrix is its lowest eigenvalue.
func ExampleMinimize() {
	ctx := context.Background()
	h, start := graph.FromRowMajor([]float64{2, 1, 1, 2}, 2, 2), graph.FromRowMajor([]float64{1, 0}, 2)
	found, err := ad.Minimize(ctx, func(x []*graph.Value) (*graph.Value, error) {
		return einsum.Apply("i,ij,j", x[0], h, x[0]).Div(einsum.Apply("i,i", x[0], x[0])), nil
	}, []*graph.Value{start}, ad.MinimizeOptions{GradientTolerance: 1e-8})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.12f %v\n", found.Loss, found.Converged)
	// Output: 1.000000000000 true
}
