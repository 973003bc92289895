package graph_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

func TestDerivativesKeepTheirDigits(t *testing.T) {
	// slope differentiates an analytic function, whose real part has the conjugate for its gradient.
	slope := func(f func(value) value) func(value) value {
		return func(x value) value { return ad.Grad(func(x value) value { return f(x).Real() })(x).Conj() }
	}
	power := func(n float64) func(value) value { return func(x value) value { return x.Pow(graph.Scalar(n)) } }
	sechSquared := func(z complex128) complex128 { return 1 / cmplx.Cosh(z) / cmplx.Cosh(z) }
	const f32, f64, c128 = tensor.Float32, tensor.Float64, tensor.Complex128
	for k, c := range []struct {
		f        func(value) value
		dtype    tensor.DType
		at, want complex128
	}{
		{value.Tanh, f64, 20, sechSquared(20)},
		{value.Tanh, f64, -300, sechSquared(300)},
		{value.Tanh, f64, 1e300, 0},
		{value.Tanh, f64, 0, 1},
		{value.Tanh, f32, -10, sechSquared(10)},
		{value.Tanh, c128, -30 + 2i, sechSquared(-30 + 2i)},
		{value.Tanh, c128, 1e-10 + 1.5707963i, 1392764481300009.5 - 10395889201438.166i}, // near a pole, from mpmath,
		{slope(value.Tanh), f64, 20, -2 * sechSquared(20)},
		{slope(slope(value.Tanh)), f64, 0, -2},
		{value.Rsqrt, f64, 0x1p-683, -0x1p1023 * math.Sqrt2},
		{power(0), f64, 0x1p-1070, 0},
		{power(0x1p-100), f64, 0x1p-1070, 0x1p970},
		{power(-0.25), f64, 0x1p-820, -0x1p1023},
		{power(2), f64, 1e-200, 2e-200},
		{slope(power(0.25)), f64, 0x1p-4, -3.0 / 16 * 0x1p7},
		{value.Sin, c128, 710i, complex(math.Exp(355)/2*math.Exp(355), 0)},
		{value.Log, c128, 0x1p1022 + 0x1p1022i, 0x1p-1023 - 0x1p-1023i},
		{value.Abs, c128, 0x3p1022 + 0x3p1022i, (1 - 1i) / math.Sqrt2},
	} {
		x, tolerance := graph.Eager(nil, must(tensor.Scalar(c.at).Cast(c.dtype))), 1e-13
		if c.dtype == f32 {
			tolerance = 1e-6
		}
		for _, f := range []func(value) value{slope(c.f), ad.Jit(slope(c.f))} {
			if got := must(graph.Item[complex128](f(x))); !(cmplx.Abs(got-c.want) <= tolerance*cmplx.Abs(c.want)) {
				t.Errorf("case %d: got %v, want %v", k, got, c.want)
			}
		}
	}
}
