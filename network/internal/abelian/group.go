// Package abelian has the bookkeeping of abelian symmetries: charges, spaces that are divided
// into sectors, and products of such spaces. It holds no elements of tensors.
package abelian

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// These limit a group and its charges.
const (
	MaxFactors = 6
	MaxCharge  = 1 << 30
)

// ErrSymmetry is matched by every error about charges, sectors and directions.
var ErrSymmetry = errors.New("symmetry mismatch")

// A Factor is U(1) if its Modulus is 0, and otherwise Z_n.
type Factor struct {
	Name      string
	Modulus   int
	Fermionic bool
}

// A Group is a product of factors. Equal groups compare equal.
type Group struct {
	factors [MaxFactors]Factor
	count   int
}

// A Charge has a number for each factor of a group. Those of U(1) wrap, which loses no allowed block.
type Charge [MaxFactors]int32

// NewGroup returns the product of the factors.
func NewGroup(factors []Factor) (g Group, err error) {
	if len(factors) > MaxFactors {
		return g, fmt.Errorf("a group can have %d factors, not %d", MaxFactors, len(factors))
	}
	for k, f := range factors {
		switch {
		case f.Name == "" || slices.ContainsFunc(factors[:k], func(e Factor) bool { return e.Name == f.Name }):
			return g, fmt.Errorf("each factor of a group needs a name of its own, not %q", f.Name)
		case f.Modulus < 0 || f.Modulus == 1 || f.Modulus > MaxCharge:
			return g, fmt.Errorf("the modulus of %s is %d; it must be from 2 to %d, or 0 for U(1)", f.Name, f.Modulus, MaxCharge)
		case f.Fermionic && f.Modulus%2 == 1:
			return g, fmt.Errorf("%s cannot count fermions, since its modulus %d is odd", f.Name, f.Modulus)
		}
	}
	g.count = copy(g.factors[:], factors)
	return g, nil
}

// Factors returns the factors, which must not be changed.
func (g *Group) Factors() []Factor { return g.factors[:g.count] }

// Charge returns the charge with the given numbers, or zero if there are none.
func (g *Group) Charge(numbers []int) (q Charge, err error) {
	if len(numbers) != 0 && len(numbers) != g.count {
		return q, fmt.Errorf("%w: the charge %v does not have one number for each factor of %v", ErrSymmetry, numbers, g)
	}
	for k, x := range numbers {
		if x < -MaxCharge || x > MaxCharge {
			return q, fmt.Errorf("the charge %d is over the limit of %d", x, MaxCharge)
		}
		if n := g.factors[k].Modulus; n > 0 {
			x = (x%n + n) % n
		}
		q[k] = int32(x)
	}
	return q, nil
}

// Numbers undoes [Group.Charge].
func (g *Group) Numbers(q Charge) []int {
	numbers := make([]int, g.count)
	for k := range numbers {
		numbers[k] = int(q[k])
	}
	return numbers
}

// Add returns p + q.
func (g *Group) Add(p, q Charge) Charge {
	for k := range g.count {
		p[k] += q[k]
		if n := int32(g.factors[k].Modulus); n > 0 && p[k] >= n {
			p[k] -= n
		}
	}
	return p
}

// Neg returns -q.
func (g *Group) Neg(q Charge) Charge {
	for k := range g.count {
		if q[k] != 0 {
			q[k] = int32(g.factors[k].Modulus) - q[k]
		}
	}
	return q
}

// IsGraded reports whether any factor counts fermions.
func (g *Group) IsGraded() bool {
	return slices.ContainsFunc(g.Factors(), func(f Factor) bool { return f.Fermionic })
}

// IsOdd reports whether q stands for an odd number of fermions.
func (g *Group) IsOdd(q Charge) (odd bool) {
	for k, f := range g.Factors() {
		odd = odd != (f.Fermionic && q[k]&1 != 0)
	}
	return odd
}

// Format returns a charge with its names, as in "N=2,Sz=0".
func (g *Group) Format(q Charge) string {
	var parts []string
	for k, f := range g.Factors() {
		parts = append(parts, fmt.Sprint(f.Name, "=", q[k]))
	}
	return strings.Join(parts, ",")
}

func (g *Group) String() string {
	var parts []string
	for _, f := range g.Factors() {
		kind := "U(1)"
		if f.Modulus > 0 {
			kind = fmt.Sprint("Z", f.Modulus)
		}
		if f.Fermionic {
			kind = "fermionic " + kind
		}
		parts = append(parts, kind+" "+f.Name)
	}
	if parts == nil {
		return "the trivial group"
	}
	return strings.Join(parts, " × ")
}
