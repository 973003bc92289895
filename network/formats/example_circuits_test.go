package formats_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network/formats"
	"github.com/tfx/tfx/network/solve"
)

func ExampleLoadCircuit() {
	ghz, err := formats.LoadCircuit("../../examples/problems/ghz.qasm")
	if err != nil {
		log.Fatal(err)
	}
	a, err := ghz.Amplitude(context.Background(), "111", solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d qubits, probability %.2f\n", ghz.Qubits, a.Probability())
	// Output: 3 qubits, probability 0.50
}
