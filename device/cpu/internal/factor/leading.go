package factor

import "math"

// leadingSVD stores the greatest singular triplets of A, and returns the norm of what they leave.
func (s *solver[T, R]) leadingSVD(u matrix[T], values []R, vh, a matrix[T]) (rest float64) {
	m, n, count := a.rows, a.cols, len(values)
	scaled, factor := s.scaledCopy(a)
	if !s.newLanczos(scaled).search(u, values, vh) {
		k := min(m, n)
		allU, all, allVh := newCompact[T](s.work, m, k), uninit[R](s.work, k), newCompact[T](s.work, k, n)
		s.svd(allU, all, allVh, a)
		u.copyFrom(allU.slice(0, m, 0, count))
		vh.copyFrom(allVh.slice(0, count, 0, n))
		copy(values, all)
		for _, x := range all[count:] {
			rest = math.Hypot(rest, float64(x))
		}
		return rest
	}
	// The difference of the squared norms would lose a small remainder.
	weighted := uninitMatrix[T](s.work, m, count)
	for j, x := range values {
		s.scale(weighted.col(j), u.col(j), -float64(x))
		values[j] = R(float64(x) / factor)
	}
	s.multiply(scaled, weighted, vh, add)
	return s.norm(scaled.data) / factor
}

// lanczosWidth is the number of vectors in a block, and so the largest multiplet that shows whole.
const lanczosWidth = 8

// lanczos is the block bidiagonalization of Golub, Luk and Overton (1981), from a random start and
// with full reorthogonalization. A block of products is kept as rows, so that it is what a
// matrix product packs.
type lanczos[T scalar, R float] struct {
	*solver[T, R]
	a, adjointA matrix[T]
	u, v        matrix[T] // orthonormal bases, of which V is a block ahead
	size        int       // of U
	projected   matrix[T] // VᴴAᴴU

	products, rows, overlaps matrix[T]
	weights                  []T
}

// newLanczos takes a padded matrix whose norm is near 1.
func (s *solver[T, R]) newLanczos(a matrix[T]) *lanczos[T, R] {
	const b = lanczosWidth
	// Beyond this the whole decomposition would be nearly as fast.
	w, limit, long := s.work, min(a.rows, a.cols)/2/b*b, max(a.rows, a.cols)
	l := &lanczos[T, R]{
		solver: s, a: a, adjointA: uninitMatrix[T](w, a.cols, a.rows),
		u: uninitMatrix[T](w, a.rows, limit), v: uninitMatrix[T](w, a.cols, limit+b), projected: uninitMatrix[T](w, limit, limit),
		products: newCompact[T](w, b, long), rows: newCompact[T](w, b, long), overlaps: newCompact[T](w, b, limit+b), weights: uninit[T](w, b),
	}
	s.eachIfWorth(2, 4*len(a.data)*sizeOf[T](), func(_, half int) {
		j0, j1 := a.cols*half/2, a.cols*(half+1)/2
		s.adjoint(l.adjointA.slice(j0, j1, 0, a.rows), a.slice(0, a.rows, j0, j1))
	})
	return l
}

// search reports whether it has found the triplets, as accurately as the whole decomposition would.
func (l *lanczos[T, R]) search(u matrix[T], values []R, vh matrix[T]) bool {
	const b = lanczosWidth
	count := len(values)
	l.products.data = l.probe(len(l.products.data)).data
	if count+2*b > l.u.cols || !l.extend(l.v, 0) {
		return false
	}
	expect := forecast{count: count, precision: 4 * precision[R](), pivots: uninit[float64](l.work, l.u.cols)[:0]}
	for l.size < l.u.cols && l.step() {
		k := l.size
		for i := k - b; i < k; i++ {
			expect.pivots = append(expect.pivots, magnitude[T, R](l.projected.at(i, i)))
		}
		if !expect.converged() {
			if !expect.hopeful((l.u.cols - k) / b) {
				return false
			}
			continue
		}
		small, right, left, all := newCompact[T](l.work, k, k), newCompact[T](l.work, k, k), newCompact[T](l.work, k, k), uninit[R](l.work, k)
		for j := range k {
			first := j / b * b
			copy(small.col(j)[first:], l.projected.col(j)[first:k])
		}
		l.svd(right, all, left, small)
		tolerance, worst := expect.precision*float64(all[0]), l.worstResidual(left.slice(0, count, k-b, k))
		if worst <= tolerance {
			copy(values, all)
			l.multiply(u, l.u.slice(0, u.rows, 0, k), left.slice(0, count, 0, k), adjointB)
			l.multiply(vh, right.slice(0, k, 0, count), l.v.slice(0, vh.cols, 0, k), adjointA|adjointB)
			return !crowded(values, tolerance)
		}
		if !expect.correct(float64(all[0]), float64(all[count-1]), worst) {
			return false
		}
	}
	return false
}

