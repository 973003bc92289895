package factor

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
)

var errUnclearRank = fmt.Errorf("%w: the rank of the matrix depends on the scales of its rows and columns; rescale them, "+
	"or set to zero those that are only rounding errors", device.ErrIllConditioned)

// leastSquares sets X to the least of those that minimize ‖AX − B‖, and returns the rank of A.
func (s *solver[T, R]) leastSquares(x, a, b matrix[T]) (rank int) {
	k := min(a.rows, a.cols)
	s.finiteNorm(a.data)
	s.finiteNorm(b.data)
	if clear(x.data); k == 0 {
		return 0
	}
	if rank = k; !s.solveFullRank(x, a, b, true) {
		rank = s.solveAnyRank(x, a, b)
	}
	if !s.finite(x) {
		fail(errOverflow)
	}
	return rank
}

// rankTolerance returns the ratio to the greatest under which a singular value of A counts as zero.
func rankTolerance[T scalar, R float](a matrix[T]) float64 {
	// The errors of long sums add up like random ones.
	return 4 * math.Sqrt(float64(max(a.rows, a.cols))) * precision[R]()
}

// solveFullRank uses the QR factorization of A, or of its adjoint if it is wide, with the columns
// scaled. It reports false, and leaves X, if the rank is not full, or if asked to be wary and it may not be.
func (s *solver[T, R]) solveFullRank(x, a, b matrix[T], wary bool) bool {
	m, n, wide := max(a.rows, a.cols), min(a.rows, a.cols), a.rows < a.cols
	tall, units := newMatrix[T](s.work, m, n), uninit[int](s.work, n)
	if wide {
		s.adjoint(tall, a)
	} else {
		tall.copyFrom(a)
	}
	for j := range units {
		factor := unitScale[R](s.norm(tall.col(j)))
		s.scale(tall.col(j), tall.col(j), factor)
		units[j] = exponent(factor) - 1
	}
	r := &triangles[T, R]{solver: s, lu: newMatrix[T](s.work, n, n), row: uninit[T](s.work, max(n, b.cols))}
	h := s.triangularize(r.lu, tall)
	for k := range n {
		if *r.lu.at(k, k) == 0 {
			return false
		}
	}
	if wary && !s.trusted(a, r.inverseNorm()) {
		return false
	}

	y, by := newMatrix[T](s.work, m, b.cols), scaling{zeros[int](s.work, b.rows), uninit[int](s.work, b.cols)}
	if wide {
		by.rows = units
	}
	fitColumns[T, R](by, b)
	rescale[T, R](y.slice(0, b.rows, 0, b.cols), b, by)
	negate(by.cols)
	if wide {
		r.solveAdjointUpper(y, 0, n)
		s.applyToSides(h, y, 0)
		rescale[T, R](x, y, scaling{zeros[int](s.work, m), by.cols})
		return true
	}
	s.applyToSides(h, y, adjointA)
	r.solveUpper(y, 0, n)
	rescale[T, R](x, y.slice(0, n, 0, y.cols), scaling{units, by.cols})
	return true
}

// trusted reports whether a plain QR factorization serves for A, given the norm of the
// pseudo-inverse once its columns, or its rows if it is wide, are scaled.
func (s *solver[T, R]) trusted(a matrix[T], inverseNorm float64) bool {
	// No singular value of the scaled matrix is over the root of their number.
	if !(inverseNorm*8*rankTolerance[T, R](a)*math.Sqrt(float64(min(a.rows, a.cols))) < 1) {
		return false
	}
	if unscaled, _ := conditionLimits[R](); inverseNorm < unscaled || a.rows == a.cols {
		return inverseNorm < unscaled
	}
	// The condition may be due to the scales on the long side, for which there is a better solver.
	by := s.fitted(a)
	if a.rows < a.cols {
		return spread(by.cols) <= evenSpread
	}
	return spread(by.rows) <= evenSpread
}

