package peps

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// Product returns the product state that has the named states of the site in its unit cell, row
// by row. Each tensor has the charge of its state, which fixes the densities of what is conserved.
func Product(site mps.Site, rows ...[]string) (*State, error) {
	physical, err := SiteIndex(site)
	if err != nil {
		return nil, err
	}
	bonds := network.Identity(tensor.Float64, trivial(physical), trivial(physical))
	vertical, horizontal := bonds.Indices(), bonds.Prime().Indices()
	tensors := make([][]*network.Tensor, len(rows))
	for y, row := range rows {
		for _, name := range row {
			if site.State(name) < 0 {
				return nil, fmt.Errorf("peps: %w: the site has no state %q, only %s", tensor.ErrIndex, name, strings.Join(site.States, ", "))
			}
			t := network.Contract(network.Basis(tensor.Float64, physical.Out(), site.State(name)), bonds, bonds.Prime())
			tensors[y] = append(tensors[y], t.Permute(physical, vertical[0], horizontal[0], vertical[1], horizontal[1]))
		}
	}
	return New(site, tensors...)
}

// trivial returns a new index with one state, which is neutral in the group of like.
func trivial(like network.Index) network.Index { return indexOf(like, nil) }

// indexOf returns a new index with a state for each of the charges, or for no charge if like has no sectors.
func indexOf(like network.Index, charges ...symmetry.Charge) network.Index {
	if like.Space() == nil {
		return network.NewIndex(len(charges))
	}
	// An error makes the index invalid, and that is reported by whatever takes it.
	space, _ := symmetry.FromCharges(like.Space().Group(), charges...)
	return network.NewSymmetricIndex(space)
}

// maxBond is far beyond any whose environment fits in memory.
const maxBond = 1 << 8

// Randomized returns a start for [Minimize]: the state with its bonds enlarged to the given
// dimension, and with random elements added, whose norm is noise times the tensor's.
//
// The new states of a symmetric bond take in turn each charge that an operator on a site can add,
// the least first, and then none. If s has the symmetry [State.C4v], so has the result.
func (s *State) Randomized(bondDim int, noise float64, seed uint64) (*State, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	least := s.bondDim()
	if bondDim < least || bondDim > maxBond || !(noise >= 0) || math.IsInf(noise, 0) {
		return nil, fmt.Errorf("peps: %w: the bond dimension must be from %d to %d and the noise finite and not negative, but they are %d and %v", tensor.ErrShape, least, maxBond, bondDim, noise)
	}
	transfers := s.transfers()
	rows := make([][]*network.Tensor, s.height)
	for k, t := range s.tensors {
		p := s.point(k)
		for _, d := range directions {
			var charges []symmetry.Charge
			for state := s.bond(d, p).Dim(); state < bondDim; state++ {
				charges = append(charges, transfers[(state-1)%len(transfers)])
			}
			if bond := s.bond(d, p); charges != nil {
				extra := indexOf(bond, charges...)
				legs := t.Legs()
				legs[1+d].Index = extra
				t = network.DirectSum(t, network.Zeros(s.dtype(), t.Charge(), legs...), network.NewIndexSum(bond, extra))
			}
		}
		random := network.RandomSymmetric(s.dtype(), seed*uint64(s.size())+uint64(k), t.Charge(), t.Legs()...)
		rows[p.Y] = append(rows[p.Y], normalized(t).Add(normalized(random).Scale(noise)))
	}
	grown, err := New(s.site, rows...)
	if err != nil || !s.c4v {
		return grown, err
	}
	return grown.C4v()
}

// transfers returns the differences between the charges of the site's states, with zero last.
func (s *State) transfers() []symmetry.Charge {
	charges := slices.DeleteFunc(totals(s.index.Prime().Out(), s.index.In()), func(q symmetry.Charge) bool { return size(q) == 0 })
	slices.SortStableFunc(charges, func(p, q symmetry.Charge) int { return cmp.Compare(size(p), size(q)) })
	return append(charges, nil)
}

// size returns the length of a charge as a vector.
func size(q symmetry.Charge) (length float64) {
	for _, n := range q {
		length = math.Hypot(length, float64(n))
	}
	return length
}

// totals returns each charge that a tensor with the given legs can have, or only nil if they have no sectors.
func totals(legs ...network.Leg) (charges []symmetry.Charge) {
	if legs[0].Index.Space() == nil {
		return []symmetry.Charge{nil}
	}
	// A fused index takes the direction of its first part.
	for _, sector := range network.NewFusedIndex(append([]network.Leg{trivial(legs[0].Index).Out()}, legs...)...).Space().Sectors() {
		charges = append(charges, sector.Charge)
	}
	return charges
}
