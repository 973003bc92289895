package factor

import "github.com/tfx/tfx/internal/base/ints"

// eliminationWidth is how many columns are eliminated between matrix products.
const eliminationWidth = 16

// triangles is a factorization PA = LU of a square matrix, or else A = QU.
type triangles[T scalar, R float] struct {
	*solver[T, R]
	// lu has U, and below it L without its diagonal of ones.
	lu     matrix[T]
	pivots []int // row k was swapped with row pivots[k]
	// deficient reports that a pivot was zero, and has been replaced by a small number.
	deficient bool
	// q, if it has any data, takes the place of P and L. product is memory for multiplying by it.
	q       matrix[T]
	product []T
	row     []T
}

// eliminate factorizes A by Gaussian elimination with partial pivoting. Up to the given
// number of right-hand sides can then be solved for at once.
func (s *solver[T, R]) eliminate(a matrix[T], sides int) *triangles[T, R] {
	n := a.rows
	f := &triangles[T, R]{solver: s, lu: uninitMatrix[T](s.work, n, n), pivots: uninit[int](s.work, n), row: uninit[T](s.work, max(n, sides))}
	for j := range n {
		x := f.lu.data[j*f.lu.stride:][:f.lu.stride]
		clear(x[copy(x, a.col(j)):])
	}
	f.eliminateColumns(0, n)
	return f
}

// eliminateColumns halves columns k0 to k1 until they are a panel, so that most products are deep.
func (f *triangles[T, R]) eliminateColumns(k0, k1 int) {
	if k1-k0 <= eliminationWidth {
		f.poll()
		f.eliminatePanel(k0, k1)
		return
	}
	middle := k0 + ints.CeilDiv(k1-k0, 2*eliminationWidth)*eliminationWidth
	left, right := f.lu.slice(0, f.lu.rows, k0, middle), f.lu.slice(0, f.lu.rows, middle, k1)
	f.eliminateColumns(k0, middle)
	f.byColumns(right, middle-k0, func(f *triangles[T, R], b matrix[T]) {
		f.swap(b, k0, middle)
		f.solveLower(b, k0, middle)
	})
	f.subtractBlock(right, k0, middle, middle, right.rows)
	f.eliminateColumns(middle, k1)
	f.byColumns(left, k1-middle, func(f *triangles[T, R], b matrix[T]) { f.swap(b, middle, k1) })
}

// byColumns shares the columns of b among threads, for so many steps of a substitution.
func (f *triangles[T, R]) byColumns(b matrix[T], steps int, do func(f *triangles[T, R], b matrix[T])) {
	shares := f.shares(b.cols*steps*steps*sizeOf[T](), leastProduct/2)
	if shares == 1 {
		do(f, b)
		return
	}
	f.each(shares, func(seat, i int) {
		own, j0, j1 := *f, b.cols*i/shares, b.cols*(i+1)/shares
		own.solver, own.row = f.alone(seat), make([]T, max(j1-j0, steps))
		do(&own, b.slice(0, b.rows, j0, j1))
	})
}

// eliminatePanel clears columns k0 to k1 below the diagonal, but leaves the multipliers there.
func (f *triangles[T, R]) eliminatePanel(k0, k1 int) {
	a, n := f.lu, f.lu.rows
	for k := k0; k < k1; k++ {
		x, at, largest := a.col(k), 0, R(0)
		for i, p := range parts[T, R](x[k:]) {
			if p > largest || -p > largest {
				at, largest = i, max(p, -p)
			}
		}
		if largest == 0 {
			x[k], f.deficient = fromReal[T, R](precision[R]()), true
		}
		down := at * sizeOf[R]() / sizeOf[T]()
		f.pivots[k] = k + down
		for i, end := k+k0*a.stride, k1*a.stride; i < end && down > 0; i += a.stride {
			a.data[i], a.data[i+down] = a.data[i+down], a.data[i]
		}
		f.divide(x[k+1:], x[k])
		f.subtractRow(a.slice(0, n, k+1, k1), k, k+1, n, x)
	}
}

// divide divides x by d.
func (f *triangles[T, R]) divide(x []T, d T) {
	if !isComplex[T, R]() {
		for i := range x {
			x[i] /= d
		}
		return
	}
	// Complex division is slow. Scaling first keeps the reciprocal in range.
	unit := unitScale[R](magnitude[T, R](&d))
	f.scale(x, x, unit)
	d = 1 / (d * fromReal[T, R](unit))
	for i := range x {
		x[i] *= d
	}
}

// swap applies the exchanges of steps k0 to k1 to the rows of b.
func (f *triangles[T, R]) swap(b matrix[T], k0, k1 int) {
	for j := range b.cols {
		x := b.col(j)
		for k, p := range f.pivots[k0:k1] {
			x[k0+k], x[p] = x[p], x[k0+k]
		}
	}
}

// subtractRow subtracts row k of a, times their multipliers, from rows i0 to i1.
func (f *triangles[T, R]) subtractRow(a matrix[T], k, i0, i1 int, multipliers []T) {
	if i0 < i1 {
		row := f.row[:a.cols]
		for j := range row {
			row[j] = -a.data[k+j*a.stride]
		}
		f.outer(a.slice(i0, i1, 0, a.cols), multipliers[i0:], row)
	}
}

// subtractBlock subtracts rows k0 to k1 of b, times that block of the factors, from rows i0 to i1.
func (f *triangles[T, R]) subtractBlock(b matrix[T], k0, k1, i0, i1 int) {
	// A product packs the block, which a few columns do not repay.
	const fewColumns = 4
	block := f.lu.slice(i0, i1, k0, k1)
	if b.cols > fewColumns {
		f.multiply(b.slice(i0, i1, 0, b.cols), block, b.slice(k0, k1, 0, b.cols), subtract)
		return
	}
	for j := 0; j < b.cols && i0 < i1; j++ {
		f.scale(f.row, b.col(j)[k0:k1], -1)
		f.combine(b.col(j)[i0:], block, f.row)
	}
}

