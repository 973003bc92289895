package factor

// hessenberg is the reduction of a square A to the matrix hᴴ·A·h, which is zero below its
// first subdiagonal.
type hessenberg[T scalar, R float] struct {
	*solver[T, R]
	h reflectors[T]

	// Within a panel, the rows from its first on are those of A + PQᴴ. Column 2j of P and
	// column 2j+1 of Q are the vector of the panel's reflection j.
	a, p, q matrix[T]
	weights []T
	sums    matrix[T] // Av, in a part for each thread
	above   matrix[T] // what the panel adds to the rows above it, less a factor Vᴴ
}

// newHessenberg has the memory to reduce matrices of up to order n.
func (s *solver[T, R]) newHessenberg(n int) *hessenberg[T, R] {
	w := s.work
	return &hessenberg[T, R]{
		solver: s, h: newReflectors[T](w, n, n, 1),
		p: uninitMatrix[T](w, n, 2*panelWidth), q: uninitMatrix[T](w, n, 2*panelWidth), weights: uninit[T](w, 2*panelWidth),
		sums: uninitMatrix[T](w, n, s.shares(n*n*sizeOf[T](), leastSweep)), above: uninitMatrix[T](w, n, panelWidth),
	}
}

// reduce overwrites the padded matrix a. The reflections last until the next call.
func (r *hessenberg[T, R]) reduce(a matrix[T]) reflectors[T] {
	n := a.rows
	r.a, r.h.v.rows, r.p.rows, r.q.rows, r.sums.rows = a, n, n, n, n
	r.h.tau = r.h.tau[:max(n-2, 0)]
	clear(r.h.tau)
	clear(r.h.v.data[:n*r.h.v.stride])
	for k0 := 0; k0 < n-2; k0 += panelWidth {
		r.poll()
		clear(r.p.data)
		clear(r.q.data)
		k1 := min(k0+panelWidth, n-2)
		for k := k0; k < k1; k++ {
			r.step(k0, k)
		}
		c := 2 * (k1 - k0)
		r.multiply(a.slice(k0, n, k1, n), r.p.slice(k0, n, 0, c), r.q.slice(k1, n, 0, c), add|adjointB)
		r.updateAbove(k0, k1)
	}
	return r.h
}

// step reduces column k of the panel that starts at k0.
func (r *hessenberg[T, R]) step(k0, k int) {
	a, p, q, c := r.a, r.p, r.q, 2*(k-k0)
	r.combine(a.tail(k0, k), p.lines(k0, 0, c), conjugateRow[T, R](r.weights, q, k, c))
	// The columns of this step serve as a copy, since reflect clears the rows above.
	x := p.tail(k+1, c)
	copy(x, a.tail(k+1, k))
	beta, _ := r.reflect(r.h, k, x)
	clear(a.col(k)[k+1:])
	*a.at(k+1, k) = fromReal[T, R](beta)
	v, tau := r.h.v.tail(k0, k), r.h.tau[k]
	copy(p.tail(k0, c), v)
	if tau == 0 {
		return
	}

	// For M = A + PQᴴ, the reflections add −v(τMᴴv)ᴴ + (|τ|²(vᴴMv)v − τMv)vᴴ.
	shares := r.shares((a.rows-k0)*(a.rows-k)*sizeOf[T](), leastSweep)
	if shares == 1 {
		r.sweep(k0, k, 0, 1)
	} else {
		r.each(shares, func(_, i int) { r.sweep(k0, k, i, shares) })
	}
	product, y, z := r.sums.tail(k0, 0), p.tail(k0, c+1), q.tail(k0, c)
	for i := 1; i < shares; i++ {
		r.addScaled(product, 1, r.sums.tail(k0, i))
	}
	r.dots(r.weights, q.lines(k0, 0, c), v)
	r.combine(product, p.lines(k0, 0, c), r.weights)
	r.addScaled(y, -tau, product)
	var conjugate T
	storeConjugate[T, R](&conjugate, &tau)
	r.addScaled(y, -conjugate*r.dot(v, y), v)

	r.dots(r.weights, p.lines(k0, 0, c), v)
	copy(product, z)
	r.combine(product, q.lines(k0, 0, c), r.weights)
	clear(z)
	r.addScaled(z, -tau, product)
	copy(q.tail(k0, c+1), v)
}

// sweep multiplies a share of the columns of A after k, and their adjoint, by v in one pass.
func (r *hessenberg[T, R]) sweep(k0, k, share, shares int) {
	rest, v, sum := r.a.cols-k-1, r.h.v.tail(0, k), r.sums.tail(k0, share)
	j0, j1 := k+1+rest*share/shares, k+1+rest*(share+1)/shares
	clear(sum)
	r.a.lines(k0, j0, j1).sweep(r.columns.DotsAndCombine, v[k0:], r.q.col(2 * (k - k0))[j0:j1], v[j0:j1], sum)
}

// updateAbove multiplies the rows above a panel by its reflections.
func (r *hessenberg[T, R]) updateAbove(k0, k1 int) {
	if k0 == 0 {
		return
	}
	n := r.a.rows
	rows, v, y := r.a.slice(0, k0, k0, n), r.h.v.slice(k0, n, k0, k1), r.above.slice(0, k0, 0, k1-k0)
	r.multiply(y, rows, v, 0)
	for j, tau := range r.h.tau[k0:k1] {
		sum := r.sums.col(0)[:k0]
		copy(sum, y.col(j))
		r.dots(r.weights, v.slice(0, v.rows, 0, j), v.col(j))
		r.combine(sum, y.slice(0, k0, 0, j), r.weights)
		clear(y.col(j))
		r.addScaled(y.col(j), -tau, sum)
	}
	r.multiply(rows, y, v, add|adjointB)
}
