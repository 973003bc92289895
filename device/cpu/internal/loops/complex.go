package loops

import (
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/device"
)

// These overflow or underflow only where their results do, which package cmplx's do not.
// That has the last word only on infinities and NaN.

// complexLoops computes all but sums and products in double precision.
func complexLoops[T complex64 | complex128, Part float]() table {
	t := numberLoops[T]()
	for f, of := range map[device.Func]func(complex128) complex128{
		device.Conj: cmplx.Conj, device.Sign: complexSign,
		device.Exp: complexExp, device.Expm1: complexExpm1, device.Log: complexLog, device.Log1p: complexLog1p,
		device.Sin: complexSin, device.Cos: complexCos, device.Tanh: complexTanh,
		device.Sqrt: complexSqrt, device.Rsqrt: func(z complex128) complex128 { return complexDiv(1, complexSqrt(z)) },
	} {
		t[f] = unary(func(z T) T { return T(of(complex128(z))) })
	}
	t[device.Real] = unary(func(z [2]Part) Part { return z[0] })
	t[device.Imag] = unary(func(z [2]Part) Part { return z[1] })
	t[device.Abs] = unary(func(z T) Part { return Part(cmplx.Abs(complex128(z))) })
	t[device.Div] = binary(func(z, w T) T { return T(complexDiv(complex128(z), complex128(w))) })
	t[device.Pow] = binary(func(z, w T) T { return T(complexPow(complex128(z), complex128(w))) })
	return t
}

// largerPart is within a factor of √2 of the modulus, or NaN.
func largerPart(z complex128) float64 { return max(math.Abs(real(z)), math.Abs(imag(z))) }

func isFinite(z complex128) bool {
	return math.Abs(real(z)) <= math.MaxFloat64 && math.Abs(imag(z)) <= math.MaxFloat64
}

func squaredModulus(z complex128) float64 { return real(z)*real(z) + imag(z)*imag(z) }

// modulus is cmplx.Abs, but faster.
func modulus(z complex128) float64 {
	if square := squaredModulus(z); isWellInRange(square) {
		return math.Sqrt(square)
	}
	return cmplx.Abs(z)
}

// isWellInRange reports whether a positive x is far from both overflow and the subnormals.
func isWellInRange(x float64) bool { return 0x1p-960 < x && x < 0x1p960 }

func complexLdexp(z complex128, exponent int) complex128 {
	return complex(math.Ldexp(real(z), exponent), math.Ldexp(imag(z), exponent))
}

// complexFrexp returns z as a power of two times a number whose larger part is from 1/2 to 1.
func complexFrexp(z complex128) (fraction complex128, exponent int) {
	_, exponent = math.Frexp(largerPart(z))
	return complexLdexp(z, -exponent), exponent
}

// phase is cmplx.Phase, which turns to the wrong side of the cut if y/x underflows.
func phase(z complex128) float64 { return math.Copysign(cmplx.Phase(z), imag(z)) }

func complexSign(z complex128) complex128 {
	switch {
	case isWellInRange(squaredModulus(z)):
	case z == 0:
		return 0
	case cmplx.IsInf(z):
		return cmplx.Rect(1, phase(z))
	default:
		z, _ = complexFrexp(z)
	}
	r := math.Sqrt(squaredModulus(z))
	return complex(real(z)/r, imag(z)/r)
}

// timesExp returns factor * scale * exp(x) for a large x. The exponential comes in four
// parts, since even its square root may overflow where the product does not.
func timesExp(factor, scale, x float64) float64 {
	if factor == 0 {
		return factor
	}
	root := exp(x / 4)
	return factor * root * scale * root * root * root
}

// largeExponent is a bound under which exp does not overflow.
const largeExponent = 700

func complexExp(z complex128) complex128 {
	x, y := real(z), imag(z)
	if y == 0 {
		return complex(exp(x), y)
	} else if !isFinite(z) {
		return cmplx.Exp(z)
	}
	sin, cos := sincos(y)
	if x > largeExponent {
		return complex(timesExp(cos, 1, x), timesExp(sin, 1, x))
	}
	r := exp(x)
	return complex(r*cos, r*sin)
}

