package simplify

import (
	"math/bits"
	"slices"
)

// These bound the work on one tensor, which keeps the whole linear.
const (
	maxAbsorbed   = 1 << 12 // elements of a tensor that takes part in a contraction
	maxProducts   = 1 << 14 // multiplications in one
	maxNeighbours = 16      // holders of a label that are tried as partners
)

// absorb sums the labels that only t has, or else contracts it with a neighbour.
func (n *net[T]) absorb(t *node[T]) bool {
	if len(t.data) > maxAbsorbed {
		return false
	}
	if len(t.labels) == 0 {
		if n.scalar != nil && n.scalar != t && !n.scalar.gone && n.contract(t, n.scalar) {
			return true
		}
		n.scalar = t
		return false
	}
	if slices.ContainsFunc(t.labels, func(l *label[T]) bool { return n.summable(l, 1) }) && n.contract(t, &node[T]{data: []T{n.one}}) {
		return true
	}
	for _, l := range t.labels {
		for _, u := range l.holders[max(len(l.holders)-maxNeighbours, 0):] {
			if u != t && len(u.data) <= maxAbsorbed && n.contract(t, u) {
				return true
			}
		}
	}
	return false
}

// summable reports whether a label can be summed in a contraction that has so many of its holders.
func (n *net[T]) summable(l *label[T], holders int) bool {
	return !n.keep && !l.open && len(l.holders) == holders
}

// contract replaces t and u by their contraction, if that is no larger than one of them and in range.
func (n *net[T]) contract(t, u *node[T]) bool {
	var kept, summed []*label[T]
	for i, l := range slices.Concat(t.labels, u.labels) {
		holders := 1
		if slices.Contains(t.labels, l) && slices.Contains(u.labels, l) {
			if holders = 2; i >= len(t.labels) {
				continue
			}
		}
		if n.summable(l, holders) {
			summed = append(summed, l)
		} else {
			kept = append(kept, l)
		}
	}
	size, terms := volume(kept), volume(summed)
	if size > max(len(t.data), len(u.data)) || size*terms > maxProducts ||
		n.abs != nil && (t.lo+u.lo < -n.room || t.hi+u.hi+bits.Len(uint(terms)) > n.room) {
		return false
	}
	data := make([]T, size)
	outerT, outerU, innerT, innerU := t.offsets(kept), u.offsets(kept), t.offsets(summed), u.offsets(summed)
	for i := range data {
		sum, mass := n.zero, 0.0
		for k := range terms {
			term := n.mul(t.data[outerT[i]+innerT[k]], u.data[outerU[i]+innerU[k]])
			if sum = n.add(sum, term); n.field {
				mass += n.abs(term)
			}
		}
		if n.field && n.abs(sum) <= epsilon/2*mass {
			sum = 0
		}
		data[i] = sum
	}
	for _, l := range summed {
		l.summed = true
	}
	n.remove(t)
	n.remove(u)
	n.insert(kept, data)
	return true
}
