package factor

import (
	"cmp"
	"math"
)

// solveWeighted is least squares for a matrix of full rank whose rows and columns both differ widely
// in size. With the rows sorted and the columns pivoted, the errors of each row are small beside
// that row (Cox and Higham, 1998).
func (s *solver[T, R]) solveWeighted(x, a, b matrix[T]) {
	var rows, cols []int
	if a.rows >= a.cols {
		rows, cols = s.stableOrder(a)
	} else {
		tall := newCompact[T](s.work, a.cols, a.rows)
		s.adjoint(tall, a)
		cols, rows = s.stableOrder(tall)
	}
	y := newCompact[T](s.work, x.rows, x.cols)
	if !s.solveFullRank(y, s.permuted(a, rows, cols), s.permuted(b, rows, ascending(s.work, b.cols)), false) {
		fail(errUnclearRank)
	}
	for j := range y.cols {
		for i, to := range cols {
			*x.at(to, j) = *y.at(i, j)
		}
	}
}

// stableOrder returns the orders of the rows and of the columns of a tall matrix.
func (s *solver[T, R]) stableOrder(a matrix[T]) (rows, cols []int) {
	m, n := a.rows, a.cols
	by, sizes, scaled := s.fitted(a), zeros[float64](s.work, m), newCompact[T](s.work, m, n)
	clear(by.rows)
	rescale[T, R](scaled, a, by)
	for at := range scaled.data {
		sizes[at%m] = max(sizes[at%m], magnitude[T, R](&scaled.data[at]))
	}
	rows = sorted(s.work, m, func(i, j int) int { return cmp.Or(cmp.Compare(sizes[j], sizes[i]), cmp.Compare(i, j)) })
	cols = ascending(s.work, n)
	b, _ := s.scaledCopy(s.permuted(scaled, rows, cols))
	h, weights := newReflectors[T](s.work, m, n, 0), uninit[T](s.work, m)
	for k := range n {
		s.poll()
		pivot, largest := k, math.Inf(-1)
		for j := k; j < n; j++ {
			if norm := s.norm(b.col(j)[k:]); norm > largest {
				pivot, largest = j, norm
			}
		}
		cols[k], cols[pivot] = cols[pivot], cols[k]
		copy(weights, b.col(k))
		copy(b.col(k), b.col(pivot))
		copy(b.col(pivot), weights)
		s.reflect(h, k, b.tail(k, k))
		s.reflectColumns(b.lines(k, k+1, n), h.v.tail(k, k), h.tau[k], weights)
	}
	return rows, cols
}

// permuted returns a compact copy of a, with the rows and the columns in the given orders.
func (s *solver[T, R]) permuted(a matrix[T], rows, cols []int) matrix[T] {
	b := newCompact[T](s.work, a.rows, a.cols)
	for j, from := range cols {
		x, y := a.col(from), b.col(j)
		for i, from := range rows {
			y[i] = x[from]
		}
	}
	return b
}
