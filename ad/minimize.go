package ad

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/optimize"

	"github.com/tfx/tfx/graph"
)

// MinimizeOptions are the options of [Minimize].
type MinimizeOptions struct {
	// Method is one of gonum's that uses the gradient, and no Hessian. It sees all the elements in one
	// real vector, in units of about a tenth of its first norm. Nil stands for L-BFGS.
	Method optimize.Method
	// GradientTolerance ends the search when the norm of the whole gradient is at most this. At 0,
	// the search goes on until rounding errors stop it.
	GradientTolerance float64
	// MaxIterations, if positive, asks for the best point within so many steps. Not to converge
	// is then no error. Otherwise the limit is 100,000.
	MaxIterations int
	// Jit computes the loss and its gradient under [Jit], so the loss cannot read its arguments.
	Jit bool
	// Progress, if not nil, is called at the start and after each step.
	Progress func(Status)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Status is the state of a search for a minimum.
type Status struct {
	// Iterations counts the steps, and Evaluations the gradients that they have taken.
	Iterations, Evaluations int
	// Loss and GradientNorm are those at the best point so far.
	Loss, GradientNorm float64

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// String returns one line for a log.
func (s Status) String() string {
	return fmt.Sprintf("iteration %d: loss %.12g, gradient %.1e, %d evaluations", s.Iterations, s.Loss, s.GradientNorm, s.Evaluations)
}

// Minimum is the best point that a search has found.
type Minimum[T any] struct {
	// X is like the start. It is nil if the loss could not be evaluated there.
	X []T
	Status
	// Converged says that the gradient is within the tolerance, or that what could still be gained
	// is too small to show in the loss.
	Converged bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// String returns the line of the Status, and says if the search has converged.
func (m Minimum[T]) String() string {
	if m.Converged {
		return m.Status.String() + ", converged"
	}
	return m.Status.String()
}

// Minimize searches for a local minimum of a real scalar loss, from eager values that are
// floating-point or complex. It calls loss on eager values that carry ctx, one call at a time, but
// not from the caller's goroutine. A loss that is NaN or infinite makes it take a shorter step.
//
// It returns the best point so far even with an error, which may be the loss's or the context's.
// If the search ends short of a minimum, the error matches [ErrNotConverged].
func Minimize(ctx context.Context, loss func(x []*graph.Value) (*graph.Value, error), start []*graph.Value, opts MinimizeOptions) (Minimum[*graph.Value], error) {
	const op = "minimize"
	if ctx == nil || loss == nil || len(start) == 0 {
		return Minimum[value]{}, fail(op, errors.New("it needs a context, a loss and at least one value to start from"))
	}
	if err := opts.check(); err != nil {
		return Minimum[value]{}, fail(op, err)
	}
	s, err := newSearch(ctx, loss, start, opts)
	if err != nil {
		return Minimum[value]{}, err
	}
	converged, err := s.run()
	x, failure := s.values(s.best.x)
	return Minimum[value]{X: x, Status: s.status(), Converged: converged}, cmp.Or(err, failure)
}

func (o MinimizeOptions) check() error {
	if o.MaxIterations < 0 || !(o.GradientTolerance >= 0) {
		return fmt.Errorf("MaxIterations is %d and the GradientTolerance %v; each must be at least 0", o.MaxIterations, o.GradientTolerance)
	}
	if o.Method != nil {
		if uses, err := o.Method.Uses(optimize.Available{Grad: true}); err != nil || !uses.Grad {
			return fmt.Errorf("the Method, a %T, must use the gradient and no Hessian", o.Method)
		}
	}
	return nil
}
