package mps

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/internal/abelian"
)

// rivals is how many product states a run is compared with.
const rivals = 6

// lowerRival returns a state with a small bond whose energy is under the present one, or nil. An infinite state
// cannot tunnel, so a magnet that starts against a weak field stays there. This tries a few product states. It
// takes only what is lower beyond doubt, so the start still chooses among degenerate ground states.
func (r *uniformSearch) lowerRival(ctx context.Context) (*InfiniteMPS, error) {
	cells, err := r.state.productCells()
	if err != nil {
		return nil, err
	}
	for k, cell := range cells {
		start, err := Repeat(cell)
		if err != nil {
			return nil, err
		}
		rival := newUniformSearch(r.op, VUMPSOptions{BondDim: r.BondDim})
		if err = rival.adopt(ctx, start.promoted(r.state.dtype())); err == nil && r.BondDim > 1 {
			err = rival.adopt(ctx, rival.widened(min(r.BondDim, 4), uint64(k)))
		}
		if err == nil {
			err = rival.relax(ctx, 0.01)
		}
		if err != nil && !errors.Is(err, linalg.ErrNotConverged) {
			return nil, err
		}
		if doubt := 1e-9 + rival.residual*rival.residual; err == nil && rival.last.Energy < r.last.Energy-doubt*r.op.scale {
			return rival.state, nil
		}
	}
	return nil, nil
}

// productCells returns product states of a cell that have the densities of m. On dense sites they
// are the first few basis states on every site, and then random ones.
func (m *InfiniteMPS) productCells() (cells []*MPS, err error) {
	if m.sites[0].Space() != nil {
		return m.neutralCells()
	}
	for k := range rivals {
		cell, err := Product(m.sites, k)
		if k >= rivals/2 || err != nil {
			cell, err = Random(m.sites, m.dtype(), 1, uint64(k))
		}
		if err != nil {
			return nil, err
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

// neutralCells returns distinct basis states of a cell with no total charge. It draws them at random,
// and changes one site at a time in ways that take the charge no further from zero.
func (m *InfiniteMPS) neutralCells() (cells []*MPS, err error) {
	rng, group, charges := rand.New(rand.NewPCG(1, 0)), basisOf(m.sites[0]).group, lists.Map(m.sites, chargesOf)
	size := func(q abelian.Charge) float64 {
		return total(lists.Map(group.Numbers(q), func(n int) float64 { return math.Abs(float64(n)) }))
	}
	var found [][]int
	for draw := 0; draw < 16*rivals && len(cells) < rivals; draw++ {
		states, sum, choices := make([]int, len(charges)), abelian.Charge{}, 0
		for j, own := range charges {
			states[j] = rng.IntN(len(own))
			sum, choices = group.Add(sum, own[states[j]]), choices+len(own)
		}
		for move := 0; move < 32*choices && size(sum) > 0; move++ {
			j := rng.IntN(len(charges))
			state := rng.IntN(len(charges[j]))
			if next := group.Add(group.Add(sum, group.Neg(charges[j][states[j]])), charges[j][state]); size(next) <= size(sum) {
				states[j], sum = state, next
			}
		}
		if size(sum) > 0 || slices.ContainsFunc(found, func(other []int) bool { return slices.Equal(other, states) }) {
			continue
		}
		cell, err := Product(m.sites, states...)
		if err != nil {
			return nil, err
		}
		found, cells = append(found, states), append(cells, cell)
	}
	return cells, nil
}
