// Lowrank fits a tensor train to samples of sin(x + y + z + w), which has rank 2
// across every cut, with L-BFGS and a compiled gradient.
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

const points = 8 // along each axis

func check[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

// fit returns the relative error of the best train of the given rank that it finds.
func fit(rank int) float64 {
	grid := graph.FromRowMajor([]float64{0, 1, 2, 3, 4, 5, 6, 7}, points).Scale(0.4)
	target := grid.Add(grid.Reshape(-1, 1)).Add(grid.Reshape(-1, 1, 1)).Add(grid.Reshape(-1, 1, 1, 1)).Sin()

	var start []*graph.Value
	for seed, shape := range [][]int{{points, rank}, {rank, points, rank}, {rank, points, rank}, {rank, points}} {
		start = append(start, graph.Eager(nil, check(tensor.Random(tensor.Float64, uint64(seed), shape...))))
	}
	found := check(ad.Minimize(context.Background(), func(cores []*graph.Value) (*graph.Value, error) {
		miss := einsum.Apply("ia,ajb,bkc,cl->ijkl", cores...).Sub(target)
		return miss.Mul(miss).Sum().Div(target.Mul(target).Sum()), nil
	}, start, ad.MinimizeOptions{GradientTolerance: 1e-8, Jit: true}))
	return math.Sqrt(found.Loss)
}

func main() {
	for rank := 1; rank <= 3; rank++ {
		fmt.Printf("rank %d: relative error %.1e\n", rank, fit(rank))
	}
}
