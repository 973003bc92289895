package main

import (
	"math"
	"testing"

	"github.com/tfx/tfx/graph"
)

func TestOnsager(t *testing.T) {
	for _, beta := range []float64{0.3, 0.55} {
		logarithm, energy, err := thermodynamics(beta, 12, 40)
		exactLogarithm, exactEnergy := onsager(beta)
		if err != nil || !(math.Abs(logarithm-exactLogarithm) < 1e-12 && math.Abs(energy-exactEnergy) < 1e-9) {
			t.Errorf("at %v, ln Z is off by %v and the energy by %v: %v", beta, logarithm-exactLogarithm, energy-exactEnergy, err)
		}
	}
}

// TestFiniteDifference stops far from the fixed point, where ln Z is not stationary in the
// environment, and so depends on the derivative of every step.
func TestFiniteDifference(t *testing.T) {
	const beta, chi, steps, h = 0.44, 4, 6, 1e-5
	_, energy, err := thermodynamics(beta, chi, steps)
	if err != nil {
		t.Fatal(err)
	}
	difference, err := graph.Item[float64](lnZ(graph.Scalar(beta-h), chi, steps).Sub(lnZ(graph.Scalar(beta+h), chi, steps)).Scale(0.5 / h))
	if err != nil || !(math.Abs(energy-difference) < 1e-7) {
		t.Errorf("the energy is %v from a central difference: %v", energy-difference, err)
	}
}
