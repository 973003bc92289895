// Dmrg is the program of the tutorial on DMRG with symmetries.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
)

const n = 16

func main() {
	ctx := context.Background()
	spin := must(mps.SpinSite(0.5, "Sz"))
	sites := must(mps.Chain(n, spin))
	h := hamiltonian(spin, sites)
	ground := groundState(ctx, h, spin)
	showBlocks(ground.State)
	measure(ground.State, spin)
	spinGap(ctx, h, spin, ground.Energy)
	breakSymmetry(spin, sites)
}

// must returns x, or ends the program if there is an error.
func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

func hamiltonian(spin mps.Site, sites []network.Index) *mps.MPO {
	var terms mps.Sum
	for j := range n - 1 {
		terms.Add(1, spin.Op("Sz", j), spin.Op("Sz", j+1))
		terms.AddWithConjugate(0.5, spin.Op("S+", j), spin.Op("S-", j+1))
	}
	h := must(terms.MPO(sites))
	fmt.Println("a site:", sites[0].Space())
	fmt.Println("a bond of H:", h.Bond(n/2).Space())
	return h
}

func groundState(ctx context.Context, h *mps.MPO, spin mps.Site) (ground mps.Sweep) {
	neel := must(spin.Product(h.Sites(), "up", "down"))
	for _, bond := range []int{8, 16, 32} {
		ground = must(mps.DMRG(ctx, h, neel, mps.DMRGOptions{BondDims: []int{bond}}))
		fmt.Printf("bond %2d: energy %.6f, discarded weight %.0e\n", bond, ground.Energy, ground.Discarded)
	}
	return ground
}

func showBlocks(psi *mps.MPS) {
	fmt.Println("bond 2:", psi.Bond(2).Space())
	fmt.Println("bond 3:", psi.Bond(3).Space())
	core := psi.Tensor(3)
	fmt.Println("stored:", core.Stored().Meta(), "dense:", core.Dense().Value().Meta())
}

func measure(psi *mps.MPS, spin mps.Site) {
	sz := spin.Operators["Sz"]
	zz := must(psi.Correlations(sz, sz))
	for j := 8; j <= 11; j++ {
		fmt.Printf("<Sz(7) Sz(%d)> = %+.4f\n", j, real(zz[7][j]))
	}

	middle := must(psi.Spectra())[n/2-1]
	fmt.Printf("entropy: %.4f\n", middle.Entropy())
	largest := map[int]float64{}
	for k, value := range middle.Values {
		charge := middle.Charges[k][0]
		largest[charge] = max(largest[charge], value)
	}
	fmt.Printf("largest Schmidt values: %.4f\n", middle.Values[:4])
	fmt.Printf("largest with charge -2, 0, 2: %.4f %.4f %.4f\n", largest[-2], largest[0], largest[2])
}

func spinGap(ctx context.Context, h *mps.MPO, spin mps.Site, groundEnergy float64) {
	states := make([]string, n)
	for j := range states {
		states[j] = []string{"up", "down"}[j%2]
	}
	states[1] = "up"
	start := must(spin.Product(h.Sites(), states...))
	triplet := must(mps.DMRG(ctx, h, start, mps.DMRGOptions{BondDims: []int{32}}))
	fmt.Printf("charge %v: energy %.6f, gap %.6f\n", triplet.State.Charge(), triplet.Energy, triplet.Energy-groundEnergy)
}

func breakSymmetry(spin mps.Site, sites []network.Index) {
	var terms mps.Sum
	terms.Add(1, spin.Op("Sz", 0), spin.Op("Sz", 1))
	terms.Add(0.3, spin.Op("Sx", 0))
	_, err := terms.MPO(sites)
	fmt.Println(err)
}
