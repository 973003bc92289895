package linalg

import (
	"context"
	"fmt"
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// This file decides when an eigenpair has converged.

// rounding returns the error of a product with a unit vector.
func (s *eigenSearch) rounding() float64 { return 4 * epsilon(s.spec.DType) * s.scale }

// target returns the residual at which to stop improving a pair. One large eigenvalue must
// not make it large beside the others.
func (s *eigenSearch) target(eigenvalue float64) float64 {
	return max(min(s.Tolerance*s.scale, math.Sqrt(s.Tolerance)*math.Abs(eigenvalue)), s.rounding())
}

// relativeTolerance bounds a true residual beside its value, or beside its gap.
func (s *eigenSearch) relativeTolerance() float64 { return math.Sqrt(math.Sqrt(s.Tolerance)) }

// verify fails unless the true residual of a pair is small. The recurrence's residual goes
// to zero whatever the rounding errors, so where those may matter it takes a product.
func (s *eigenSearch) verify(ctx context.Context, p *ritzPair) error {
	relative, absolute := s.relativeTolerance(), 2*max(s.Tolerance*s.scale, 128*s.rounding())
	if most := p.residual + s.defect + 16*s.rounding(); most <= min(absolute, relative*math.Abs(p.value)) {
		return nil
	}
	m, err := s.measure(ctx, p.vector)
	if err != nil {
		return err
	}
	p.value, p.residual = s.sign*m.quotient, m.residual
	if p.residual > absolute {
		return fmt.Errorf("%w: the residual of %g stays at %.2g, so the operator is not linear and Hermitian to within the tolerance; raise Tolerance",
			ErrNotConverged, m.quotient, p.residual)
	}
	if p.residual <= relative*math.Abs(p.value) {
		return nil
	}
	if gap := s.gap(*p); p.residual <= relative*gap {
		if isolated, err := s.isolated(ctx, p.vector, m, gap); isolated || err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: beside an eigenvalue of size %.2g, rounding errors leave %g with a residual of %.2g; "+
		"make the largest terms of the operator smaller, or set MaxProducts to take the pair as it is", ErrNotConverged, s.scale, m.quotient, p.residual)
}

// gap returns the distance from a pair to the nearest Ritz value that can be told from it,
// or the norm of the operator if there is none.
func (s *eigenSearch) gap(p ritzPair) float64 {
	gap := s.scale
	for _, q := range s.spectrum {
		if distance := math.Abs(q.value - p.value); distance > q.residual+4*(p.residual+s.rounding()) {
			gap = min(gap, distance)
		}
	}
	return gap
}

// isolated reports whether the gap beside a value near zero is real. Ritz values cannot part
// eigenvalues that are under their own errors, so diag(1, 2, 3, 1e20) looks like a projector.
func (s *eigenSearch) isolated(ctx context.Context, v value, m measurement, gap float64) (bool, error) {
	// An operator whose products are about as noisy as the residual has no finer spectrum.
	again, err := s.measure(ctx, v.Scale(offRounding))
	if err != nil {
		return false, err
	}
	noise, err := normOf(again.image.Sub(m.image.Scale(offRounding)))
	if err != nil || m.residual <= 1e3*noise {
		return true, err
	}
	// Any other shows it once the elements that are only errors are gone.
	sizes := v.Abs()
	least := sizes.Max().Scale(1e-3).Minimum(graph.Scalar(4 * m.residual / gap))
	if m, err = s.measure(ctx, v.Mul(sizes.Greater(least).Cast(sizes.DType()))); err != nil {
		return false, err
	}
	if m.residual <= s.relativeTolerance()*math.Abs(m.quotient) {
		return true, nil
	}
	// The value must then be zero to second order, and the rest must come from beyond the gap.
	rest, err := s.measure(ctx, m.rest.Div(graph.Scalar(m.residual)))
	zero := math.Abs(m.quotient) <= 4*m.residual*(m.residual/gap)+1e3*noise
	return zero && math.Hypot(rest.quotient, rest.residual) >= gap/4, err
}

// measurement is the operator's product with a vector v.
type measurement struct {
	image, rest        value   // Av, and Av − λv
	quotient, residual float64 // λ = ⟨v, Av⟩/⟨v, v⟩, and the norm of the rest
}

func (s *eigenSearch) measure(ctx context.Context, v value) (m measurement, err error) {
	if s.products == s.MaxProducts {
		return m, exhausted{s.products}
	}
	s.products++
	m.image = s.operator(v)
	quotient, err := read[float64](conjugate(v).Mul(m.image).Sum().Real().Div(conjugate(v).Mul(v).Sum().Real()), tensor.Float64)
	if err != nil {
		return m, err
	}
	m.quotient, m.rest = quotient[0], m.image.Sub(v.Scale(quotient[0]))
	if m.residual, err = normOf(m.rest); err != nil {
		return m, err
	}
	if !(m.residual <= math.MaxFloat64) {
		return m, ErrNotFinite
	}
	return m, ctx.Err()
}
