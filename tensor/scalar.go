package tensor

import (
	"fmt"

	"github.com/tfx/tfx/internal/base/elem"
)

// Semiring defines the arithmetic of a user-defined scalar type, such as
// max-plus numbers or big integers.
//
// Add and Mul must be associative and commutative, and Mul must distribute over
// Add, because a contraction takes its sums and products in any order. T may hold
// pointers. Elements are copied by assignment, so neither function may change
// what its arguments point to. Both are called from several goroutines at once.
type Semiring[T any] struct {
	// Identity names the type in messages and in the fingerprints of programs,
	// which are the same in every process. Include a package path and a version.
	Identity  string
	Zero, One T
	Add, Mul  func(a, b T) T

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Register gives the Go type T a dtype, after which a [Dense] of T converts to
// and from a [Tensor]. Each type and each identity can be registered once. The
// number of the DType depends on the order of registration: store its String.
//
// Such tensors can be viewed, copied, selected, added, multiplied, summed and contracted.
// They do not mix with other dtypes, and cannot be written to files.
func Register[T any](s Semiring[T]) (DType, error) {
	number, err := elem.Register(s.Identity, elem.Semiring[T]{Zero: s.Zero, One: s.One, Add: s.Add, Mul: s.Mul})
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrDType, err)
	}
	return DType(number), nil
}
