package main

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"
)

// bruteForce returns Z, and the part of it in which each variable has each state.
func bruteForce(m model) (z float64, parts [][]float64) {
	for _, n := range m.states {
		parts = append(parts, make([]float64, n))
	}
	for _, state := range combin.Cartesian(m.states) {
		weight := 1.0
		for _, f := range m.factors {
			var k int
			for _, v := range f.variables {
				k = k*m.states[v] + state[v]
			}
			weight *= f.weights[k]
		}
		z += weight
		for v, s := range state {
			parts[v][s] += weight
		}
	}
	return z, parts
}

func TestAgainstBruteForce(t *testing.T) {
	m := grid(3, 4, 1)
	m.observe(5, 2)
	z, parts := bruteForce(m)

	// This takes Z out of range, and changes no probability.
	const scale = 1e100
	for _, f := range m.factors {
		floats.Scale(scale, f.weights)
	}
	lnZ, marginals, err := m.infer(t.Context())
	if want := math.Log(z) + float64(len(m.factors))*math.Log(scale); err != nil || !(math.Abs(lnZ-want) < 1e-10) {
		t.Fatalf("ln Z is %v, %v; want %v", lnZ, err, want)
	}
	for v, want := range parts {
		if floats.Scale(1/z, want); !floats.EqualApprox(marginals[v], want, 1e-12) {
			t.Errorf("variable %d has the marginal %v, want %v", v, marginals[v], want)
		}
	}
}
