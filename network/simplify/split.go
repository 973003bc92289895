package simplify

import "slices"

// maxSplit is the most elements in a tensor whose labels are parted in every way.
const maxSplit = 64

// maxGrowth bounds the terms of a factorization by the element that they add up to. So no element
// loses accuracy, however small it is: the rest of the network may give it all the weight.
const maxGrowth = 16

// splitAll allows splits across a new label from now on, and reports whether it has made any.
func (n *net[T]) splitAll() (changed bool) {
	if n.keep || n.vanishes {
		return false
	}
	n.lowRank = true
	for _, t := range slices.Clone(n.nodes) {
		changed = n.split(t) || changed
	}
	return changed
}

// split replaces t by two factors that together have no more elements.
func (n *net[T]) split(t *node[T]) bool {
	if !n.field || len(t.labels) < 2 || len(t.data) > maxSplit || max(t.hi, 0)-min(t.lo, 0) > n.room/4 {
		return false
	}
	for part := 1; part < 1<<(len(t.labels)-1); part++ {
		var left, right []*label[T]
		for axis, l := range t.labels {
			if part>>axis&1 == 1 {
				left = append(left, l)
			} else {
				right = append(right, l)
			}
		}
		rank := 1
		if n.lowRank {
			rank = len(t.data) / (volume(left) + volume(right))
		}
		a, b := n.factor(t.data, t.offsets(left), t.offsets(right), rank)
		if a == nil {
			continue
		}
		if bond := (&label[T]{size: len(a) / volume(left)}); bond.size > 1 {
			left, right = append(left, bond), append(right, bond)
		}
		n.remove(t)
		n.insert(left, a)
		n.insert(right, b)
		return true
	}
	return false
}

// factor writes the matrix data[rows[i]+cols[j]] as a times the transpose of b, by elimination with
// full pivoting. Both are column-major. They are nil if it takes more than maxRank columns.
func (n *net[T]) factor(data []T, rows, cols []int, maxRank int) (a, b []T) {
	rest, mass := slices.Clone(data), make([]float64, len(data))
	for rank := 0; ; rank++ {
		row, col, largest := 0, 0, 0.0
		for _, i := range rows {
			for _, j := range cols {
				if x := n.abs(rest[i+j]); x > largest {
					row, col, largest = i, j, x
				}
			}
		}
		if largest == 0 {
			return a, b
		}
		if rank == maxRank {
			return nil, nil
		}
		for _, i := range rows {
			a = append(a, rest[i+col]/rest[row+col])
		}
		for _, j := range cols {
			b = append(b, rest[row+j])
		}
		for p, i := range rows {
			for q, j := range cols {
				term := a[rank*len(rows)+p] * b[rank*len(cols)+q]
				rest[i+j] -= term
				if mass[i+j] += n.abs(term); mass[i+j] > maxGrowth*n.abs(data[i+j]) {
					return nil, nil
				}
				if n.abs(rest[i+j]) <= epsilon*mass[i+j] {
					rest[i+j] = 0
				}
			}
		}
	}
}
