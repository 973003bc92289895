package mps_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

// The GHZ state is the sum of two product states.
func ExampleMPS_Add() {
	sites := mps.Sites(4, 2)
	up, _ := mps.Product(sites, 0)
	down, _ := mps.Product(sites, 1)
	ghz, err := up.Add(down)
	if err != nil {
		log.Fatal(err)
	}
	entropy, err := ghz.Entropy(1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("bonds %v, entropy %.4f ln 2\n", ghz.BondDims(), entropy/math.Ln2)
	// Output: bonds [2 2 2], entropy 1.0000 ln 2
}

// The W state has one of three spins flipped.
func ExampleFromTensor() {
	sites := mps.Sites(3, 2)
	amplitudes := network.FromRowMajor([]float64{0, 1, 1, 0, 1, 0, 0, 0}, sites...)
	w, err := mps.FromTensor(amplitudes, sites, linalg.Truncation{})
	if err != nil {
		log.Fatal(err)
	}
	schmidt, err := w.Schmidt(0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", schmidt) // √(2/3) and √(1/3)
	// Output: [0.8165 0.5774]
}

// In the bulk of the AKLT state, ⟨Sz Sz⟩ at a distance r is (4/3)(-1/3)^r.
func ExampleNew() {
	const n = 30
	a, b := math.Sqrt(2.0/3), math.Sqrt(1.0/3)
	core := graph.FromRowMajor([]float64{
		0, a, -b, 0, 0, 0,
		0, 0, 0, b, -a, 0,
	}, 2, 3, 2)
	cores := slices.Repeat([]*graph.Value{core}, n)
	cores[0], cores[n-1] = core.Slice(0, 0, 1, 1), core.Slice(2, 0, 1, 1)
	aklt, err := mps.New(mps.Sites(n, 3), cores)
	if err != nil {
		log.Fatal(err)
	}
	z := mps.Spin(3).Z
	for r := 1; r <= 3; r++ {
		zz, err := aklt.Expect(z.On(14), z.On(14+r))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.4f ", real(zz))
	}
	// Output: -0.4444 0.1481 -0.0494
}

func ExampleMPS_Profile() {
	spin, _ := mps.SpinSite(0.5, "Sz")
	sites, _ := mps.Chain(4, spin)
	wall, _ := spin.Product(sites, "up", "up", "down", "down")
	sz, err := wall.Profile(spin.Operators["Sz"])
	if err != nil {
		log.Fatal(err)
	}
	for _, value := range sz {
		fmt.Printf("%.1f ", real(value))
	}
	// Output: 0.5 0.5 -0.5 -0.5
}

// One fermion is shared by two sites.
func ExampleMPS_Correlations() {
	fermion, _ := mps.FermionSite("N")
	sites, _ := mps.Chain(2, fermion)
	left, _ := fermion.Product(sites, "full", "empty")
	right, _ := fermion.Product(sites, "empty", "full")
	right, _ = right.Scale(2)
	psi, err := left.Add(right)
	if err != nil {
		log.Fatal(err)
	}
	g, err := psi.Correlations(fermion.Operators["Cdag"], fermion.Operators["C"])
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range g {
		fmt.Printf("%.2f %.2f\n", real(row[0]), real(row[1]))
	}
	// Output:
	// 0.20 0.40
	// 0.40 0.80
}

// Each Schmidt value comes with the charge of the sites on its left.
func ExampleMPS_Spectra() {
	spin, _ := mps.SpinSite(0.5, "Sz")
	sites, _ := mps.Chain(2, spin)
	upDown, _ := spin.Product(sites, "up", "down")
	downUp, _ := spin.Product(sites, "down", "up")
	downUp, _ = downUp.Scale(-0.75)
	psi, err := upDown.Add(downUp)
	if err != nil {
		log.Fatal(err)
	}
	spectra, err := psi.Spectra()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f %v\n", spectra[0].Values, spectra[0].Charges)
	// Output: [0.80 0.60] [[1] [-1]]
}

// The spins of the GHZ state are found all up or all down.
func ExampleMPS_Sample() {
	sites := mps.Sites(4, 2)
	up, _ := mps.Product(sites, 0)
	down, _ := mps.Product(sites, 1)
	ghz, _ := up.Add(down)
	outcomes, err := ghz.Sample(context.Background(), 100, 1)
	if err != nil {
		log.Fatal(err)
	}
	seen := map[string]bool{}
	for _, outcome := range outcomes {
		seen[fmt.Sprint(outcome)] = true
	}
	fmt.Println(seen)
	// Output: map[[0 0 0 0]:true [1 1 1 1]:true]
}

// Truncation drops the smaller of two branches, whose weight is 0.1² of 1.01.
func ExampleMPS_Compress() {
	sites := mps.Sites(4, 2)
	up, _ := mps.Product(sites, 0)
	down, _ := mps.Product(sites, 1)
	down, _ = down.Scale(0.1)
	cat, _ := up.Add(down)
	small, discarded, err := cat.Compress(linalg.Truncation{MaxRank: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %v %.4f\n", cat.BondDims(), small.BondDims(), discarded)
	// Output: [2 2 2] [1 1 1] 0.0099
}

// The center of a canonical form holds the whole norm.
func ExampleMPS_Canonical() {
	psi, _ := mps.Random(mps.Sites(6, 2), tensor.Float64, 4, 1)
	psi, _ = psi.Scale(3)
	centered, err := psi.Canonical(2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", centered.Tensor(2).Norm())
	// Output: 3.0000
}

// A state is loaded onto the sites of the program that reads it.
func ExampleLoad() {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary

	path := filepath.Join(dir, "psi.npz")
	psi, _ := mps.Random(mps.Sites(6, 2), tensor.Float64, 4, 1)
	if err := psi.Save(context.Background(), path); err != nil {
		log.Fatal(err)
	}

	sites := mps.Sites(6, 2)
	loaded, err := mps.Load(path, sites)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded.BondDims(), slices.Equal(loaded.Sites(), sites))
	// Output: [2 4 4 4 2] true
}

// Lowering the total spin of a ferromagnet makes a magnon, whose squared norm is the number of sites.
func ExampleMPO_Apply() {
	spin, _ := mps.SpinSite(0.5, "Sz")
	sites, _ := mps.Chain(5, spin)
	var total mps.Sum
	for j := range sites {
		total.Add(1, spin.Op("S-", j))
	}
	lower, err := total.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	up, _ := spin.Product(sites, "up")
	magnon, err := lower.Apply(up)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %v %.4f\n", up.Charge(), magnon.Charge(), mps.Overlap(magnon, magnon))
	// Output: [5] [3] 5.0000
}

func ExampleOverlap() {
	sites := mps.Sites(4, 2)
	up, _ := mps.Product(sites, 0)
	down, _ := mps.Product(sites, 1)
	ghz, _ := up.Add(down)
	ghz, _ = ghz.Normalized()
	overlap, err := graph.Item[float64](mps.Overlap(up, ghz))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", overlap)
	// Output: 0.7071
}

// Each bond of the Néel state has the energy -1/4.
func ExampleSandwich() {
	sites, s := mps.Sites(5, 2), mps.Spin(2)
	var heisenberg mps.Sum
	for i, j := range generate.Bonds(len(sites)) {
		heisenberg.Add(1, s.Z.On(i), s.Z.On(j))
		heisenberg.AddWithConjugate(0.5, s.Plus.On(i), s.Minus.On(j))
	}
	h, err := heisenberg.MPO(sites)
	if err != nil {
		log.Fatal(err)
	}
	neel, _ := mps.Product(sites, 0, 1)
	energy, err := graph.Item[float64](mps.Sandwich(neel, h, neel))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", energy)
	// Output: -1.0000
}
