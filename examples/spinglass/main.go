// Spinglass finds the ground state of an Ising spin glass by contracting
// the energies of its bonds in the min-plus semiring, and checks it by brute force.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
)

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

// groundState has a label for each spin and a matrix for each bond. Bit i of the state is spin i.
func groundState(ctx context.Context, bonds []bond) (energy float64, state int, err error) {
	var labels [][]int
	var matrices []*tensor.Tensor
	for _, b := range bonds {
		j := b.coupling
		matrix, err := tensor.FromColMajor([]float64{-j, j, j, -j}, 2, 2)
		if err != nil {
			return 0, 0, err
		}
		labels, matrices = append(labels, []int{b.i, b.j}), append(matrices, matrix)
	}
	expr, err := einsum.FromLabels(labels, nil)
	if err != nil {
		return 0, 0, err
	}
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(matrices...), einsum.Options{Semiring: dotgeneral.MinPlus})
	if err != nil {
		return 0, 0, err
	}
	result, err := plan.Run(ctx, matrices...)
	if err != nil {
		return 0, 0, err
	}
	lowest, err := tensor.As[float64](result)
	if err != nil {
		return 0, 0, err
	}
	spins, err := plan.Assignment(ctx, matrices...)
	if err != nil {
		return 0, 0, err
	}
	for i, site := range plan.Labels() {
		state |= spins[i] << site
	}
	return lowest.ColMajor()[0], state, nil
}

func energyOf(state int, bonds []bond) (energy float64) {
	for _, b := range bonds {
		energy -= b.coupling * float64(1-2*((state>>b.i^state>>b.j)&1))
	}
	return energy
}

func bruteForce(spins int, bonds []bond) float64 {
	lowest := math.Inf(1)
	for state := range 1 << spins {
		lowest = min(lowest, energyOf(state, bonds))
	}
	return lowest
}

func main() {
	const n = 4
	bonds := torus(n, 1)
	energy, state, err := groundState(context.Background(), bonds)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("contraction %.12f, with the spins %0*b\nbrute force %.12f\n", energy, n*n, state, bruteForce(n*n, bonds))
}
