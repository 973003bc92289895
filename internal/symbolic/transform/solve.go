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
		return op.solveLinear(ctx, backend, a.linear, in[op.unknowns:2*op.unknowns], in[2*op.unknowns:])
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
func (op implicit) solveLinear(ctx context.Context, backend device.Backend, linear *Function, terms, coefficients []*tensor.Tensor) ([]*tensor.Tensor, error) {
	layout := opkit.LayoutOf(terms)
	b := make([]float64, layout.Len())
	if err := layout.Flatten(b, terms); err != nil {
		return nil, err
	}
	size := norm(b)
	if !(size <= math.MaxFloat64) {
		// As in any other derivative, and as a probe needs, NaN is passed on.
		floats.AddConst(math.NaN(), b)
		return layout.Tensors(backend, b)
	}
	limit := cmp.Or(op.opts.MaxProducts, defaultLimit)
	g := &gmres{products: limit, apply: func(dst, v []float64) error {
		tensors, err := layout.Tensors(backend, v)
		if err == nil {
			tensors, err = linear.Run(ctx, backend, append(tensors, coefficients...))
		}
		if err == nil {
			err = cmp.Or(ctx.Err(), layout.Flatten(dst, tensors))
		}
		floats.SubTo(dst, v, dst)
		return err
	}}
	tolerance := orDefault(cmp.Or(op.opts.DerivativeTolerance, op.opts.Tolerance), layout.Epsilon())
	v, residual, err := g.solve(b, tolerance*size)
	if err == nil && !op.lenient {
		v, residual, err = g.balance(layout, b, v, residual, tolerance)
	}
	if err != nil {
		return nil, err
	}
	switch off := norm(residual) / size; {
	case op.lenient || size == 0 || off <= tolerance:
	case g.products <= 1:
		return nil, fmt.Errorf("%w: the equation of the derivative has a relative residual of %.1e after %d products; raise MaxProducts", ErrNotConverged, off, limit)
	case !(off <= bearable(tolerance, layout.Epsilon())):
		return nil, fmt.Errorf("%w: the equation of the derivative stalls at a relative residual of %.1e, so it is singular or not finite; "+
			"if the solution has a free scale, phase or gauge, fix that", ErrNotConverged, off)
	}
	return layout.Tensors(backend, v)
}

// balance improves a solution in which one tensor is far smaller than the others, as it is in
// other units, and so has been neglected. It solves for a correction in each tensor's own scale.
func (g *gmres) balance(layout opkit.Layout, b, v, residual []float64, tolerance float64) (_, _ []float64, err error) {
	noise := 1024 * layout.Epsilon() * max(norm(b), norm(v))
	scales, neglected := make([]float64, len(b)), false
	for i, part := range layout.Parts(scales) {
		off := norm(layout.Parts(residual)[i])
		scale := max(norm(layout.Parts(b)[i]), norm(layout.Parts(v)[i]), off)
		neglected = neglected || scale > noise && off > 1e3*tolerance*scale
		floats.AddConst(max(scale, noise), part)
	}
	if !neglected {
		return v, residual, nil
	}
	scaled := gmres{products: g.products - 1, basis: g.basis, apply: func(dst, x []float64) error {
		err := g.apply(dst, floats.MulTo(make([]float64, len(x)), x, scales))
		floats.Div(dst, scales)
		return err
	}}
	better, _, err := scaled.solve(floats.DivTo(make([]float64, len(b)), residual, scales), tolerance)
	if err != nil {
		return nil, nil, err
	}
	floats.Mul(better, scales)
	floats.Add(better, v)
	g.products = scaled.products + 1
	residual, err = g.residual(b, better)
	return better, residual, err
}
