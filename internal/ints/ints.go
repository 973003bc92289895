// Package ints has the small functions on integers that the standard library lacks.
package ints

// Range returns 0, 1, ..., n-1.
func Range(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
