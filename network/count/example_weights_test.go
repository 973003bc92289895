package count_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network/count"
	"github.com/tfx/tfx/network/solve"
)

// Hard-core particles on three sites in a row have Z = 1 + 3z + z² at the fugacity z.
func ExampleFormula_Weight() {
	const z = 2
	gas := count.Formula{Variables: 3, Clauses: [][]int{{-1, -2}, {-2, -3}}, Weights: map[int]float64{1: z, 2: z, 3: z}}
	weight, err := gas.Weight(context.Background(), solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", weight)
	// Output: 11.00
}
