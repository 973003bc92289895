package mps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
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
	s := &sweeper{h: h.cores, left: make([]value, n), right: make([]value, n), vectors: cmp.Or(opts.Vectors, 6)}
	if s.MPS, err = start.promoted(h.dtype()); err != nil {
		return last, err
	}
	s.focus(0, 0)
	s.left[0], s.right[n-1] = ones(3), ones(3)
	for j := n - 1; j > 1; j-- {
		s.right[j-1] = growRight(s.right[j], s.cores[j], s.h[j], s.cores[j])
	}
	for k, bond := range opts.BondDims {
		truncation := opts.Truncation
		truncation.MaxRank = min(cmp.Or(truncation.MaxRank, bond), bond)
		if truncation.MinRank = min(truncation.MinRank, bond); keepsZeros(truncation) {
			// Directions of no weight are how a sweep finds couplings of long range.
			truncation.MinRank = max(truncation.MinRank, truncation.MaxRank)
		}
		sweep, err := s.sweep(ctx, truncation)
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

// promoted returns a normalized copy whose cores can hold a result of the given dtype.
func (m *MPS) promoted(dtype tensor.DType) (*MPS, error) {
	m, err := m.Normalized()
	if err != nil {
		return nil, err
	}
	dtype = tensor.Promote(dtype, m.dtype())
	for j, core := range m.cores {
		m.cores[j] = core.Convert(dtype)
	}
	return m, nil
}

// sweeper is a state that is being optimized.
type sweeper struct {
	*MPS
	h           []value
	left, right []value // the environments of each site
	vectors     int
}

var errNotHermitian = errors.New("mps: the Hamiltonian is not Hermitian; add the conjugate of each term")

func (s *sweeper) sweep(ctx context.Context, truncation linalg.Truncation) (sweep Sweep, err error) {
	// The last bond is where the sweep turns, so it is taken only once.
	turn := len(s.cores) - 2
	for k := range 2*turn + 1 {
		j, rightwards := min(k, 2*turn-k), k < turn
		lowest, err := linalg.Lanczos(ctx, s.effective(j), s.pair(j), linalg.LanczosOptions{Vectors: s.vectors, MaxProducts: s.vectors})
		if err != nil {
			return sweep, err
		}
		discarded, err := s.setPair(j, lowest.Vectors[0], truncation, rightwards)
		if err != nil {
			return sweep, err
		}
		if sweep.Discarded = max(sweep.Discarded, discarded); rightwards {
			s.left[j+1] = growLeft(s.left[j], s.cores[j], s.h[j], s.cores[j])
		} else {
			s.right[j] = growRight(s.right[j+1], s.cores[j+1], s.h[j+1], s.cores[j+1])
		}
	}
	energy, err := graph.Item[complex128](growRight(s.right[0], s.cores[0], s.h[0], s.cores[0]).Reshape())
	if err != nil {
		return sweep, err
	}
	sweep.Energy = real(energy)
	sweep.State, err = s.clone()
	return sweep, err
}

// effective returns the Hamiltonian of the pair of sites on bond j.
func (s *sweeper) effective(j int) linalg.Operator {
	both := einsum.Apply("wSsx,xTty->wstSTy", s.h[j], s.h[j+1])
	return func(theta value) value {
		return einsum.Apply("awA,astb,wstSTy,byB->ASTB", s.left[j], theta, both, s.right[j+1])
	}
}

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
