package trial

import (
	"math"
	"math/rand/v2"

	"github.com/tfx/tfx/tensor"
)

// Extreme returns a finite number of a complex dtype. Its parts are often near an end of
// the range, or where their exponentials, squares or roots are.
func Extreme(rng *rand.Rand, dtype tensor.DType) complex128 {
	top, bottom := 1024.0, -1074.0
	if dtype == tensor.Complex64 {
		top, bottom = 128, -149
	}
	part := func(kind int) float64 {
		u := rng.Float64()
		x := []float64{
			0, 1, 4 * u, math.Pi / 2 * float64(rng.IntN(5)), 1 + (u-0.5)*math.Exp2(-float64(rng.IntN(50))),
			math.Ldexp(0.2+0.79*u, int(top)), math.Exp2(bottom + 60*u), math.Exp2(bottom + (top-bottom-1)*u),
			math.Exp2(top/2 + 4*u - 2), math.Exp2(-top/2 - 30*u + 2),
			math.Ln2*top + 3*u - 1, -math.Ln2*bottom - 40*u + 2, math.Ln2 * (top - bottom) * u,
		}[kind]
		return math.Copysign(x, rng.NormFloat64())
	}
	const kinds = 13
	re, im := rng.IntN(kinds), rng.IntN(kinds)
	if rng.IntN(4) == 0 {
		im = re
	}
	z := complex(part(re), part(im))
	if dtype == tensor.Complex64 {
		return complex128(complex64(z))
	}
	return z
}

// Exponent returns a power to raise such a number to. It is exact in single precision.
func Exponent(rng *rand.Rand) complex128 {
	eighths := func(bound int) float64 { return float64(rng.IntN(16*bound+1)-8*bound) / 8 }
	return []complex128{
		complex(float64(rng.IntN(7)-3), 0), complex(float64(rng.IntN(241)-120), 0), complex(eighths(1), 0), complex(eighths(3), 0),
		complex(eighths(1), eighths(2)), complex(eighths(3), eighths(500)), complex(eighths(5000), 0),
	}[rng.IntN(7)]
}
