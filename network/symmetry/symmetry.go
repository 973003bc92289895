// Package symmetry describes conserved charges: the groups U(1), Z_n and their products, and
// spaces that are divided into sectors of one charge each. Package network makes indices
// of such spaces, and tensors that store only the blocks which the charges allow.
package symmetry

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/network/internal/abelian"
)

// ErrSymmetry is matched by every error about charges, sectors or directions that do not fit together.
var ErrSymmetry = abelian.ErrSymmetry

// A Factor is one conserved quantity.
type Factor struct {
	// Name is used in printing and in errors.
	Name string
	// Modulus is the n of Z_n, or 0 for U(1).
	Modulus int
	// Fermionic says that the charge counts fermions. The states in which the total of all such
	// charges is odd then anticommute.
	Fermionic bool

	_ struct{} // so that literals name their fields, and more can be added
}

// U1 returns a quantity that is conserved as an integer. Count half-integer spins in halves.
func U1(name string) Factor { return Factor{Name: name} }

// Z returns a quantity that is conserved modulo n.
func Z(n int, name string) Factor { return Factor{Name: name, Modulus: n} }

// Fermions returns f as a count of fermions.
func Fermions(f Factor) Factor {
	f.Fermionic = true
	return f
}

// A Group is the product of up to 6 factors, which have different names.
type Group []Factor

// A Charge has a number for each factor of a group, of magnitude up to 2³⁰. A nil Charge is zero.
type Charge []int

// A Sector is a run of Dim basis states that have one charge.
type Sector struct {
	Charge Charge
	Dim    int
}

// A Space is a list of sectors. It never changes, and equal spaces are the same pointer.
type Space abelian.Space

// NewSpace returns the space whose basis is that of each sector in turn. A charge may
// come more than once, so that the basis can be in any order, and a sector may be empty.
func NewSpace(g Group, sectors ...Sector) (*Space, error) {
	factors := make([]abelian.Factor, len(g))
	for k, f := range g {
		factors[k] = abelian.Factor{Name: f.Name, Modulus: f.Modulus, Fermionic: f.Fermionic}
	}
	group, err := abelian.NewGroup(factors)
	list := make([]abelian.Sector, len(sectors))
	for k := 0; k < len(sectors) && err == nil; k++ {
		list[k].Dim = sectors[k].Dim
		list[k].Charge, err = group.Charge(sectors[k].Charge)
	}
	var s *abelian.Space
	if err == nil {
		s, err = abelian.NewSpace(&group, list)
	}
	if err != nil {
		return nil, fmt.Errorf("symmetry: %w", err)
	}
	return (*Space)(s), nil
}

// FromCharges returns the space that has a basis state with each of the given charges, in that order.
func FromCharges(g Group, charges ...Charge) (*Space, error) {
	var sectors []Sector
	for k, q := range charges {
		if k == 0 || !slices.Equal(q, charges[k-1]) {
			sectors = append(sectors, Sector{Charge: q})
		}
		sectors[len(sectors)-1].Dim++
	}
	return NewSpace(g, sectors...)
}

// Group returns the group of the charges.
func (s *Space) Group() (g Group) {
	if a := (*abelian.Space)(s); a.IsValid() {
		for _, f := range a.Group().Factors() {
			g = append(g, Factor{Name: f.Name, Modulus: f.Modulus, Fermionic: f.Fermionic})
		}
	}
	return g
}

// Sectors returns the sectors in order. A charge under Z_n is from 0 to n-1.
func (s *Space) Sectors() (sectors []Sector) {
	if a := (*abelian.Space)(s); a.IsValid() {
		for _, sector := range a.Sectors() {
			sectors = append(sectors, Sector{a.Group().Numbers(sector.Charge), sector.Dim})
		}
	}
	return sectors
}

// Dim returns the number of basis states.
func (s *Space) Dim() int {
	if a := (*abelian.Space)(s); a.IsValid() {
		return a.Dim()
	}
	return 0
}

// String returns the charge and the size of each sector, as in "{Sz=1: 2; Sz=-1: 2}".
func (s *Space) String() string {
	if a := (*abelian.Space)(s); a.IsValid() {
		return a.String()
	}
	return "no sectors"
}
