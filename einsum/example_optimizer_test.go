package einsum_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// fromTheRight contracts the last two tensors until one is left.
type fromTheRight struct{}

func (fromTheRight) Optimize(_ context.Context, net *pathopt.Network) (*pathopt.Tree, error) {
	var path pathopt.Path
	for n := len(net.Inputs); n > 1; n-- {
		path = append(path, []int{n - 2, n - 1})
	}
	return pathopt.NewTree(net, path)
}

// A new optimizer finds the path of a plan.
func ExampleOptions_optimizer() {
	ctx := context.Background()
	m, _ := tensor.FromRowMajor([]float64{1, 1, 1, 0}, 2, 2)
	v, _ := tensor.FromRowMajor([]float64{1, 0}, 2)
	expr, _ := einsum.Parse("ij,jk,kl,l->i")

	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(m, m, m, v), einsum.Options{Optimizer: fromTheRight{}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Tree().Path()) // [[2 3] [1 2] [0 1]]
	fmt.Println(plan.Run(ctx, m, m, m, v))
	// Output:
	// [[2 3] [1 2] [0 1]]
	// [3 2] <nil>
}
