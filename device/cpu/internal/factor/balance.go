package factor

import "slices"

// balance returns B = D⁻¹AD, in which each row is about as large as its column, and the
// binary exponents of the diagonal D (Osborne, 1960). If that would gain little, it returns
// A and nil. Nothing is made smaller than 1, since that would not help an exponential.
func (s *solver[T, R]) balance(a matrix[T], norm float64) (b matrix[T], exponents []int) {
	const leastNorm, leastGain, sweeps = 1 << 10, 16, 40
	if norm < leastNorm {
		return a, nil
	}
	n := a.rows
	b, exponents = newCompact[T](s.work, n, n), zeros[int](s.work, n)
	b.copyFrom(a)
	for sweep, changed := 0, true; sweep < sweeps && changed; sweep++ {
		s.poll()
		changed = false
		for i := range n {
			row, col := 1.0, 1.0
			for k := range n {
				row, col = max(row, magnitude[T, R](b.at(i, k))), max(col, magnitude[T, R](b.at(k, i)))
			}
			e := (exponent(row) - exponent(col)) / 2
			if e == 0 {
				continue
			}
			for k := range n {
				if k != i {
					shift[T, R](b.at(i, k), -e)
					shift[T, R](b.at(k, i), e)
				}
			}
			exponents[i], changed = exponents[i]+e, true
		}
	}
	if s.norm(b.data) > norm/leastGain {
		return a, nil
	}
	return b, exponents
}

// unbalance sets B to DBD⁻¹.
func unbalance[T scalar, R float](b matrix[T], exponents []int) {
	for j, right := range exponents {
		for i, left := range exponents {
			shift[T, R](b.at(i, j), left-right)
		}
	}
}

// spread returns how far the largest of some exponents is from the least.
func spread(exponents []int) int {
	if len(exponents) == 0 {
		return 0
	}
	return slices.Max(exponents) - slices.Min(exponents)
}

// isolated marks the diagonal elements of A that a permutation to triangular form, or as
// near to it as there is, shows to be eigenvalues.
func (s *solver[T, R]) isolated(a matrix[T]) []bool {
	n := a.rows
	alone := zeros[bool](s.work, n)
	// These point at the first element that ties an index to the rest. They only advance.
	inRow, inCol := zeros[int](s.work, n), zeros[int](s.work, n)
	tied := func(i int, k *int, first, step int) bool {
		for *k < n && (*k == i || alone[*k] || a.data[first+*k*step] == 0) {
			*k++
		}
		return *k < n
	}
	for changed := true; changed; {
		changed = false
		for i := range n {
			if !alone[i] && (!tied(i, &inRow[i], i, a.stride) || !tied(i, &inCol[i], i*a.stride, 1)) {
				alone[i], changed = true, true
			}
		}
	}
	return alone
}
