package mps

import (
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
)

// This file changes the bonds of an infinite state.

// outsideLeft returns the part of t that the left isometry of site j does not reach, where t has the
// primed indices of that isometry's rows. outsideRight is its mirror image.
func (m *InfiniteMPS) outsideLeft(j int, t *network.Tensor) *network.Tensor {
	return outside(t, m.left[j].Prime().Replace(m.after[j].Prime(), m.after[j].Similar()))
}

func (m *InfiniteMPS) outsideRight(j int, t *network.Tensor) *network.Tensor {
	return outside(t, m.right[j].Replace(m.before[j], m.before[j].Similar()))
}

func outside(t, isometry *network.Tensor) *network.Tensor {
	return t.Sub(isometry.Mul(isometry.Conj().Mul(t)))
}

// missing returns the directions in which the Hamiltonian leads out of the bond after site j, up to count of
// them. They are new columns for the left isometry of j, and new rows for the right one of the next site.
// A little noise stands in for terms that reach further, and brings in every sector that the bond can have.
func (s surroundings) missing(j, count int, seed uint64) (f network.Factors, found bool) {
	const noise = 1e-5
	m, o, k := s.state, s.op, s.state.wrap(j+1)
	joint, opJoint := m.after[j].Similar(), o.after[j].Similar()
	left := renamed(network.Contract(s.left.sites[j], m.center(j), o.cores[j]), m.after[j], joint, o.after[j], opJoint)
	right := renamed(network.Contract(s.right.sites[k], m.right[k], o.cores[k]), m.before[k], joint, o.before[k], opJoint).Unprime()
	project := func(t *network.Tensor) *network.Tensor { return m.outsideRight(k, m.outsideLeft(j, t)) }
	pull := project(perturbed(normalized(project(left.Mul(right))), noise, seed))
	if size, err := magnitude(pull); err == nil && size < 1e-6*noise {
		return f, false
	}
	f = pull.SVD(linalg.Truncation{MaxRank: count, Floor: 1e-4 * noise}, m.before[j].Prime(), m.sites[j].Prime())
	f.Left = f.Left.Unprime()
	return f, true
}

// widened returns the same state with bonds of up to the given size, and at most twice their own.
// The new directions have no weight. This is the subspace expansion of Zauner-Stauber and others.
func (s surroundings) widened(size int, seed uint64) *InfiniteMPS {
	m := s.state.clone()
	n := len(m.sites)
	afters, befores := make([]*widening, n), make([]*widening, n)
	for j, bond := range m.after {
		if count := min(size-bond.Dim(), max(bond.Dim(), 3)); count > 0 {
			if f, found := s.missing(j, count, seed+uint64(j)); found {
				k := m.wrap(j + 1)
				afters[j], befores[k] = newWidening(bond, f.Bond, f.Left), newWidening(m.before[k], f.Bond, f.Right)
			}
		}
	}
	for j := range n {
		m.left[j], m.right[j] = befores[j].pad(afters[j].join(m.left[j])), afters[j].pad(befores[j].join(m.right[j]))
		m.centers[j] = afters[m.wrap(j-1)].pad(befores[j].pad(m.centers[j]))
		if befores[j] != nil {
			m.before[j] = befores[j].Index()
		}
		if afters[j] != nil {
			m.after[j] = afters[j].Index()
		}
	}
	return m
}

// A widening adds directions to an index. A nil one adds none.
type widening struct {
	network.IndexSum
	old, added network.Index
	directions *network.Tensor
}

func newWidening(old, added network.Index, directions *network.Tensor) *widening {
	return &widening{network.NewIndexSum(old, added, "bond"), old, added, directions}
}

// join returns an isometry with the directions added.
func (w *widening) join(t *network.Tensor) *network.Tensor {
	if w == nil {
		return t
	}
	return network.DirectSum(t, w.directions, w.IndexSum)
}

