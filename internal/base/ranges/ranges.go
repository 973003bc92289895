// Package ranges has sets of slices, which are few runs of very many numbers.
package ranges

import (
	"cmp"
	"slices"
)

// Set is a set of integers: half-open ranges that are ascending, disjoint and not empty.
type Set [][2]int

// Below returns the set of 0 to n-1.
func Below(n int) Set {
	if n <= 0 {
		return nil
	}
	return Set{{0, n}}
}

// Len returns the number of members.
func (s Set) Len() (n int) {
	for _, r := range s {
		n += r[1] - r[0]
	}
	return n
}

// ValidBelow reports whether s is well formed, with members from 0 to n-1.
func (s Set) ValidBelow(n int) bool {
	end := 0
	for _, r := range s {
		if r[0] < end || r[1] <= r[0] {
			return false
		}
		end = r[1]
	}
	return end <= n
}

// First returns the least member. There must be one.
func (s Set) First() int { return s[0][0] }

// End returns one more than the greatest member. There must be one.
func (s Set) End() int { return s[len(s)-1][1] }

// DropFirst removes the least member, in place.
func (s *Set) DropFirst() {
	r := &(*s)[0]
	if r[0]++; r[0] == r[1] {
		*s = (*s)[1:]
	}
}

// Within returns the members that are at least from, and below to.
func (s Set) Within(from, to int) (part Set) {
	for _, r := range s {
		if r = [2]int{max(r[0], from), min(r[1], to)}; r[0] < r[1] {
			part = append(part, r)
		}
	}
	return part
}

// Portion returns part i of the set, cut in order into parts whose sizes differ by
// at most one. The larger come first.
func (s Set) Portion(i, parts int) (part Set) {
	n := s.Len()
	from, to := n/parts*i+min(i, n%parts), n/parts*(i+1)+min(i+1, n%parts)
	for _, r := range s {
		size := r[1] - r[0]
		if lo, hi := max(from, 0), min(to, size); lo < hi {
			part = append(part, [2]int{r[0] + lo, r[0] + hi})
		}
		from, to = from-size, to-size
	}
	return part
}

// Divided returns the set of the members' quotients by n.
func (s Set) Divided(n int) Set {
	quotients := make(Set, len(s))
	for i, r := range s {
		quotients[i] = [2]int{r[0] / n, (r[1]-1)/n + 1}
	}
	return Union(quotients)
}

// Union returns the members of any of the sets.
func Union(sets ...Set) (all Set) {
	list := slices.Concat(sets...)
	slices.SortFunc(list, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	for _, r := range list {
		if last := len(all) - 1; last >= 0 && r[0] <= all[last][1] {
			all[last][1] = max(all[last][1], r[1])
		} else {
			all = append(all, r)
		}
	}
	return all
}
