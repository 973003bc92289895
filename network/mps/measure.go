package mps

import (
	"cmp"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/symmetry"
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
	return taken.transfer(unit(ket.bonds[0].In(), bra.bonds[0].Prime().Out()), len(ket.cores), func(j int) []*network.Tensor {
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
	s, err := m.spectrum(bond)
	return s.Values, err
}

// A Spectrum is the entanglement across one bond.
type Spectrum struct {
	// Values are the Schmidt values, in descending order. Their squares sum to 1.
	Values []float64
	// Charges has, for each value, the charge of the sites on the left. It is nil for dense sites.
	Charges []symmetry.Charge

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Entropy returns the von Neumann entropy, with the natural logarithm.
func (s Spectrum) Entropy() (entropy float64) {
	for _, x := range s.Values {
		if p := x * x; p > 0 {
			entropy -= p * math.Log(p)
		}
	}
	return entropy
}

// spectrum moves the center of a normalized state to the left of a bond.
func (m *MPS) spectrum(bond int) (Spectrum, error) {
	m.focus(bond, bond)
	return spectrumOf(m.cores[bond], m.bonds[bond], m.sites[bond])
}

// spectrumOf returns the entanglement between the given indices of a center and the rest.
func spectrumOf(center *network.Tensor, left ...network.Index) (s Spectrum, err error) {
	f := center.SVD(linalg.Truncation{}, left...)
	values, err := graph.RowMajor[float64](f.Spectrum.Value())
	order := ints.Range(len(values))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(values[j], values[i]) })
	if s.Values = lists.At(values, order); f.Bond.Space() != nil {
		s.Charges = lists.Map(lists.At(chargesOf(f.Bond), order), func(q abelian.Charge) symmetry.Charge { return spaceOf(f.Bond).Group().Numbers(q) })
	}
	return s, err
}

// Spectra returns the entanglement across every bond of the eager state, in one pass.
func (m *MPS) Spectra() ([]Spectrum, error) {
	m, err := m.Normalized()
	if err != nil {
		return nil, err
	}
	spectra := make([]Spectrum, len(m.sites)-1)
	for bond := range spectra {
		if spectra[bond], err = m.spectrum(bond); err != nil {
			return nil, err
		}
	}
	return spectra, nil
}

// Entropy returns the von Neumann entropy across a bond, with the natural logarithm.
func (m *MPS) Entropy(bond int) (entropy float64, err error) {
	values, err := m.Schmidt(bond)
	return Spectrum{Values: values}.Entropy(), err
}

// Variance returns ⟨h†h⟩ - |⟨h⟩|² in the eager state, which need not be normalized. It is zero for
// an eigenstate, to within a rounding error of the first term.
func (m *MPS) Variance(h *MPO) (float64, error) {
	if err := m.orEmpty().matches(h.orEmpty()); err != nil {
		return 0, err
	}
	m, err := m.Normalized()
	if err != nil {
		return 0, err
	}
	mean, err := graph.Item[complex128](Sandwich(m, h, m))
	if err != nil {
		return 0, err
	}
	var taken scale
	env := unit(m.bonds[0].In(), h.bonds[0].In(), h.bonds[0].Prime().Out(), m.bonds[0].Prime().Out())
	for j := range m.cores {
		env = taken.contract(append([]*network.Tensor{env}, h.squared(m, j)...)...)
	}
	square, err := graph.Item[complex128](taken.restore(env.Dense().Value().Reshape()))
	return max(real(square)-real(mean*cmplx.Conj(mean)), 0), err
}
