package peps_test

import (
	"fmt"
	"log"

	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The Ising model in a transverse field, on the side of its transition where it has no order.
func Example() {
	spin, err := mps.SpinSite(0.5)
	check(err)
	var coupling, field mps.Sum
	coupling.Add(-4, spin.Op("Sx", 0), spin.Op("Sx", 1))
	field.Add(-10, spin.Op("Sz", 0))
	var h peps.Hamiltonian
	h.Add(coupling, peps.Point{}, peps.Point{X: 1})
	h.Add(coupling, peps.Point{}, peps.Point{Y: 1})
	h.Add(field, peps.Point{})

	start, err := peps.Product(spin, []string{"up"})
	check(err)
	start, err = start.Randomized(2, 0.5, 1)
	check(err)
	start, err = start.C4v()
	check(err)
	ground, err := peps.Minimize(ctx, &h, start, peps.MinimizeOptions{CTMRG: peps.Options{Chi: 8}})
	check(err)
	fmt.Printf("%.4f\n", ground.Energy) // -5.1042

	env, err := peps.CTMRG(ctx, ground.State, peps.Options{Chi: 20, Start: ground.Environment})
	check(err)
	diagonal, err := env.Expect(coupling, peps.Point{}, peps.Point{X: 1, Y: 1})
	check(err)
	row, err := env.Correlations(ctx, coupling, peps.Point{}, 3)
	check(err)
	horizontal, vertical, err := env.CorrelationLength(ctx)
	check(err)
	fmt.Printf("%.3f %.3f %.2f %.2f\n", real(diagonal), real(row[2]), horizontal, vertical)
	// Output:
	// -5.1042
	// -0.034 -0.004 0.65 0.65
}

// The Néel state of electrons, with their number and their spin conserved.
func ExampleProduct() {
	electron, err := mps.ElectronSite("N", "Sz")
	check(err)
	neel, err := peps.Product(electron, []string{"up", "down"}, []string{"down", "up"})
	check(err)
	start, err := neel.Randomized(5, 0.1, 1)
	check(err)
	fmt.Println(start.Tensor(peps.Point{}).Indices()[1].Space())
	// Output: {N=0,Sz=0: 1; N=1,Sz=1: 1; N=-1,Sz=1: 1; N=1,Sz=-1: 1; N=-1,Sz=-1: 1}
}
