package main

import (
	"math"
	"testing"
)

func TestAgainstBruteForce(t *testing.T) {
	for seed := range uint64(8) {
		n := 1 + int(seed)%4
		bonds := torus(n, seed)
		got, state, err := groundState(t.Context(), bonds)
		if want := bruteForce(n*n, bonds); err != nil || math.Abs(got-want) > 1e-12 || math.Abs(energyOf(state, bonds)-want) > 1e-12 {
			t.Errorf("seed %d: got %v with the spins %b, %v; want %v", seed, got, state, err, want)
		}
	}
}
