package mps

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// SpinSite returns the site of a spin, such as 0.5 or 1, up to 511.5.
//
// Its states are "up", then each lower Sz as in "1/2" or "-1", and last "down"; that of Sz = 0 is
// "zero". Its operators are Sx, Sy, Sz, S+, S- and Id. It can conserve "Sz", which is counted in
// halves, or "SzParity", which is the number of steps down from "up" modulo 2.
func SpinSite(spin float64, conserve ...string) (Site, error) {
	if !(spin > 0 && spin <= (maxSpinDim-1)/2.0) || 2*spin != math.Trunc(2*spin) {
		return Site{}, fmt.Errorf("mps: %w: a spin is a multiple of 0.5 up to %v, not %v", tensor.ErrShape, (maxSpinDim-1)/2.0, spin)
	}
	dim := int(2*spin) + 1
	ops, steps := Spin(dim), ints.Range(dim)
	halves := lists.Map(steps, func(k int) int { return dim - 1 - 2*k })
	s := Site{Operators: map[string]Operator{"Sx": ops.X, "Sy": ops.Y, "Sz": ops.Z, "S+": ops.Plus, "S-": ops.Minus, "Id": identity(dim)}}
	s.States = lists.Map(halves, func(m int) string {
		switch {
		case m == 0:
			return "zero"
		case m%2 == 0:
			return fmt.Sprint(m / 2)
		}
		return fmt.Sprint(m, "/2")
	})
	s.States[0], s.States[dim-1] = "up", "down"
	return s.conserving(conserve, Quantity{symmetry.U1("Sz"), halves}, Quantity{symmetry.Z(2, "SzParity"), steps})
}

// FermionSite returns the site of one fermionic mode. Its states are "empty" and "full", and its
// operators are C, Cdag, N and Id. It can conserve "N" or "NParity".
func FermionSite(conserve ...string) (Site, error) {
	c := Operator{{0, 1}, {0, 0}}
	s := Site{
		States:    []string{"empty", "full"},
		Operators: map[string]Operator{"C": c, "Cdag": c.Adjoint(), "N": c.Adjoint().Mul(c), "Id": identity(2)},
		Odd:       []bool{false, true},
	}
	return s.conserving(conserve, counts(0, 1)...)
}

// ElectronSite returns the site of a fermion with spin 1/2.
//
// Its states are "empty", "up", "down" and "full", which is Cdagup·Cdagdn on "empty". Its operators
// are Cup, Cdagup, Cdn, Cdagdn, Nup, Ndn, N, Sx, Sy, Sz, S+, S- and Id. It can conserve "N" or
// "NParity", and "Sz", which is counted in halves.
func ElectronSite(conserve ...string) (Site, error) {
	up := Operator{{0, 1, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 1}, {0, 0, 0, 0}}
	down := Operator{{0, 0, 1, 0}, {0, 0, 0, -1}, {0, 0, 0, 0}, {0, 0, 0, 0}}
	ups, downs, raise := up.Adjoint().Mul(up), down.Adjoint().Mul(down), up.Adjoint().Mul(down)
	s := Site{
		States: []string{"empty", "up", "down", "full"},
		Operators: map[string]Operator{
			"Cup": up, "Cdagup": up.Adjoint(), "Cdn": down, "Cdagdn": down.Adjoint(), "Nup": ups, "Ndn": downs, "N": ups.Add(downs),
			"S+": raise, "S-": raise.Adjoint(), "Sx": raise.Add(raise.Adjoint()).Scale(0.5), "Sy": raise.Add(raise.Adjoint().Scale(-1)).Scale(-0.5i),
			"Sz": ups.Add(downs.Scale(-1)).Scale(0.5), "Id": identity(4),
		},
		Odd: []bool{false, true, true, false},
	}
	return s.conserving(conserve, append(counts(0, 1, 1, 2), Quantity{symmetry.U1("Sz"), []int{0, 1, -1, 0}})...)
}

// BosonSite returns the site of a mode with up to the given number of bosons, at most 1023. Its
// states are "0", "1", ..., and its operators are B, Bdag, N and Id. It can conserve "N" or "NParity".
func BosonSite(most int, conserve ...string) (Site, error) {
	if most < 1 || most >= maxSpinDim {
		return Site{}, fmt.Errorf("mps: %w: a site can hold from 1 to %d bosons, not %d", tensor.ErrShape, maxSpinDim-1, most)
	}
	numbers, b, number := ints.Range(most+1), zero(most+1), zero(most+1)
	for _, k := range numbers[1:] {
		b[k-1][k], number[k][k] = complex(math.Sqrt(float64(k)), 0), complex(float64(k), 0)
	}
	s := Site{
		States:    lists.Map(numbers, func(k int) string { return fmt.Sprint(k) }),
		Operators: map[string]Operator{"B": b, "Bdag": b.Adjoint(), "N": number, "Id": identity(most + 1)},
	}
	return s.conserving(conserve, counts(numbers...)...)
}

func counts(particles ...int) []Quantity {
	return []Quantity{{symmetry.U1("N"), particles}, {symmetry.Z(2, "NParity"), slices.Clone(particles)}}
}

// conserving returns s with the named ones of the quantities.
func (s Site) conserving(names []string, choices ...Quantity) (Site, error) {
	known := lists.Map(choices, func(q Quantity) string { return q.Factor.Name })
	for k, name := range names {
		choice := slices.Index(known, name)
		if choice < 0 || slices.Contains(names[:k], name) {
			return Site{}, fmt.Errorf("mps: the site cannot conserve %q; name each of %s once at most", name, strings.Join(known, ", "))
		}
		s.Conserved = append(s.Conserved, choices[choice])
	}
	return s, nil
}
