package loops

import "math"

// complexDiv is Smith's method, as Go's division is, where its steps stay in range.
func complexDiv(z, w complex128) complex128 {
	a, b, c, d := real(z), imag(z), real(w), imag(w)
	above, below := math.Abs(a)+math.Abs(b), math.Abs(c)+math.Abs(d)
	if !(above+below < 0x1p340 && below >= 0x1p-340 && (above >= 0x1p-340 || above == 0)) {
		return wideDiv(z, w)
	}
	if math.Abs(c) >= math.Abs(d) {
		ratio := d / c
		denominator := c + ratio*d
		return complex((a+b*ratio)/denominator, (b-a*ratio)/denominator)
	}
	ratio := c / d
	denominator := d + ratio*c
	return complex((a*ratio+b)/denominator, (b*ratio-a)/denominator)
}

// wideDiv takes operands of any size.
func wideDiv(z, w complex128) complex128 {
	if w == 0 {
		return z / w
	}
	if !isFinite(z) || !isFinite(w) {
		// Only the direction of a finite one counts.
		z, _ = complexFrexp(z)
		w, _ = complexFrexp(w)
		return z / w
	}
	a, b, c, d := widen(real(z)), widen(imag(z)), widen(real(w)), widen(imag(w))
	square := c.mul(c).add(d.mul(d))
	return complex(a.mul(c).add(b.mul(d)).div(square), b.mul(c).add(widen(-real(z)).mul(d)).div(square))
}

// wide is fraction * 2^exponent, which has no limit of range.
type wide struct {
	fraction float64
	exponent int
}

func widen(x float64) wide {
	if x == 0 {
		return wide{x, -1 << 20} // so that it never sets the scale of a sum
	}
	fraction, exponent := math.Frexp(x)
	return wide{fraction, exponent}
}

func (x wide) mul(y wide) wide { return wide{x.fraction * y.fraction, x.exponent + y.exponent} }

func (x wide) add(y wide) wide {
	top := max(x.exponent, y.exponent)
	return wide{math.Ldexp(x.fraction, x.exponent-top) + math.Ldexp(y.fraction, y.exponent-top), top}
}

func (x wide) div(y wide) float64 { return math.Ldexp(x.fraction/y.fraction, x.exponent-y.exponent) }
