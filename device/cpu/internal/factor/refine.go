package factor

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
)

var errUnrefined = fmt.Errorf("%w, or too badly scaled for its solution to settle; regularize it, or change units", device.ErrSingular)

// refine sets X = A⁻¹B for the scaled matrix, by corrections from residuals that have more
// than the working precision. If there are exponents by which the rows of X will be scaled,
// it attends to the small elements too.
func (sys *system[T, R]) refine(x, b matrix[T], exponents []int) {
	const steps = 40
	residual, correction := sys.residuals(b), newCompact[T](sys.work, b.rows, b.cols)
	x.copyFrom(b)
	sys.factors.apply(x)
	lastChange, lastMoving := 1.0, math.MaxInt
	for range steps {
		residual(correction, x)
		sys.factors.apply(correction)
		sys.addScaled(x.data, 1, correction.data)
		change, moving := sys.change(correction, x, exponents)
		// Each step gains about the same factor, until the residuals have no more to give.
		settled := change*min(change/lastChange, 1) <= precision[R]() || change <= tolerated && change >= lastChange/2
		if (settled || change == 0) && (moving == 0 || moving >= lastMoving) {
			return
		}
		lastChange, lastMoving = min(change, 1), moving
	}
	fail(errUnrefined)
}

// change returns the largest size of a column of the correction beside that of x, with and
// without the exponents. If there are any, it also counts the elements that moved by over
// half of their digits.
func (sys *system[T, R]) change(correction, x matrix[T], exponents []int) (change float64, moving int) {
	halfDigits := exponent(precision[R]()) / 2
	for j := range x.cols {
		d, y := correction.col(j), x.col(j)
		if size := sys.norm(d); size != 0 {
			change = max(change, size/sys.norm(y))
		}
		farthest, largest := noExponent, noExponent
		for i, e := range exponents {
			step, size := exponentOf[T, R](&d[i]), exponentOf[T, R](&y[i])
			if farthest, largest = max(farthest, step+e), max(largest, size+e); step > size+halfDigits && step != noExponent {
				moving++
			}
		}
		if farthest > noExponent/2 {
			change = max(change, math.Ldexp(0.5, farthest-largest))
		}
	}
	return change, moving
}

// residuals returns a function that sets its first argument to B − AX.
func (sys *system[T, R]) residuals(b matrix[T]) func(r, x matrix[T]) {
	switch {
	case !isSingle[R]():
		return sys.splitResiduals(sys.a, b)
	case isComplex[T, R]():
		return residualsAs[complex128](sys.solver, sys.a, b)
	}
	return residualsAs[float64](sys.solver, sys.a, b)
}

// residualsAs finds residuals in the double-precision type W.
func residualsAs[W, T scalar, R float](s *solver[T, R], a, b matrix[T]) func(r, x matrix[T]) {
	double, wideA, wideR, wideX := doubleOf[W](s), widened[W](s, a), newCompact[W](s.work, b.rows, b.cols), newCompact[W](s.work, b.rows, b.cols)
	return func(r, x matrix[T]) {
		convert[W, float64, T, R](wideR, b)
		convert[W, float64, T, R](wideX, x)
		double.multiply(wideR, wideA, wideX, subtract)
		convert[T, R, W, float64](r, wideR)
	}
}

// splitResiduals gains some twenty bits on double precision at the speed of matrix
// products. The leading bits of A and of X are so few that their product is exact (Ozaki,
// Ogita, Oishi and Rump, 2012), and the rest is small.
func (s *solver[T, R]) splitResiduals(a, b matrix[T]) func(r, x matrix[T]) {
	n := a.rows
	bits := (52 - exponent(float64(2*n))) / 2
	highA, lowA := newCompact[T](s.work, n, n), newCompact[T](s.work, n, n)
	highX, lowX := newCompact[T](s.work, n, b.cols), newCompact[T](s.work, n, b.cols)
	split[T, R](highA.data, lowA.data, a.data, bits)
	return func(r, x matrix[T]) {
		for j := range x.cols {
			split[T, R](highX.col(j), lowX.col(j), x.col(j), bits)
		}
		s.multiply(r, highA, highX, 0)
		s.scale(r.data, r.data, -1)
		s.addScaled(r.data, 1, b.data)
		s.multiply(r, highA, lowX, subtract)
		s.multiply(r, lowA, x, subtract)
	}
}

// split sets high to x rounded to the given number of bits of its largest part, and low to the rest.
func split[T scalar, R float](high, low, x []T, bits int) {
	var largest R
	for _, p := range parts[T, R](x) {
		largest = max(largest, p, -p)
	}
	rounder := R(math.Ldexp(1.5, exponent(float64(largest))+52-bits))
	h, l := parts[T, R](high), parts[T, R](low)
	for i, p := range parts[T, R](x) {
		h[i] = (p + rounder) - rounder
		l[i] = p - h[i]
	}
}
