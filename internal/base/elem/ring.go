package elem

import (
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
)

// Ring is the arithmetic of a user-defined type.
type Ring interface {
	// Set stores one if one is set, and otherwise zero.
	Set(dst unsafe.Pointer, one bool)
	// Sum stores the sum of a and b.
	Sum(dst, a, b unsafe.Pointer)
	// Dot stores the sum of n products of elements of a and b that are the given
	// steps apart, or of elements of a alone if b is nil. If add is set, the sum
	// starts from dst. n is positive.
	Dot(dst, a, b unsafe.Pointer, stepA, stepB, n int, add bool)
}

// Semiring implements Ring.
type Semiring[T any] struct {
	Zero, One T
	Add, Mul  func(a, b T) T
}

// Set implements Ring.
func (s *Semiring[T]) Set(dst unsafe.Pointer, one bool) {
	if *(*T)(dst) = s.Zero; one {
		*(*T)(dst) = s.One
	}
}

// Sum implements Ring.
func (s *Semiring[T]) Sum(dst, a, b unsafe.Pointer) { *(*T)(dst) = s.Add(*(*T)(a), *(*T)(b)) }

// Dot implements Ring.
func (s *Semiring[T]) Dot(dst, a, b unsafe.Pointer, stepA, stepB, n int, add bool) {
	sum := *(*T)(dst)
	for i := range n {
		term := *strided.At[T](a, i*stepA)
		if b != nil {
			term = s.Mul(term, *strided.At[T](b, i*stepB))
		}
		if add || i > 0 {
			term = s.Add(sum, term)
		}
		sum = term
	}
	*(*T)(dst) = sum
}
