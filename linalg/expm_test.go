package linalg_test

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// nearEach compares each element with its own size.
func nearEach(t *testing.T, what string, got, want value, tolerance float64) {
	t.Helper()
	if got.Err() != nil {
		t.Fatalf("%s: %v", what, got.Err())
	}
	exact := numbers(want)
	for i, z := range numbers(got) {
		if !(cmplx.Abs(z-exact[i]) <= tolerance*cmplx.Abs(exact[i])) {
			t.Fatalf("%s: element %d is %v, want %v", what, i, z, exact[i])
		}
	}
}

func TestExpmOfOscillators(t *testing.T) {
	for _, dtype := range dtypes {
		for _, w := range []float64{1, 30, 1e3, 1e4, 1e9, math.Pow(10, 2*decades(dtype))} {
			sin, cos := math.Sincos(1)
			nearEach(t, fmt.Sprint(dtype, w), linalg.Expm(matrix(2, 0, 1/w, -w, 0).Cast(dtype)), matrix(2, cos, sin/w, -sin*w, cos), 20*epsilon(dtype))
		}
	}
}

func TestExpmOfScaledMatrices(t *testing.T) {
	const n = 5
	for _, dtype := range dtypes {
		for seed, spread := range []float64{1, 3, 8, decades(dtype)} {
			for name, mask := range map[string]value{"dense": band(n, n, n), "tridiagonal": band(n, 1, 1), "triangular": band(n, 0, n)} {
				d := scales(uint64(seed), n, spread)
				similar := func(a value) value { return a.Mul(d).Div(adjoint(d)) }
				plain := random(dtype, uint64(seed), n, n).Mul(mask).Scale(2)
				// Each element is held to the size that the scaling gives it.
				want, got := exactExp(plain), linalg.Expm(similar(plain).Cast(dtype))
				near(t, fmt.Sprint(dtype, spread, name), wide(got).Div(d).Mul(adjoint(d)), want, 40*epsilon(dtype)*size(want))
			}
		}
	}
}

func TestExpmByElements(t *testing.T) {
	for name, a := range map[string]value{
		"lower triangle":    matrix(2, 1, 0, 1e8, -1),
		"upper triangle":    matrix(2, 1, 1e17, 0, -1),
		"decay chain":       matrix(3, -1, 0, 0, 1e6, -2, 0, 0, 1e6, -3),
		"permuted triangle": matrix(3, -2, 1e6, 0, 0, -1, 0, 1e6, 3, -3),
		"nearly defective":  matrix(2, 1+1e-7, 1e5, 0, 1-1e-7),
		"nearly triangular": matrix(3, 1, 1e6, 0, 0, 1, 1e6, 1e-12, 0, 1),
		"stiff":             matrix(3, -1e15, 1, 2, 3, -1, 0.5, 1, 0.25, -2),
		"stiff decay":       matrix(3, -1e12, 0, 0, 1e12, -1, 0, 0, 1, -1e-12),
		"two blocks":        matrix(4, 0, 1, 1e12, 1e12, -1, 0, 0, 1e11, 0, 0, 1, 1e-5, 0, 0, 1e5, 1),
	} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			a := a.Cast(dtype)
			nearEach(t, fmt.Sprint(name, " ", dtype), linalg.Expm(a), exactExp(a).Cast(dtype), 100*epsilon(dtype))
		}
	}
	// The largest elements are terms of the series far past its usual end.
	for n, rate := range map[int]float64{24: 1e9, 60: 300} {
		want := tabulate(n, n, func(i, j int) float64 {
			if j < i {
				return 0
			}
			return math.Pow(rate, float64(j-i)) / math.Gamma(float64(j-i+1))
		})
		nearEach(t, "chain", linalg.Expm(band(n, -1, 1).Scale(rate)), want, 1e-13)
	}
	corner := 1e300 * math.Exp(-400) * math.Exp(-400)
	nearEach(t, "underflow", linalg.Expm(matrix(2, -800, 1e300, 0, -800)), matrix(2, 0, corner, 0, 0), 1e-13)

	phases := vector(1e18, 1, -3e9).ScaleComplex(1i)
	got := linalg.Expm(phases.EmbedDiag(0, 1).Add(band(3, -1, 2)))
	for i, z := range numbers(got.ExtractDiag(0, 1)) {
		if want := cmplx.Exp(numbers(phases)[i]); z != want {
			t.Errorf("a phase is %v, want %v", z, want)
		}
	}
}

