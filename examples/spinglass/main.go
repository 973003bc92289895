// Spinglass finds the ground-state energy of an Ising spin glass by contracting
// its partition function in the max-plus semiring, and checks it by brute force.
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
)

// maxPlus is the limit of Boltzmann weights at zero temperature, as exponents.
type maxPlus float64

func init() {
	_, err := tensor.Register(tensor.Semiring[maxPlus]{
		Identity: "tfx/examples/spinglass.maxPlus.v1",
		Zero:     maxPlus(math.Inf(-1)),
		One:      0,
		Add:      func(a, b maxPlus) maxPlus { return max(a, b) },
		Mul:      func(a, b maxPlus) maxPlus { return a + b },
	})
	if err != nil {
		log.Fatal(err)
	}
}

// A bond adds -coupling * s[i] * s[j] to the energy.
type bond struct {
	i, j     int
	coupling float64
}

// torus returns Gaussian bonds on an n by n lattice with periodic edges.
func torus(n int, seed uint64) (bonds []bond) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for i, j := range generate.PeriodicBonds(n, n) {
		bonds = append(bonds, bond{i, j, rng.NormFloat64()})
	}
	return bonds
}

// contract has a label for each spin and a matrix for each bond.
func contract(bonds []bond) (energy float64, err error) {
	var labels [][]int
	var matrices []*tensor.Tensor
	for _, b := range bonds {
		j := maxPlus(b.coupling)
		matrix, err := tensor.DenseFromColMajor([]maxPlus{j, -j, -j, j}, 2, 2)
		if err != nil {
			return 0, err
		}
		labels, matrices = append(labels, []int{b.i, b.j}), append(matrices, matrix.Tensor())
	}
	expr, err := einsum.FromLabels(labels, nil)
	if err != nil {
		return 0, err
	}
	result, err := expr.Contract(matrices...)
	if err != nil {
		return 0, err
	}
	best, err := tensor.As[maxPlus](result)
	if err != nil {
		return 0, err
	}
	return -float64(best.ColMajor()[0]), nil
}

func bruteForce(spins int, bonds []bond) float64 {
	lowest := math.Inf(1)
	for state := range 1 << spins {
		var energy float64
		for _, b := range bonds {
			energy -= b.coupling * float64(1-2*((state>>b.i^state>>b.j)&1))
		}
		lowest = min(lowest, energy)
	}
	return lowest
}

func main() {
	const n = 4
	bonds := torus(n, 1)
	energy, err := contract(bonds)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("contraction %.12f\nbrute force %.12f\n", energy, bruteForce(n*n, bonds))
}
