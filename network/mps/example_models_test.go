package mps_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/mps"
)

// The charge Sz is counted in halves.
func ExampleSpinSite() {
	spin, err := mps.SpinSite(1, "Sz")
	if err != nil {
		log.Fatal(err)
	}
	sites, err := mps.Chain(10, spin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(spin.States, sites[0].Space())
	// Output: [up zero down] {Sz=2: 1; Sz=0: 1; Sz=-2: 1}
}

// Two electrons on two sites have the energy U/2 - √(U²/4 + 4t²).
func ExampleElectronSite() {
	const t, u = 1, 3
	electron, _ := mps.ElectronSite("N", "Sz")
	sites, _ := mps.Chain(2, electron)
	var hubbard mps.Sum
	hubbard.AddWithConjugate(-t, electron.Op("Cdagup", 0), electron.Op("Cup", 1))
	hubbard.AddWithConjugate(-t, electron.Op("Cdagdn", 0), electron.Op("Cdn", 1))
	for j := range sites {
		hubbard.Add(u, electron.Op("Nup", j), electron.Op("Ndn", j))
	}
	h, err := hubbard.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	start, _ := electron.Product(sites, "up", "down")
	ground, err := mps.DMRG(context.Background(), h, start, mps.DMRGOptions{BondDims: []int{4}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.6f with the charges %v\n", ground.Energy, ground.State.Charge())
	// Output: -1.000000 with the charges [2 0]
}

// Two free fermions on a ring of four sites fill the levels -2 and 0. Hard-core bosons would have -2√2.
func ExampleFermionSite() {
	fermion, _ := mps.FermionSite("N")
	sites, _ := mps.Chain(4, fermion)
	var hopping mps.Sum
	for i, j := range generate.PeriodicBonds(4) {
		hopping.AddWithConjugate(-1, fermion.Op("Cdag", i), fermion.Op("C", j))
	}
	h, err := hopping.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	start, _ := fermion.Product(sites, "full", "empty")
	ground, err := mps.DMRG(context.Background(), h, start, mps.DMRGOptions{BondDims: []int{4}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.6f\n", ground.Energy)
	// Output: -2.000000
}

// An operator of your own joins those of a site: here the number of pairs, n(n-1)/2.
func ExampleBosonSite() {
	boson, _ := mps.BosonSite(3, "N")
	n := boson.Operators["N"]
	boson.Operators["Pairs"] = n.Mul(n).Add(n.Scale(-1)).Scale(0.5)
	sites, _ := mps.Chain(4, boson)
	psi, _ := boson.Product(sites, "0", "1", "2", "3")
	for j := range sites {
		pairs, err := psi.Expect(boson.Op("Pairs", j))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.0f ", real(pairs))
	}
	// Output: 0 0 1 3
}

// In a Kondo chain, electrons alternate with local spins, and only the total Sz is conserved.
func ExampleChain() {
	electron, _ := mps.ElectronSite("N", "Sz")
	spin, _ := mps.SpinSite(0.5, "Sz")
	sites, err := mps.Chain(6, electron, spin)
	if err != nil {
		log.Fatal(err)
	}
	psi, err := mps.Product(sites, electron.State("full"), spin.State("up"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sites[1].Space())
	fmt.Println(psi.Charge())
	// Output:
	// {N=0,Sz=1: 1; N=0,Sz=-1: 1}
	// [6 3]
}

// The Ising chain in a transverse field needs bonds of size 3.
func ExampleSum_MPO() {
	sites, s := mps.Sites(6, 2), mps.Spin(2)
	var ising mps.Sum
	for i, j := range generate.Bonds(len(sites)) {
		ising.Add(-1, s.Z.On(i), s.Z.On(j))
	}
	for j := range sites {
		ising.Add(-0.5, s.X.On(j))
	}
	h, err := ising.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(h.BondDims())
	// Output: [3 3 3 3 3]
}

// Two spins with an exchange coupling have a singlet and a triplet.
func ExampleLowest() {
	sites, s := mps.Sites(2, 2), mps.Spin(2)
	var exchange mps.Sum
	for _, op := range []mps.Operator{s.X, s.Y, s.Z} {
		exchange.Add(1, op.On(0), op.On(1))
	}
	h, err := exchange.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	start, _ := mps.Product(sites, 0, 1)
	states, err := mps.Lowest(context.Background(), h, start, 4, mps.DMRGOptions{BondDims: []int{2}})
	if err != nil {
		log.Fatal(err)
	}
	for _, state := range states {
		fmt.Printf("%.4f ", state.Energy)
	}
	// Output: -0.7500 0.2500 0.2500 0.2500
}

// With couplings of √(j(n-j))/2, a particle crosses the chain in the time π.
func ExampleTDVP() {
	const n, steps = 4, 10
	fermion, _ := mps.FermionSite("N")
	sites, _ := mps.Chain(n, fermion)
	var hopping mps.Sum
	for j := 1; j < n; j++ {
		t := math.Sqrt(float64(j*(n-j))) / 2
		hopping.AddWithConjugate(complex(t, 0), fermion.Op("Cdag", j-1), fermion.Op("C", j))
	}
	h, err := hopping.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	start, _ := fermion.Product(sites, "full", "empty", "empty", "empty")
	end, err := mps.TDVP(context.Background(), h, start, mps.TDVPOptions{TimeStep: math.Pi / steps, Steps: steps})
	if err != nil {
		log.Fatal(err)
	}
	density, err := end.State.Expect(fermion.Op("N", n-1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", real(density))
	// Output: 1.000
}

// Evolution in imaginary time takes two spins to their singlet.
func ExampleTrotter() {
	sites, s := mps.Sites(2, 2), mps.Spin(2)
	var exchange mps.Sum
	for _, op := range []mps.Operator{s.X, s.Y, s.Z} {
		exchange.Add(1, op.On(0), op.On(1))
	}
	start, _ := mps.Product(sites, 0, 1)
	end, err := mps.Trotter(context.Background(), &exchange, start, mps.TEBDOptions{TimeStep: 1, Steps: 10, Imaginary: true})
	if err != nil {
		log.Fatal(err)
	}
	xx, err := end.State.Expect(s.X.On(0), s.X.On(1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", real(xx))
	// Output: -0.2500
}

// An open Ising chain has the energy -(n-1) tanh β.
func ExampleThermal() {
	const n = 3
	sites, z := mps.Sites(n, 2), mps.Operator{{1, 0}, {0, -1}}
	var ising mps.Sum
	for i, j := range generate.Bonds(n) {
		ising.Add(-1, z.On(i), z.On(j))
	}
	warm, err := mps.Thermal(context.Background(), &ising, sites, mps.TDVPOptions{TimeStep: 0.1, Steps: 5})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("β = %.1f: %.4f, exactly %.4f\n", warm.Beta, warm.Energy, -(n-1)*math.Tanh(warm.Beta))
	// Output: β = 0.5: -0.9242, exactly -0.9242
}
