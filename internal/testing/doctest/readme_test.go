package doctest

import (
	"fmt"

	"github.com/tfx/tfx/network/mps"
)

// Exact diagonalization gives -8.682473334.
func Example_groundState() {
	spin, err := mps.SpinSite(0.5, "Sz")
	check(err)
	sites, err := mps.Chain(20, spin)
	check(err)
	var heisenberg mps.Sum
	for i := range len(sites) - 1 {
		for _, s := range []string{"Sx", "Sy", "Sz"} {
			heisenberg.Add(1, spin.Op(s, i), spin.Op(s, i+1))
		}
	}
	h, err := heisenberg.MPO(sites)
	check(err)
	neel, err := spin.Product(sites, "up", "down")
	check(err)
	ground, err := mps.DMRG(ctx, h, neel, mps.DMRGOptions{BondDims: []int{64}})
	check(err)
	fmt.Printf("%.7f\n", ground.Energy) // -8.6824733
	// Output: -8.6824733
}
