package doctest

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/mps"
)

// The numbers are those of exact diagonalization.
func Example_chains() {
	electron, err := mps.ElectronSite("N", "Sz")
	check(err)
	sites, err := mps.Chain(6, electron)
	check(err)
	var hubbard mps.Sum
	for i, j := range generate.Bonds(6) {
		hubbard.AddWithConjugate(-1, electron.Op("Cdagup", i), electron.Op("Cup", j))
		hubbard.AddWithConjugate(-1, electron.Op("Cdagdn", i), electron.Op("Cdn", j))
	}
	for i := range sites {
		hubbard.Add(4, electron.Op("Nup", i), electron.Op("Ndn", i))
	}
	h, err := hubbard.MPO(sites)
	check(err)

	start, err := electron.Product(sites, "up", "down")
	check(err)
	ground, err := mps.DMRG(ctx, h, start, mps.DMRGOptions{BondDims: []int{200}})
	check(err)
	fmt.Printf("%.6f\n", ground.Energy) // -3.092565

	states, err := mps.Lowest(ctx, h, start, 2, mps.DMRGOptions{BondDims: []int{200}})
	check(err)
	fmt.Printf("%.6f\n", states[1].Energy) // -2.691496

	double, err := ground.State.Expect(electron.Op("Nup", 2), electron.Op("Ndn", 2))
	check(err)
	green, err := ground.State.Correlations(electron.Operators["Cdagup"], electron.Operators["Cup"])
	check(err)
	spectra, err := ground.State.Spectra()
	check(err)
	fmt.Printf("%.4f %.4f %.4f\n", real(double), real(green[0][3]), spectra[2].Entropy())

	later, err := mps.TDVP(ctx, h, start, mps.TDVPOptions{TimeStep: 0.1, Steps: 5, Truncation: linalg.Truncation{MaxRank: 64}})
	check(err)
	spins, err := later.State.Profile(electron.Operators["Sz"])
	check(err)
	fmt.Println("the mirror symmetry holds:", math.Abs(real(spins[0]+spins[5])) < 1e-4)

	warm, err := mps.Thermal(ctx, &hubbard, sites, mps.TDVPOptions{TimeStep: 0.1, Steps: 2, Truncation: linalg.Truncation{MaxRank: 32}})
	check(err)
	fmt.Printf("%.3f %.3f\n", warm.LogZ, warm.Energy)
	// Output:
	// -3.092565
	// -2.691496
	// 0.0981 -0.0815 1.1329
	// the mirror symmetry holds: true
	// 7.524 2.224
}
