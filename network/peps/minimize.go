package peps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// MinimizeOptions control [Minimize]. A zero field takes its default.
type MinimizeOptions struct {
	// CTMRG has the options for each environment. Its Start is for the first.
	CTMRG Options
	// GradientTolerance is the norm of the gradient at which to stop, for tensors of norm 1.
	// The default is 1e-5 times the sum of the Frobenius norms of a site's terms, less their constant parts.
	GradientTolerance float64
	// MaxIterations, if positive, asks for the best state within so many steps. Not to
	// reach the tolerance is then no error.
	MaxIterations int
	// Progress is called at the start and after each step.
	Progress func(Minimum)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Minimum is the best state that [Minimize] has found so far.
type Minimum struct {
	State       *State
	Environment *Environment
	// Energy is that of each site.
	Energy, GradientNorm float64
	Iterations           int
	// Converged says that the gradient is within the tolerance.
	Converged bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// String returns one line, for a report of progress.
func (m Minimum) String() string {
	return fmt.Sprintf("iteration %d: energy %.10f, gradient %.1e", m.Iterations, m.Energy, m.GradientNorm)
}

// Minimize lowers the energy of a state by L-BFGS, preconditioned by the metric of each tensor. The
// state keeps its unit cell, its bonds and its symmetries. A complex Hamiltonian makes it complex. If it has
// the symmetry [State.C4v], the Hamiltonian must be real and have that symmetry too, and it is an
// error if that keeps the state from becoming entangled.
//
// A start may be stationary without being a minimum, as product states often are. So a search that
// ends within a few steps, or in a product state, is tried again with noise, and goes on if that soon leads lower.
// A real product state without C4v is tried with complex noise too, and so may become complex.
//
// A step to a state whose environment or gradient does not converge is taken back. If that keeps happening while
// the gradient stays large, as in too small a unit cell, it is an error even with MaxIterations. The best state
// so far is returned even with an error, such as the context's. If the search stalls short of the
// tolerance, as it does once the truncation's error hides what is left to gain, that matches [linalg.ErrNotConverged].
func Minimize(ctx context.Context, h *Hamiltonian, start *State, opts MinimizeOptions) (Minimum, error) {
	if err := start.check(); err != nil {
		return Minimum{}, err
	}
	if opts.MaxIterations < 0 || !(opts.GradientTolerance >= 0) {
		return Minimum{}, fmt.Errorf("peps: MaxIterations is %d and the GradientTolerance %v; neither may be negative", opts.MaxIterations, opts.GradientTolerance)
	}
	terms, err := h.on(start)
	if err != nil {
		return Minimum{}, err
	}
	dtype := start.dtype()
	if !start.c4v {
		for _, op := range terms {
			dtype = tensor.Promote(dtype, op.Stored().DType())
		}
	} else if err := h.checkC4v(start); err != nil {
		return Minimum{}, err
	}
	s := &search{opts: opts.CTMRG, terms: terms}
	for _, op := range terms {
		s.scale += start.spread(op) / float64(start.size())
	}
	opts.GradientTolerance = cmp.Or(opts.GradientTolerance, 1e-5*s.scale)
	s.now, err = s.at(ctx, start, lists.Map(start.tensors, func(t *network.Tensor) *network.Tensor { return converted(normalized(t), dtype) }))
	var best Minimum
	for step, improved := 0, 0; err == nil; step++ {
		if s.now.GradientNorm <= opts.GradientTolerance && (step < fewSteps || s.isProduct() || s.mayNeedComplex()) {
			if err = s.escape(ctx); err != nil {
				best = s.now.Minimum
				best.Iterations = step
				break
			}
		}
		now := s.now.Minimum
		if now.Converged = now.GradientNorm <= opts.GradientTolerance; step == 0 || now.Converged || now.Energy < best.Energy {
			best, improved = now, step
		}
		if best.Iterations = step; opts.Progress != nil {
			opts.Progress(best)
		}
		if best.Converged || step == cmp.Or(opts.MaxIterations, maxIterations) || step-improved == patience {
			break
		}
		if err = s.step(ctx); errors.Is(err, errStalled) {
			err = nil
			break
		}
	}
	if best.Converged && start.c4v && s.isProduct() {
		err = s.checkEntangled(ctx, h)
		best.Converged = err == nil
	}
	if err == nil && !best.Converged && opts.MaxIterations == 0 {
		err = fmt.Errorf("peps: %w: the gradient has the norm %.1e after %d iterations; try a larger unit cell, raise Chi or the GradientTolerance, or set MaxIterations",
			linalg.ErrNotConverged, best.GradientNorm, best.Iterations)
	}
	return best, err
}

const (
	maxIterations = 10_000
	// patience is how many steps may pass with no lower energy.
	patience = 30
	// A search that ends within fewSteps may never have left a maximum or a saddle.
	fewSteps = 10
)
