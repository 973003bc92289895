package circuit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/solve"
)

// A Bell pair.
func ExampleCircuit_Amplitude() {
	bell := circuit.Circuit{Qubits: 2, Gates: []circuit.Gate{
		{Name: "h", Qubits: []int{0}},
		{Name: "x", Qubits: []int{1}, Controls: []int{0}},
	}}
	a, err := bell.Amplitude(context.Background(), "11", solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f %.2f\n", real(a.Complex()), a.Probability())
	// Output: 0.7071 0.50
}

// The two qubits of a Bell pair are correlated along every axis.
func ExampleCircuit_Expectation() {
	bell := circuit.Circuit{Qubits: 2, Gates: []circuit.Gate{
		{Name: "h", Qubits: []int{0}},
		{Name: "x", Qubits: []int{1}, Controls: []int{0}},
	}}
	for _, pauli := range []string{"XX", "YY", "ZZ"} {
		mean, err := bell.Expectation(context.Background(), pauli, solve.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %.2f\n", pauli, mean)
	}
	// Output:
	// XX 1.00
	// YY -1.00
	// ZZ 1.00
}
