package overflow

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// isTropical reports whether the least and the greatest integer of a dtype are infinite in s.
func isTropical(s dotgeneral.Semiring) bool {
	return s == dotgeneral.MaxPlus || s == dotgeneral.MinPlus
}

// greatest returns the integer that stands for +Inf. Its complement stands for -Inf.
func greatest(dtype tensor.DType) int64 {
	if dtype == tensor.Int32 {
		return math.MaxInt32
	}
	return math.MaxInt64
}

// checkTropical fails if finite elements, one from each of some operands, could add up to an infinity.
func (c Contraction) checkTropical() error {
	dtype := c.Plan.Result().DType
	// What is left of the range, which stops short of the infinities.
	above, below := greatest(dtype)-1, -greatest(dtype)
	known := map[*tensor.Tensor][2]int64{}
	for _, t := range c.Operands {
		span, found := known[t]
		if !found {
			infinity := greatest(t.DType())
			for n := range integers(inMemoryOrder(t)) {
				if n != infinity && n != ^infinity {
					span = [2]int64{min(span[0], n), max(span[1], n)}
				}
			}
			known[t] = span
		}
		if below, above = below-span[0], above-span[1]; below > 0 || above < 0 {
			wider := "--dtype int64"
			if dtype == tensor.Int64 {
				wider = "--dtype float64, which rounds"
			}
			return fmt.Errorf("a sum of the operands' elements may not fit in %v, and would then count as infinite; give %s", dtype, wider)
		}
	}
	return nil
}

// CastIn is Cast for the numbers of a semiring, whose infinities it keeps.
func CastIn(s dotgeneral.Semiring, t *tensor.Tensor, dtype tensor.DType) (_ *tensor.Tensor, err error) {
	from := greatest(t.DType())
	switch {
	case !isTropical(s) || !t.DType().IsInteger():
	case dtype.IsInteger():
		to, clash := greatest(dtype), error(nil)
		t, err = convert(t, func(n int64) int64 {
			switch n {
			case from:
				return to
			case ^from:
				return ^to
			case to, ^to:
				clash = fmt.Errorf("%d would be infinite in %v, which --dtype asks for", n, dtype)
			}
			return n
		})
		if clash != nil {
			return nil, clash
		}
	default:
		t, err = convert(t, func(n int64) float64 {
			if n == from || n == ^from {
				return math.Copysign(math.Inf(1), float64(n))
			}
			return float64(n)
		})
	}
	if err != nil {
		return nil, err
	}
	return Cast(t, dtype)
}
