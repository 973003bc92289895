package mps

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Overlap returns the scalar ⟨bra|ket⟩. It overflows or underflows only if that does.
func Overlap(bra, ket *MPS) *graph.Value {
	var taken scale
	return taken.restore(overlap(bra, ket, &taken))
}

// OverlapScaled returns ⟨bra|ket⟩ as mantissa * 2^exponent, which has no limit of range. The
// exponent is an int64 scalar, and derivatives pass through the mantissa alone.
func OverlapScaled(bra, ket *MPS) (mantissa, exponent *graph.Value) {
	taken := scale{graph.Scalar(0)}
	if mantissa = taken.take(overlap(bra, ket, &taken)); mantissa.Err() != nil {
		return mantissa, mantissa
	}
	return mantissa, taken.exponent
}

// transferBra returns the bra of a core for a product with no operator: its bonds are primed,
// and its site is not.
func (m *MPS) transferBra(j int) *network.Tensor { return m.cores[j].Conj().Prime(m.bonds[j : j+2]...) }

func overlap(bra, ket *MPS, taken *scale) value {
	if err := bra.orEmpty().matches(ket.orEmpty()); err != nil {
		return graph.Fail("overlap", err)
	}
	return taken.transfer(unit(ket.bonds[0], bra.bonds[0].Prime()), len(ket.cores), func(j int) []*network.Tensor {
		return []*network.Tensor{ket.cores[j], bra.transferBra(j)}
	})
}

// Sandwich returns the scalar ⟨bra|op|ket⟩. It overflows or underflows only if that does.
func Sandwich(bra *MPS, op *MPO, ket *MPS) *graph.Value {
	e, err := NewEnvironments(bra, op, ket)
	if err != nil {
		return graph.Fail("sandwich", err)
	}
	var taken scale
	return taken.restore(taken.transfer(e.Left(0), len(ket.cores), e.column))
}

// Expect returns the expectation value of a product of operators in the eager state,
// which need not be normalized.
func (m *MPS) Expect(factors ...SiteOperator) (complex128, error) {
	m, err := m.Normalized()
	if err != nil {
		return 0, err
	}
	product, err := combine(m.sites, factors)
	if err != nil || len(product) == 0 {
		return 1, err
	}
	first, last := product[0].site, product[len(product)-1].site
	m.focus(first, last)
	return graph.Item[complex128](m.expect(product))
}

// expect contracts a sorted product, outside whose sites the cores are isometries.
func (m *MPS) expect(product []SiteOperator) value {
	first, last := product[0].site, product[len(product)-1].site
	left, right := m.bonds[first], m.bonds[last+1]
	env := network.Delta(tensor.Bool, left, left.Prime())
	var taken scale
	for j := first; j <= last; j++ {
		ket := m.cores[j]
		if site := m.sites[j]; product[0].site == j {
			ket, product = product[0].op.tensor(site.Prime(), site).Mul(ket).Replace(site.Prime(), site), product[1:]
		}
		env = taken.contract(env, ket, m.transferBra(j))
	}
	return taken.restore(env.Mul(network.Delta(tensor.Bool, right, right.Prime())).Value())
}

// Profile is like [MPS.Expect] for an operator on each site in turn.
func (m *MPS) Profile(op Operator) ([]complex128, error) {
	m, err := m.Normalized()
	if err != nil {
		return nil, err
	}
	profile := make([]complex128, len(m.sites))
	for j := range profile {
		product, err := combine(m.sites, []SiteOperator{op.On(j)})
		if err == nil {
			m.focus(j, j)
			profile[j], err = graph.Item[complex128](m.expect(product))
		}
		if err != nil {
			return nil, err
		}
	}
	return profile, nil
}

// Schmidt returns the Schmidt values of the eager state across a bond, in descending
// order. Their squares sum to 1.
func (m *MPS) Schmidt(bond int) ([]float64, error) {
	m, err := m.Normalized()
	if err != nil {
		return nil, err
	}
	if bond < 0 || bond >= len(m.sites)-1 {
		return nil, fmt.Errorf("mps: %w: there is no bond %d between %d sites", tensor.ErrIndex, bond, len(m.sites))
	}
	m.focus(bond, bond)
	f := m.cores[bond].SVD(linalg.Truncation{}, m.bonds[bond], m.sites[bond])
	return graph.RowMajor[float64](f.Spectrum.Value())
}

// Entropy returns the von Neumann entropy across a bond, with the natural logarithm.
func (m *MPS) Entropy(bond int) (entropy float64, err error) {
	values, err := m.Schmidt(bond)
	for _, s := range values {
		if p := s * s; p > 0 {
			entropy -= p * math.Log(p)
		}
	}
	return entropy, err
}
