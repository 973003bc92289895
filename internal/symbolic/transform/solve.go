package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// ErrNotConverged is matched by the error of an iterative method that has not met its tolerance.
var ErrNotConverged = errors.New("not converged")

const (
	defaultLimit   = 1000 // of iterations, and of products
	maxNewtonSteps = 12
)

// orDefault returns a tolerance, or the default one for a machine epsilon.
func orDefault(tolerance, epsilon float64) float64 {
	if epsilon > 1e-10 {
		return cmp.Or(tolerance, 1e-5)
	}
	return cmp.Or(tolerance, 1e-10)
}

// bearable returns the relative error that a derivative may have if rounding errors bar the tolerance.
func bearable(tolerance, epsilon float64) float64 { return max(tolerance, math.Pow(epsilon, 4.0/9)) }

func (op implicit) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if a, ok := op.body.(affine); ok {
		return op.solveLinear(ctx, backend, a, in)
	}
	args := lists.Map(in, func(t *tensor.Tensor) value { return graph.Eager(backend, t).WithContext(ctx) })
	solve := op.newton
	if f, ok := op.body.(*Function); ok {
		solve = func(x, params []value) ([]value, error) {
			return FixedPoint(ctx, func(x ...value) ([]value, bool, error) {
				next, err := f.runOn(slices.Concat(x, params))
				return next, true, err
			}, x, op.opts)
		}
	}
	x, err := solve(args[:op.unknowns], args[op.unknowns:])
	if err != nil {
		return nil, err
	}
	return lists.Map(x, backstage.Data), nil
}

// newton finds the fixed point of a recording again, at parameters near those that were recorded.
// That takes fewer factorizations than iterating, and the step need not be stable.
func (op implicit) newton(x, params []value) ([]value, error) {
	op.lenient = true
	var gauge gauge
	last := math.Inf(1)
	for range maxNewtonSteps {
		l, err := op.linearize(slices.Concat(x, params), x, make([]bool, len(x)+len(params)))
		if err != nil {
			return nil, err
		}
		change, err := gauge.change(x, l.outputs)
		if err != nil || change <= orDefault(op.opts.Tolerance, gauge.epsilon) {
			return x, err
		} else if change > last/2 {
			break
		}
		step, err := l.solve(Forward, addScaled(l.outputs, x, -1))
		if err != nil {
			return nil, err
		}
		x, last = addScaled(x, step, 1), change
	}
	return nil, fmt.Errorf("%w: the fixed point cannot be followed to these arguments", ErrNotConverged)
}

// solveLinear returns v = L·v + b.
func (op implicit) solveLinear(ctx context.Context, backend device.Backend, a affine, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	point, terms, coefficients := in[:a.unknowns], in[a.unknowns:2*a.unknowns], in[2*a.unknowns:]
	layout := opkit.LayoutOf(terms)
	b := make([]float64, layout.Len())
	if err := layout.Flatten(b, terms); err != nil {
		return nil, err
	}
	if !(norm(b) <= math.MaxFloat64) {
		// As in any other derivative, and as a probe needs, NaN is passed on.
		floats.AddConst(math.NaN(), b)
		return layout.Tensors(backend, b)
	}
	limit := cmp.Or(op.opts.MaxProducts, defaultLimit)
	g := &gmres{products: limit, apply: func(dst, v []float64) error {
		tensors, err := layout.Tensors(backend, v)
		if err == nil {
			tensors, err = a.linear.Run(ctx, backend, append(tensors, coefficients...))
		}
		if err == nil {
			err = cmp.Or(ctx.Err(), layout.Flatten(dst, tensors))
		}
		floats.SubTo(dst, v, dst)
		return err
	}}
	e := equation{layout: layout, tolerance: orDefault(cmp.Or(op.opts.DerivativeTolerance, op.opts.Tolerance), layout.Epsilon()), rough: op.lenient}
	if err := e.takeUnits(point, a.transposed); err != nil {
		return nil, err
	}
	v, off, err := e.solve(g, b)
	if err != nil {
		return nil, err
	}
	switch {
	case op.lenient || off <= e.tolerance:
	case g.products <= 1:
		return nil, fmt.Errorf("%w: the equation of the derivative has a relative residual of %.1e after %d products; raise MaxProducts", ErrNotConverged, off, limit)
	case !(off <= bearable(e.tolerance, layout.Epsilon())):
		return nil, fmt.Errorf("%w: the equation of the derivative stalls at a relative residual of %.1e, so it is singular or not finite; "+
			"if the solution has a free scale, phase or gauge, fix that", ErrNotConverged, off)
	}
	return layout.Tensors(backend, v)
}
