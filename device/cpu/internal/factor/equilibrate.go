package factor

import "math"

// scaling stands for the diagonal matrices that multiply a matrix from the left and from
// the right, by their binary exponents.
type scaling struct{ rows, cols []int }

func (by scaling) spread() int { return spread(by.rows) + spread(by.cols) }

// noExponent is the exponent of zero. It is far below any other, even after a scaling.
const noExponent = math.MinInt32 / 2

// exponentOf returns the exponent of an element's magnitude.
func exponentOf[T scalar, R float](x *T) int {
	size := magnitude[T, R](x)
	if biased := int(math.Float64bits(size) >> 52); biased > 0 {
		return biased - 1022
	}
	if size == 0 {
		return noExponent
	}
	return exponent(size)
}

// undo returns the exponent that takes e to zero, or 0 if e is that of zero.
func undo(e int) int {
	if e < noExponent/2 {
		return 0
	}
	return -e
}

// fitRows sets the rows of a scaling, so that with its columns the largest element of each
// row of A is near 1.
func fitRows[T scalar, R float](by scaling, a matrix[T]) {
	for i := range by.rows {
		by.rows[i] = noExponent
	}
	for j, e := range by.cols {
		x := a.col(j)
		for i := range x {
			by.rows[i] = max(by.rows[i], exponentOf[T, R](&x[i])+e)
		}
	}
	for i, e := range by.rows {
		by.rows[i] = undo(e)
	}
}

// fitColumns is fitRows for the columns.
func fitColumns[T scalar, R float](by scaling, a matrix[T]) {
	for j := range by.cols {
		x, largest := a.col(j), noExponent
		for i, e := range by.rows {
			largest = max(largest, exponentOf[T, R](&x[i])+e)
		}
		by.cols[j] = undo(largest)
	}
}

// fitted returns the scaling that fits the rows of A and then its columns, or the reverse if it is wide.
func (s *solver[T, R]) fitted(a matrix[T]) scaling {
	by := scaling{zeros[int](s.work, a.rows), zeros[int](s.work, a.cols)}
	if a.rows < a.cols {
		fitColumns[T, R](by, a)
		fitRows[T, R](by, a)
		return by
	}
	fitRows[T, R](by, a)
	fitColumns[T, R](by, a)
	return by
}

// rescale sets to, which may be a, to the scaled A.
func rescale[T scalar, R float](to, a matrix[T], by scaling) {
	to.copyFrom(a)
	for j, right := range by.cols {
		x := to.col(j)
		for i, left := range by.rows {
			shift[T, R](&x[i], left+right)
		}
	}
}

// perronColumns multiplies the columns of a scaling by an approximate Perron vector of
// |A⁻¹||A|, where A is the matrix so scaled and f has its factors. No scaling gives a lower
// condition number than that vector does (Bauer, 1963). It reports false, and
// changes nothing, if the vector is nearly constant.
func (f *triangles[T, R]) perronColumns(by scaling, a matrix[T]) bool {
	const iterations = 3
	n := a.rows
	inverse := newCompact[T](f.work, n, n)
	for i := range n {
		*inverse.at(i, i) = 1
	}
	f.apply(inverse)
	// Largest terms stand for sums, in exponents, which cannot overflow.
	x, y := zeros[int](f.work, n), uninit[int](f.work, n)
	for range iterations {
		fitRows[T, R](scaling{y, x}, a)
		negate(y)
		fitRows[T, R](scaling{x, y}, inverse)
		negate(x)
	}
	if spread(x) <= evenSpread {
		return false
	}
	for j, e := range x {
		by.cols[j] += e
	}
	return true
}

func negate(x []int) {
	for i := range x {
		x[i] = -x[i]
	}
}
