package factor

import "math"

// triangularize returns the reflections that take the padded matrix a to the upper
// triangular r. It destroys a.
func (s *solver[T, R]) triangularize(r, a matrix[T]) reflectors[T] {
	k := r.rows
	h := newReflectors[T](s.work, a.rows, k, 0)
	b := newReflectorBlock[T](s.work, min(blockWidth[T](k), 32), a.rows, a.cols)
	weights := uninit[T](s.work, b.width)
	for j0 := 0; j0 < k; j0 += b.width {
		j1 := min(j0+b.width, k)
		for j := j0; j < j1; j++ {
			clear(r.col(j)[copy(r.col(j), a.col(j)[:j]):])
			beta, _ := s.reflect(h, j, a.tail(j, j))
			*r.at(j, j) = fromReal[T, R](beta)
			s.reflectColumns(a.lines(j, j+1, j1), h.v.tail(j, j), h.tau[j], weights)
		}
		if j1 < a.cols {
			s.applyBlock(b, h, j0, j1, a.slice(0, a.rows, j1, a.cols), adjointA)
		}
	}
	r.slice(0, k, k, a.cols).copyFrom(a.slice(0, k, k, a.cols))
	return h
}

func (s *solver[T, R]) qr(q, r, a matrix[T]) {
	// Each column is scaled by itself, so that even a tiny one keeps its accuracy.
	scaled, factors := newMatrix[T](s.work, a.rows, a.cols), uninit[float64](s.work, a.cols)
	for j := range factors {
		factors[j] = unitScale[R](s.finiteNorm(a.col(j)))
		s.scale(scaled.col(j), a.col(j), factors[j])
	}
	h := s.triangularize(r, scaled)

	basis := scaled.slice(0, q.rows, 0, q.cols)
	clear(basis.data)
	signs, step := uninit[R](s.work, len(parts[T, R](r.col(0)))), sizeOf[T]()/sizeOf[R]()
	for i := range r.rows {
		sign := math.Copysign(1, realPart[T, R](*r.at(i, i)))
		*basis.at(i, i), signs[i*step], signs[(i+1)*step-1] = fromReal[T, R](sign), R(sign), R(sign)
	}
	for j, factor := range factors {
		x, undo := parts[T, R](r.col(j)[:min(j+1, r.rows)]), R(1/factor)
		for i, sign := range signs[:len(x)] {
			x[i] *= sign * undo
		}
	}
	s.apply(h, basis, true)
	q.copyFrom(basis)
}

// extendQR is classical Gram–Schmidt, repeated while it cancels too much to leave q
// orthogonal to the basis. The first pass is against the last two vectors alone, which in
// a Lanczos step is where nearly all of w lies.
func (s *solver[T, R]) extendQR(q, r []T, basis matrix[T], w []T) {
	// Each pass may cancel all but a rounding error, and the passes must outlast the range.
	const passes, enoughLeft = 12, 0.5
	clear(r)
	norm := s.finiteNorm(w)
	factor, weights := unitScale[R](norm), uninit[T](s.work, basis.cols)
	s.scale(q, w, factor)
	norm *= factor
	for pass, first := 0, max(basis.cols-2, 0); pass < passes && norm*norm >= leastSquare[R](); pass, first = pass+1, 0 {
		part, before := basis.slice(0, basis.rows, first, basis.cols), norm
		if part.cols > 0 {
			s.dots(weights, part, q)
			s.addScaled(r[first:], fromReal[T, R](1/factor), weights[:part.cols])
			s.scale(weights, weights[:part.cols], -1)
			s.combine(q, part, weights)
			norm = s.norm(q)
		}
		if first == 0 && norm >= enoughLeft*before {
			s.scale(q, q, 1/norm)
			r[basis.cols] = fromReal[T, R](norm / factor)
			return
		}
	}
	clear(q)
}
