// Package ints has the small functions on integers that the standard library lacks.
package ints

import (
	"fmt"
	"strconv"
	"strings"
)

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

// ParseShape reads 2x3, 2,3 or Python's (2, 3).
func ParseShape(text string) ([]int, error) {
	inner := strings.TrimSuffix(strings.Trim(text, "()[] "), ",")
	if inner == "" {
		return nil, nil
	}
	var shape []int
	for word := range strings.SplitSeq(strings.NewReplacer("×", "x", ",", "x").Replace(inner), "x") {
		word = strings.TrimSpace(word)
		size, err := strconv.Atoi(word)
		// A leading zero is most likely the tail of a number such as 1,000.
		if err != nil || size < 0 || word != strconv.Itoa(size) {
			return nil, fmt.Errorf("%q is not a shape such as 2x3, or () for a scalar", text)
		}
		shape = append(shape, size)
	}
	return shape, nil
}
