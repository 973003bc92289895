package suite

import (
	"errors"
	"math"
	"slices"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

var negativeZero = math.Copysign(0, -1)

func vector[T tensor.Element](dtype tensor.DType, elements ...T) *tensor.Tensor {
	return must(must(tensor.FromColMajor(elements, len(elements))).Cast(dtype))
}

// hard returns the elements on which implementations tend to differ. None is subnormal,
// since XLA takes those for 0.
func hard(dtype tensor.DType) *tensor.Tensor {
	switch dtype {
	case tensor.Bool:
		return vector(dtype, false, true)
	case tensor.Int32:
		return vector[int32](dtype, 0, 1, -1, 2, 3, -7, 64, 101, 46341, math.MaxInt32, math.MinInt32)
	case tensor.Int64:
		return vector[int64](dtype, 0, 1, -1, 2, 3, -7, 64, 101, 1<<32+5, 1<<53+1, math.MaxInt64, math.MinInt64)
	case tensor.Float32, tensor.Float64:
		return vector(dtype, 0, negativeZero, 1, -1, 0.5, -0.7, 2, 3, -3, 1e-9, -1e-9, 30.25, 1<<31, -1<<31-256, 1<<63, -1e19, math.Inf(1), math.Inf(-1), math.NaN())
	}
	return vector(dtype, 0, 1, -1, 2, -3, 1i, -2i, 0.5+0.25i, -0.7+1.5i, 1e-9-2e-9i, 25-3i, complex(-4, negativeZero), complex(negativeZero, 1), complex(math.NaN(), 1))
}

// extreme is like hard, with complex numbers that are infinite, or whose squares are.
func extreme(dtype tensor.DType) *tensor.Tensor {
	if !dtype.IsComplex() {
		return hard(dtype)
	}
	big, inf := 1e30, math.Inf(1)
	if dtype == tensor.Complex128 {
		big = 1e300
	}
	more := vector(dtype, complex(big, -big), complex(1/big, 1/big), complex(inf, 1), complex(-inf, inf), complex(2, -inf))
	return must(graph.Concatenate(0, graph.Eager(nil, hard(dtype)), graph.Eager(nil, more)).Tensor())
}

// column lets v meet each element of a vector.
func column(v value) value { return v.Reshape(-1, 1) }

// ifDefined adds an output, unless its op does not take the dtypes.
func (b *builder) ifDefined(v value) {
	if !errors.Is(v.Err(), tensor.ErrDType) {
		b.output(v)
	}
}

func unary(name string, a accuracy, data func(tensor.DType) *tensor.Tensor, f func(value) value) Case {
	return Case{name, a, func(b *builder) {
		for _, dtype := range DTypes {
			b.ifDefined(f(b.input(data(dtype))))
		}
	}}
}

// binary applies f to each pair of hard elements, and to each pair of dtypes.
func binary(name string, a accuracy, f func(x, y value) value) Case {
	return Case{name, a, func(b *builder) {
		for _, dtype := range DTypes {
			x := b.input(hard(dtype))
			b.ifDefined(f(column(x), x))
		}
		for i, dtype := range DTypes {
			b.ifDefined(f(b.random(dtype, 2, 1, 3), b.random(DTypes[(i+2)%len(DTypes)], 4, 1)))
			b.ifDefined(f(graph.Scalar(2), b.random(dtype, 3)))
		}
	}}
}

func elementwiseCases() []Case {
	return []Case{
		unary("neg", exact, extreme, value.Neg), unary("conj", exact, extreme, value.Conj),
		unary("real", exact, extreme, value.Real), unary("imag", exact, extreme, value.Imag),
		unary("abs", elementwise, extreme, value.Abs), unary("sign", elementwise, extreme, value.Sign),
		unary("exp", elementwise, hard, value.Exp), unary("expm1", elementwise, hard, value.Expm1),
		unary("log", elementwise, extreme, value.Log), unary("log1p", elementwise, extreme, value.Log1p),
		unary("sin", elementwise, hard, value.Sin), unary("cos", elementwise, hard, value.Cos), unary("tanh", elementwise, hard, value.Tanh),
		unary("sqrt", elementwise, extreme, value.Sqrt), unary("rsqrt", elementwise, hard, value.Rsqrt),

		binary("add", exact, value.Add), binary("sub", exact, value.Sub),
		binary("mul", elementwise, value.Mul), binary("div", elementwise, value.Div),
		binary("maximum", exact, value.Maximum), binary("minimum", exact, value.Minimum),
		binary("equal", exact, value.Equal), binary("not_equal", exact, value.NotEqual),
		binary("less", exact, value.Less), binary("less_equal", exact, value.LessEqual),
		binary("greater", exact, value.Greater), binary("greater_equal", exact, value.GreaterEqual),
		binary("clamp", exact, func(x, y value) value { return x.Clamp(y, x.Max()).Add(y.Clamp(y.Min(), x)) }),
		binary("select", exact, func(x, y value) value { return x.NotEqual(y).Select(x, y) }),

		{"sign of zero", exact, func(b *builder) { b.output(b.input(hard(tensor.Float32)).Sign(), b.input(hard(tensor.Float64)).Sign()) }},
		{"quotients are correctly rounded", exact, func(b *builder) {
			for _, dtype := range DTypes[1:5] {
				x, y := b.input(vector[int32](dtype, 49, 98, 41, 5, 0, -147)), b.input(vector[int32](dtype, 49, 41, 3))
				b.output(x.Div(graph.Scalar(49)), x.Div(y.Max()), column(x).Div(y), x.Div(y.Max()).Cast(tensor.Int64), x.Div(y.Max()).Div(y.Min()))
			}
		}},
		{"zero times NaN", elementwise, func(b *builder) {
			x := b.input(hard(tensor.Float64))
			b.output(x.Mul(graph.Scalar(0)), x.Sub(x), x.Div(x), x.Equal(x), x.Log().Exp(), x.Sqrt().Mul(x.Sqrt()))
		}},
		{"cast", exact, func(b *builder) {
			for _, from := range DTypes {
				x := b.input(extreme(from))
				for _, to := range DTypes {
					b.output(x.Cast(to))
				}
			}
		}},
		{"ends of the range", elementwise, endsOfTheRange},
		{"slope of tanh", elementwise, func(b *builder) {
			for _, dtype := range inexact {
				x := b.input(vector(dtype, 0, 0.5+0.25i, -0.7+1.5i, 1e-9, 25-3i, -12))
				b.output(ad.GradOf(x.Tanh().Real().Sum(), x))
			}
		}},
		{"constants", exact, constants},
		{"pow", elementwise, powers},
		{"negative power", exact, func(b *builder) {
			b.output(b.random(tensor.Int32, 3).Pow(b.input(vector[int32](tensor.Int32, 1, -1, 2))))
			b.failure = device.ErrNegativePower
		}},
		{"constant negative power", exact, func(b *builder) {
			b.output(b.random(tensor.Int64, 3).Pow(graph.Scalar(-2)))
			b.failure = device.ErrNegativePower
		}},
	}
}

// endsOfTheRange has complex results that are in range, though steps of the usual formulas are not.
func endsOfTheRange(b *builder) {
	for _, dtype := range DTypes[5:] {
		top, small := math.MaxFloat64, 1e-300
		if dtype == tensor.Complex64 {
			top, small = math.MaxFloat32, 1e-30
		}
		edge, root := math.Log(top), math.Sqrt(top)
		in := func(elements ...complex128) value { return b.input(vector(dtype, elements...)) }
		waves := in(complex(0, edge-0.25), complex(0.8, edge+0.9), complex(-2.3, -edge-0.9), complex(0, -edge-0.5), complex(small, 3))
		b.output(waves.Sin(), waves.Cos())
		growths := in(complex(edge+0.2, 0.8), complex(edge-0.1, 0), complex(edge-0.1, -2), complex(-edge+20, 1))
		b.output(growths.Exp(), growths.Expm1(), growths.Tanh())
		large := in(complex(0.9*top, 0.8*top), complex(-0.6*top, 0.7*top), complex(0.5*top, 0), complex(1, -0.9*top))
		tiny := in(complex(small, small), complex(-small, 2*small), complex(0, small))
		for _, z := range []value{large, tiny} {
			b.output(z.Sign(), z.Sqrt(), z.Rsqrt(), z.Log(), z.Log1p(), column(z).Div(z), z.Pow(graph.Scalar(0.25)), z.Pow(in(0.25+0.125i)))
		}
		b.output(large.Div(in(2+2i)), in(1e10).Div(large), tiny.Div(in(1e-3+1e-3i)))
		b.output(in(complex(1.05*root, 0.44*root)).Pow(graph.Scalar(2)), in(complex(1.05*root, 0.44*root)).Pow(in(2)))
		b.output(large.Pow(graph.Scalar(-4)), large.Pow(in(-4)))
		// The modulus to the power overflows, and the angle's factor underflows.
		b.output(in(-64).Pow(in(complex(math.Round(edge/3), math.Round(edge/2.5)))).Abs().Log())
	}
}

func constants(b *builder) {
	for _, dtype := range DTypes {
		t, never := extreme(dtype), b.input(tensor.Scalar(false))
		for i := range t.Len() {
			b.output(graph.Data(must(t.Index(0, i))))
		}
		matrix := must(tensor.Random(dtype, 1, 3, 1, 4))
		b.output(graph.Data(t), graph.SymbolicData(must(matrix.Transpose(2, 0, 1))), graph.Data(must(matrix.Broadcast(2, 3, 5, 4))), graph.Data(must(tensor.Zeros(dtype, 2, 0))))
		b.output(never.Select(b.random(dtype), graph.Scalar(0.1).Cast(dtype)))
	}
	for _, x := range []float64{5e-324, math.MaxFloat64, 1e21, 1.0 / 3} {
		b.output(graph.Scalar(x), graph.Scalar(x).Cast(tensor.Float32))
	}
}

func powers(b *builder) {
	for _, dtype := range DTypes {
		x := b.input(hard(dtype))
		exponents := []value{graph.Scalar(0), graph.Scalar(1), graph.Scalar(2), graph.Scalar(3), graph.Scalar(0.5), graph.Scalar(-1.0), graph.Scalar(-0.5)}
		switch {
		case dtype.IsComplex():
			exponents = append(exponents, b.input(vector(dtype, 0, 1, 2, -2, 3, 0.5, -0.5, 2+1i, -1+0.5i, 1i)))
		case slices.Contains(inexact, dtype):
			exponents = append(exponents, x)
		default:
			exponents = append(exponents, graph.Scalar(101), x.Maximum(graph.Scalar(false)))
		}
		for _, y := range exponents {
			b.output(column(x).Pow(y))
		}
	}
}
