package mps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// DMRGOptions configure [DMRG]. Only BondDims must be set.
type DMRGOptions struct {
	// BondDims has the largest size of a bond for each sweep, which goes right and back.
	BondDims []int
	// Truncation may keep a bond under that size. Its Absorb is ignored. With no Floor and no
	// Cutoff, the sweeps keep Schmidt values that are rounding errors, and the result drops them.
	Truncation linalg.Truncation
	// Vectors is how many Lanczos vectors each step uses. The default is 6.
	Vectors int
	// Tolerance, if positive, ends the run when a sweep with the last of BondDims changes the
	// energy by less.
	Tolerance float64
	// Progress, if not nil, is called after each sweep.
	Progress func(Sweep)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Sweep is the outcome of a sweep of [DMRG].
type Sweep struct {
	// Number counts from 1.
	Number int
	// Energy is that of State, which is normalized.
	Energy float64
	State  *MPS
	// Discarded is the largest weight that a bond discarded.
	Discarded float64

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// DMRG seeks the ground state of the Hermitian h by optimizing two sites at a time, and
// returns the last sweep. Both must be eager. It conserves no quantum number, so to keep
// to a sector, add terms that raise the energy of the others. If it fails or ctx is done, it
// returns the last whole sweep with the error.
func DMRG(ctx context.Context, h *MPO, start *MPS, opts DMRGOptions) (last Sweep, err error) {
	if err := start.orEmpty().matches(h.orEmpty()); err != nil {
		return last, err
	}
	n := len(h.sites)
	if n < 2 || len(opts.BondDims) == 0 || slices.Min(opts.BondDims) < 1 {
		return last, fmt.Errorf("mps: DMRG needs two sites and a positive size in BondDims for each sweep, not %d and %v", n, opts.BondDims)
	}
	if !(opts.Tolerance >= 0) {
		return last, fmt.Errorf("mps: DMRG cannot meet the Tolerance %v", opts.Tolerance)
	}
	if err := h.checkHermitian(); err != nil {
		return last, err
	}
	s, err := NewSweeper(h, start)
	if err != nil {
		return last, err
	}
	for k, bond := range opts.BondDims {
		truncation := opts.Truncation
		truncation.MaxRank = min(cmp.Or(truncation.MaxRank, bond), bond)
		if truncation.MinRank = min(truncation.MinRank, bond); keepsZeros(truncation) {
			// Directions of no weight are how a sweep finds couplings of long range.
			truncation.MinRank = max(truncation.MinRank, truncation.MaxRank)
		}
		sweep, err := minimize(ctx, s, truncation, cmp.Or(opts.Vectors, 6))
		if err != nil {
			return last, err
		}
		settled := k > 0 && bond == opts.BondDims[len(opts.BondDims)-1] && math.Abs(sweep.Energy-last.Energy) < opts.Tolerance
		if sweep.Number = k + 1; opts.Progress != nil {
			opts.Progress(sweep)
		}
		if last = sweep; settled {
			break
		}
	}
	if keepsZeros(opts.Truncation) {
		last.State, _, err = last.State.Compress(linalg.Truncation{MinRank: opts.Truncation.MinRank})
	}
	return last, err
}

// minimize makes a sweep to the right and back.
func minimize(ctx context.Context, s *Sweeper, truncation linalg.Truncation, vectors int) (sweep Sweep, err error) {
	previous := -1
	pass := Pass{Sites: 2, Truncation: truncation, Update: func(site int, h *Effective, center *network.Tensor) (*network.Tensor, error) {
		// The way back begins with the pair that has just been optimized.
		if site == previous {
			return center, nil
		}
		previous = site
		lowest, err := network.Lanczos(ctx, h.Apply, center, linalg.LanczosOptions{Vectors: vectors, MaxProducts: vectors})
		if err != nil {
			return nil, err
		}
		return lowest.Vectors[0], nil
	}}
	for _, pass.Leftwards = range []bool{false, true} {
		discarded, err := s.Sweep(ctx, pass)
		if err != nil {
			return sweep, err
		}
		sweep.Discarded = max(sweep.Discarded, slices.Max(discarded))
	}
	energy, err := s.Expect()
	if err != nil {
		return sweep, err
	}
	sweep.Energy = real(energy)
	sweep.State, err = s.State()
	return sweep, err
}

var errNotHermitian = errors.New("mps: the Hamiltonian is not Hermitian; add the conjugate of each term")

// checkHermitian looks for an imaginary part in the energy of a random product state.
// Lanczos would give a wrong answer with no sign of it.
func (o *MPO) checkHermitian() error {
	probe, err := Random(o.sites, tensor.Complex128, 1, 1)
	if err != nil {
		return err
	}
	image, err := o.Apply(probe)
	if err != nil {
		return err
	}
	energy, err := graph.Item[complex128](Overlap(probe, image).Div(Overlap(image, image).Sqrt()))
	if math.Abs(imag(energy)) > tolerance(o.dtype()) {
		return errNotHermitian
	}
	return err
}

// tolerance is a relative error that rounding does not reach.
func tolerance(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return 1e-4
	}
	return 1e-10
}
