package loops

import (
	"math"
	"math/bits"
)

// These are within 2 ulp everywhere, which package math's are not: its Expm1 and,
// on amd64, its Exp overflow early, its Log there misreads subnormals, and its
// Sin and Cos lose digits near their zeros.

// ln2Head is short enough that its product with any exponent is exact.
const ln2Head = 0x1.62e42fefap-1

// exp is 2^n times the Taylor series of exp(r), where x = n*log(2) + r.
func exp(x float64) float64 {
	if !(math.Abs(x) < 750) {
		return math.Exp(x) // 0, infinite or NaN
	}
	n := math.RoundToEven(x * math.Log2E)
	r := x - n*ln2Head - n*(math.Ln2-ln2Head)
	r2 := r * r
	even := 1./2 + r2*(1./24+r2*(1./720+r2*(1./40320+r2*(1./3628800+r2*(1./479001600)))))
	odd := 1./6 + r2*(1./120+r2*(1./5040+r2*(1./362880+r2*(1./39916800+r2*(1./6227020800)))))
	// 2^n may be out of range where the result is not, so it is applied in halves.
	half := int(n) / 2
	return (1 + (r + r2*(even+r*odd))) * powerOfTwo(half) * powerOfTwo(int(n)-half)
}

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

func expm1(x float64) float64 {
	if x > 700 {
		return exp(x)
	}
	return math.Expm1(x)
}

func log(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Log(x*0x1p52) - 52*math.Ln2
	}
	return math.Log(x)
}

func sin(x float64) float64 {
	if math.Signbit(x) {
		return -sine(-x, 0)
	}
	return sine(x, 0)
}

func cos(x float64) float64 { return sine(math.Abs(x), 1) }

// sine returns sin(x + quarters*π/2), for x that is not negative.
func sine(x float64, quarters uint64) float64 {
	var dx float64
	if x > math.Pi/4 && x <= math.MaxFloat64 {
		var n uint64
		n, x, dx = quarterTurns(x)
		quarters += n
	}
	var y float64
	if quarters&1 == 0 {
		y = math.Sin(x) + dx*(1-x*x/2)
	} else {
		y = math.Cos(x) - dx*x
	}
	if quarters&2 != 0 {
		return -y
	}
	return y
}

// sincos returns both, from one reduction.
func sincos(x float64) (sin, cos float64) {
	r, dr, quarters := math.Abs(x), 0.0, uint64(0)
	if r > math.Pi/4 && r <= math.MaxFloat64 {
		quarters, r, dr = quarterTurns(r)
	}
	sin, cos = math.Sincos(r)
	if sin, cos = sin+dr*cos, cos-dr*sin; quarters&1 != 0 {
		sin, cos = cos, -sin
	}
	if quarters&2 != 0 {
		sin, cos = -sin, -cos
	}
	return math.Copysign(1, x) * sin, cos
}

// twoOverPi is the binary expansion of 2/π, with a word before the point.
var twoOverPi = [...]uint64{
	0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
	0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
	0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
	0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
}

// quarterTurns splits a finite x > π/4 into n*π/2 + r + dr, with n modulo 4 and
// |r| <= π/4.
func quarterTurns(x float64) (n uint64, r, dr float64) {
	// Two parts of π/2 are enough unless x is large or nearly all of it cancels.
	const head = 0x1.921fb544p0
	if x < 1<<20 {
		turns := math.RoundToEven(x * (2 / math.Pi))
		rest, tail := x-turns*head, float64(turns*(math.Pi/2-head))
		if r = rest - tail; math.Abs(r) > 0x1p-8 {
			return uint64(int(turns)), r, rest - r - tail
		}
	}
	return longQuarterTurns(x)
}

// longQuarterTurns multiplies by just those bits of 2/π that matter, as Payne
// and Hanek do.
func longQuarterTurns(x float64) (n uint64, r, dr float64) {
	const quarterPi = 0xc90fdaa22168c235 // times 2^64
	representation := math.Float64bits(x)
	mantissa, exponent := representation&(1<<52-1)|1<<52, int(representation>>52)-1075

	// Earlier bits would give whole turns.
	first := uint(exponent + 62)
	word := func(i uint) uint64 { return twoOverPi[first/64+i]<<(first%64) | twoOverPi[first/64+i+1]>>(64-first%64) }
	carry, low := bits.Mul64(mantissa, word(2))
	high, middle := bits.Mul64(mantissa, word(1))
	middle, carry = bits.Add64(middle, carry, 0)
	high += mantissa*word(0) + carry

	n = (high + 1<<61) >> 62
	high, middle = high<<2|middle>>62, middle<<2|low>>62
	scale := 0x1p-63
	if high>>63 != 0 {
		high, middle, scale = ^high, ^middle, -scale
	}
	// No float64 is within 2^-62 quarter turns of a whole number of them.
	zeros := bits.LeadingZeros64(high)
	angle, _ := bits.Mul64(high<<zeros|middle>>(64-zeros), quarterPi)
	scale /= float64(uint64(1) << zeros)
	return n, float64(angle>>11) * (1 << 11) * scale, float64(angle&(1<<11-1)) * scale
}
