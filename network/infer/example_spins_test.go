package infer_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/network/infer"
	"github.com/tfx/tfx/network/solve"
)

// Two spins prefer to agree, and the second is seen in its state 1.
func ExampleModel_Log10Z() {
	pair := infer.Model{Sizes: []int{2, 2}, Factors: []infer.Factor{{Scope: []int{0, 1}, Table: []float64{9, 1, 1, 9}}}}
	for _, evidence := range []infer.Evidence{nil, {1: 1}} {
		log10Z, err := pair.Log10Z(context.Background(), evidence, solve.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.1f ", math.Pow(10, log10Z))
	}
	// Output: 20.0 10.0
}

// An antiferromagnetic chain whose first spin is held in its state 1.
func ExampleModel_MAP() {
	chain := infer.Model{Sizes: []int{2, 2, 2, 2}}
	for j := range 3 {
		chain.Factors = append(chain.Factors, infer.Factor{Scope: []int{j, j + 1}, Table: []float64{1, 10, 10, 1}})
	}
	spins, log10Weight, err := chain.MAP(context.Background(), infer.Evidence{0: 1}, solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v has the weight 10^%.0f\n", spins, log10Weight)
	// Output: [1 0 1 0] has the weight 10^3
}
