package linalg_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
)

// A walker hops between two sites, and stays on the first three times as long.
func ExampleArnoldi() {
	ctx := context.Background()
	hops := graph.FromRowMajor([]float64{0.9, 0.3, 0.1, 0.7}, 2, 2)
	start := graph.FromRowMajor([]float64{1, 0}, 2)
	pairs, err := linalg.Arnoldi(ctx, hops.MatMul, start, linalg.ArnoldiOptions{Count: 2})
	if err != nil {
		log.Fatal(err)
	}
	steady := pairs.Vectors[0].Div(pairs.Vectors[0].Sum())
	fmt.Printf("%.2f %.2f\n", pairs.Values, steady)
	// Output: [(1.00+0.00i) (0.60+0.00i)] [0.75 0.25]
}

// The sum of the series b + Tb + T²b + ... solves (1 − T)x = b.
func ExampleGMRES() {
	ctx := context.Background()
	t := graph.FromRowMajor([]float64{0.5, 0.25, 0, 0.5}, 2, 2)
	b := graph.FromRowMajor([]float64{1, 1}, 2)
	x, err := linalg.GMRES(ctx, func(v *graph.Value) *graph.Value { return v.Sub(t.MatMul(v)) }, b, linalg.GMRESOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", x)
	// Output: [3.0000 2.0000]
}

// The energy of Z + gX is −√(1 + g²).
func ExampleLanczos_derivative() {
	ctx := context.Background()
	x, z := graph.FromRowMajor([]float64{0, 1, 1, 0}, 2, 2), graph.FromRowMajor([]float64{1, 0, 0, -1}, 2, 2)
	start := graph.FromRowMajor([]float64{1, 0}, 2)
	energy := func(g *graph.Value) *graph.Value {
		pairs, err := linalg.Lanczos(ctx, z.Add(x.Mul(g)).MatMul, start, linalg.LanczosOptions{})
		if err != nil {
			return graph.Fail("energy", err)
		}
		return pairs.Eigenvalues[0]
	}
	g := graph.Scalar(0.75)
	fmt.Printf("%.3f %.3f %.3f\n", energy(g), ad.Grad(energy)(g), ad.Grad(ad.Grad(energy))(g)) // -1.250 -0.600 -0.512
	// Output: -1.250 -0.600 -0.512
}