// step adds a block to each basis, or reports false.
func (l *lanczos[T, R]) step() bool {
	const b = lanczosWidth
	l.poll()
	k, m, n := l.size, l.a.rows, l.a.cols
	products := l.products.slice(0, b, 0, m)
	l.multiply(products, l.v.slice(0, n, k, k+b), l.adjointA, adjointA)
	if !l.extend(l.u, k) {
		return false
	}
	l.size += b
	l.multiply(l.projected.slice(k, k+b, 0, k+b), products, l.u.slice(0, m, 0, k+b), 0)
	l.multiply(l.products.slice(0, b, 0, n), l.u.slice(0, m, k, k+b), l.a, adjointA)
	return l.extend(l.v, k+b)
}

// extend gives the first k columns of a basis a block more, so that they span the products.
// It reports false if those leave it no new directions, not even from rounding errors.
func (l *lanczos[T, R]) extend(basis matrix[T], k int) bool {
	const b, passes = lanczosWidth, 4
	n := basis.rows
	old, added := basis.slice(0, n, 0, k), basis.slice(0, n, k, k+b)
	rows, overlaps := l.rows.slice(0, b, 0, n), l.overlaps.slice(0, b, 0, k)
	copy(rows.data, l.products.data[:b*n])
	for pass := range passes {
		l.multiply(overlaps, rows, old, 0)
		l.multiply(rows, overlaps, old, subtract|adjointB)
		l.adjoint(added, rows)
		if least := l.orthonormalize(added); least > 0.5 && pass > 0 {
			return true
		} else if least == 0 {
			return false
		}
		l.adjoint(rows, added)
	}
	return false
}

// orthonormalize is one pass of Gram–Schmidt. It returns the least norm that was left of a column.
func (l *lanczos[T, R]) orthonormalize(a matrix[T]) float64 {
	least, weights := math.Inf(1), l.weights
	for j := range a.cols {
		x, before := a.col(j), a.slice(0, a.rows, 0, j)
		l.dots(weights, before, x)
		l.scale(weights, weights, -1)
		l.combine(x, before, weights)
		norm := l.norm(x)
		if norm*norm < leastSquare[R]() {
			return 0
		}
		l.scale(x, x, 1/norm)
		least = min(least, norm)
	}
	return least
}

// worstResidual returns the greatest ‖Aᴴu − sv‖, given the conjugates of each u's coefficients
// in the last block of U, as rows. Av − su is zero.
func (l *lanczos[T, R]) worstResidual(last matrix[T]) (worst float64) {
	const b = lanczosWidth
	n, coupling, residuals := l.a.cols, l.overlaps.slice(0, b, 0, b), newCompact[T](l.work, b, last.rows)
	l.multiply(coupling, l.products.slice(0, b, 0, n), l.v.slice(0, n, l.size, l.size+b), 0)
	l.multiply(residuals, coupling, last, adjointA|adjointB)
	for j := range residuals.cols {
		worst = max(worst, l.norm(residuals.col(j)))
	}
	return worst
}

// crowded reports whether a multiplet fills a block, and so may have members that were missed.
// Those of the last value would not be wanted.
func crowded[R float](values []R, tolerance float64) bool {
	for i := lanczosWidth; i <= len(values); i++ {
		first := values[i-lanczosWidth]
		if float64(first-values[i-1]) <= 16*tolerance && float64(first-values[len(values)-1]) > 32*tolerance {
			return true
		}
	}
	return false
}
