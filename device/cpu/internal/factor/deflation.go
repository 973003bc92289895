package factor

// deflateWindow is aggressive early deflation. It takes the last rows of the active block, lo to
// hi, to Schur form, which turns the element that ties them to the rest into a spike. It splits
// off the eigenvalues whose part of the spike is negligible, and returns the others as shifts.
func (m *multishift[T]) deflateWindow(lo, hi, size int) (shifts []complex128, deflated int) {
	top := hi - size
	w := schur[T]{m.solver, m.window.slice(0, size, 0, size), m.basis.slice(0, size, 0, size), m.scratch}
	clear(m.window.data[:size*m.window.stride])
	w.h.copyFrom(m.h.slice(top, hi, top, hi))
	setIdentity(w.z)
	if !m.inner.run(w) {
		return nil, 0
	}
	var tie T
	if top > lo {
		tie = *m.h.at(top, top-1)
	}
	left := w.sortBySpike(abs1(tie))
	shifts = m.shifts[:left]
	w.eigenvalues(shifts)
	if left == size {
		return shifts, 0
	}
	if left > 0 {
		m.restore(w, left)
		tie *= conj(*w.z.at(0, 0))
	} else {
		tie = 0
	}
	if top > lo {
		*m.h.at(top, top-1) = tie
	}
	m.h.slice(top, hi, top, hi).copyFrom(w.h)
	m.spread(w.z, top)
	return shifts, size - left
}

// sortBySpike moves the eigenvalues that have not converged to the top, and counts them.
func (f *schur[T]) sortBySpike(tie float64) int {
	left := f.h.rows
	for kept := 0; kept < left; {
		k := f.blockStart(left - 1)
		size, spike := abs1(*f.h.at(k, k)), abs1(*f.z.at(0, k))
		if k+2 == left {
			size, spike = abs1(f.pairAt(k)[0]), max(spike, abs1(*f.z.at(0, k+1)))
		}
		if size == 0 {
			size = tie
		}
		if tie*spike <= max(negligible, 0x1p-52*size) {
			left = k
			continue
		}
		rows := left - k
		for k > kept {
			above := f.blockStart(k - 1)
			if !f.exchange(above, k-above, rows) {
				break
			}
			k = above
		}
		kept = k + rows
	}
	return left
}

// restore makes the first rows of a window Hessenberg again, with all the spike in the first.
func (m *multishift[T]) restore(w schur[T], rows int) {
	// With the spike as a column before them, that is an ordinary reduction.
	n, size := rows+1, w.h.rows
	a := matrix[T]{m.product.data, n, n, lineEnd[T](n)}
	clear(a.data[:n*a.stride])
	conjugateRow[T, float64](a.col(0)[1:], w.z, 0, rows)
	m.scale(a.col(0), a.col(0), unitScale[float64](m.norm(a.col(0))))
	a.slice(1, n, 1, n).copyFrom(w.h.slice(0, rows, 0, rows))
	h := m.reduction.reduce(a)
	w.h.slice(0, rows, 0, rows).copyFrom(a.slice(1, n, 1, n))

	setIdentity(a)
	m.applyWith(m.block, h, a, true)
	q, rest := a.slice(1, n, 1, n), matrix[T]{m.product.data[n*a.stride:], size, size, size}
	m.multiply(rest.slice(0, rows, 0, size-rows), q, w.h.slice(0, rows, rows, size), adjointA)
	w.h.slice(0, rows, rows, size).copyFrom(rest.slice(0, rows, 0, size-rows))
	m.multiply(rest.slice(0, size, 0, rows), w.z.slice(0, size, 0, rows), q, 0)
	w.z.copyFrom(rest.slice(0, size, 0, rows))
}

// exchange swaps the diagonal block of p rows at row k with that of q rows after it (Bai and
// Demmel, 1993). It reports false, and changes nothing, if their eigenvalues are too close for that.
func (f *schur[T]) exchange(k, p, q int) bool {
	var r [2]reflection[T]
	h, n := f.h, p+q
	if n == 2 {
		a, d := *h.at(k, k), *h.at(k+1, k+1)
		r[0].aimAlong(2, *h.at(k, k+1), d-a, 0)
		f.transform(&r[0], k, k, k+2)
		*h.at(k, k), *h.at(k+1, k), *h.at(k+1, k+1) = d, 0, a
		return true
	}
	var memory [2][16]T
	trial, span := matrix[T]{memory[0][:], n, n, 4}, matrix[T]{memory[1][:], n, q, 4}
	var largest float64
	for j := range n {
		for i, x := range h.col(k + j)[k : k+n] {
			memory[0][i+4*j], largest = x, max(largest, abs1(x))
		}
	}
	invariantSpan(&memory[1], &memory[0], p, q, max(0x1p-52*largest, negligible))
	for j := range q {
		x := memory[1][5*j:]
		r[j].aim(p+1, x[0], x[1], []T{0, x[2]}[p-1])
		r[j].left(span, j, j+1, q)
		r[j].left(trial, j, 0, n)
		r[j].right(trial, j, 0, n)
	}
	for j := range q {
		for _, x := range trial.col(j)[q:] {
			if !(abs1(x) <= 10*0x1p-52*largest) {
				return false
			}
		}
	}
	for j := range q {
		f.transform(&r[j], k+j, k, k+n)
	}
	for j := range q {
		clear(h.col(k + j)[k+q : k+n])
	}
	return true
}

// invariantSpan sets the q columns of span to [X; I], where AX − XB = −C for the blocks of
// t = [A C; 0 B], of which A has p rows. Both have columns of 4. No pivot is less than least.
func invariantSpan[T double](span, t *[16]T, p, q int, least float64) {
	var system [4][5]T // an equation in each row
	n := p * q
	for j := range q {
		for i := range p {
			row := &system[i+p*j]
			for l := range p {
				row[l+p*j] += t[i+4*l]
			}
			for l := range q {
				row[i+p*l] -= t[p+l+4*(p+j)]
			}
			row[n] = -t[i+4*(p+j)]
		}
		span[p+5*j] = 1
	}
	for k := range n {
		pivot := k
		for i := k + 1; i < n; i++ {
			if abs1(system[i][k]) > abs1(system[pivot][k]) {
				pivot = i
			}
		}
		system[k], system[pivot] = system[pivot], system[k]
		if abs1(system[k][k]) < least {
			system[k][k] = fromComplex[T](complex(least, 0))
		}
		system[k][k] = inverse(system[k][k])
		for i := k + 1; i < n; i++ {
			factor := system[i][k] * system[k][k]
			for j := k + 1; j <= n; j++ {
				system[i][j] -= factor * system[k][j]
			}
		}
	}
	for k := n - 1; k >= 0; k-- {
		x := system[k][n] * system[k][k]
		for i := range k {
			system[i][n] -= x * system[i][k]
		}
		span[k&(p-1)+4*(k>>(p-1))] = x
	}
}
