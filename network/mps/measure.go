package mps

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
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

// transfer adds a site to an environment, whose axes are the bonds of the ket and the bra.
var transfer = contraction("aA,asb,AsB->bB")

func overlap(bra, ket *MPS, taken *scale) value {
	if err := bra.orEmpty().matches(ket.orEmpty()); err != nil {
		return graph.Fail("overlap", err)
	}
	env := ones(2)
	for j, core := range ket.cores {
		env = taken.times(transfer, env, core, bra.cores[j].Conj())
	}
	return env.Reshape()
}

// Sandwich returns the scalar ⟨bra|op|ket⟩. It overflows or underflows only if that does.
func Sandwich(bra *MPS, op *MPO, ket *MPS) *graph.Value {
	if err := cmp.Or(bra.orEmpty().matches(op.orEmpty()), ket.orEmpty().matches(op.orEmpty())); err != nil {
		return graph.Fail("sandwich", err)
	}
	var taken scale
	grow := func(f ...value) value { return growLeft(f[0], f[1], f[2], f[3]) }
	env := ones(3)
	for j, core := range ket.cores {
		env = taken.times(grow, env, bra.cores[j], op.cores[j], core)
	}
	return taken.restore(env.Reshape())
}

// growLeft adds a site to an environment, whose axes are the bonds of the ket, the
// operator and the bra.
func growLeft(env, bra, op, ket value) value {
	return einsum.Apply("awA,asb,wSsx,ASB->bxB", env, ket, op, bra.Conj())
}

func growRight(env, bra, op, ket value) value {
	return einsum.Apply("bxB,asb,wSsx,ASB->awA", env, ket, op, bra.Conj())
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
	env := graph.Scalar(true).BroadcastInDim([]int{size(m.cores[first], 0)}, nil).EmbedDiag(0, 1)
	var taken scale
	for j := first; j <= last; j++ {
		ket := m.cores[j]
		if product[0].site == j {
			ket, product = einsum.Apply("Ss,asb->aSb", product[0].op.value(), ket), product[1:]
		}
		env = taken.times(transfer, env, ket, m.cores[j].Conj())
	}
	return taken.restore(einsum.Apply("aa", env))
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
	_, s, _ := linalg.SVD(m.cores[bond].Reshape(-1, size(m.cores[bond], 2)))
	return graph.RowMajor[float64](s)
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
