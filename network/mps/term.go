package mps

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/tensor"
)

// maxProducts bounds those into which one term is expanded, each of definite parity or charge.
const maxProducts = 1 << 16

// A term is a multiple of a product of operators, as the user wrote it.
type term struct {
	coefficient complex128
	factors     []SiteOperator
}

func (t term) String() string {
	parts := []string{fmt.Sprint(t.coefficient)}
	if !isComplex(t.coefficient) {
		parts[0] = fmt.Sprint(real(t.coefficient))
	}
	for _, f := range t.factors[:min(len(t.factors), 8)] {
		parts = append(parts, fmt.Sprintf("%s[%d]", cmp.Or(f.name, "op"), f.site))
	}
	if len(t.factors) > 8 {
		parts = append(parts, "...")
	}
	return strings.Join(parts, " ")
}

// A product has matrices that commute, on distinct sites in order. A site that has none carries
// a Jordan-Wigner string if an odd number of the later ones are odd.
type product struct {
	coefficient complex128
	factors     []factor
	term        int // the number of the term that it is part of
}

type factor struct {
	site   int
	op     Operator
	odd    bool
	charge abelian.Charge // that op adds, once the product is split by charge
}

func (p product) isOdd() (odd bool) {
	for _, f := range p.factors {
		odd = odd != f.odd
	}
	return odd
}

func (p product) charge(g *abelian.Group) (total abelian.Charge) {
	for _, f := range p.factors {
		total = g.Add(total, f.charge)
	}
	return total
}

// bases finds the basis of each site when it is first needed.
type bases struct {
	sites []network.Index
	known map[int]basis
}

func newBases(sites []network.Index) bases { return bases{sites, map[int]basis{}} }

func (b bases) at(j int) basis {
	found, known := b.known[j]
	if !known {
		found = basisOf(b.sites[j])
		b.known[j] = found
	}
	return found
}

func (b bases) check(f SiteOperator) error {
	if f.site < 0 || f.site >= len(b.sites) {
		return fmt.Errorf("mps: %w: an operator is on site %d, but the sites are 0 to %d", tensor.ErrIndex, f.site, len(b.sites)-1)
	}
	err := cmp.Or(f.err, f.op.check(b.sites[f.site].Dim()))
	if err == nil && f.name != "" && f.parity != b.at(f.site).parity {
		err = fmt.Errorf("%w: %s is for a site with other fermions; make the sites with Chain, from its Site", tensor.ErrIndex, f.name)
	}
	if err != nil {
		return fmt.Errorf("mps: an operator on site %d: %w", f.site, err)
	}
	return nil
}

// order checks a term, and returns it as products in which each factor is even or odd.
func (b bases) order(t term) ([]product, error) {
	whole := product{coefficient: t.coefficient}
	for _, f := range t.factors {
		if err := b.check(f); err != nil {
			return nil, err
		}
		whole.factors = append(whole.factors, factor{site: f.site, op: f.op})
	}
	products, err := whole.expand(func(f factor) []factor {
		own := b.at(f.site)
		return f.split(func(part *factor, row, col int) { part.odd = own.isOdd(row) != own.isOdd(col) })
	})
	for k := range products {
		b.commute(&products[k])
	}
	return products, err
}

// commute sorts the factors by site, joins those on one site, and gives each the string of the later ones.
func (b bases) commute(p *product) {
	for k, f := range p.factors {
		for j := 0; j < k && f.odd; j++ {
			if p.factors[j].odd && p.factors[j].site > f.site {
				p.coefficient = -p.coefficient
			}
		}
	}
	slices.SortStableFunc(p.factors, func(f, g factor) int { return cmp.Compare(f.site, g.site) })
	joined := p.factors[:0]
	for _, f := range p.factors {
		if n := len(joined); n > 0 && joined[n-1].site == f.site {
			joined[n-1].op, joined[n-1].odd = joined[n-1].op.Mul(f.op), joined[n-1].odd != f.odd
		} else {
			joined = append(joined, f)
		}
	}
	p.factors = joined
	later := false
	for k, f := range slices.Backward(joined) {
		if own := b.at(f.site); later && own.parity != "" {
			joined[k].op = f.op.Mul(own.string())
		}
		later = later != f.odd
	}
}

// byCharge returns the parts of a factor that each add one charge.
func (b bases) byCharge(f factor) []factor {
	own := b.at(f.site)
	return f.split(func(part *factor, row, col int) {
		part.charge = own.group.Add(own.charges[row], own.group.Neg(own.charges[col]))
	})
}

// split returns the parts of a factor whose elements, other than zero, are labelled alike.
func (f factor) split(label func(part *factor, row, col int)) (parts []factor) {
	each := func(visit func(part, row, col int)) {
		for i, row := range f.op {
			for j, x := range row {
				if own := f; x != 0 {
					label(&own, i, j)
					k := slices.IndexFunc(parts, func(p factor) bool { return p.odd == own.odd && p.charge == own.charge })
					if k < 0 {
						k, parts = len(parts), append(parts, own)
					}
					visit(k, i, j)
				}
			}
		}
	}
	if each(func(_, _, _ int) {}); len(parts) > 1 {
		for k := range parts {
			parts[k].op = zero(len(f.op))
		}
		each(func(k, i, j int) { parts[k].op[i][j] = f.op[i][j] })
	}
	return parts
}

// expand returns the products that take one of the parts of each factor.
func (p product) expand(parts func(factor) []factor) ([]product, error) {
	choices, count := lists.Map(p.factors, parts), 1
	for _, c := range choices {
		count = min(count*len(c), maxProducts+1)
	}
	if count > maxProducts {
		return nil, fmt.Errorf("mps: %w: a term is a sum of over %d products of definite charge and parity", tensor.ErrShape, maxProducts)
	}
	products := make([]product, count)
	for n := range products {
		rest := n
		products[n] = product{p.coefficient, lists.Map(choices, func(c []factor) factor {
			f := c[rest%len(c)]
			rest /= len(c)
			return f
		}), p.term}
	}
	return products, nil
}
