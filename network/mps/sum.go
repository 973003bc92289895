package mps

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/internal/persistent"
	"github.com/tfx/tfx/tensor"
)

// Sum is a sum of products of operators, such as a Hamiltonian. The zero Sum has no terms.
// A copy of a Sum is a separate one.
type Sum struct{ terms persistent.List[term] }

// Add adds coefficient times a product of operators, in the order given.
func (s *Sum) Add(coefficient complex128, factors ...SiteOperator) {
	// Whatever takes a nil Sum refuses it.
	if s != nil {
		s.terms = s.terms.Append(term{coefficient, slices.Clone(factors)})
	}
}

// AddWithConjugate adds a term as [Sum.Add] does, and then its Hermitian conjugate.
func (s *Sum) AddWithConjugate(coefficient complex128, factors ...SiteOperator) {
	s.Add(coefficient, factors...)
	adjoints := lists.Map(factors, SiteOperator.adjoint)
	slices.Reverse(adjoints)
	s.Add(cmplx.Conj(coefficient), adjoints...)
}

// AddProduct adds coefficient times the product of other sums, in the order given. With one, it adds a multiple of it.
func (s *Sum) AddProduct(coefficient complex128, sums ...Sum) {
	terms := []term{{coefficient: coefficient}}
	for _, sum := range sums {
		var longer []term
		others := sum.terms.Slice()
		if len(terms)*len(others) > maxTerms {
			s.Add(1, SiteOperator{err: fmt.Errorf("%w: a product of sums has over %d terms", tensor.ErrShape, maxTerms)})
			return
		}
		for _, t := range terms {
			for _, u := range others {
				longer = append(longer, term{t.coefficient * u.coefficient, slices.Concat(t.factors, u.factors)})
			}
		}
		terms = longer
	}
	for _, t := range terms {
		s.Add(t.coefficient, t.factors...)
	}
}

// maxTerms bounds those of a product of sums.
const maxTerms = 1 << 22

// on returns the sum as products that all add one charge and have one parity. Each has a factor.
func (s *Sum) on(sites []network.Index) (products []product, err error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	if s == nil {
		return nil, errEmpty
	}
	if err := checkMemory(len(sites), tensor.Complex128, func(j int) []int { return []int{sites[j].Dim(), sites[j].Dim()} }); err != nil {
		return nil, err
	}
	terms, b := s.terms.Slice(), newBases(sites)
	for k, t := range terms {
		if isBad(t.coefficient) {
			return nil, fmt.Errorf("mps: term %d has the coefficient %v", k, t.coefficient)
		}
		if len(t.factors) == 0 {
			t.factors = []SiteOperator{{op: identity(sites[0].Dim())}}
		}
		ordered, err := b.order(t)
		for i := 0; i < len(ordered) && err == nil && t.coefficient != 0; i++ {
			var parts []product
			ordered[i].term = k
			parts, err = ordered[i].expand(b.byCharge)
			products = append(products, lists.Map(parts, product.rephased)...)
		}
		if err != nil {
			return nil, fmt.Errorf("%w, in term %d", err, k)
		}
	}
	return conserving(products, terms, b.at(0).group)
}

// rephased returns the product with the sign and any factor of i of each operator moved to
// the coefficient. So Sy·Sy is real, and has the same parts as Sx·Sx.
func (p product) rephased() product {
	for k, f := range p.factors {
		phase := complex(1, 0)
		if !f.op.any(func(x complex128) bool { return real(x) != 0 }) {
			phase = 1i
		}
		if real(f.op.pivot()*cmplx.Conj(phase)) < 0 {
			phase = -phase
		}
		if phase != 1 {
			p.factors[k].op, p.coefficient = f.op.Scale(cmplx.Conj(phase)), p.coefficient*phase
		}
	}
	return p
}

// conserving returns the products less those that cancel, if some differ in charge or parity. It
// fails if those that are left still do.
func conserving(products []product, terms []term, g *abelian.Group) ([]product, error) {
	type change struct {
		charge abelian.Charge
		odd    bool
	}
	of := func(p product) change { return change{p.charge(g), p.isOdd()} }
	if !slices.ContainsFunc(products, func(p product) bool { return of(p) != change{} }) {
		return products, nil
	}
	sums, sizes := map[string]complex128{}, map[string]float64{}
	for _, p := range products {
		if of(p) != (change{}) {
			key, weight := p.direction()
			sums[key], sizes[key] = sums[key]+weight, max(sizes[key], cmplx.Abs(weight))
		}
	}
	products = slices.DeleteFunc(products, func(p product) bool {
		if of(p) == (change{}) {
			return false
		}
		key, _ := p.direction()
		return cmplx.Abs(sums[key]) <= rankFloor*sizes[key]
	})
	var want change
	if !slices.ContainsFunc(products, func(p product) bool { return of(p) == want }) && len(products) > 0 {
		want = of(products[0])
	}
	for _, p := range products {
		if got := of(p); got.charge != want.charge {
			return nil, fmt.Errorf("mps: %w: term %d, %v, breaks the symmetry: it adds the charge %s where the rest adds %s; conserve less, or leave it out",
				network.ErrSymmetry, p.term, terms[p.term], g.Format(got.charge), g.Format(want.charge))
		} else if got.odd != want.odd {
			return nil, fmt.Errorf("mps: %w: term %d, %v, has an odd number of fermionic operators where the rest has an even one, or the reverse",
				network.ErrSymmetry, p.term, terms[p.term])
		}
	}
	return products, nil
}

// direction returns a key that all multiples of the product share, and which multiple it is.
func (p product) direction() (key string, weight complex128) {
	var text []byte
	weight = p.coefficient
	for _, f := range p.factors {
		pivot := f.op.pivot()
		text, weight = fmt.Append(text, ";", f.site), weight*pivot
		for _, row := range f.op {
			for _, x := range row {
				x /= pivot
				text = fmt.Append(text, ",", math.Round(real(x)*1e13)+0, math.Round(imag(x)*1e13)+0)
			}
		}
	}
	return string(text), weight
}

// MPO returns the sum as an operator on the given sites: in float64 if it is real, and
// otherwise in complex128. It is exact but for rounding. A bond's size is 2, plus the rank
// of the coefficients of the terms that cross it, as a matrix from their left parts to their right.
//
// On sites from [Chain], it has the signs of fermions. If those conserve charges, it is symmetric, and
// every term must add the same charge, apart from pieces that cancel, as those of Sx·Sx and Sy·Sy do.
func (s *Sum) MPO(sites []network.Index) (*MPO, error) {
	products, err := s.on(sites)
	if err != nil {
		return nil, err
	}
	a := newAutomaton(newBases(sites), products)
	transitions, bonds := make([][]transition, len(sites)), slices.Repeat([]int{firstPartial}, len(sites)+1)
	for j := range sites {
		if transitions[j], bonds[j+1], err = a.read(j); err != nil {
			return nil, err
		}
	}
	shape := func(j int) []int { return []int{bonds[j], sites[j].Dim(), sites[j].Dim(), bonds[j+1]} }
	if err := checkMemory(len(sites), tensor.Complex128, shape); err != nil {
		return nil, err
	}
	cores := make([]value, len(sites))
	for j := range cores {
		cores[j] = a.core(transitions[j], shape(j))
	}
	cores[0] = cores[0].Slice(0, initial, initial+1, 1)
	cores[len(cores)-1] = cores[len(cores)-1].Slice(3, final, final+1, 1)
	return NewMPO(sites, cores)
}