// applyToSides multiplies the padded C by all the reflections, or by their adjoint if how is adjointA.
func (s *solver[T, R]) applyToSides(h reflectors[T], c matrix[T], how mode) {
	count := len(h.tau)
	switch {
	case c.cols <= substitutionWidth:
		weights := uninit[T](s.work, c.cols)
		for step := range count {
			j, tau := step, h.tau[step]
			if how != adjointA {
				j = count - 1 - step
				storeConjugate[T, R](&tau, &h.tau[j])
			}
			s.reflectColumns(c.lines(j, 0, c.cols), h.v.tail(j, j), tau, weights)
		}
	case how == adjointA:
		b := newReflectorBlock[T](s.work, blockWidth[T](count), c.rows, c.cols)
		for j := 0; j < count; j += b.width {
			s.applyBlock(b, h, j, min(j+b.width, count), c, how)
		}
	default:
		s.apply(h, c, false)
	}
}

// solveAdjointUpper divides rows k0 to k1 of b by the adjoint of that diagonal block of U.
func (f *triangles[T, R]) solveAdjointUpper(b matrix[T], k0, k1 int) {
	if middle := halve(k0, k1); middle < k1 && b.cols > 1 {
		f.solveAdjointUpper(b, k0, middle)
		f.multiply(b.slice(middle, k1, 0, b.cols), f.lu.slice(k0, middle, middle, k1), b.slice(k0, middle, 0, b.cols), subtract|adjointA)
		f.solveAdjointUpper(b, middle, k1)
		return
	}
	for k := k0; k < k1; k++ {
		u := f.lu.col(k)
		f.dots(f.row, b.slice(k0, k, 0, b.cols), u[k0:])
		for j := range b.cols {
			// The diagonal is real.
			storeConjugate[T, R](&f.row[j], &f.row[j])
			*b.at(k, j) = (*b.at(k, j) - f.row[j]) * fromReal[T, R](1/realPart[T, R](u[k]))
		}
	}
}

// inverseNorm estimates that of U, by a step of inverse iteration.
func (f *triangles[T, R]) inverseNorm() float64 {
	x := f.probe(f.lu.rows)
	f.solveUpper(x, 0, x.rows)
	f.scale(x.data, x.data, 1/f.norm(x.data))
	f.solveAdjointUpper(x, 0, x.rows)
	return f.norm(x.data)
}

// solveAnyRank uses the singular value decomposition, and returns the rank. That must not
// rise when the rows and columns are scaled, or else small ones would be dropped for their units.
func (s *solver[T, R]) solveAnyRank(x, a, b matrix[T]) int {
	m, n, k := a.rows, a.cols, min(a.rows, a.cols)
	u, values, vh, scaled := newCompact[T](s.work, m, k), uninit[R](s.work, k), newCompact[T](s.work, k, n), newCompact[T](s.work, m, n)
	rankOf := func(by scaling, margin float64) int {
		rescale[T, R](scaled, a, by)
		s.svd(u, values, vh, scaled)
		rank := 0
		for rank < k && float64(values[rank]) > margin*rankTolerance[T, R](a)*float64(values[0]) {
			rank++
		}
		return rank
	}
	by, scaledRank := s.fitted(a), 0
	if by.spread() > evenSpread {
		// With the margin, a value near the tolerance does not count as one that rises.
		scaledRank = rankOf(by, 1<<evenSpread)
	}
	rank, unit := scaledRank, -exponent(s.norm(a.data))
	if rank < k {
		clear(by.rows)
		for j := range by.cols {
			by.cols[j] = unit
		}
		rank = rankOf(by, 1)
	}
	switch {
	case rank < scaledRank:
		fail(errUnclearRank)
	case b.cols == 0:
	case rank == m && m == n:
		s.solve(x, a, b, false)
	case rank == k:
		s.solveWeighted(x, a, b)
	case rank > 0:
		sides, y, right := newCompact[T](s.work, m, b.cols), newCompact[T](s.work, rank, b.cols), scaling{by.rows, uninit[int](s.work, b.cols)}
		fitColumns[T, R](right, b)
		rescale[T, R](sides, b, right)
		for j, value := range values[:rank] {
			s.scale(u.col(j), u.col(j), 1/float64(value))
		}
		s.multiply(y, u.slice(0, m, 0, rank), sides, adjointA)
		s.multiply(x, vh.slice(0, rank, 0, n), y, adjointA)
		negate(right.cols)
		rescale[T, R](x, x, scaling{by.cols, right.cols})
	}
	return rank
}
