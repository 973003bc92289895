package symmetry_test

import (
	"fmt"
	"log"

	"github.com/tfx/tfx/network/symmetry"
)

// An electron's site is empty, up, down or full. Its spin is counted in halves.
func ExampleFromCharges() {
	group := symmetry.Group{symmetry.U1("N"), symmetry.U1("Sz")}
	site, err := symmetry.FromCharges(group, symmetry.Charge{0, 0}, symmetry.Charge{1, 1}, symmetry.Charge{1, -1}, symmetry.Charge{2, 0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(site)
	// Output: {N=0,Sz=0: 1; N=1,Sz=1: 1; N=1,Sz=-1: 1; N=2,Sz=0: 1}
}

func ExampleNewSpace() {
	clock := symmetry.Group{symmetry.Z(3, "q")}
	bond, err := symmetry.NewSpace(clock, symmetry.Sector{Dim: 4}, symmetry.Sector{Charge: symmetry.Charge{-1}, Dim: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bond.Dim(), bond)
	// Output: 6 {q=0: 4; q=2: 2}
}
