package factor

import (
	"cmp"
	"slices"
)

// Large matrices take the QR iteration of Braman, Byers and Mathias (2002). It chases a chain
// of small bulges, so that most of the work is in matrix products, and between sweeps finds
// the eigenvalues that have converged in a window at the bottom.

// leastMultishift is the least order for which that pays.
const leastMultishift = 75

// multishift has the memory of the iteration.
type multishift[T double] struct {
	schur[T]
	shiftCount, windowSize int

	window, basis matrix[T] // memory for a Schur form, or for the product of the reflections of a chain
	product       matrix[T]
	shifts        []complex128
	pairs         [][2]complex128
	reduction     *hessenberg[T, float64]
	block         *reflectorBlock[T]
	inner         *multishift[T] // for a large window
}

// converge finishes the Schur form, and reports whether it could.
func (f *schur[T]) converge() bool { return newMultishift(f.solver, f.h.rows).run(*f) }

// newMultishift returns nil if matrices of order n are too small for it.
func newMultishift[T double](s *solver[T, float64], n int) *multishift[T] {
	if n < leastMultishift {
		return nil
	}
	count := min(max(n/12, 10), 64+n/64) &^ 1
	m := &multishift[T]{shiftCount: count, windowSize: count * 3 / 2}
	w, most := s.work, 3*count+4
	m.window, m.basis, m.product = uninitMatrix[T](w, most, most), uninitMatrix[T](w, most, most), column(uninit[T](w, lineEnd[T](most)*lineEnd[T](n)))
	m.shifts, m.pairs = uninit[complex128](w, most), uninit[[2]complex128](w, most)
	m.reduction, m.block = s.newHessenberg(most), newReflectorBlock[T](w, panelWidth, most, most)
	m.inner = newMultishift(s, 2*m.windowSize)
	return m
}

func (m *multishift[T]) run(f schur[T]) bool {
	if m == nil || f.h.rows < leastMultishift {
		return f.doubleShift()
	}
	// A sweep is skipped after a window in which this part of the eigenvalues had converged.
	const enough = 0.14
	m.schur = f
	for hi, stalled := f.h.rows, 0; hi > 0; {
		f.poll()
		lo := f.activeStart(hi)
		if hi-lo <= 2 {
			f.settle(lo, hi)
			hi, stalled = lo, 0
			continue
		}
		if stalled++; stalled > patience {
			return false
		}
		size := m.windowSize
		if hi-lo <= 2*size || stalled > exceptional/2 {
			size = min(2*size, hi-lo)
		}
		shifts, deflated := m.deflateWindow(lo, hi, size)
		if end := hi - deflated; float64(deflated) <= enough*float64(size) && end-lo > 2 {
			m.chaseChain(lo, end, m.pairUp(shifts, lo, end, stalled%exceptional == 0))
		}
	}
	return true
}

// pairUp returns the shifts of each bulge. It prefers the last of the candidates.
func (m *multishift[T]) pairUp(candidates []complex128, lo, hi int, arbitrary bool) [][2]complex128 {
	pairs, single := m.pairs[:0], -1
	for i := len(candidates) - 1; i >= 0 && 2*len(pairs) < m.shiftCount && !arbitrary; i-- {
		switch {
		case !isComplex[T, float64]() && imag(candidates[i]) != 0:
			i--
			pairs = append(pairs, [2]complex128(candidates[i:]))
		case single < 0:
			single = i
		default:
			pairs, single = append(pairs, [2]complex128{candidates[i], candidates[single]}), -1
		}
	}
	if len(pairs) == 0 {
		for k := hi - 1; k >= lo+2 && 2*len(pairs) < m.shiftCount; k -= 2 {
			pairs = append(pairs, m.arbitraryShifts(k))
		}
	}
	// Small shifts go first, which suits a graded matrix.
	slices.SortStableFunc(pairs, func(a, b [2]complex128) int { return cmp.Compare(abs1(a[0]), abs1(b[0])) })
	return pairs
}

// chaseChain makes a sweep through rows lo to hi with a bulge for each pair of shifts. At time t,
// bulge b is at row lo + t − 3b. Each stretch of time touches one block on the diagonal.
func (m *multishift[T]) chaseChain(lo, hi int, pairs [][2]complex128) {
	h, tail := m.h, 3*(len(pairs)-1)
	var r reflection[T]
	for t0, end := 0, hi-1-lo+tail; t0 < end; {
		first := max(lo, lo+t0-tail)
		t1 := min(end, first-lo+m.basis.rows-2)
		last := min(hi, lo+t1+2)
		u := m.basis.slice(0, last-first, 0, last-first)
		setIdentity(u)
		for t := t0; t < t1; t++ {
			for b, shifts := range pairs {
				k := lo + t - 3*b
				if k < lo || k >= hi-1 {
					continue
				}
				if k == lo {
					r.introduce(h, k, shifts)
				} else {
					r.chase(h, k, hi)
				}
				r.left(h, k, k, last)
				m.right(&r, h, k, first, min(k+4, hi))
				// A bulge mixes in no row above the one where it started, nor below the leading bulge.
				m.right(&r, u, k-first, max(lo+t0-3*b, lo)-first, min(lo+t+3, last)-first)
			}
		}
		m.spread(u, first)
		t0 = t1
	}
}

// spread completes a similarity by u that has been applied to the diagonal block at row k.
func (m *multishift[T]) spread(u matrix[T], k int) {
	n, end := m.h.rows, k+u.rows
	if rest := m.h.slice(k, end, end, n); rest.cols > 0 {
		product := matrix[T]{m.product.data, rest.rows, rest.cols, lineEnd[T](rest.rows)}
		m.multiply(product, u, rest, adjointA)
		rest.copyFrom(product)
	}
	for _, part := range []matrix[T]{m.h.slice(0, k, k, end), m.z.slice(0, n, k, end)} {
		if part.rows > 0 {
			product := matrix[T]{m.product.data, part.rows, part.cols, lineEnd[T](part.rows)}
			m.multiply(product, part, u, 0)
			part.copyFrom(product)
		}
	}
}