// pad returns t with zeros in their place.
func (w *widening) pad(t *network.Tensor) *network.Tensor {
	if w == nil || t.Err() != nil {
		return t
	}
	legs := t.Legs()
	legs[slices.Index(t.Indices(), w.old)].Index = w.added
	return network.DirectSum(t, network.Zeros(t.Stored().DType(), nil, legs...), w.IndexSum)
}

var errNothingLeft = fmt.Errorf("mps: VUMPS has %w: the sectors that fit in bonds of this size do not join up; raise BondDim", linalg.ErrNotConverged)

// truncated returns the state with only the Schmidt vectors that t keeps, and the largest weight that a bond lost.
// Keeping a multiplet whole does not take a bond under the size least.
func (m *InfiniteMPS) truncated(t linalg.Truncation, least int) (_ *InfiniteMPS, discarded float64, err error) {
	for isWhole := false; !isWhole; t = (linalg.Truncation{Floor: t.Floor}) {
		var lost float64
		if m, lost, err = m.inSchmidtBases(t, least); err != nil {
			return nil, 0, err
		}
		discarded = max(discarded, lost)
		if isWhole, err = m.hideDeadEnds(); err != nil {
			return nil, 0, err
		}
	}
	return m, discarded, m.check()
}

// inSchmidtBases is one pass of truncated.
func (m *InfiniteMPS) inSchmidtBases(t linalg.Truncation, least int) (_ *InfiniteMPS, discarded float64, err error) {
	n := len(m.sites)
	factors, bonds := make([]network.Factors, n), make([]network.Index, n)
	for j, center := range m.centers {
		own, rows := t, m.after[m.wrap(j-1)]
		if t.Degeneracy > 0 {
			own.MinRank = min(least, max(center.SVD(linalg.Truncation{Floor: t.Floor}, rows).Bond.Dim(), 0))
		}
		factors[j] = center.SVD(own, rows)
		lost, err := graph.Item[float64](factors[j].Discarded)
		if err != nil {
			return nil, 0, err
		}
		bonds[j], discarded = factors[j].Bond, max(discarded, lost)
	}
	next := &InfiniteMPS{ring: newRing(bonds), sites: m.sites}
	// basis returns the left Schmidt vectors of the bond before site j, from an old index to a new one.
	basis := func(j int, old, own network.Index) *network.Tensor {
		return renamed(factors[j].Left, m.after[m.wrap(j-1)], old, bonds[j], own)
	}
	onSites, onBonds := make([]*network.Tensor, n), make([]*network.Tensor, n)
	for j, f := range factors {
		k, a := m.wrap(j+1), next.after[m.wrap(j-1)]
		onSites[j] = network.Contract(basis(j, m.before[j], next.before[j]).Conj(), m.left[j], basis(k, m.after[j], next.after[j]))
		onSites[j] = onSites[j].Weight(factors[k].Spectrum.Replace(bonds[k], next.after[j]))
		onBonds[j] = normalized(network.Identity(m.dtype(), a, next.before[j]).Weight(f.Spectrum.Replace(f.Bond, a)))
	}
	return next.fitted(onSites, onBonds), discarded, nil
}

// hideDeadEnds takes the weight off the directions of a bond that the next bond on either side cannot
// feed, since it has too few states with the right charges. It reports whether there were none.
func (m *InfiniteMPS) hideDeadEnds() (isWhole bool, err error) {
	isWhole = true
	for j, site := range m.sites {
		for _, c := range []struct {
			core        *network.Tensor
			bond, other network.Index
			center      int
		}{{m.left[j], m.after[j], m.before[j], m.wrap(j + 1)}, {m.right[j], m.before[j], m.after[j], j}} {
			switch norm, err := magnitude(c.core); {
			case err != nil:
				return false, err
			case norm < 0.5:
				return false, errNothingLeft
			case math.Abs(norm*norm-float64(c.bond.Dim())) > 0.5:
				core := renamed(c.core, c.other, c.other.Similar(), site, site.Similar())
				m.centers[c.center], isWhole = core.Conj().Mul(core.Mul(m.centers[c.center])), false
			}
		}
	}
	return isWhole, nil
}
