// Package circuit computes amplitudes and expectation values of quantum circuits, by contracting
// them. Packages qasm and qsim, under network/formats, read circuits from files.
//
// # Gates
//
//	id x y z h s sdg t tdg   as usual
//	sx sxdg sy sw            the square roots of X (and its inverse), of Y, and of (X+Y)/√2
//	rx ry rz (θ)             exp(-iθX/2) and so on
//	p (λ)                    diag(1, exp(iλ))
//	u (θ, φ, λ)              p(φ) ry(θ) p(λ)
//	r (θ, φ)                 exp(-iθ(X cos φ + Y sin φ)/2)
//	swap iswap               on two qubits
//	rxx ryy rzz rzx (θ)      exp(-iθ X⊗X/2) and so on
//	fsim (θ, φ)              exp(-iθ(X⊗X + Y⊗Y)/2), and exp(-iφ) on |11⟩
//	phase (γ)                exp(iγ), on no qubits
//
// Any of them can have controls.
package circuit

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Limits of a [Circuit].
const (
	MaxQubits   = 100_000
	MaxControls = 10 // of one gate
)

// Circuit is a list of gates, applied in order to |0…0⟩.
type Circuit struct {
	Qubits int
	Gates  []Gate
}

// Gate is one of those that the package comment lists.
type Gate struct {
	Name     string
	Qubits   []int
	Angles   []float64
	Controls []int // the gate acts where all these qubits are 1
}

// Check reports whether g is a gate that a circuit of so many qubits can have.
func (g Gate) Check(qubits int) error {
	k, known := kinds[g.Name]
	switch {
	case !known:
		return fmt.Errorf("there is no gate %.40q", g.Name)
	case len(g.Qubits) != k.qubits || len(g.Angles) != k.angles:
		return fmt.Errorf("%s takes %d qubits and %d angles, not %d and %d", g.Name, k.qubits, k.angles, len(g.Qubits), len(g.Angles))
	case len(g.Controls) > MaxControls:
		return fmt.Errorf("%d controls are over the limit of %d", len(g.Controls), MaxControls)
	case slices.ContainsFunc(g.Angles, func(a float64) bool { return math.IsNaN(a) || math.IsInf(a, 0) }):
		return errors.New("an angle is not finite")
	}
	all := slices.Concat(g.Controls, g.Qubits)
	for i, q := range all {
		if q < 0 || q >= qubits {
			return fmt.Errorf("there is no qubit %d among %d", q, qubits)
		}
		if slices.Contains(all[:i], q) {
			return fmt.Errorf("qubit %d is given twice", q)
		}
	}
	return nil
}

func (c Circuit) check() error {
	if c.Qubits < 1 || c.Qubits > MaxQubits {
		return fmt.Errorf("a circuit has from 1 to %d qubits, not %d", MaxQubits, c.Qubits)
	}
	for i, g := range c.Gates {
		if err := g.Check(c.Qubits); err != nil {
			return fmt.Errorf("gate %d: %w", i, err)
		}
	}
	return nil
}

// Angles returns the angles of all the gates, in order.
func (c Circuit) Angles() (angles []float64) {
	for _, g := range c.Gates {
		angles = append(angles, g.Angles...)
	}
	return angles
}