// substitutionWidth is how many rows are substituted one at a time.
const substitutionWidth = 8

// solveLower divides rows k0 to k1 of b by that diagonal block of L.
func (f *triangles[T, R]) solveLower(b matrix[T], k0, k1 int) {
	if middle := halve(k0, k1); middle < k1 {
		f.solveLower(b, k0, middle)
		f.subtractBlock(b, k0, middle, middle, k1)
		f.solveLower(b, middle, k1)
		return
	}
	for k := k0; k < k1; k++ {
		if l := f.lu.col(k); b.cols == 1 {
			subtractMultiple(b.data[k+1:k1], l[k+1:], b.data[k])
		} else {
			f.subtractRow(b, k, k+1, k1, l)
		}
	}
}

// solveUpper divides rows k0 to k1 of b by that diagonal block of U.
func (f *triangles[T, R]) solveUpper(b matrix[T], k0, k1 int) {
	if middle := halve(k0, k1); middle < k1 {
		f.solveUpper(b, middle, k1)
		f.subtractBlock(b, middle, k1, k0, middle)
		f.solveUpper(b, k0, middle)
		return
	}
	for k := k1 - 1; k >= k0; k-- {
		u, row := f.lu.col(k), f.row[:b.cols]
		if b.cols == 1 {
			b.data[k] /= u[k]
			subtractMultiple(b.data[k0:k], u[k0:], b.data[k])
			continue
		}
		for j := range row {
			row[j] = b.data[k+j*b.stride]
		}
		f.divide(row, u[k])
		for j, x := range row {
			b.data[k+j*b.stride], row[j] = x, -x
		}
		if k > k0 {
			f.outer(b.slice(k0, k, 0, b.cols), u[k0:], row)
		}
	}
}

// subtractMultiple subtracts αx from y, where they are too short to repay a kernel.
func subtractMultiple[T scalar](y, x []T, alpha T) {
	for i := range y {
		y[i] -= alpha * x[i]
	}
}

// halve returns where to split a substitution, or k1 if it is short enough.
func halve(k0, k1 int) int {
	if k1-k0 <= substitutionWidth {
		return k1
	}
	return k0 + (k1-k0+substitutionWidth)/(2*substitutionWidth)*substitutionWidth
}

// apply sets B to A⁻¹B.
func (f *triangles[T, R]) apply(b matrix[T]) {
	n := b.rows
	f.poll()
	if f.q.data != nil {
		product := matrix[T]{f.product, n, b.cols, n}
		f.multiply(product, f.q, b, adjointA)
		b.copyFrom(product)
	} else {
		f.swap(b, 0, n)
		f.solveLower(b, 0, n)
	}
	f.solveUpper(b, 0, n)
}

// adjointGain returns ‖A⁻ᴴx‖, and destroys x. Neither P nor Q changes that norm.
func (f *triangles[T, R]) adjointGain(x []T) float64 {
	n := len(x)
	// known returns elements k0 to k1 less what is due to the solved ones, i0 to i1. They are
	// conjugated, so that the factors need not be.
	known := func(k0, k1, i0, i1 int) []T {
		sums := f.row[:k1-k0]
		if clear(sums); i0 < i1 {
			f.dots(sums, f.lu.slice(i0, i1, k0, k1), x[i0:])
		}
		for i := range sums {
			sums[i] = x[k0+i] - sums[i]
			storeConjugate[T, R](&sums[i], &sums[i])
		}
		return sums
	}
	for k0 := 0; k0 < n; k0 += substitutionWidth {
		y := known(k0, min(k0+substitutionWidth, n), 0, k0)
		for k := range y {
			u := f.lu.col(k0 + k)[k0:]
			y[k] = (y[k] - shortProduct(y[:k], u)) / u[k]
			storeConjugate[T, R](&x[k0+k], &y[k])
		}
	}
	for k1 := n; k1 > 0 && f.q.data == nil; k1 -= substitutionWidth {
		k0 := max(k1-substitutionWidth, 0)
		y := known(k0, k1, k1, n)
		for k := len(y) - 1; k >= 0; k-- {
			y[k] -= shortProduct(y[k+1:], f.lu.col(k0 + k)[k0+k+1:])
			storeConjugate[T, R](&x[k0+k], &y[k])
		}
	}
	return f.norm(x)
}

// shortProduct returns xᵀy, over the length of x.
func shortProduct[T scalar](x, y []T) (sum T) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

// stable reports whether the elements have kept near the given norm of the matrix.
func (f *triangles[T, R]) stable(norm float64) bool {
	// The multipliers, which are at most √2, share their memory with U.
	return f.norm(f.lu.data) <= float64(f.lu.rows)*(2+4*norm)
}

// stableFactors is eliminate for a matrix of the given norm. On the rare matrices whose
// elements grow under elimination, it uses reflections.
func (s *solver[T, R]) stableFactors(a matrix[T], norm float64, sides int) *triangles[T, R] {
	f, n := s.eliminate(a, sides), a.rows
	if f.stable(norm) {
		return f
	}
	f.q, f.lu, f.product = newCompact[T](s.work, n, n), newCompact[T](s.work, n, n), uninit[T](s.work, n*max(n, sides))
	s.qr(f.q, f.lu, a)
	f.deficient = false
	for k := range n {
		if pivot := f.lu.at(k, k); *pivot == 0 {
			*pivot, f.deficient = fromReal[T, R](precision[R]()), true
		}
	}
	return f
}
