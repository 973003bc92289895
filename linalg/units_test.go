package linalg_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// The derivative of element (0, 1) of f(diag(x, y)) is half a divided difference.
func TestHermitianFuncInAnyUnits(t *testing.T) {
	cube := func(x value) value { return x.Mul(x).Mul(x) }
	for name, c := range map[string]struct {
		f          func(value) value
		x, y, want float64
	}{
		"cube":   {cube, -1, 1, 1},
		"period": {value.Cos, 1, 1 + 2*math.Pi, 0},
		"fermi":  {value.Tanh, -2, 2, math.Tanh(2) / 2},
		"cold":   {value.Tanh, -15, 15, math.Tanh(15) / 15},
		"sign":   {value.Sign, -1, 1, 1},
		"offset": {func(x value) value { return cube(x.Sub(graph.Scalar(0x1p12))) }, 0x1p12 - 1, 0x1p12 + 1, 1},
		"expm1":  {func(x value) value { return x.Exp().Sub(graph.Scalar(1)) }, -1e-17, 2e-17, 1},
		"square": {func(x value) value { return x.Mul(x).Sub(x.Scale(2)).Add(graph.Scalar(1)) }, 1 - 3e-13, 1 + 1e-12, 0},
	} {
		for _, dtype := range []tensor.DType{tensor.Float64, tensor.Float32} {
			for _, unit := range []float64{1, 0x1p-10, 0x1p-60, 0x1p30} {
				if name == "expm1" && unit > 1 {
					continue // Its eigenvalues are no longer small beside 1.
				}
				gradient := ad.Grad(func(a value) value {
					return linalg.HermitianFunc(a, func(x value) value { return c.f(x.Scale(1 / unit)) }).Index(0, 0).Index(0, 1)
				})(diagonal(c.x, c.y).Scale(unit).Cast(dtype))
				near(t, fmt.Sprint(name, " ", dtype, " ", unit), gradient.Index(0, 0).Index(0, 1).Scale(2*unit), graph.Scalar(c.want), math.Sqrt(epsilon(dtype)))
			}
		}
	}
}

func TestWeakCouplingsAreRightOrFail(t *testing.T) {
	field, weights := random(tensor.Float64, 1, 3, 3), random(tensor.Float64, 2, 3, 3)
	for _, coupling := range []float64{1e-4, 1e-7, 1e-9, 1e-12} {
		f := func(x value) value {
			return viaSVD(diagonal(2, 2, 1).Add(field.Mul(x).Scale(coupling))).Mul(weights).Sum()
		}
		want := field.Mul(weights).Sum().Scale(coupling)
		for name, derivative := range map[string]loss{
			"reverse": ad.Grad(f), "jit reverse": ad.Jit(ad.Grad(f)),
			"forward": directional(f, vector(1)), "jit forward": ad.Jit(directional(f, vector(1))),
		} {
			if got := derivative(vector(0)).Sum(); coupling > 1e-5 || !errors.Is(got.Err(), ad.ErrNoDerivative) {
				near(t, fmt.Sprint(name, " ", coupling), got, want, 1e-6*size(want))
			}
		}
	}
}

// Rounding errors that are the same at every nearby argument would pass the check.
func TestGradientsAcrossTinyGaps(t *testing.T) {
	for seed := range uint64(8) {
		field, weights := random(tensor.Float64, 2*seed, 3, 3), random(tensor.Float64, 2*seed+1, 3, 3)
		got := ad.Grad(func(x value) value {
			return viaSVD(diagonal(2, 2, 1).Add(field.Mul(x).Scale(1e-6))).Mul(weights).Sum()
		})(vector(0))
		near(t, "gradient", got.Sum().Scale(1e6), field.Mul(weights).Sum(), 1e-6)
	}
}

func TestSmallTangentUnderJit(t *testing.T) {
	along, weights := random(tensor.Float64, 1, 3, 3).Scale(1e-20), random(tensor.Float64, 2, 3, 3)
	got := ad.Jit(directional(func(a value) value { return viaSVD(a).Mul(weights).Sum() }, along))(diagonal(2, 2, 1))
	near(t, "tangent", got, along.Mul(weights).Sum(), 1e-26)
}

func TestNoDerivativeInSmallUnits(t *testing.T) {
	for _, unit := range []float64{1, 1e-12, 1e-23} {
		got := ad.Grad(func(a value) value {
			_, vectors := linalg.Eigh(a)
			v := vectors.Index(1, 2)
			return v.Mul(v).Mul(vector(1, 2, 3)).Sum().Scale(unit)
		})(diagonal(2, 2, 1))
		if !errors.Is(got.Err(), ad.ErrNoDerivative) {
			t.Errorf("in units of %g, one vector of a multiplet has the gradient %v", unit, got)
		}
	}
}