func complexExpm1(z complex128) complex128 {
	x, y := real(z), imag(z)
	if math.Abs(x) > 1 {
		return complexExp(z) - 1
	}
	half := sin(y / 2)
	sin, cos := sincos(y)
	return complex(math.Expm1(x)*cos-2*half*half, exp(x)*sin)
}

func complexLog(z complex128) complex128 { return complex(logModulus(z), phase(z)) }

func logModulus(z complex128) float64 {
	switch square := squaredModulus(z); {
	case 0.7 < square && square < 1.4:
		// |z|² - 1 may cancel, so it takes in what the rounding of the squares loses.
		large, small := largerPart(z), min(math.Abs(real(z)), math.Abs(imag(z)))
		p, q := float64(large*large), float64(small*small)
		return math.Log1p(p-1+q+(math.FMA(large, large, -p)+math.FMA(small, small, -q))) / 2
	case isWellInRange(square):
		return math.Log(square) / 2
	}
	fraction, exponent := complexFrexp(z)
	return log(cmplx.Abs(fraction)) + float64(exponent)*math.Ln2
}

func complexLog1p(z complex128) complex128 {
	x, y := real(z), imag(z)
	if squaredModulus(z) < 0.25 {
		return complex(math.Log1p(x*(2+x)+y*y)/2, math.Atan2(y, 1+x))
	}
	return complexLog(complex(1+x, y))
}

// hyperbolic returns a*cosh(x) + b*sinh(x)*i.
func hyperbolic(a, b, x float64) complex128 {
	size := math.Abs(x)
	if b *= math.Copysign(1, x); size > largeExponent {
		return complex(timesExp(a, 0.5, size), timesExp(b, 0.5, size))
	}
	if size > 1 {
		e := exp(size)
		return complex(a*((e+1/e)/2), b*((e-1/e)/2))
	}
	h := math.Expm1(size)
	e := h + 1
	return complex(a*((e+1/e)/2), b*((h+h/e)/2))
}

func complexSin(z complex128) complex128 {
	if !isFinite(z) {
		return cmplx.Sin(z)
	}
	sin, cos := sincos(real(z))
	return hyperbolic(sin, cos, imag(z))
}

func complexCos(z complex128) complex128 {
	if !isFinite(z) {
		return cmplx.Cos(z)
	}
	sin, cos := sincos(real(z))
	return hyperbolic(cos, -sin, imag(z))
}

// complexTanh divides out the growth of sinh and cosh, which overflow long
// before their quotient stops changing, and does not cancel near the poles.
func complexTanh(z complex128) complex128 {
	x := real(z)
	sin, cos := sincos(imag(z))
	if math.Abs(x) > 20 {
		return complex(math.Copysign(1, x), 4*sin*cos*exp(-2*math.Abs(x)))
	}
	h := hyperbolic(1, 1, x)
	cosh, sinh := real(h), imag(h)
	denominator := sinh*sinh + cos*cos
	return complex(sinh*cosh/denominator, sin*cos/denominator)
}

func complexSqrt(z complex128) complex128 {
	var larger float64
	switch x, y := real(z), imag(z); {
	case isWellInRange(squaredModulus(z)):
		larger = math.Sqrt((modulus(z) + math.Abs(x)) / 2)
	case z == 0 || !isFinite(z):
		return cmplx.Sqrt(z)
	default:
		// Scaling by an even power of 2 keeps the sum in range.
		root := 0x1p27
		if largerPart(z) > 1 {
			root = 0.5
		}
		x, y = x*(root*root), y*(root*root)
		larger = math.Sqrt((math.Hypot(x, y)+math.Abs(x))/2) / root
	}
	smaller := math.Abs(imag(z)) / (2 * larger)
	if real(z) < 0 {
		larger, smaller = smaller, larger
	}
	return complex(larger, math.Copysign(smaller, imag(z)))
}
