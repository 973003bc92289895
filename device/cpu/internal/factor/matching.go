package factor

import "math"

// fitMatching improves a scaling under which no element of the square A is much over 1, until each
// row and column has an element of its own that is near 1 (Olschowka and Neumaier, 1996). Those
// make the largest term of the determinant. It reports false if every term is zero.
//
// The exponents are the dual variables of the Hungarian method, by shortest augmenting paths.
func fitMatching[T scalar, R float](w *work, by scaling, a matrix[T]) bool {
	const far, none = math.MaxInt, -1
	n := a.rows
	owner, distance, via, done := uninit[int](w, n), uninit[int](w, n), uninit[int](w, n), uninit[bool](w, n)
	for i := range owner {
		owner[i] = none
	}
	for start := range n {
		w.poll()
		for i := range n {
			distance[i], done[i] = far, false
		}
		row, length := none, 0
		for j := start; j != none; j = owner[row] {
			x, nearest := a.col(j), none
			for i := range x {
				if done[i] {
					continue
				}
				if x[i] != 0 {
					if d := length - exponentOf[T, R](&x[i]) - by.rows[i] - by.cols[j]; d < distance[i] {
						distance[i], via[i] = d, row
					}
				}
				if nearest == none || distance[i] < distance[nearest] || distance[i] == distance[nearest] && owner[i] == none {
					nearest = i
				}
			}
			if row, length = nearest, distance[nearest]; length == far {
				return false
			}
			done[row] = true
		}
		by.cols[start] += length
		for i, j := range owner {
			if done[i] && j != none {
				by.rows[i] -= length - distance[i]
				by.cols[j] += length - distance[i]
			}
		}
		for ; via[row] != none; row = via[row] {
			owner[row] = owner[via[row]]
		}
		owner[row] = start
	}
	return true
}
