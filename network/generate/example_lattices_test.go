package generate_test

import (
	"fmt"

	"github.com/tfx/tfx/network/generate"
)

func ExampleCylinderBonds() {
	for i, j := range generate.CylinderBonds(3, 2) {
		fmt.Printf("%d-%d ", i, j)
	}
	// Output: 0-1 1-2 2-0 0-3 3-4 1-4 4-5 5-3 2-5
}

func ExamplePeriodicBonds() {
	for i, j := range generate.PeriodicBonds(4) {
		fmt.Printf("%d-%d ", i, j)
	}
	// Output: 0-1 1-2 2-3 3-0
}
