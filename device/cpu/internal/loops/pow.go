package loops

import (
	"math"
	"math/cmplx"
	"unsafe"

	"github.com/tfx/tfx/device"
)

// largePower is the exponent from which a power is more accurate by way of a logarithm.
// The error of repeated squaring grows as the exponent, without bound.
const largePower = 1024

// pow is math.Pow, but for large exponents and for subnormal bases, whose logarithm that misreads.
func pow(x, y float64) float64 {
	switch size := math.Abs(x); {
	case 0 < x && x < 0x1p-1022 && math.Abs(y) < 2:
		return math.Pow(x*0x1p64, y) * math.Pow(0x1p-64, y)
	case math.Abs(y) > largePower && 0.5 < size && size < 2 && size != 1 && !math.IsInf(y, 0):
		return math.Pow(math.Copysign(1, x), y) * exp(y*log(size))
	}
	return math.Pow(x, y)
}

// complexPow multiplies out small whole powers, which keeps them exact where they can be.
func complexPow(z, w complex128) complex128 {
	n := real(w)
	switch {
	case imag(w) == 0 && n == math.Trunc(n) && math.Abs(n) < 100:
		return wholePower(z, int(n))
	case z == 0 && n > 0:
		return 0
	case z == 0:
		return cmplx.NaN()
	case !isFinite(z) || !isFinite(w):
		return cmplx.Pow(z, w)
	}
	// A power of the modulus rounds less than its logarithm, if each factor is in range.
	size, angle := modulus(z), phase(z)
	growth, decay, turn := pow(size, n), 1.0, n*angle
	if imag(w) != 0 {
		decay, turn = exp(-imag(w)*angle), turn+imag(w)*log(size)
	}
	r := growth * decay
	if math.Abs(n) > largePower || !isWellInRange(size) || !isWellInRange(growth) || !isWellInRange(decay) || !isWellInRange(r) {
		return complexExp(w * complexLog(z))
	}
	sin, cos := sincos(turn)
	return complex(r*cos, r*sin)
}

func wholePower(z complex128, n int) complex128 {
	count, exponent := uint64(max(n, -n)), 0
	product := power(z, count)
	if count > 1 && !isWellInRange(largerPart(product)) {
		z, exponent = complexFrexp(z)
		product = power(z, count)
	}
	if n < 0 {
		product = complexDiv(1, product)
	}
	if exponent == 0 {
		return product
	}
	return complexLdexp(product, n*exponent)
}

func integerPow[T int32 | int64](dst, a, b, _ unsafe.Pointer, n int) error {
	z, x, y := views[T, T](dst, a, b, n)
	for i := range z {
		if y[i] < 0 {
			return device.ErrNegativePower
		}
		z[i] = power(x[i], uint64(y[i]))
	}
	return nil
}

// power multiplies by repeated squaring.
func power[T number](base T, exponent uint64) T {
	if exponent == 0 {
		return 1
	}
	for ; exponent&1 == 0; exponent >>= 1 {
		base *= base
	}
	product := base
	for exponent >>= 1; exponent > 0; exponent >>= 1 {
		if base *= base; exponent&1 != 0 {
			product *= base
		}
	}
	return product
}
