package factor

import (
	"cmp"
	"math"

	"github.com/tfx/tfx/internal/base/ints"
)

func (s *solver[T, R]) eigh(vectors matrix[T], values []R, a matrix[T], byMagnitude bool) {
	n := a.rows
	scaled, factor := s.scaledCopy(a)
	twice := newMatrix[T](s.work, n, n)
	s.adjoint(twice, scaled)
	for j := range n {
		s.addScaled(twice.tail(0, j), 1, scaled.tail(0, j))
	}
	t := s.tridiagonalize(twice)
	realV := tridiagonalEigen(s.work, t.d, t.e)
	order := sorted(s.work, n, func(i, j int) int {
		if byMagnitude {
			return cmp.Or(cmp.Compare(math.Abs(t.d[j]), math.Abs(t.d[i])), cmp.Compare(t.d[j], t.d[i]))
		}
		return cmp.Compare(t.d[i], t.d[j])
	})
	for i, from := range order {
		values[i] = R(t.d[from] / 2 / factor)
	}
	clear(scaled.data)
	widen[T, R](scaled, realV, order)
	s.apply(t.h, scaled, false)
	vectors.copyFrom(scaled)
}

// tridiagonal is the reduction of a Hermitian A to the matrix hᴴ·A·h, which has d on its
// diagonal and e beside it.
type tridiagonal[T scalar, R float] struct {
	*solver[T, R]
	d, e []float64
	h    reflectors[T]

	// Within a panel, the matrix that is being reduced is A + PQᴴ. Of A, only the blocks
	// of panelWidth on and below the diagonal are kept.
	a, p, q matrix[T]
	weights []T
	// Av is the sum of these: a column from the blocks above the diagonal, then one for each thread.
	sums matrix[T]
}

// tridiagonalize destroys the padded matrix a.
func (s *solver[T, R]) tridiagonalize(a matrix[T]) *tridiagonal[T, R] {
	w, n := s.work, a.rows
	t := &tridiagonal[T, R]{
		solver: s, d: uninit[float64](w, n), e: zeros[float64](w, n), h: newReflectors[T](w, n, n-1, 1),
		a: a, p: uninitMatrix[T](w, n, 2*panelWidth), q: uninitMatrix[T](w, n, 2*panelWidth),
		weights: uninit[T](w, max(2*panelWidth, 1+w.threads)),
		sums:    newMatrix[T](w, n, 1+s.shares(n*n/2*sizeOf[T](), leastSweep)),
	}
	for k0 := 0; k0 < n; k0 += panelWidth {
		s.poll()
		clear(t.p.data)
		clear(t.q.data)
		k1 := min(k0+panelWidth, n)
		for k := k0; k < k1; k++ {
			t.step(k, 2*(k-k0))
		}
		t.update(k1)
	}
	return t
}

// update adds PQᴴ to A from row and column k on.
func (t *tridiagonal[T, R]) update(k int) {
	const strip = 6 * panelWidth
	n := t.a.rows
	t.each(ints.CeilDiv(n-k, strip), func(seat, i int) {
		i0 := k + i*strip
		i1 := min(i0+strip, n)
		t.multiplyAt(seat, t.a.slice(i0, i1, k, i1), t.p.slice(i0, i1, 0, t.p.cols), t.q.slice(k, i1, 0, t.q.cols), add|adjointB)
	})
}

// step reduces column k, and fills columns c and c+1 of P and Q.
func (t *tridiagonal[T, R]) step(k, c int) {
	a, p, q := t.a, t.p, t.q
	t.combine(a.tail(k, k), p.lines(k, 0, c), conjugateRow[T, R](t.weights, q, k, c))
	t.d[k] = realPart[T, R](*a.at(k, k))
	if k++; k == a.rows {
		return
	}
	t.e[k-1], _ = t.reflect(t.h, k-1, a.tail(k, k-1))
	v, w, tau := t.h.v.tail(k, k-1), p.tail(k, c+1), t.h.tau[k-1]

	// The reflections add vwᴴ + wvᴴ, where w = y − τ(yᴴv)v/2 and y = −τ(A + PQᴴ)v.
	shares := t.shares((a.rows-k)*(a.rows-k)/2*sizeOf[T](), leastSweep)
	if shares == 1 {
		t.sweep(k, 0, 1)
	} else {
		t.each(shares, func(_, i int) { t.sweep(k, i, shares) })
	}
	t.dots(t.weights, q.lines(k, 0, c), v)
	for i := range c {
		t.weights[i] *= -tau
	}
	t.combine(w, p.lines(k, 0, c), t.weights)
	for i := range 1 + shares {
		t.weights[i] = -tau
	}
	t.combine(w, t.sums.lines(k, 0, 1+shares), t.weights)
	clear(w[:k-lineStart[T](k)])
	t.addScaled(w, -tau*t.dot(w, v)/2, v)
	copy(p.tail(k, c), v)
	copy(q.tail(k, c), w)
	copy(q.tail(k, c+1), v)
}

// sweep multiplies a share of the blocks of A, from row and column k on, by v. It reads
// each block below the diagonal once for itself and for its adjoint.
func (t *tridiagonal[T, R]) sweep(k, share, shares int) {
	a, end := t.a, lineEnd[T](t.a.rows)
	v, above, sum := t.h.v.tail(0, k-1), t.sums.tail(0, 0), t.sums.tail(0, 1+share)
	clear(sum[lineStart[T](k):])
	for block := k / panelWidth; block*panelWidth < a.cols; block++ {
		if block%shares != share {
			continue
		}
		j0, j1, below := max(block*panelWidth, k), min((block+1)*panelWidth, a.cols), min((block+1)*panelWidth, end)
		top := lineStart[T](j0)
		t.combine(sum[top:], a.slice(top, below, j0, j1), v[j0:])
		a.slice(below, end, j0, j1).sweep(t.columns.DotsAndCombine, v[below:], above[j0:j1], v[j0:j1], sum[below:])
	}
}
