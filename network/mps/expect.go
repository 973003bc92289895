package mps

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/tensor"
)

// A meter measures products of operators in a normalized state, whose center it moves.
type meter struct {
	*MPS
	bases
}

func (m *MPS) meter() (meter, error) {
	m, err := m.Normalized()
	if err != nil {
		return meter{}, err
	}
	return meter{m, newBases(m.sites)}, nil
}

// applied returns core j times a factor that adds one charge.
func (m meter) applied(f factor) *network.Tensor {
	site := m.MPS.sites[f.site]
	op := f.op.tensor(site.Prime(), site).Symmetric(m.at(f.site).group.Numbers(f.charge), site.Prime().Out(), site.In())
	return m.cores[f.site].Mul(op).Replace(site.Prime(), site)
}

// passing returns core j, under a Jordan-Wigner string if odd.
func (m meter) passing(j int, odd bool) *network.Tensor {
	if own := m.at(j); odd && own.parity != "" {
		return m.applied(factor{site: j, op: own.string()})
	}
	return m.cores[j]
}

// edge returns the identity on the bond before site j, as the environment on its left or its right.
func (m meter) edge(j int, left bool) *network.Tensor {
	if left {
		return network.Identity(tensor.Float32, m.bonds[j].Prime(), m.bonds[j])
	}
	return network.Identity(tensor.Float32, m.bonds[j], m.bonds[j].Prime())
}

// A branch is the part of a partial product that has added one charge.
type branch struct {
	charge abelian.Charge
	env    *network.Tensor
}

func (m meter) expect(p product) (complex128, error) {
	if len(p.factors) == 0 {
		return p.coefficient, nil
	}
	first, last, odd := p.factors[0].site, p.factors[len(p.factors)-1].site, p.isOdd()
	if odd {
		first = 0
	}
	m.focus(first, last)
	branches, group := []branch{{env: m.edge(first, true)}}, m.at(0).group
	var taken scale
	for j, rest := first, p.factors; j <= last; j++ {
		parts, kets := []factor{{}}, []*network.Tensor{nil}
		if rest[0].site == j {
			parts, kets, odd, rest = m.byCharge(rest[0]), nil, odd != rest[0].odd, rest[1:]
			for _, f := range parts {
				kets = append(kets, m.applied(f))
			}
		} else {
			kets[0] = m.passing(j, odd)
		}
		// Several branches would need one scale between them, and are those of bounded operators in practice.
		own := &taken
		if len(branches)*len(parts) > 1 {
			own = nil
		}
		var next []branch
		for _, b := range branches {
			for k, f := range parts {
				grown := branch{group.Add(b.charge, f.charge), own.contract(b.env, kets[k], m.transferBra(j))}
				if same := slices.IndexFunc(next, func(b branch) bool { return b.charge == grown.charge }); same >= 0 {
					next[same].env = next[same].env.Add(grown.env)
				} else {
					next = append(next, grown)
				}
			}
		}
		branches = next
	}
	neutral := slices.IndexFunc(branches, func(b branch) bool { return b.charge == abelian.Charge{} })
	if neutral < 0 {
		return 0, nil
	}
	x, err := graph.Item[complex128](taken.restore(branches[neutral].env.Mul(m.edge(last+1, false)).Value()))
	if p.coefficient == 1 {
		return x, err
	}
	return p.coefficient * x, err
}

func (m meter) expectTerm(factors ...SiteOperator) (sum complex128, err error) {
	products, err := m.order(term{1, factors})
	for k := 0; k < len(products) && err == nil; k++ {
		var x complex128
		x, err = m.expect(products[k])
		sum += x
	}
	return sum, err
}

// Expect returns the expectation value of a product of operators in the eager state,
// which need not be normalized. On sites from [Chain], it has the signs of fermions.
func (m *MPS) Expect(factors ...SiteOperator) (complex128, error) {
	meter, err := m.meter()
	if err != nil {
		return 0, err
	}
	return meter.expectTerm(factors...)
}

// Profile is like [MPS.Expect] for an operator on each site in turn.
func (m *MPS) Profile(op Operator) ([]complex128, error) {
	meter, err := m.meter()
	if err != nil {
		return nil, err
	}
	profile := make([]complex128, len(m.sites))
	for j := range profile {
		if profile[j], err = meter.expectTerm(op.On(j)); err != nil {
			return nil, err
		}
	}
	return profile, nil
}
