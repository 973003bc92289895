package symmetry_test

import (
	"fmt"
	"log"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// A superconductor conserves only the parity of its number of fermions.
func ExampleFermions() {
	parity := symmetry.Group{symmetry.Fermions(symmetry.Z(2, "P"))}
	mode, err := symmetry.FromCharges(parity, symmetry.Charge{0}, symmetry.Charge{1})
	if err != nil {
		log.Fatal(err)
	}
	i, j := network.NewSymmetricIndex(mode), network.NewSymmetricIndex(mode)
	a, b := network.Basis(tensor.Float64, i.Out(), 1), network.Basis(tensor.Float64, j.Out(), 1)
	fmt.Println("charge of a pair:", a.Mul(b).Charge())
	fmt.Println("sign of an exchange:", a.Mul(b).Inner(b.Mul(a)))
	// Output:
	// charge of a pair: [0]
	// sign of an exchange: -1
}

// The numbers of bosons on two sites add up.
func ExampleU1() {
	site, err := symmetry.FromCharges(symmetry.Group{symmetry.U1("N")}, symmetry.Charge{0}, symmetry.Charge{1}, symmetry.Charge{2})
	if err != nil {
		log.Fatal(err)
	}
	a, b := network.NewSymmetricIndex(site), network.NewSymmetricIndex(site)
	fmt.Println(network.NewFusedIndex(a.Out(), b.Out()).Space())
	// Output: {N=0: 1; N=1: 2; N=2: 3; N=3: 2; N=4: 1}
}

// The charges of two three-state clocks add up modulo 3.
func ExampleZ() {
	site, err := symmetry.FromCharges(symmetry.Group{symmetry.Z(3, "q")}, symmetry.Charge{0}, symmetry.Charge{1}, symmetry.Charge{2})
	if err != nil {
		log.Fatal(err)
	}
	a, b := network.NewSymmetricIndex(site), network.NewSymmetricIndex(site)
	fmt.Println(network.NewFusedIndex(a.Out(), b.Out()).Space())
	// Output: {q=0: 3; q=1: 3; q=2: 3}
}

func ExampleSpace_Sectors() {
	number := symmetry.Group{symmetry.U1("N")}
	electron, err := symmetry.FromCharges(number, symmetry.Charge{0}, symmetry.Charge{1}, symmetry.Charge{1}, symmetry.Charge{2})
	if err != nil {
		log.Fatal(err)
	}
	for _, sector := range electron.Sectors() {
		fmt.Println("charge", sector.Charge, "size", sector.Dim)
	}
	// Output:
	// charge [0] size 1
	// charge [1] size 2
	// charge [2] size 1
}
