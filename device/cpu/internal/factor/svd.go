package factor

import (
	"cmp"
	"slices"
)

const (
	// panelWidth is how many steps of a reduction pass between updates of the rest of the matrix.
	panelWidth = 16
	// leastSweep is the bytes of a matrix–vector product that repay a thread.
	leastSweep = 192 << 10
)

func (s *solver[T, R]) svd(u matrix[T], values []R, vh, a matrix[T]) {
	tall, factor := s.scaledCopy(a)
	if a.rows < a.cols {
		wide := tall
		tall = newMatrix[T](s.work, a.cols, a.rows)
		s.adjoint(tall, wide)
	}
	m, n := tall.rows, tall.cols
	// A matrix that is far from square is cheaper to make square first.
	reduced, squaring := tall, reflectors[T]{}
	if 2*m >= 3*n {
		reduced = newMatrix[T](s.work, n, n)
		squaring = s.triangularize(reduced, tall)
	}
	b := s.bidiagonalize(reduced)
	realU, realV := bidiagonalSVD(s.work, b.d, b.e)
	order := sorted(s.work, n, func(i, j int) int { return cmp.Compare(b.d[j], b.d[i]) })
	for i, from := range order {
		values[i] = R(b.d[from] / factor)
	}

	left, right := tall, newMatrix[T](s.work, n, n)
	clear(left.data)
	widen[T, R](left, realU, order)
	widen[T, R](right, realV, order)
	s.apply(b.left, left.slice(0, reduced.rows, 0, n), false)
	s.apply(squaring, left, false)
	s.apply(b.right, right, false)
	if a.rows < a.cols {
		left, right = right, left
	}
	u.copyFrom(left)
	s.adjoint(vh, right)
}

// sorted returns the numbers below n in the given order.
func sorted(w *work, n int, compare func(i, j int) int) []int {
	order := ascending(w, n)
	slices.SortFunc(order, compare)
	return order
}

// ascending returns the numbers below n.
func ascending(w *work, n int) []int {
	order := uninit[int](w, n)
	for i := range order {
		order[i] = i
	}
	return order
}

// bidiagonal is the reduction of A to the matrix leftᴴ·A·right, which has d on its
// diagonal and e above it.
type bidiagonal[T scalar, R float] struct {
	*solver[T, R]
	d, e        []float64
	left, right reflectors[T]

	// Within a panel, the matrix that is being reduced is A + PQᴴ.
	a, p, q matrix[T]
	weights []T
	// A row of that matrix, conjugated; Aᴴv; and A times that row, in a part for each thread.
	row, products, sums matrix[T]
}

// bidiagonalize destroys the padded matrix a, which must not be wide.
func (s *solver[T, R]) bidiagonalize(a matrix[T]) *bidiagonal[T, R] {
	w, m, n := s.work, a.rows, a.cols
	b := &bidiagonal[T, R]{
		solver: s, d: uninit[float64](w, n), e: zeros[float64](w, n),
		left: newReflectors[T](w, m, n, 0), right: newReflectors[T](w, n, n-1, 1),
		a: a, p: uninitMatrix[T](w, m, 2*panelWidth), q: uninitMatrix[T](w, n, 2*panelWidth),
		weights: uninit[T](w, 2*panelWidth),
		row:     newMatrix[T](w, n, 1), products: newMatrix[T](w, n, 1), sums: newMatrix[T](w, m, s.shares(m*n*sizeOf[T](), leastSweep)),
	}
	for k0 := 0; k0 < n; k0 += panelWidth {
		s.poll()
		clear(b.p.data)
		clear(b.q.data)
		k1 := min(k0+panelWidth, n)
		for k := k0; k < k1; k++ {
			b.step(k, 2*(k-k0))
		}
		s.multiply(a.slice(k1, m, k1, n), b.p.slice(k1, m, 0, b.p.cols), b.q.slice(k1, n, 0, b.q.cols), add|adjointB)
	}
	return b
}

// step reduces column k and row k, and fills columns c and c+1 of P and Q.
func (b *bidiagonal[T, R]) step(k, c int) {
	a, p, q := b.a, b.p, b.q
	b.combine(a.tail(k, k), p.lines(k, 0, c), conjugateRow[T, R](b.weights, q, k, c))
	b.d[k], _ = b.reflect(b.left, k, a.tail(k, k))
	if k+1 == a.cols {
		return
	}
	v, row := b.left.v.tail(k, k), b.row.tail(k+1, 0)
	copy(p.tail(k, c), v)

	// Start y = −τ(A + PQᴴ)ᴴv and the row with the terms from P and Q.
	b.dots(b.weights, p.lines(k, 0, c), v)
	b.combine(q.tail(k+1, c), q.lines(k+1, 0, c), b.weights)
	clear(row)
	b.combine(row, q.lines(k+1, 0, c), conjugateRow[T, R](b.weights, p, k, c))
	shares := b.shares((a.rows-k)*(a.cols-k)*sizeOf[T](), leastSweep)
	if shares == 1 {
		b.sweep(k, c, 0, 1)
	} else {
		b.each(shares, func(_, i int) { b.sweep(k, c, i, shares) })
	}

	// x = −τ(A + PQᴴ)u, where u is the row times a factor, but for its leading 1.
	var factor T
	b.e[k], factor = b.reflect(b.right, k, row)
	u, x, tau := b.right.v.tail(k+1, k), p.tail(k, c+1), b.right.tau[k]
	copy(q.tail(k+1, c+1), u)
	b.dots(b.weights, q.lines(k+1, 0, c+1), u)
	for i := range c + 1 {
		b.weights[i] *= -tau
	}
	b.combine(x, p.lines(k, 0, c+1), b.weights)
	b.addScaled(x, -tau, a.tail(k, k+1))
	for i := range shares {
		b.addScaled(x, -tau*factor, b.sums.tail(k, i))
	}
}

// sweep finishes a share of y and of the row, and multiplies A by that part of the row.
// Doing both to a few columns at a time reads A from memory once a step, not twice.
func (b *bidiagonal[T, R]) sweep(k, c, share, shares int) {
	const groupBytes = 32 << 10
	a, v, tau := b.a, b.left.v.tail(k, k), b.left.tau[k]
	y, row, products, sum := b.q.col(c), b.row.col(0), b.products.col(0), b.sums.tail(k, share)
	clear(sum)
	rest, group := a.cols-k-1, max(4, groupBytes/(len(v)*sizeOf[T]())&^3)
	for j0, end := k+1+rest*share/shares, k+1+rest*(share+1)/shares; j0 < end; j0 += group {
		j1 := min(j0+group, end)
		b.dots(products[j0:], a.lines(k, j0, j1), v)
		for j := j0; j < j1; j++ {
			y[j] = -tau * (y[j] + products[j])
			storeConjugate[T, R](&products[j], &a.data[k+j*a.stride])
			row[j] += y[j] + products[j]
		}
		first := max(j0, k+2)
		b.combine(sum, a.lines(k, first, j1), row[first:])
	}
}
