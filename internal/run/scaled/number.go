package scaled

import (
	"math"
	"unsafe"
)

// A number is a mantissa and an exponent. It is normal if the larger part of its mantissa is
// in [0.5, 1), or else the mantissa is 0 or not finite and the exponent is None.
type mantissa interface{ float64 | complex128 }

// blank is above None plus any exponent of a number, and below all such exponents.
const blank = None / 2

// The tests of a mantissa's size below are decided by the compiler.

// largerPart returns the bits of the larger of the absolute real and imaginary parts.
func largerPart[T mantissa](m T) uint64 {
	if unsafe.Sizeof(m) == 8 {
		return *(*uint64)(unsafe.Pointer(&m)) << 1 >> 1
	}
	parts := (*[2]uint64)(unsafe.Pointer(&m))
	return max(parts[0]<<1, parts[1]<<1) >> 1
}

// times multiplies each part by a real factor.
func times[T mantissa](m T, factor float64) T {
	*(*float64)(unsafe.Pointer(&m)) *= factor
	if unsafe.Sizeof(m) > 8 {
		*(*float64)(unsafe.Add(unsafe.Pointer(&m), 8)) *= factor
	}
	return m
}

// power returns 2^n for n up to 1023, or 0 if that is not a normal float64.
func power(n int64) float64 { return math.Float64frombits(uint64(max(n+1023, 0)) << 52) }

// ldexp returns m times 2^n, for any m and n.
func ldexp[T mantissa](m T, n int64) T {
	if -1022 <= n && n <= 1023 {
		return times(m, power(n))
	}
	const pastAnyRange = 1 << 12
	parts := unsafe.Slice((*float64)(unsafe.Pointer(&m)), unsafe.Sizeof(m)/8)
	for i, x := range parts {
		parts[i] = math.Ldexp(x, int(min(max(n, -pastAnyRange), pastAnyRange)))
	}
	return m
}

// normal returns the normal form of m times 2^e.
func normal[T mantissa](m T, e int64) (T, int64) {
	part := largerPart(m)
	switch shift := int64(part>>52) - 1022; {
	case -1022 < shift && shift <= 1022:
		return times(m, power(-shift)), e + shift
	case part == 0 || part>>52 == 0x7ff:
		return m, None
	}
	_, shift := math.Frexp(math.Float64frombits(part))
	return ldexp(m, -int64(shift)), e + int64(shift)
}

// plus adds two normal numbers.
func plus[T mantissa](m T, e int64, n T, f int64) (T, int64) {
	top := max(e, f)
	return normal(ldexp(m, e-top)+ldexp(n, f-top), top)
}

// cells is the memory of numbers, by their offsets from the first.
type cells[T mantissa] struct{ mantissas, exponents unsafe.Pointer }

func (c cells[T]) mantissa(i int) *T {
	return (*T)(unsafe.Add(c.mantissas, i*int(unsafe.Sizeof(*new(T)))))
}

func (c cells[T]) exponent(i int) *int64 { return (*int64)(unsafe.Add(c.exponents, 8*i)) }
