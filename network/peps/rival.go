package peps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// This file has the checks that keep a search from converging on a state that is plainly not the lowest.

// lowerRival returns a search from the given state, if a few steps take it under the present energy, or else nil.
func (s *search) lowerRival(ctx context.Context, from *State, terms []operator, opts Options) (rival *search, err error) {
	rival = &search{opts: opts, terms: terms, scale: s.scale}
	rival.now, err = rival.at(ctx, from, from.tensors)
	for step := 0; err == nil; step++ {
		if rival.now.Energy < s.now.Energy-maxJump*s.scale {
			return rival, nil
		} else if step == fewSteps || rival.now.GradientNorm <= maxJump*s.scale {
			return nil, nil
		}
		err = rival.step(ctx)
	}
	if errors.Is(err, errStalled) || errors.Is(err, linalg.ErrNotConverged) || errors.Is(err, linalg.ErrNotFinite) {
		return nil, nil
	}
	return nil, err
}

// escape moves to a lower state, if the present one with strong noise added soon leads to one.
func (s *search) escape(ctx context.Context) error {
	state := s.now.State
	dtypes := []tensor.DType{state.dtype()}
	if s.mayNeedComplex() {
		dtypes = append(dtypes, tensor.Complex128)
	}
	for _, dtype := range dtypes {
		var noisy vector
		for k, t := range state.tensors {
			// The seeds are unlikely to be those of the start. The noise is less than the tensor, which it might otherwise cancel.
			noise := network.RandomSymmetric(dtype, math.MaxUint32+uint64(k), t.Charge(), t.Legs()...)
			noisy = append(noisy, normalized(normalized(t).Add(normalized(state.constrained(vector{noise})[0]).Scale(0.9))))
		}
		rival, err := s.lowerRival(ctx, state.with(noisy), s.terms, s.opts)
		if rival != nil {
			*s = *rival
		}
		if rival != nil || err != nil {
			return err
		}
	}
	return nil
}

// mayNeedComplex reports whether the present state is a real product state that is free to become complex. The
// ground states of a real Hamiltonian may be complex, as those of spins that order along y are.
func (s *search) mayNeedComplex() bool {
	state := s.now.State
	return !state.c4v && !state.dtype().IsComplex() && (state.bondDim() == 1 || s.isProduct())
}

// isProduct reports whether the present state has bonds, and leaves them unused.
func (s *search) isProduct() bool {
	around := s.now.Environment.surroundings()
	for k := range around.size() {
		p := around.point(k)
		density, site := around.density([]Point{p}), around.physical(p)
		trace := density.Mul(network.Identity(tensor.Float64, site.Prime(), site)).Value()
		if norm(over(density, trace)) < 1-1e-4 {
			return false
		}
	}
	return around.bondDim() > 1
}

// checkEntangled is for a product state with the symmetry C4v, and fails if one without it does better.
// Such a tensor is alike on both ends of a bond, so it can correlate two sites with only one sign.
func (s *search) checkEntangled(ctx context.Context, h *Hamiltonian) error {
	state, site := s.now.State, s.now.State.physical(Point{})
	density := s.now.Environment.surroundings().density([]Point{{}})
	local := density.SVD(linalg.Truncation{MaxRank: 1}, site).Left
	bonds := network.FromRowMajor([]float64{1}, trivial(site), trivial(site), trivial(site))
	product, err := New(state.site, []*network.Tensor{local.Mul(bonds)})
	if err != nil {
		return err
	}
	start, err := product.Randomized(2, 0.5, 1)
	if err != nil {
		return err
	}
	terms, err := h.on(start)
	if err != nil {
		return err
	}
	rival, err := s.lowerRival(ctx, start, terms, Options{Chi: 8, Tolerance: 1e-7, MaxSteps: 100})
	if rival != nil {
		return fmt.Errorf("peps: %w: with C4v the search ends in a product state, and without it the energy goes lower; leave out C4v, or turn the spins so that the couplings are ferromagnetic",
			linalg.ErrNotConverged)
	}
	return err
}

// checkC4v fails unless h is real and has the symmetries of the square, as s has. One Hamiltonian can be
// parted into terms in many ways, so this compares the energies of a random product state and of its images.
func (h *Hamiltonian) checkC4v(s *State) error {
	plain := *s
	plain.c4v = false
	terms, err := h.on(&plain)
	if err != nil {
		return err
	}
	// The state is uniform but on the points of the terms, so only the translations that touch those count.
	seeds := map[Point]uint64{}
	for _, op := range terms {
		for _, p := range op.at {
			seeds[p] = cmp.Or(seeds[p], uint64(len(seeds)+1))
		}
	}
	energy := func(image func(Point) Point, local func(*network.Tensor) *network.Tensor) (sum float64) {
		for _, op := range terms {
			mean := func(seed func(Point) uint64) float64 {
				t := op.Tensor
				for _, p := range op.at {
					ket := normalized(local(network.RandomSymmetric(tensor.Complex128, seed(p), nil, s.physical(p).Out())))
					t = t.Mul(ket).Mul(ket.Conj().Prime())
				}
				return number(t.Stored().Real())
			}
			uniform, done := mean(func(Point) uint64 { return 0 }), map[Point]bool{}
			for q := range seeds {
				for _, p := range op.at {
					if by := q.minus(image(p)); !done[by] {
						sum, done[by] = sum+mean(func(p Point) uint64 { return seeds[image(p).plus(by)] })-uniform, true
					}
				}
			}
		}
		return sum
	}
	var size float64
	for _, op := range terms {
		size += norm(op.Tensor)
	}
	own := energy(func(p Point) Point { return p }, constant)
	for _, other := range []struct {
		energy float64
		fault  string
	}{
		{energy(func(p Point) Point { return p }, (*network.Tensor).Conj), "is complex"},
		{energy(func(p Point) Point { return Point{p.Y, p.X} }, constant), "changes if X and Y are exchanged"},
		{energy(func(p Point) Point { return Point{-p.X, p.Y} }, constant), "changes if east and west are exchanged"},
	} {
		if math.Abs(other.energy-own) > 1e-10*size {
			return fmt.Errorf("peps: %w: the Hamiltonian %s, so a state with C4v cannot be its ground state; add any missing terms, or leave out C4v", network.ErrSymmetry, other.fault)
		}
	}
	return nil
}
