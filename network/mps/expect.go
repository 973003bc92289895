package mps

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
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

// Correlations returns the matrix of Expect(a.On(i), b.On(j)), from one pass along the chain.
func (m *MPS) Correlations(a, b Operator) ([][]complex128, error) {
	meter, err := m.meter()
	if err != nil {
		return nil, err
	}
	n := len(m.sites)
	if err := hostmem.Check(16 * float64(n) * float64(n)); err != nil {
		return nil, fmt.Errorf("mps: %w", err)
	}
	c := make([][]complex128, n)
	// An opening is one operator on an earlier site, carried to the present one.
	type opening struct {
		branch
		site, operator int
		odd            bool
	}
	var open []opening
	meter.focus(0, 0)
	left := meter.edge(0, true)
	for j := range n {
		c[j] = make([]complex128, n)
		var parts [2][]factor
		for k, op := range []Operator{a, b} {
			products, err := meter.order(term{1, []SiteOperator{op.On(j)}})
			if err != nil {
				return nil, err
			}
			for _, p := range products {
				parts[k] = append(parts[k], meter.byCharge(p.factors[0])...)
			}
		}
		bra := meter.transferBra(j)
		// With right isometries after this site, a closing is all that follows.
		closing := func(f factor) *network.Tensor {
			return meter.applied(f).Mul(bra.Replace(meter.bonds[j+1].Prime(), meter.bonds[j+1]))
		}
		for k, own := range parts {
			for _, f := range own {
				var end *network.Tensor
				for _, o := range open {
					if o.operator == k || o.odd != f.odd || meter.at(j).group.Add(o.charge, f.charge) != (abelian.Charge{}) {
						continue
					}
					if end == nil {
						end = closing(f)
					}
					x, err := o.env.Mul(end).Item()
					switch {
					case err != nil:
						return nil, err
					case k == 1:
						c[o.site][j] += x
					case o.odd:
						c[j][o.site] -= x
					default:
						c[j][o.site] += x
					}
				}
			}
		}
		kets := map[bool]*network.Tensor{false: meter.cores[j], true: meter.passing(j, true)}
		for k := range open {
			open[k].env = network.Contract(open[k].env, kets[open[k].odd], bra)
		}
		for k, own := range parts {
			for _, f := range own {
				if f.odd {
					f.op = f.op.Mul(meter.at(j).string())
				}
				open = append(open, opening{branch{f.charge, network.Contract(left, meter.applied(f), bra)}, j, k, f.odd})
			}
		}
		left = network.Contract(left, meter.cores[j], bra)
	}
	for j := range c {
		if c[j][j], err = meter.expectTerm(a.On(j), b.On(j)); err != nil {
			return nil, err
		}
	}
	return c, nil
}
