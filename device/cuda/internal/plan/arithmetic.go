package plan

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/tfx/tfx/dotgeneral"
)

// arithmetic is the part of a Problem's semiring, alpha and beta that is compiled into a kernel.
// The values of alpha and beta are in its parameter.
type arithmetic struct {
	semiring        dotgeneral.Semiring
	scales, addsToC bool
}

// arithmetic returns that of a launch which writes the given place.
func (b *builder) arithmetic(result Place) arithmetic {
	final := result.Tensor == 0
	return arithmetic{b.problem.Semiring, final && b.problem.Factor() != 1, final && b.problem.Beta != 0}
}

// constants returns what arithmetic.cuh needs.
func (a arithmetic) constants() string {
	p := uint64(max(a.semiring.Modulus(), 2))
	_, carry := bits.Div64(1, 0, p)
	quotient, _ := bits.Div64(carry, 0, p)
	return fmt.Sprintf("constexpr unsigned long long MODULUS = %dULL, CARRY = %dULL, CARRY_QUOTIENT = %dULL;\n", p, carry, quotient)
}

// definitions returns the namespace ring, and the function put, which writes an element of the result.
func (a arithmetic) definitions() string {
	name, value, old := strings.ReplaceAll(a.semiring.String(), "-", "_"), "value", "load<T>(p, 0, offset)"
	if a.semiring.Modulus() > 0 {
		name = "modular"
	}
	if a.scales {
		value = "scaled(value, p.factor)"
	}
	if a.semiring == dotgeneral.Ordinary {
		old = "scaled(" + old + ", p.factor + 2)"
	}
	if a.addsToC {
		value = fmt.Sprintf("ring::add(%s, %s)", value, old)
	}
	return fmt.Sprintf("namespace ring = %s;\ntemplate <class T> DEVICE void put(const Parameters& p, Index offset, T value) { store(p, offset, %s); }\n", name, value)
}
