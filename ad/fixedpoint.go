package ad

import (
	"context"
	"errors"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// ErrNotConverged is matched by the error for a fixed point, or for the equation of its
// derivative, that has not met its tolerance.
var ErrNotConverged = transform.ErrNotConverged

// FixedPointOptions are the options of [FixedPoint]. Zero stands for a default.
type FixedPointOptions struct {
	// Tolerance is the most that a step may change each value, in the Frobenius norm and relative
	// to its own. The default is 1e-10, or 1e-5 in single precision.
	Tolerance float64
	// MaxIterations limits the steps. The default is 1000.
	MaxIterations int
	// DerivativeTolerance is the relative residual to aim at in the linear equation of a
	// derivative. The default is Tolerance. If rounding errors bar it, 1e-7 is accepted, or 1e-3
	// in single precision.
	DerivativeTolerance float64
	// MaxProducts limits the products with the linearized step in that equation. The default is 1000.
	MaxProducts int
	// Progress, if not nil, is called after each eager step, with its number from 1 and the greatest
	// relative change. That is infinite if a shape has changed.
	Progress func(iteration int, change float64)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// FixedPoint applies step again and again, from start, and returns the first values that it gives
// back within the tolerance. They must be floating-point or complex. If start is such a
// point already, step is called once.
//
// The results have derivatives with respect to whatever step captures, and none with respect to
// start. Those come from a linear equation at the fixed point, so their memory is that of one
// step and does not grow with the iterations. The fixed point must be isolated: step has to fix
// any free scale, sign, phase or gauge. Not to converge, there or here, is an error that matches
// [ErrNotConverged].
//
// On eager values step may read its arguments, and their shapes may change until they settle.
// If anything is traced, step is traced too, and must keep the shapes.
//
// The context is checked between eager steps. A derivative takes the context of the values, as
// any other does.
func FixedPoint(ctx context.Context, step func(x ...*graph.Value) ([]*graph.Value, error), start []*graph.Value, opts FixedPointOptions) ([]*graph.Value, error) {
	if step == nil {
		return nil, fail("fixed_point", errors.New("the step is nil"))
	}
	return transform.FixedPoint(ctx, func(x ...value) ([]value, bool, error) {
		next, err := step(x...)
		return next, true, err
	}, start, transform.FixedPointOptions{
		Tolerance: opts.Tolerance, MaxIterations: opts.MaxIterations, DerivativeTolerance: opts.DerivativeTolerance, MaxProducts: opts.MaxProducts, Progress: opts.Progress,
	})
}
