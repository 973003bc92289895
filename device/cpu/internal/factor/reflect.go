package factor

import "math"

// reflectors is a product H₀H₁… of Householder reflections Hⱼ = I − τⱼvⱼvⱼᴴ. Column j of
// v is 1 in row j + shift, and 0 above it.
type reflectors[T scalar] struct {
	v     matrix[T]
	tau   []T
	shift int
}

func newReflectors[T scalar](w *work, rows, count, shift int) reflectors[T] {
	return reflectors[T]{newMatrix[T](w, rows, count), zeros[T](w, count), shift}
}

// reflect makes reflection j the one whose adjoint takes x to β times a unit vector. x
// starts at the line that holds row j + shift, and is cleared above that row. Below it,
// vⱼ is x times factor.
func (s *solver[T, R]) reflect(h reflectors[T], j int, x []T) (beta float64, factor T) {
	row := j + h.shift
	first, v := row-lineStart[T](row), h.v.tail(row, j)
	clear(x[:first])
	alpha := x[first]
	// The matrix has a norm near 1, so a vector whose squares underflow is negligible.
	if sum := realPart[T, R](s.dot(x, x)); sum >= leastSquare[R]() {
		beta = -math.Copysign(math.Sqrt(sum), realPart[T, R](alpha))
		b := fromReal[T, R](beta)
		h.tau[j], factor = (b-alpha)/b, 1/(alpha-b)
		s.addScaled(v, factor, x)
	}
	v[first] = 1
	return beta, factor
}

// reflectColumns multiplies c by the adjoint of I − τvvᴴ. weights is memory for a row of c.
func (s *solver[T, R]) reflectColumns(c matrix[T], v []T, tau T, weights []T) {
	s.dots(weights, c, v)
	for i := range c.cols {
		weights[i] *= -tau
		storeConjugate[T, R](&weights[i], &weights[i])
	}
	s.outer(c, v, weights)
}

// reflectorBlock is the memory for applying several reflections at once, as I + VTVᴴ.
type reflectorBlock[T scalar] struct {
	width           int
	vh, gram, t     matrix[T]
	product, scaled matrix[T]
}

// newReflectorBlock prepares to apply reflections to matrices of up to the given size.
func newReflectorBlock[T scalar](w *work, width, rows, cols int) *reflectorBlock[T] {
	return &reflectorBlock[T]{
		width: width,
		vh:    uninitMatrix[T](w, width, rows), gram: uninitMatrix[T](w, width, width), t: uninitMatrix[T](w, width, width),
		product: uninitMatrix[T](w, width, cols), scaled: uninitMatrix[T](w, width, cols),
	}
}

// applyBlock multiplies c by the product of reflections j0 to j1, or by its adjoint if
// how is adjointA.
func (s *solver[T, R]) applyBlock(b *reflectorBlock[T], h reflectors[T], j0, j1 int, c matrix[T], how mode) {
	top, n := lineStart[T](j0+h.shift), j1-j0
	v, c := h.v.slice(top, c.rows, j0, j1), c.slice(top, c.rows, 0, c.cols)
	vh, gram, t := b.vh.slice(0, n, 0, v.rows), b.gram.slice(0, n, 0, n), b.t.slice(0, n, 0, n)
	s.adjoint(vh, v)
	s.multiplyAt(0, gram, vh, v, 0)
	clear(b.t.data)
	for j, tau := range h.tau[j0:j1] {
		weights := gram.col(j)[:j]
		for i := range weights {
			weights[i] *= -tau
		}
		s.combine(t.tail(0, j), t.slice(0, lineEnd[T](j), 0, j), weights)
		*t.at(j, j) = -tau
	}
	shares := s.shares(2*n*c.rows*c.cols*sizeOf[T](), leastProduct)
	s.each(shares, func(seat, i int) {
		k0, k1 := c.cols*i/shares, c.cols*(i+1)/shares
		part, product, scaled := c.slice(0, c.rows, k0, k1), b.product.slice(0, n, k0, k1), b.scaled.slice(0, n, k0, k1)
		s.multiplyAt(seat, product, vh, part, 0)
		s.multiplyAt(seat, scaled, t, product, how)
		s.multiplyAt(seat, part, v, scaled, add)
	})
}

// blockWidth returns how many reflections of the given number to apply at once.
func blockWidth[T scalar](count int) int {
	width := 256 / sizeOf[T]()
	if count >= 512 {
		width *= 2
	}
	return min(width, max(count, 1))
}

// apply multiplies c by all the reflections. If c is diagonal, saying so saves work.
func (s *solver[T, R]) apply(h reflectors[T], c matrix[T], diagonal bool) {
	s.applyWith(newReflectorBlock[T](s.work, blockWidth[T](len(h.tau)), c.rows, c.cols), h, c, diagonal)
}

// applyWith is apply in the given memory.
func (s *solver[T, R]) applyWith(b *reflectorBlock[T], h reflectors[T], c matrix[T], diagonal bool) {
	for j1 := len(h.tau); j1 > 0; {
		j0, first := (j1-1)/b.width*b.width, 0
		if diagonal {
			first = j0
		}
		s.applyBlock(b, h, j0, j1, c.slice(0, c.rows, first, c.cols), 0)
		j1 = j0
	}
}