// Rotated, a nearly defective matrix has an exponential that is as sensitive as one likes.
func TestExpmIsRightOrRefuses(t *testing.T) {
	for _, dtype := range dtypes {
		for _, n := range []int{2, 3, 5} {
			for _, coupling := range []float64{1, 10, 1e2, 1e3, 1e4, 1e6, 1e9} {
				q := unitary(dtype, 1, n, n)
				triangle := band(n, -1, 1).Scale(coupling).Add(random(tensor.Float64, 1, n).Scale(1e-3).EmbedDiag(0, 1))
				a := q.MatMul(triangle).MatMul(adjoint(q)).Cast(dtype)
				got := linalg.Expm(a)
				if coupling > 10 && errors.Is(got.Err(), linalg.ErrIllConditioned) {
					continue
				}
				// Rounding the matrix may have given it eigenvalues whose exponentials overflow.
				if got.Err() == nil && !(size(got) < math.Inf(1)) && coupling > 1e3 {
					continue
				}
				want := exactExp(a)
				near(t, fmt.Sprint(dtype, n, coupling), got, want, max(3e-6, 200*epsilon(dtype))*size(want))
			}
		}
		for _, angle := range append(sequence(40, func(i int) float64 { return 1e10 * math.Pow(1.4, float64(i)) }), 1e3, 1e7, 3e8, 1e17, 1e20, 1e30) {
			a := matrix(2, 0, angle, -angle, 0).Cast(dtype)
			sin, cos := math.Sincos(reals(a)[2])
			if got := linalg.Expm(a); angle < 1e10 {
				near(t, fmt.Sprint(dtype, angle), got, matrix(2, cos, sin, -sin, cos), 2*epsilon(dtype)+4e-16*angle)
			} else if !errors.Is(got.Err(), linalg.ErrIllConditioned) {
				t.Errorf("a rotation by %v in %v gave %v", angle, dtype, got)
			}
		}
	}
}

func TestDerivativeOfScaledExpm(t *testing.T) {
	const n = 3
	for _, dtype := range dtypes {
		d := scales(1, n, 7)
		along := random(dtype, 2, n, n)
		batch := []value{random(dtype, 1, n, n).Mul(d).Div(adjoint(d)).Cast(dtype), matrix(n, -1, 0, 0, 1e6, -2, 0, 0, 1e6, -3).Cast(dtype)}
		exact := func(a, e value) value {
			return exactExp(graph.Concatenate(0, graph.Concatenate(1, a, e), a.Pad(1, n, 0))).Slice(0, 0, n, 1).Slice(1, n, 2*n, 1)
		}
		gradient := ad.Grad(func(a value) value { return linalg.Expm(a).Mul(along.Conj()).Sum().Real() })
		gradients := ad.Vmap(gradient, nil, 0)(graph.Concatenate(0, batch[0].Reshape(1, n, n), batch[1].Reshape(1, n, n)))
		for i, a := range batch {
			_, tangents, err := ad.JVP(linalg.Expm, []value{a}, []value{along})
			if err != nil {
				t.Fatal(err)
			}
			nearEach(t, fmt.Sprint("tangent ", dtype, i), tangents[0], exact(a, along), 300*epsilon(dtype))
			nearEach(t, fmt.Sprint("gradient ", dtype, i), gradients.Index(0, i), exact(adjoint(a), along), 300*epsilon(dtype))
		}
	}
}
