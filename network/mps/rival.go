package mps

import (
	"context"
	"errors"

	"github.com/tfx/tfx/linalg"
)

// lowerRival returns a state with a small bond whose energy is under the present one, or nil. An infinite state
// cannot tunnel, so a magnet that starts against a weak field stays there. On dense sites, this tries the first
// few basis states on every site, and a few random product states. It takes only what is lower beyond doubt, so
// the start still chooses among degenerate ground states.
func (r *uniformSearch) lowerRival(ctx context.Context) (*InfiniteMPS, error) {
	const basisStates, randomStates = 3, 3
	sites := r.state.sites
	if sites[0].Space() != nil {
		return nil, nil
	}
	for k := range basisStates + randomStates {
		cell, err := Product(sites, k)
		if k >= basisStates || err != nil {
			cell, err = Random(sites, r.state.dtype(), 1, uint64(k))
		}
		if err != nil {
			return nil, err
		}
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
