package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/persistent"
	"github.com/tfx/tfx/tensor"
)

// Sum is a sum of products of operators, such as a Hamiltonian. The zero Sum has no terms.
// A copy of a Sum is a separate one.
type Sum struct{ terms persistent.List[term] }

type term struct {
	coefficient complex128
	factors     []SiteOperator
}

// Add adds coefficient times a product of operators. Those on one site multiply in the
// order given.
func (s *Sum) Add(coefficient complex128, factors ...SiteOperator) {
	// Whatever takes a nil Sum refuses it.
	if s != nil {
		s.terms = s.terms.Append(term{coefficient, slices.Clone(factors)})
	}
}

// on returns the terms, each with one factor on each of its sites and at least one. An
// imaginary factor gives its i to the coefficient, so that a real sum has only real parts.
func (s *Sum) on(sites []network.Index) ([]term, error) {
	if err := checkSites(sites); err != nil {
		return nil, err
	}
	if s == nil {
		return nil, errEmpty
	}
	if err := checkMemory(len(sites), tensor.Complex128, func(j int) []int { return []int{sites[j].Dim(), sites[j].Dim()} }); err != nil {
		return nil, err
	}
	terms := s.terms.Slice()
	for k := range terms {
		t, err := &terms[k], error(nil)
		if t.factors, err = combine(sites, t.factors); err != nil {
			return nil, fmt.Errorf("%w, in term %d", err, k)
		} else if isBad(t.coefficient) {
			return nil, fmt.Errorf("mps: term %d has the coefficient %v", k, t.coefficient)
		}
		if len(t.factors) == 0 {
			t.factors = []SiteOperator{{0, identity(sites[0].Dim())}}
		}
		for i, f := range t.factors {
			if !f.op.any(func(x complex128) bool { return real(x) != 0 }) {
				t.factors[i].op, t.coefficient = f.op.scaled(-1i), 1i*t.coefficient
			}
		}
	}
	return terms, nil
}

// MPO returns the sum as an operator on the given sites: in float64 if it is real, and
// otherwise in complex128. It is exact but for rounding. A bond's size is 2, plus the rank
// of the coefficients of the terms that cross it, as a matrix from their left parts to their right.
func (s *Sum) MPO(sites []network.Index) (*MPO, error) {
	terms, err := s.on(sites)
	if err != nil {
		return nil, err
	}
	a := newAutomaton(sites, terms)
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
