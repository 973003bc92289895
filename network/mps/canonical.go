package mps

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// Canonical returns the same state with every core but one an isometry: those before the
// center from the left, and those after it from the right. So a center of 0 gives the
// right-canonical form, and the last site the left-canonical. The center holds the norm.
// If that is out of the dtype's range, Canonical fails, or for a traced state gives NaN.
func (m *MPS) Canonical(center int) (*MPS, error) {
	m, err := m.clone()
	if err != nil {
		return nil, err
	}
	if center < 0 || center >= len(m.sites) {
		return nil, fmt.Errorf("mps: %w: there is no site %d among %d", tensor.ErrIndex, center, len(m.sites))
	}
	var taken scale
	if m.focusScaled(center, center, &taken); taken.exponent == nil {
		return m.result()
	}
	core := taken.restore(m.cores[center])
	if ok := holds(m.cores[center], core); ok.IsTraced() {
		core = ok.Select(core, graph.Scalar(math.NaN()))
	} else if ok, err := graph.Item[bool](ok); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("mps: the norm of the state is out of the range of %v, so no core can hold it; call Normalized first", core.DType())
	}
	m.cores[center] = core
	return m.result()
}

// These take a matrix into the core on its right or on its left.
var intoRight, intoLeft = contraction("ab,bsc->asc"), contraction("asb,bc->asc")

// focus makes isometries of the cores outside a range of sites, in a normalized state.
func (m *MPS) focus(first, last int) { m.focusScaled(first, last, nil) }

// focusScaled is focus for a state of any norm, part of which it moves to the scale.
func (m *MPS) focusScaled(first, last int, taken *scale) {
	for ; m.first < first; m.first++ {
		j := m.first
		left, d := size(m.cores[j], 0), m.sites[j].Dim()
		q, r := linalg.QR(m.cores[j].Reshape(left*d, -1))
		m.cores[j], m.cores[j+1] = q.Reshape(left, d, -1), taken.times(intoRight, r, m.cores[j+1])
		m.last = max(m.last, j+1)
	}
	for ; m.last > last; m.last-- {
		j := m.last
		right, d := size(m.cores[j], 2), m.sites[j].Dim()
		l, q := linalg.LQ(m.cores[j].Reshape(-1, d*right))
		m.cores[j], m.cores[j-1] = q.Reshape(-1, d, right), taken.times(intoLeft, m.cores[j-1], l)
		m.first = min(m.first, j-1)
	}
}

// pair returns the product of the cores on a bond, having made the others isometries.
func (m *MPS) pair(bond int) value {
	m.focus(bond, bond+1)
	return einsum.Apply("asb,btc->astc", m.cores[bond], m.cores[bond+1])
}

// setPair replaces those cores by the factors of theta, and returns the discarded weight.
// The center goes to the right one or to the left, and is normalized.
func (m *MPS) setPair(bond int, theta value, truncation linalg.Truncation, rightwards bool) (float64, error) {
	left, right, d, e := size(theta, 0), size(theta, 3), m.sites[bond].Dim(), m.sites[bond+1].Dim()
	if m.first, truncation.Absorb = bond, linalg.AbsorbLeft; rightwards {
		m.first, truncation.Absorb = bond+1, linalg.AbsorbRight
	}
	s := split(theta.Reshape(left*d, e*right), truncation)
	m.cores[bond], m.cores[bond+1], m.last = s.Left.Reshape(left, d, -1), s.Right.Reshape(-1, e, right), m.first
	if err := m.normalize(); err != nil {
		return 0, err
	}
	return graph.Item[float64](s.Discarded)
}

// normalize scales the last core that is not an isometry to norm 1.
func (m *MPS) normalize() error {
	norm := linalg.Norm(m.cores[m.last])
	x, err := graph.Item[float64](norm)
	if err == nil && !(x > 0 && x < math.Inf(1)) {
		err = fmt.Errorf("mps: the state has the norm %v, and cannot be normalized", x)
	}
	m.cores[m.last] = m.cores[m.last].Div(norm)
	return err
}

// Normalized returns the eager state with norm 1.
func (m *MPS) Normalized() (*MPS, error) {
	m, err := m.clone()
	if err != nil {
		return nil, err
	}
	// The norm is taken out site by site, since that of a long chain may be out of range.
	for err = m.normalize(); err == nil && m.last > m.first; err = m.normalize() {
		m.focus(m.first, m.last-1)
	}
	if err != nil {
		return nil, err
	}
	return m.result()
}

// Compress returns the eager state with each bond truncated in turn, and the sum of the
// discarded weights. That bounds the squared distance between the two, over the squared
// norm of m. The truncation's Absorb is ignored. If it has no Floor and no Cutoff, it still
// drops the Schmidt values that are rounding errors.
func (m *MPS) Compress(truncation linalg.Truncation) (compressed *MPS, discarded float64, err error) {
	if m, err = m.clone(); err != nil {
		return nil, 0, err
	}
	var taken scale
	m.focusScaled(0, 0, &taken)
	truncation.Absorb = linalg.AbsorbRight
	for j, site := range m.sites[:len(m.sites)-1] {
		left := size(m.cores[j], 0)
		s := split(m.cores[j].Reshape(left*site.Dim(), -1), truncation)
		weight, err := graph.Item[float64](s.Discarded)
		if err != nil {
			return nil, 0, err
		}
		m.cores[j], m.cores[j+1] = s.Left.Reshape(left, site.Dim(), -1), taken.times(intoRight, s.Right, m.cores[j+1])
		m.first, m.last, discarded = j+1, j+1, discarded+weight
	}
	if err := m.absorb(taken); err != nil {
		return nil, 0, err
	}
	compressed, err = m.result()
	return compressed, discarded, err
}

// absorb multiplies the eager state by a scale. The center takes it if it can, and otherwise
// all the cores share it.
func (m *MPS) absorb(taken scale) error {
	if taken.exponent == nil {
		return nil
	}
	m.cores[m.last] = taken.take(m.cores[m.last])
	center := taken.restore(m.cores[m.last])
	if ok, err := graph.Item[bool](holds(m.cores[m.last], center)); err != nil || ok {
		m.cores[m.last] = center
		return err
	}
	exponent, err := graph.Item[int64](taken.exponent)
	for j, core := range m.cores {
		share := exponent / int64(len(m.cores)-j)
		m.cores[j], exponent = timesPowerOfTwo(core, graph.Scalar(int(share))), exponent-share
	}
	m.first, m.last = 0, len(m.cores)-1
	return err
}
