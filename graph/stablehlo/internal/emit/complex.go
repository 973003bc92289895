package emit

import (
	"math"

	"github.com/tfx/tfx/tensor"
)

func (e *emitter) complex(re, im value) value {
	return e.op("complex", re.as(tensor.Promote(re.DType, tensor.Complex64)), []value{re, im})
}

func (e *emitter) real(v value) value {
	if !v.DType.IsComplex() {
		return v
	}
	return e.op("real", v.as(v.DType.Real()), []value{v})
}

func (e *emitter) imag(v value) value {
	if !v.DType.IsComplex() {
		return e.fill(v.Spec, 0)
	}
	return e.op("imag", v.as(v.DType.Real()), []value{v})
}

func (e *emitter) conj(v value) value {
	if !v.DType.IsComplex() {
		return v
	}
	return e.complex(e.real(v), e.apply("negate", e.imag(v)))
}

// largest returns the greatest finite number of a dtype, or of its parts.
func largest(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return math.MaxFloat32
	}
	return math.MaxFloat64
}

// headroom returns a real factor that leaves room to add z's parts: 1, or else 1/4.
func (e *emitter) headroom(z value) value {
	size := e.apply("maximum", e.abs(e.real(z)), e.abs(e.imag(z)))
	return e.replace(e.fill(size.Spec, 1), e.test(size, "GT", largest(z.DType)/4), 0.25)
}

// scaled multiplies each part of z by a real factor.
func (e *emitter) scaled(z, factor value) value {
	return e.complex(e.apply("multiply", e.real(z), factor), e.apply("multiply", e.imag(z), factor))
}

// complexQuotient does not overflow on the way, as XLA's does.
func (e *emitter) complexQuotient(z, w value) value {
	above, below := e.headroom(z), e.headroom(w)
	return e.scaled(e.apply("divide", e.scaled(z, above), e.scaled(w, below)), e.apply("divide", below, above))
}

// complexExpm1 takes a large result from the exponential, whose parts XLA keeps in range.
func (e *emitter) complexExpm1(z value) value {
	return e.apply("select", e.test(e.real(z), "GT", 50), e.apply("exponential", z), e.apply("exponential_minus_one", z))
}

// complexSign has modulus 1 at infinity too.
func (e *emitter) complexSign(z value) value {
	z = e.scaled(z, e.headroom(z))
	x, y, r := e.real(z), e.imag(z), e.abs(z)
	phase := e.apply("atan2", y, x)
	infinite := e.apply("or", e.test(e.abs(x), "EQ", math.Inf(1)), e.test(e.abs(y), "EQ", math.Inf(1)))
	unit := e.apply("select", infinite,
		e.complex(e.apply("cosine", phase), e.apply("sine", phase)),
		e.complex(e.apply("divide", x, r), e.apply("divide", y, r)))
	return e.replace(unit, e.test(z, "EQ", 0), 0)
}

// complexSine keeps the digits of a small imaginary part, which XLA's cancels away,
// and takes a large exponential in two parts, since it may overflow where the result does not.
func (e *emitter) complexSine(z value, isCosine bool) value {
	x, y := e.real(z), e.imag(z)
	up, down := e.apply("exponential_minus_one", y), e.apply("exponential_minus_one", e.apply("negate", y))
	half := func(v value) value { return e.apply("multiply", v, e.fill(v.Spec, 0.5)) }
	sinh, cosh := half(e.apply("subtract", up, down)), e.apply("add", half(e.apply("add", up, down)), e.fill(y.Spec, 1))
	ofCosh, ofSinh := e.apply("sine", x), e.apply("cosine", x)
	if isCosine {
		ofCosh, ofSinh = ofSinh, e.apply("negate", ofCosh)
	}
	isLarge, root := e.test(e.abs(y), "GT", 50), e.apply("exponential", half(e.abs(y)))
	cosh = e.apply("select", isLarge, half(root), cosh)
	sinh = e.apply("select", isLarge, e.apply("multiply", e.apply("sign", y), half(root)), sinh)
	product := e.complex(e.apply("multiply", ofCosh, cosh), e.apply("multiply", ofSinh, sinh))
	return e.scaled(product, e.apply("select", isLarge, root, e.fill(y.Spec, 1)))
}

// complexRoot takes -0 to be below the branch cut, which XLA's does not.
func (e *emitter) complexRoot(z value) value {
	root := e.apply("sqrt", z)
	below := e.test(e.reciprocal(e.imag(z)), "LT", 0)
	return e.apply("select", below, e.complex(e.real(root), e.apply("negate", e.abs(e.imag(root)))), root)
}
