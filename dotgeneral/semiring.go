package dotgeneral

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tfx/tfx/tensor"
)

// Semiring says what the sum and the product of a contraction are.
//
// In all but [Ordinary], zero annihilates the infinities too: in [MaxPlus], the product of
// -Inf and +Inf is -Inf. A NaN in either factor makes the product NaN, and so the sum.
// An operand of a narrower dtype is first converted to the result's, as a number.
type Semiring int64

// The semirings, apart from those of [Modulo].
//
// MaxPlus and MinPlus also take integers. The least and the greatest of the dtype then
// stand for -Inf and +Inf, and a product that leaves the range becomes one of those.
const (
	Ordinary  Semiring = -iota // the dtype's own sum and product
	MaxPlus                    // max(x, y) and x + y; zero is -Inf
	MinPlus                    // min(x, y) and x + y; zero is +Inf
	MaxTimes                   // max(x, y) and x * y, on floats from 0 up; a negative factor counts as NaN
	LogSumExp                  // log(exp(x) + exp(y)) and x + y, on floats; zero is -Inf
)

const badModulus Semiring = 1

var semiringNames = [...]string{"ordinary", "max-plus", "min-plus", "max-times", "log-sum-exp"}

// Modulo returns exact arithmetic modulo p, on an integer dtype that holds p-1. Operands may be
// any integers, and results are from 0 to p-1. p need not be prime, but must be at least 2.
func Modulo(p int64) Semiring { return max(Semiring(p), badModulus) }

// Modulus returns the p of [Modulo], or 0 for another semiring.
func (s Semiring) Modulus() int64 {
	if s <= badModulus {
		return 0
	}
	return int64(s)
}

// String returns a name such as "max-plus" or "mod-7".
func (s Semiring) String() string {
	switch {
	case s.Modulus() > 0:
		return fmt.Sprint("mod-", s.Modulus())
	case LogSumExp <= s && s <= Ordinary:
		return semiringNames[-s]
	}
	return fmt.Sprintf("Semiring(%d)", int64(s))
}

// ParseSemiring is the inverse of [Semiring.String].
func ParseSemiring(name string) (Semiring, error) {
	for i, known := range semiringNames {
		if name == known {
			return Semiring(-i), nil
		}
	}
	if digits, ok := strings.CutPrefix(name, "mod-"); ok {
		if p, err := strconv.ParseUint(digits, 10, 63); err == nil && p >= 2 {
			return Modulo(int64(p)), nil
		}
	}
	return 0, fmt.Errorf("%w: %q is no semiring: want %s, or mod-P with P from 2 to 2^63-1", ErrInvalid, name, strings.Join(semiringNames[:], ", "))
}

// MarshalText returns the name of s.
func (s Semiring) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is [ParseSemiring], for flags and files.
func (s *Semiring) UnmarshalText(name []byte) (err error) {
	*s, err = ParseSemiring(string(name))
	return err
}

// Check reports whether s is a semiring whose numbers can have the given dtype.
func (s Semiring) Check(dtype tensor.DType) error {
	var takes string
	switch {
	case s == badModulus:
		return fmt.Errorf("%w: a modulus must be at least 2", ErrInvalid)
	case s < LogSumExp:
		return fmt.Errorf("%w: there is no %v", ErrInvalid, s)
	case s == Ordinary && !dtype.Valid():
		takes = "a valid dtype"
	case (s == MaxPlus || s == MinPlus) && !dtype.IsFloat() && !dtype.IsInteger():
		takes = "real floats or integers"
	case (s == MaxTimes || s == LogSumExp) && !dtype.IsFloat():
		takes = "real floats"
	case s.Modulus()-1 > math.MaxInt32 && dtype != tensor.Int64:
		takes = "int64"
	case s.Modulus() > 0 && !dtype.IsInteger():
		takes = "integers"
	default:
		return nil
	}
	return fmt.Errorf("%w: the semiring %v takes %s, not %v", tensor.ErrDType, s, takes, dtype)
}

// Zero returns a scalar that is the sum of no terms.
func (s Semiring) Zero(dtype tensor.DType) (*tensor.Tensor, error) {
	if err := s.Check(dtype); err != nil {
		return nil, err
	}
	if s != MaxPlus && s != MinPlus && s != LogSumExp {
		return tensor.Zeros(dtype)
	}
	infinity, flip := math.Inf(-1), int64(0)
	if s == MinPlus {
		infinity, flip = -infinity, -1
	}
	switch dtype {
	case tensor.Int32:
		return tensor.Scalar(int32(math.MinInt32 ^ flip)), nil
	case tensor.Int64:
		return tensor.Scalar(math.MinInt64 ^ flip), nil
	case tensor.Float32:
		return tensor.Scalar(float32(infinity)), nil
	}
	return tensor.Scalar(infinity), nil
}

// One returns a scalar that is the product of no factors. A sum is a contraction with it.
func (s Semiring) One(dtype tensor.DType) (*tensor.Tensor, error) {
	if err := s.Check(dtype); err != nil {
		return nil, err
	}
	if s == MaxPlus || s == MinPlus || s == LogSumExp {
		return tensor.Zeros(dtype)
	}
	one, err := tensor.Identity(dtype, 1)
	if err != nil {
		return nil, err
	}
	return one.Reshape()
}
