package mps

import (
	"fmt"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
)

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
	c := correlator{meter: meter, matrix: make([][]complex128, n)}
	parts, parities := make([][2][]factor, n), map[bool]bool{}
	for j := range n {
		c.matrix[j] = make([]complex128, n)
		if c.matrix[j][j], err = meter.expectTerm(a.On(j), b.On(j)); err != nil {
			return nil, err
		}
		for k, op := range []Operator{a, b} {
			parts[j][k], _ = meter.parts(op.On(j))
			for _, f := range parts[j][k] {
				parities[f.odd] = true
			}
		}
	}
	meter.focus(0, 0)
	// The product of an even part and an odd one has a string from the left end.
	for k := range len(parities) {
		c.open = append(c.open, opening{branch: branch{env: meter.edge(0, true)}, operator: neither, strung: k == 1})
	}
	// If b is the adjoint of a, the matrix is Hermitian, and half of it is enough.
	isHermitian := slices.EqualFunc(a.Adjoint(), b, slices.Equal)
	for j := range n {
		if err := c.close(j, parts[j]); err != nil {
			return nil, err
		}
		for i := 0; i < j && isHermitian; i++ {
			c.matrix[j][i] = cmplx.Conj(c.matrix[i][j])
		}
		if isHermitian {
			parts[j][1] = nil
		}
		c.advance(j, parts[j])
	}
	return c.matrix, nil
}

// parts returns those of an operator that each have one parity and add one charge.
func (b bases) parts(op SiteOperator) (parts []factor, err error) {
	products, err := b.order(term{1, []SiteOperator{op}})
	for _, p := range products {
		parts = append(parts, b.byCharge(p.factors[0])...)
	}
	return parts, err
}

// A correlator fills in a matrix of correlations from left to right, with the center of the state on site 0.
type correlator struct {
	meter
	matrix [][]complex128
	open   []opening
}

// An opening is the sites so far, with a part of one of the two operators on one of them, or of neither.
type opening struct {
	branch
	site, operator int
	// odd is the parity of that part, and strung that of what is to follow.
	odd, strung bool
}

const neither = -1

// close adds the correlations whose later operator is on site j.
func (c *correlator) close(j int, parts [2][]factor) error {
	bra := c.cores[j].Conj().Prime(c.bonds[j])
	for k := range parts {
		for _, f := range parts[k] {
			end := c.applied(f).Mul(bra)
			for _, o := range c.open {
				if o.operator != 1-k || o.strung != f.odd || c.at(j).group.Add(o.charge, f.charge) != (abelian.Charge{}) {
					continue
				}
				x, err := o.env.Mul(end).Item()
				switch {
				case err != nil:
					return err
				case k == 1:
					c.matrix[o.site][j] += x
				case o.odd && f.odd:
					c.matrix[j][o.site] -= x
				default:
					c.matrix[j][o.site] += x
				}
			}
		}
	}
	return nil
}

// advance carries the openings through site j, and adds those that begin there.
func (c *correlator) advance(j int, parts [2][]factor) {
	bra, kets := c.transferBra(j), map[bool]*network.Tensor{false: c.cores[j], true: c.passing(j, true)}
	carried := sideBySide(bra, len(c.open), func(i int) *network.Tensor { return network.Contract(c.open[i].env, kets[c.open[i].strung], bra) })
	for i, o := range c.open {
		for k := 0; k < len(parts) && o.operator == neither; k++ {
			for _, f := range parts[k] {
				strung := o.strung != f.odd
				if strung {
					f.op = f.op.Mul(c.at(j).string())
				}
				c.open = append(c.open, opening{branch{f.charge, network.Contract(o.env, c.applied(f), bra)}, j, k, f.odd, strung})
			}
		}
		c.open[i].env = carried[i]
	}
}
