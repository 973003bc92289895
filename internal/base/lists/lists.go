// Package lists has the small functions on slices that the standard library lacks.
package lists

// Map returns f of each element.
func Map[T, U any](s []T, f func(T) U) []U {
	mapped := make([]U, len(s))
	for i, x := range s {
		mapped[i] = f(x)
	}
	return mapped
}

// At returns the elements at the given positions.
func At[T any](s []T, positions []int) []T { return Map(positions, func(i int) T { return s[i] }) }

// Pick returns the marked elements.
func Pick[T any](s []T, marked []bool) []T {
	var picked []T
	for i, x := range s {
		if marked[i] {
			picked = append(picked, x)
		}
	}
	return picked
}

// Count returns how many are marked.
func Count(marked []bool) int { return len(Pick(marked, marked)) }
