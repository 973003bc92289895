package factor

import (
	"math"
	"math/cmplx"
)

// eigenvectors finds those of a Schur form by back substitution, for all of them at once.
type eigenvectors[T double] struct {
	schur[T]
	values []complex128
	// x has a vector in each column. For a conjugate pair of a real matrix, it has the real and
	// the imaginary part of the first. The rows that are not yet solved hold right-hand sides.
	x matrix[T]
	// sizes has the largest solved element of each vector.
	sizes []float64
	// noise has the size of the rounding errors in each row and column of the Schur form.
	noise []float64
}

// vectors returns the eigenvectors of A, in the form of eigenvectors.x and of any length.
// It takes the norms of the columns of A.
func (f *schur[T]) vectors(values []complex128, norms []float64) matrix[T] {
	const strip = 96
	n := f.h.rows
	e := eigenvectors[T]{*f, values, newMatrix[T](f.work, n, n), uninit[float64](f.work, n), uninit[float64](f.work, n)}
	for j := range n {
		var sum float64
		for i, z := range f.z.col(j) {
			sum += squared(z) * norms[i] * norms[i]
		}
		e.noise[j] = 4 * 0x1p-52 * math.Sqrt(sum*float64(n))
	}
	e.solve(0, n)
	v := uninitMatrix[T](f.work, n, n)
	for j0 := 0; j0 < n; j0 += strip {
		j1 := min(j0+strip, n)
		depth := min(j1+1, n)
		f.multiply(v.slice(0, n, j0, j1), f.z.slice(0, n, 0, depth), e.x.slice(0, depth, j0, j1), 0)
	}
	return v
}

// solve finds rows i0 to i1 of all the vectors.
func (e *eigenvectors[T]) solve(i0, i1 int) {
	n := e.h.rows
	if i1-i0 > substitutionWidth {
		e.poll()
		middle := e.blockStart((i0 + i1) / 2)
		e.solve(middle, i1)
		e.multiply(e.x.slice(i0, middle, middle, n), e.h.slice(i0, middle, middle, i1), e.x.slice(middle, i1, middle, n), subtract)
		e.solve(i0, middle)
		return
	}
	for end := n; end > i0; {
		j := e.blockStart(end - 1)
		e.substitute(i0, i1, j, end-j)
		end = j
	}
}

// substitute finds rows i0 to i1 of the vector of the block at row j, which has the given width.
func (e *eigenvectors[T]) substitute(i0, i1, j, width int) {
	// A pivot is at least negligible, so a vector that is kept under this cannot overflow.
	const large = 0x1p40
	var memory [substitutionWidth]complex128
	x := memory[:i1-i0]
	for i := range x {
		if x[i] = toComplex(*e.x.at(i0+i, j)); width == 2 {
			x[i] = complex(real(x[i]), real(toComplex(*e.x.at(i0+i, j+1))))
		}
	}
	for end := min(i1, j+width); end > i0; {
		k := e.blockStart(end - 1)
		part := x[k-i0 : end-i0]
		if k == j {
			e.start(part, j)
		} else {
			e.divide(part, k, j)
		}
		for c, solved := range part {
			e.sizes[j] = max(e.sizes[j], abs1(solved))
			for i, t := range e.h.col(k + c)[i0:k] {
				x[i] -= toComplex(t) * solved
			}
		}
		if e.sizes[j] > large {
			unit := unitScale[float64](e.sizes[j])
			for c := range width {
				e.scale(e.x.col(j+c), e.x.col(j+c), unit)
			}
			for i := range x {
				x[i] *= complex(unit, 0)
			}
			e.sizes[j] *= unit
		}
		end = k
	}
	for i, solved := range x {
		if *e.x.at(i0+i, j) = fromComplex[T](solved); width == 2 {
			*e.x.at(i0+i, j+1) = fromComplex[T](complex(imag(solved), 0))
		}
	}
}

// start sets x to the eigenvector of the diagonal block at row j.
func (e *eigenvectors[T]) start(x []complex128, j int) {
	if x[0], e.sizes[j] = 1, 0; len(x) == 2 {
		_, offset := e.solvePair(j)
		below := toComplex(*e.h.at(j+1, j))
		unit := complex(1/max(abs1(offset), abs1(below)), 0)
		x[0], x[1] = offset*unit, below*unit
	}
}

// divide multiplies x by the inverse of the diagonal block at row k, less eigenvalue j.
func (e *eigenvectors[T]) divide(x []complex128, k, j int) {
	value, noise := e.values[j], min(e.noise[j], e.noise[k])
	least := max(0x1p-52*abs1(value), negligible)
	over := func(sum, pivot complex128) complex128 {
		if size := abs1(pivot); size <= noise && abs1(sum) <= noise*e.sizes[j] {
			// The value is degenerate, and any quotient serves. This one keeps its vectors independent.
			return 0
		} else if size < least {
			pivot = complex(least, 0)
		}
		return sum * inverse(pivot)
	}
	a := toComplex(*e.h.at(k, k)) - value
	if len(x) == 1 {
		x[0] = over(x[0], a)
		return
	}
	// This is elimination with complete pivoting.
	b, c, d := toComplex(*e.h.at(k, k+1)), toComplex(*e.h.at(k+1, k)), toComplex(*e.h.at(k+1, k+1))-value
	first, second, p, q := x[0], x[1], 0, 1
	if max(abs1(c), abs1(d)) > max(abs1(a), abs1(b)) {
		a, b, c, d, first, second = c, d, a, b, second, first
	}
	if abs1(b) > abs1(a) {
		a, b, c, d, p, q = b, a, d, c, q, p
	}
	factor := c * inverse(a)
	x[q] = over(second-factor*first, d-factor*b)
	x[p] = over(first-b*x[q], a)
}

// normalize gives x the norm 1, and makes its largest element real and positive.
func normalize(s *solver[complex128, float64], x []complex128) {
	s.scale(x, x, 1/s.norm(x))
	at, largest := 0, 0.0
	for i, z := range x {
		// Of elements that are equal but for rounding, the first is taken.
		if size := squared(z); size > largest*(1+0x1p-30) {
			at, largest = i, size
		}
	}
	size := cmplx.Abs(x[at])
	phase := complex(real(x[at])/size, -imag(x[at])/size)
	for i := range x {
		x[i] = x[i]*phase + 0 // which turns −0 to 0
	}
	x[at] = complex(size, 0)
}
