// Package ints has the small functions on integers that the standard library lacks.
package ints

// Range returns 0, 1, ..., n-1.
func Range[T int | int32](n T) []T {
	numbers := make([]T, n)
	for i := range numbers {
		numbers[i] = T(i)
	}
	return numbers
}

// Abs returns the magnitude of n.
func Abs(n int) int { return max(n, -n) }

// CeilDiv returns n/d rounded up, for n >= 0 and d > 0.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// RoundUp returns the least multiple of d that is no less than n.
func RoundUp(n, d int) int { return CeilDiv(n, d) * d }
