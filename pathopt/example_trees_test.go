package pathopt_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/pathopt"
)

// Any path can be scored. These two apply an effective Hamiltonian of bond 100 to a state:
// one factor at a time, and by first building its matrix.
func ExampleNewTree() {
	net := &pathopt.Network{
		Inputs: [][]int{{0, 1, 2}, {0, 3, 5}, {3, 1, 6, 4}, {2, 4, 7}}, // state, left, operator, right
		Output: []int{5, 6, 7},
		Sizes:  []int{100, 2, 100, 5, 5, 100, 2, 100},
	}
	for _, path := range []pathopt.Path{{{0, 1}, {0, 2}, {0, 1}}, {{1, 2}, {1, 2}, {0, 1}}} {
		tree, err := pathopt.NewTree(net, path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.1e multiply-adds, %.0e elements\n", math.Exp2(tree.Log2Flops()), math.Exp2(tree.Log2Size()))
	}
	// Output:
	// 2.1e+07 multiply-adds, 1e+05 elements
	// 2.4e+09 multiply-adds, 4e+08 elements
}

// Greedy is the quickest optimizer, but it can miss the best path. In ij,jk,k->i it starts with the two matrices.
func ExampleGreedy() {
	net := &pathopt.Network{Inputs: [][]int{{0, 1}, {1, 2}, {2}}, Output: []int{0}, Sizes: []int{64, 32, 16}}
	for _, optimizer := range []pathopt.Optimizer{pathopt.Greedy{}, pathopt.Optimal{}} {
		tree, err := optimizer.Optimize(context.Background(), net)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%v: %.0f multiply-adds\n", tree.Path(), math.Exp2(tree.Log2Flops()))
	}
	// Output:
	// [[0 1] [0 1]]: 33792 multiply-adds
	// [[1 2] [0 1]]: 2560 multiply-adds
}

// The best order for a product of six matrices.
func ExampleOptimal() {
	net := &pathopt.Network{
		Inputs: [][]int{{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 5}, {5, 6}},
		Output: []int{0, 6},
		Sizes:  []int{30, 35, 15, 5, 10, 20, 25},
	}
	tree, err := pathopt.Optimal{}.Optimize(context.Background(), net)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f multiply-adds\n", math.Exp2(tree.Log2Flops()))
	// Output: 15125 multiply-adds
}

// An optimizer can be chosen by a flag or a configuration file.
func ExampleByName() {
	optimizer, err := pathopt.ByName("min-fill", pathopt.Search{Threads: 1})
	if err != nil {
		log.Fatal(err)
	}
	ring := &pathopt.Network{Inputs: [][]int{{0, 1}, {1, 2}, {2, 3}, {3, 0}}, Sizes: []int{10, 10, 10, 10}}
	tree, err := optimizer.Optimize(context.Background(), ring)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f multiply-adds\n", math.Exp2(tree.Log2Flops()))
	// Output: 2100 multiply-adds
}

// Slicing keeps a path, and makes its intermediates smaller.
func ExampleSlice() {
	ring := &pathopt.Network{Inputs: [][]int{{0, 1}, {1, 2}, {2, 0}}, Sizes: []int{32, 32, 32}}
	whole, err := pathopt.NewTree(ring, pathopt.Path{{0, 1}, {0, 1}})
	if err != nil {
		log.Fatal(err)
	}
	sliced, err := pathopt.Slice(context.Background(), whole, pathopt.Limit{Size: 32})
	if err != nil {
		log.Fatal(err)
	}
	for _, tree := range []*pathopt.Tree{whole, sliced} {
		fmt.Printf("2^%.0f slices of 2^%.0f elements\n", tree.Log2Slices(), tree.Log2Size())
	}
	// Output:
	// 2^0 slices of 2^10 elements
	// 2^5 slices of 2^5 elements
}

func ExampleTree_Steps() {
	net := &pathopt.Network{Inputs: [][]int{{0, 1}, {1, 2}, {2}}, Output: []int{0}, Sizes: []int{4, 8, 16}}
	tree, err := pathopt.NewTree(net, pathopt.Path{{1, 2}, {0, 1}})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range tree.Steps() {
		fmt.Printf("tensors %v give labels %v for 2^%.0f multiply-adds\n", step.Inputs, step.Labels, step.Log2Flops)
	}
	// Output:
	// tensors [1 2] give labels [1] for 2^7 multiply-adds
	// tensors [0 3] give labels [0] for 2^5 multiply-adds
}

// With four operands, the first step makes tensor 4 and the second tensor 5.
func ExampleFromSSA() {
	fmt.Println(pathopt.FromSSA([][]int{{0, 1}, {2, 3}, {4, 5}}))
	// Output: [[0 1] [0 1] [0 1]] <nil>
}
