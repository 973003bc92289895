package emit

import (
	"math"

	"github.com/tfx/tfx/tensor"
)

// smallPower bounds the whole exponents that a complex power multiplies out, as the CPU does.
const smallPower = 100

// wholeNumber returns the element of a constant, if it is a whole number.
func wholeNumber(x any) (n int64, ok bool) {
	switch x := x.(type) {
	case int32:
		return int64(x), true
	case int64:
		return x, true
	case complex64:
		return wholeNumber(complex128(x))
	case complex128:
		return int64(real(x)), imag(x) == 0 && real(x) == math.Trunc(real(x)) && math.Abs(real(x)) < smallPower
	}
	return 0, false
}

// pow multiplies whole powers out, since XLA's power does not wrap as integer products
// do, and takes the logarithm of a complex number.
func (e *emitter) pow(base, exponent value) value {
	switch n, known := wholeNumber(exponent.uniform); {
	case known && n >= 0:
		return e.fixedPower(base, n)
	case base.DType.IsInteger():
		return e.wholePower(base, exponent)
	case known:
		return e.fixedPower(e.reciprocal(base), -n)
	case base.DType.IsComplex():
		return e.complexPower(base, exponent)
	}
	return e.apply("power", base, exponent)
}

func (e *emitter) reciprocal(v value) value {
	if v.DType.IsComplex() {
		return e.complexQuotient(e.fill(v.Spec, 1), v)
	}
	return e.apply("divide", e.fill(v.Spec, 1), v)
}

func (e *emitter) fixedPower(base value, n int64) value {
	switch {
	case n == 0:
		return e.fill(base.Spec, 1)
	case n == 1:
		return base
	case n%2 == 0:
		return e.fixedPower(e.apply("multiply", base, base), n/2)
	}
	return e.apply("multiply", base, e.fixedPower(base, n-1))
}

// wholePower squares repeatedly, for as long as any integer exponent has bits left.
func (e *emitter) wholePower(base, exponent value) value {
	const product, square, left = 0, 1, 2
	init := []value{e.fill(base.Spec, 1), base, exponent}
	test := e.region(specs(init), func(in []value) []value { return []value{e.any(e.test(in[left], "GT", 0))} })
	body := e.region(specs(init), func(in []value) []value {
		one := e.fill(exponent.Spec, 1)
		odd := e.compare("EQ", e.apply("and", in[left], one), one)
		return []value{
			e.apply("select", odd, e.apply("multiply", in[product], in[square]), in[product]),
			e.apply("multiply", in[square], in[square]),
			e.apply("shift_right_arithmetic", in[left], one),
		}
	})
	return e.general("while", specs(init), init, []string{test, body})[product]
}

func (e *emitter) complexPower(z, w value) value {
	n := e.real(w)
	size := e.abs(n)
	whole := e.apply("and", e.test(e.imag(w), "EQ", 0), e.apply("and", e.compare("EQ", n, e.apply("floor", n)), e.test(size, "LT", smallPower)))
	base := e.apply("select", e.test(n, "LT", 0), e.reciprocal(z), z)
	product := e.wholePower(base, e.cast(e.replace(size, e.apply("not", whole), 0), tensor.Int32))

	atZero := e.replace(e.fill(n.Spec, math.NaN()), e.test(n, "GT", 0), 0)
	// XLA's power has factors that may be out of range where their product is not.
	general := e.apply("exponential", e.apply("multiply", w, e.apply("log", z)))
	general = e.apply("select", e.test(z, "EQ", 0), e.complex(atZero, atZero), general)
	return e.apply("select", whole, product, general)
}
