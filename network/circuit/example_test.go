package circuit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/solve"
)

func ExampleCircuit_Amplitudes() {
	bell := circuit.Circuit{Qubits: 2, Gates: []circuit.Gate{
		{Name: "h", Qubits: []int{0}},
		{Name: "x", Qubits: []int{1}, Controls: []int{0}},
	}}
	amplitudes, err := bell.Amplitudes(context.Background(), []string{"1*"}, solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for a := range amplitudes {
		fmt.Printf("%s %.3f\n", a.Bits, a.Probability())
	}
	// Output:
	// 10 0.000
	// 11 0.500
}

// After ry(θ), ⟨Z⟩ is cos θ.
func ExampleCircuit_ExpectationAt() {
	c := circuit.Circuit{Qubits: 1, Gates: []circuit.Gate{{Name: "ry", Qubits: []int{0}, Angles: []float64{0.5}}}}
	energy := func(angles *graph.Value) *graph.Value { return c.ExpectationAt("Z0", angles) }
	angles := graph.FromRowMajor(c.Angles(), 1)
	fmt.Printf("%.4f %.4f\n", energy(angles), ad.Grad(energy)(angles))
	// Output: 0.8776 [-0.4794]
}
