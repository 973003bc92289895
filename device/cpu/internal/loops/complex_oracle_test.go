package loops

import (
	"math"
	"math/big"

	"github.com/tfx/tfx/device"
)

// The complex oracles are the textbook formulas in big.Float, whose range has no limit.

type bigComplex struct{ re, im *big.Float }

func sum(x, y *big.Float) *big.Float     { return new(big.Float).Add(x, y) }
func product(x, y *big.Float) *big.Float { return new(big.Float).Mul(x, y) }
func ratio(x, y *big.Float) *big.Float   { return new(big.Float).Quo(x, y) }
func minus(x *big.Float) *big.Float      { return new(big.Float).Neg(x) }
func half(x *big.Float) *big.Float       { return new(big.Float).SetMantExp(x, -1) }

func exactComplex(z complex128) bigComplex { return bigComplex{exact(real(z)), exact(imag(z))} }

func (z bigComplex) square() *big.Float  { return sum(product(z.re, z.re), product(z.im, z.im)) }
func (z bigComplex) modulus() *big.Float { return new(big.Float).Sqrt(z.square()) }

func (z bigComplex) mul(w bigComplex) bigComplex {
	return bigComplex{sum(product(z.re, w.re), minus(product(z.im, w.im))), sum(product(z.re, w.im), product(z.im, w.re))}
}

func (z bigComplex) over(r *big.Float) bigComplex { return bigComplex{ratio(z.re, r), ratio(z.im, r)} }

func (z bigComplex) div(w bigComplex) bigComplex {
	return z.mul(bigComplex{w.re, minus(w.im)}).over(w.square())
}

func (z bigComplex) sqrt() bigComplex {
	re := new(big.Float).Sqrt(half(sum(z.modulus(), new(big.Float).Abs(z.re))))
	im := half(ratio(new(big.Float).Abs(z.im), re))
	if z.re.Sign() < 0 {
		re, im = im, re
	}
	if z.im.Signbit() {
		im = minus(im)
	}
	return bigComplex{re, im}
}

// log takes square roots until z is near 1, where a series serves.
func (z bigComplex) log() bigComplex {
	if distance, _ := (bigComplex{sum(z.re, exact(-1)), z.im}).square().Float64(); distance > 0x1p-10 {
		return z.sqrt().log().over(exact(0.5))
	}
	return bigComplex{sum(z.re, exact(-1)), z.im}.log1p()
}

func (z bigComplex) log1p() bigComplex {
	if size, _ := z.square().Float64(); size > 0x1p-10 {
		return bigComplex{sum(z.re, exact(1)), z.im}.log()
	}
	t := sum(product(z.re, sum(z.re, exact(2))), product(z.im, z.im))
	return bigComplex{arctangent(ratio(t, sum(t, exact(2))), 1), arctangent(ratio(z.im, sum(z.re, exact(1))), -1)}
}

// bounded keeps an exponent where its exponential is out of any range, but can be computed.
func bounded(x float64) *big.Float { return exact(max(-2000, min(x, 2000))) }

func exactCoshSinh(x float64) (cosh, sinh *big.Float) {
	h := exactExpm1(bounded(math.Abs(x)))
	e := sum(h, exact(1))
	return half(sum(e, ratio(exact(1), e))), product(half(sum(h, ratio(h, e))), exact(math.Copysign(1, x)))
}

func exactCis(y float64) bigComplex { return bigComplex{exactSine(y, 1), exactSine(y, 0)} }

func exactPow(z, w complex128) bigComplex {
	l := exactComplex(z).log().mul(exactComplex(w))
	if x, _ := l.re.Float64(); math.Abs(x) > 2000 {
		l.re = bounded(x)
	}
	turn, _ := l.im.Float64()
	rest, _ := sum(l.im, exact(-turn)).Float64()
	return exactCis(turn).mul(exactCis(rest)).over(exactExp(minus(l.re)))
}

var complexOracles = map[device.Func]func(z complex128) bigComplex{
	device.Sign:  func(z complex128) bigComplex { return exactComplex(z).over(exactComplex(z).modulus()) },
	device.Sqrt:  func(z complex128) bigComplex { return exactComplex(z).sqrt() },
	device.Rsqrt: func(z complex128) bigComplex { return exactComplex(1).div(exactComplex(z).sqrt()) },
	device.Log:   func(z complex128) bigComplex { return exactComplex(z).log() },
	device.Log1p: func(z complex128) bigComplex { return exactComplex(z).log1p() },
	device.Exp:   func(z complex128) bigComplex { return exactCis(imag(z)).over(exactExp(bounded(-real(z)))) },
	device.Expm1: func(z complex128) bigComplex {
		w := exactCis(imag(z)).over(exactExp(bounded(-real(z))))
		if math.Abs(real(z)) > 1 {
			return bigComplex{sum(w.re, exact(-1)), w.im}
		}
		s := exactSine(imag(z)/2, 0)
		return bigComplex{sum(product(exactExpm1(exact(real(z))), exactSine(imag(z), 1)), product(exact(-2), product(s, s))), w.im}
	},
	device.Sin: func(z complex128) bigComplex {
		cosh, sinh := exactCoshSinh(imag(z))
		return bigComplex{product(exactSine(real(z), 0), cosh), product(exactSine(real(z), 1), sinh)}
	},
	device.Cos: func(z complex128) bigComplex {
		cosh, sinh := exactCoshSinh(imag(z))
		return bigComplex{product(exactSine(real(z), 1), cosh), minus(product(exactSine(real(z), 0), sinh))}
	},
	device.Tanh: func(z complex128) bigComplex {
		cosh, sinh := exactCoshSinh(real(z))
		w := exactCis(imag(z))
		return bigComplex{product(sinh, cosh), product(w.re, w.im)}.over(bigComplex{sinh, w.re}.square())
	},
}
