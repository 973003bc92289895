package linalg

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/givens"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// GMRESOptions configure [GMRES]. The zero value gives the defaults.
type GMRESOptions struct {
	// Start is an eager guess at the solution, with the shape of the right-hand side. The default is zero.
	Start *graph.Value
	// Vectors is the size to which the Krylov space grows before a restart, from 2 to 4096.
	// By default it is 30, and doubles up to 480 whenever a cycle fails to halve the residual.
	Vectors int
	// MaxProducts is the most times that the operator is applied. The default is 10,000.
	MaxProducts int
	// Tolerance bounds the residual ‖b − Ax‖, relative to ‖b‖. The default is 1e-12, or 1e-5 in
	// single precision. Rounding may keep the residual from it. That is an error if it stays
	// over both Tolerance and 1e-9, or 1e-3 in single precision.
	Tolerance float64

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// GMRES returns x with Ax = b, for any operator and a value b of any shape, by the restarted
// method of Saad and Schultz. It measures the residual of what it returns, and fails with
// [ErrNotConverged] if that does not meet the tolerance.
//
// It can be differentiated, with respect to b and to whatever the operator captures, by solving
// another system. If b or a product is traced, it is an op of that graph, and ignores Start.
func GMRES(ctx context.Context, a Operator, b *graph.Value, opts GMRESOptions) (*graph.Value, error) {
	x, err := differentiableGMRES(ctx, a, b, opts)
	if err != nil {
		return nil, fmt.Errorf("linalg: GMRES: %w", err)
	}
	return x, nil
}

func differentiableGMRES(ctx context.Context, a Operator, b value, opts GMRESOptions) (x value, err error) {
	if err := checkKrylovOptions(opts.Vectors, opts.MaxProducts, opts.Tolerance); err != nil {
		return nil, err
	}
	w, how := &watcher{operator: a}, inversion{vectors: opts.Vectors, maxProducts: opts.MaxProducts, tolerance: opts.Tolerance}
	if !b.IsTraced() {
		x, err = gmres(ctx, w.constants(), b.StopGradient(), opts)
	}
	switch {
	case b.IsTraced() || w.traced:
		x = how.solve(a, b)
		return x, x.Err()
	case err != nil || !w.recorded && !b.IsRecorded():
		return x, err
	}
	c, captured, err := closureOf(a, b)
	if err != nil {
		return nil, err
	}
	out, err := backstage.Attach(inverse{c, how}, slices.Concat([]value{b}, captured), backstage.Data(x))
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// linearSearch is the state of a call of GMRES.
type linearSearch struct {
	*krylov
	GMRESOptions
	b       value
	largest int // the most that Vectors may become
}

func gmres(ctx context.Context, a Operator, b value, opts GMRESOptions) (value, error) {
	s := &linearSearch{GMRESOptions: opts, b: b, largest: cmp.Or(opts.Vectors, 480)}
	s.Vectors, s.MaxProducts = cmp.Or(opts.Vectors, 30), cmp.Or(opts.MaxProducts, defaultProducts)
	var err error
	if s.krylov, err = newKrylov(a, b, s.Vectors+1); err != nil {
		return nil, err
	}
	defer s.free()
	s.Tolerance = s.tolerance(s.Tolerance)
	size, err := normOf(b)
	switch {
	case err != nil:
		return nil, err
	case !(size <= math.MaxFloat64):
		return nil, fmt.Errorf("the right-hand side: %w", ErrNotFinite)
	case size == 0:
		return opkit.ZerosLike(b), nil
	}
	return s.solve(ctx, size)
}

// begin returns the guess and its residual, or zero and b if that is the better start.
func (s *linearSearch) begin(size float64) (x, rest value, residual float64, err error) {
	if s.Start != nil {
		t, err := constant(s.Start.StopGradient())
		if err != nil {
			return nil, nil, 0, fmt.Errorf("the start: %w", err)
		}
		if !slices.Equal(t.Shape(), s.spec.Shape) {
			return nil, nil, 0, fmt.Errorf("%w: the start is %v, and the right-hand side %v", tensor.ErrShape, t.Spec(), s.spec)
		}
		x = graph.Eager(s.backend, t).Convert(s.spec.DType)
		if rest, residual, err = s.residual(x); err != nil || residual < size {
			return x, rest, residual, err
		}
	}
	return opkit.ZerosLike(s.b), s.b, size, nil
}

func (s *linearSearch) residual(x value) (rest value, norm float64, err error) {
	if err := x.Err(); err != nil {
		return nil, 0, err
	}
	s.products++
	image, err := s.conform(s.operator(x))
	if err != nil {
		return nil, 0, err
	}
	rest = s.b.Sub(graph.Eager(s.backend, image))
	if norm, err = normOf(rest); err == nil && !(norm <= math.MaxFloat64) {
		err = ErrNotFinite
	}
	return rest, norm, err
}

// solve runs cycles until the true residual is small beside size, which is the norm of b.
func (s *linearSearch) solve(ctx context.Context, size float64) (value, error) {
	x, rest, residual, err := s.begin(size)
	for target := s.Tolerance * size; err == nil && residual > target; {
		if s.products+1 >= s.MaxProducts {
			return nil, fmt.Errorf("%w: after %d products the residual is %.2g of the right-hand side; raise MaxProducts, Vectors or Tolerance",
				ErrNotConverged, s.products, residual/size)
		}
		step, estimate, failure := s.cycle(ctx, rest, target)
		if failure != nil {
			return nil, failure
		}
		best, before := x, residual
		x = x.Add(step)
		if rest, residual, err = s.residual(x); err != nil || residual <= max(target, before/2) {
			continue
		}
		// Without rounding errors, the estimate would be the residual.
		noisy, complete := estimate < residual/2, s.newest == nil
		switch {
		case noisy && min(residual, before) <= s.allowance()*size:
			if residual < before {
				best = x
			}
			return best, nil
		case !noisy && !complete && s.Vectors < s.largest:
			s.Vectors *= 2
			err = s.reserve(s.Vectors + 1)
		case noisy || residual > before*(1-1e-6):
			return nil, fmt.Errorf("%w: the residual stays at %.2g of the right-hand side, so the operator is singular, "+
				"badly conditioned or not linear, or needs more Vectors", ErrNotConverged, min(residual, before)/size)
		}
	}
	return x, err
}

// cycle returns the step within one Krylov space of rest that leaves the least of it, and
// the norm of what should be left.
func (s *linearSearch) cycle(ctx context.Context, rest value, target float64) (step value, left float64, err error) {
	s.size = 0
	norm, err := s.extend(ctx, rest)
	if err != nil {
		return nil, 0, err
	}
	fit := givens.New(norm[0])
	for s.newest != nil && fit.Len() < s.Vectors && s.products+1 < s.MaxProducts && fit.Residual() > target {
		column, err := s.grow(ctx)
		if err != nil {
			return nil, 0, err
		}
		if !fit.Add(column, 0) {
			break
		}
	}
	if fit.Len() == 0 {
		return opkit.ZerosLike(rest), fit.Residual(), nil
	}
	step, err = s.vector(0, columnsOf(fit.Solution(), 1))
	return step, fit.Residual(), err
}
