package main

import (
	"math"
	"math/cmplx"
	"testing"
)

// stateVector applies the gates in turn. Qubit q is bit q of a position.
func stateVector(qubits int, gates []gate) []complex128 {
	state := make([]complex128, 1<<qubits)
	state[0] = 1
	for _, g := range gates {
		next, size := make([]complex128, len(state)), 1<<len(g.qubits)
		for from, x := range state {
			for row := range size {
				to, col := from, 0
				for k, q := range g.qubits {
					col = col<<1 | from>>q&1
					to = to&^(1<<q) | row>>(len(g.qubits)-1-k)&1<<q
				}
				next[to] += g.matrix[row*size+col] * x
			}
		}
		state = next
	}
	return state
}

func TestAgainstStateVector(t *testing.T) {
	const rows, cols = 3, 3
	gates := randomCircuit(rows, cols, 8, 1)
	state := stateVector(rows*cols, gates)
	var norm float64
	for _, x := range state {
		norm = math.Hypot(norm, cmplx.Abs(x))
	}
	if math.Abs(norm-1) > 1e-13 {
		t.Fatalf("the gates are not unitary: the state has the norm %v", norm)
	}
	for _, c := range []struct {
		position int
		maxSize  float64
	}{{0, 0}, {0b101100111, 0}, {0b010011010, 16}} {
		bits := make([]int, rows*cols)
		for q := range bits {
			bits[q] = c.position >> q & 1
		}
		got, _, err := amplitude(t.Context(), sandwich(gates, bits), c.maxSize)
		if want := state[c.position]; err != nil || !(cmplx.Abs(got-want) < 1e-12*cmplx.Abs(want)) {
			t.Errorf("the amplitude of %v is %v, %v; want %v", bits, got, err, want)
		}
	}
}
