package mps_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network/mps"
)

// The exact energy and magnetization of the transverse Ising chain have the same digits.
func ExampleVUMPS() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	spin, err := mps.SpinSite(0.5)
	check(err)
	var h mps.Sum
	h.Add(-4, spin.Op("Sz", 0), spin.Op("Sz", 1))
	h.Add(-3, spin.Op("Sx", 0))

	sites, err := mps.Chain(1, spin)
	check(err)
	cell, err := spin.Product(sites, "up")
	check(err)
	start, err := mps.Repeat(cell)
	check(err)
	ground, err := mps.VUMPS(ctx, &h, start, mps.VUMPSOptions{BondDim: 32})
	check(err)
	fmt.Printf("%.10f\n", ground.Energy) // -1.6719262215

	x, err := ground.State.Expect(spin.Op("Sx", 0))
	check(err)
	zz, err := ground.State.Correlations(spin.Operators["Sz"], spin.Operators["Sz"], 0, 100)
	check(err)
	entropy, err := ground.State.Entropy(0)
	check(err)
	length, err := ground.State.CorrelationLength(ctx)
	check(err)
	fmt.Printf("%.9f %.4f %.4f %.2f\n", 2*real(x), 4*real(zz[1]), entropy, length) // 0.877328215 0.3559 0.1535 2.41
	// Output:
	// -1.6719262215
	// 0.877328215 0.3559 0.1535 2.41
}
