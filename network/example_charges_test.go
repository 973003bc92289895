package network_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// Of the 16 states of four spins, 6 have no total Sz.
func ExampleRandomSymmetric() {
	spin, err := symmetry.FromCharges(symmetry.Group{symmetry.U1("Sz")}, symmetry.Charge{1}, symmetry.Charge{-1})
	if err != nil {
		log.Fatal(err)
	}
	var legs []network.Leg
	for range 4 {
		legs = append(legs, network.NewSymmetricIndex(spin).Out())
	}
	psi := network.RandomSymmetric(tensor.Float64, 1, symmetry.Charge{0}, legs...)
	fmt.Println(psi.Stored().Meta(), psi.Dense().Value().Meta())
	// Output: float64[6] float64[2,2,2,2]
}

// S⁺ raises Sz by two halves, and Sˣ has no definite charge.
func ExampleTensor_Symmetric() {
	spin, err := symmetry.FromCharges(symmetry.Group{symmetry.U1("Sz")}, symmetry.Charge{1}, symmetry.Charge{-1})
	if err != nil {
		log.Fatal(err)
	}
	s := network.NewSymmetricIndex(spin)
	legs := []network.Leg{s.Prime().Out(), s.In()}
	raise := network.FromRowMajor([]float64{0, 1, 0, 0}, s.Prime(), s).Symmetric(symmetry.Charge{2}, legs...)
	down := network.Basis(tensor.Float64, s.Out(), 1)
	fmt.Println(down.Charge(), raise.Mul(down).Charge())

	x := network.FromRowMajor([]float64{0, 0.5, 0.5, 0}, s.Prime(), s).Symmetric(symmetry.Charge{2}, legs...)
	fmt.Println(errors.Is(x.Err(), network.ErrSymmetry))
	// Output:
	// [-1] [1]
	// true
}

// Two spins 1/2 have one state with Sz = -1, two with 0, and one with 1.
func ExampleNewFusedIndex() {
	spin, err := symmetry.FromCharges(symmetry.Group{symmetry.U1("Sz")}, symmetry.Charge{1}, symmetry.Charge{-1})
	if err != nil {
		log.Fatal(err)
	}
	a, b := network.NewSymmetricIndex(spin), network.NewSymmetricIndex(spin)
	fmt.Println(network.NewFusedIndex(a.Out(), b.Out()).Space())
	// Output: {Sz=2: 1; Sz=0: 2; Sz=-2: 1}
}
