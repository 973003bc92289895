// Hubbard finds the ground state of a half-filled Hubbard chain, with the number of electrons and their spin conserved.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/mps"
)

func main() {
	const n, t, u = 10, 1, 4
	electron := must(mps.ElectronSite("N", "Sz"))
	sites := must(mps.Chain(n, electron))
	var h mps.Sum
	for i, j := range generate.Bonds(n) {
		h.AddWithConjugate(-t, electron.Op("Cdagup", i), electron.Op("Cup", j))
		h.AddWithConjugate(-t, electron.Op("Cdagdn", i), electron.Op("Cdn", j))
	}
	for i := range n {
		h.Add(u, electron.Op("Nup", i), electron.Op("Ndn", i))
	}
	start := must(electron.Product(sites, "up", "down"))
	opts := mps.DMRGOptions{BondDims: []int{200}, Progress: func(s mps.Sweep) { log.Print(s) }}
	ground := must(mps.DMRG(context.Background(), must(h.MPO(sites)), start, opts))
	fmt.Printf("energy %.8f; exact diagonalization gives -5.38061882\n", ground.Energy)
}

func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}
