package generate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/pathopt"
)

func Example() {
	ctx := context.Background()
	c, err := generate.Lattice([]int{4, 4}, 2)
	if err != nil {
		log.Fatal(err)
	}
	tree, err := c.Optimize(ctx, pathopt.Optimal{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d tensors, 2^%.2f multiply-adds\n", len(c.Specs), tree.Log2Flops())
	// Output: 16 tensors, 2^9.18 multiply-adds
}

func ExampleParse() {
	c, err := generate.Parse("mps:3,bond=8")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Expr)
	fmt.Println(c.Specs[:3])
	// Output:
	// [0 4],[0 1 5],[1 6],[2 4],[2 3 5],[3 6]->[]
	// [float64[8,2] float64[8,8,2] float64[8,2]]
}

// A model of spins has a label for each site, and a matrix on each bond.
func ExampleBonds() {
	var terms [][]int
	for a, b := range generate.Bonds(3, 2) {
		terms = append(terms, []int{a, b})
	}
	fmt.Println(terms)
	// Output: [[0 1] [1 2] [0 3] [3 4] [1 4] [4 5] [2 5]]
}
