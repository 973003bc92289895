package main

import (
	"math"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
)

func TestOnsager(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	for k, tolerance := range [][2]float64{{1e-5, 2e-3}, {2e-6, 1e-4}} {
		exact := onsager[k]
		logarithm, energy, err := thermodynamics(exact.beta, false)
		if err != nil || !(math.Abs(logarithm-exact.lnZ) < tolerance[0] && math.Abs(energy-exact.energy) < tolerance[1]) {
			t.Errorf("at %v, ln Z is off by %v and the energy by %v: %v", exact.beta, logarithm-exact.lnZ, energy-exact.energy, err)
		}
		if x, y, err := thermodynamics(exact.beta, true); err != nil || !(math.Abs(x-logarithm) < 1e-10 && math.Abs(y-energy) < 1e-7) {
			t.Errorf("at %v, symmetric tensors change ln Z by %v and the energy by %v: %v", exact.beta, x-logarithm, y-energy, err)
		}
		const h = 1e-6
		bond := network.NewIndex(2)
		difference, err := graph.Item[float64](lnZ(bond, graph.Scalar(exact.beta-h)).Sub(lnZ(bond, graph.Scalar(exact.beta+h))).Scale(0.5 / h))
		if err != nil || !(math.Abs(energy-difference) < 1e-7) {
			t.Errorf("at %v, the energy is %v from a central difference: %v", exact.beta, energy-difference, err)
		}
	}
}
