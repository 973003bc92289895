package emit

import (
	"math"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

// counterparts are the ops that StableHLO has, on inputs of the result's dtype.
var counterparts = map[string]string{
	"add": "add", "sub": "subtract", "mul": "multiply", "maximum": "maximum", "minimum": "minimum", "neg": "negate",
	"exp": "exponential", "expm1": "exponential_minus_one", "log": "log", "log1p": "log_plus_one",
	"sin": "sine", "cos": "cosine", "tanh": "tanh", "sqrt": "sqrt", "rsqrt": "rsqrt",
}

var comparisons = map[string]string{
	"equal": "EQ", "not_equal": "NE", "less": "LT", "less_equal": "LE", "greater": "GT", "greater_equal": "GE",
}

var logical = map[string]string{"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}

func (e *emitter) elementwise(name string, in []value, out tensor.Spec) (_ value, ok bool) {
	if out.DType.IsComplex() {
		switch name {
		case "sin", "cos":
			return e.complexSine(in[0], name == "cos"), true
		case "expm1":
			return e.complexExpm1(in[0]), true
		case "div":
			in = e.align(in, out)
			return e.complexQuotient(in[0], in[1]), true
		case "sqrt":
			return e.complexRoot(in[0]), true
		}
	}
	if counterpart, ok := counterparts[name]; ok {
		return e.arithmetic(counterpart, e.align(in, out)...), true
	}
	if direction, ok := comparisons[name]; ok {
		in = e.align(in, tensor.Spec{DType: tensor.Promote(in[0].DType, in[1].DType), Shape: out.Shape})
		return e.compare(direction, in[0], in[1]), true
	}
	switch name {
	case "div":
		in = e.align(in, out)
		return e.divide(in[0], in[1]), true
	case "tanh_slope":
		in = e.align(in, out)
		return e.tanhSlope(in[0], in[1]), true
	case "clamp":
		in = e.align(in, out)
		return e.arithmetic("minimum", e.arithmetic("maximum", in[0], in[1]), in[2]), true
	case "select":
		choices := e.align(in[1:], out)
		return e.apply("select", e.stretch(in[0], out.Shape), choices[0], choices[1]), true
	case "conj":
		return e.conj(in[0]), true
	case "real":
		return e.real(in[0]), true
	case "imag":
		return e.imag(in[0]), true
	case "abs":
		return e.abs(in[0]), true
	case "sign":
		return e.sign(in[0]), true
	}
	return value{}, false
}

// tanhSlope is the derivative of y = tanh(x), in a form that does not cancel.
func (e *emitter) tanhSlope(x, y value) value {
	onLeft := e.test(e.real(x), "LT", 0)
	decay := e.apply("exponential", e.apply("select", onLeft, x, e.apply("negate", x)))
	sech := e.apply("multiply", decay, e.apply("add", e.fill(y.Spec, 1), e.apply("select", onLeft, e.apply("negate", y), y)))
	return e.apply("multiply", sech, sech)
}

// stretch broadcasts as NumPy does.
func (e *emitter) stretch(v value, shape []int) value {
	return e.broadcast(v, shape, ints.Range(len(shape))[len(shape)-v.rank():])
}

// align gives values one dtype and shape, which StableHLO does not do by itself.
func (e *emitter) align(in []value, to tensor.Spec) []value {
	return lists.Map(in, func(v value) value { return e.stretch(e.cast(v, to.DType), to.Shape) })
}

// arithmetic is like apply, and knows that for bool a sum is OR and a product AND.
func (e *emitter) arithmetic(name string, in ...value) value {
	if in[0].DType == tensor.Bool {
		name = logical[name]
	}
	return e.apply(name, in...)
}

// divide hides its operands behind choices that change only a NaN. XLA would otherwise
// merge quotients, and multiply by the reciprocal of a broadcast, which makes 49/49 less than 1.
func (e *emitter) divide(a, b value) value {
	isNaN := e.compare("NE", a, a)
	return e.apply("divide", e.replace(a, isNaN, math.NaN()), e.replace(b, isNaN, math.NaN()))
}

func (e *emitter) compare(direction string, a, b value) value {
	return e.op("compare", a.as(tensor.Bool), []value{a, b}, "comparison_direction = #stablehlo<comparison_direction "+direction+">")
}

// test compares v with a number.
func (e *emitter) test(v value, direction string, x float64) value {
	return e.compare(direction, v, e.fill(v.Spec, x))
}

// replace returns x where the condition holds, and v elsewhere.
func (e *emitter) replace(v, condition value, x float64) value {
	return e.apply("select", condition, e.fill(v.Spec, x), v)
}

// cast follows tensor.Tensor.Cast, also where StableHLO's convert is undefined.
func (e *emitter) cast(v value, to tensor.DType) value {
	switch from := v.DType; {
	case from == to:
		return v
	case to == tensor.Bool:
		return e.test(v, "NE", 0)
	case to.IsComplex():
		return e.complex(e.cast(e.real(v), to.Real()), e.cast(e.imag(v), to.Real()))
	case from.IsComplex():
		return e.cast(e.real(v), to)
	case from.IsFloat() && to.IsInteger():
		limit := math.Ldexp(1, 8*to.Size()-1)
		n := e.op("convert", v.as(to), []value{v})
		n = e.replace(e.replace(n, e.test(v, "GE", limit), limit), e.test(v, "LE", -limit), -limit)
		return e.replace(n, e.compare("NE", v, v), 0)
	}
	return e.op("convert", v.as(to), []value{v})
}

func (e *emitter) abs(v value) value {
	if v.DType == tensor.Bool {
		return v
	}
	return e.op("abs", v.as(v.DType.Real()), []value{v})
}

// sign gives 0 for -0, which StableHLO's does not.
func (e *emitter) sign(v value) value {
	if v.DType.IsComplex() {
		return e.complexSign(v)
	}
	return e.replace(e.apply("sign", v), e.test(v, "EQ", 0), 0)
}
