package linalg_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

func TestSolveRefusesSingularMatrices(t *testing.T) {
	for _, dtype := range dtypes {
		singular := []value{
			matrix(3, 1, 2, 3, 4, 5, 6, 7, 8, 9), matrix(3, .1, .2, .3, .4, .5, .6, .7, .8, .9), matrix(2, 0, 0, 0, 0), matrix(2, 1, 0, 3, 0),
			tabulate(16, 16, func(i, j int) float64 { return 1 / float64(i+j+1) }),
		}
		for seed, n := range []int{2, 2, 3, 3, 4, 7, 20, 70} {
			double := tensor.Promote(dtype, tensor.Float64)
			singular = append(singular, random(double, uint64(seed), n, n-1).MatMul(random(double, uint64(seed+50), n-1, n)))
			// The rates out of each state of a Markov chain add to zero.
			rates := random(tensor.Float64, uint64(seed), n, n).Abs().Mul(band(n, 1, 1).Sub(band(n, 0, 0)))
			singular = append(singular, rates.Sub(rates.SumAxes(0).EmbedDiag(0, 1)))
		}
		for i, a := range singular {
			shape, _ := a.Shape()
			n := shape[0]
			for _, a := range []value{a.Cast(dtype), a.Mul(scales(1, n, 8)).Mul(adjoint(scales(2, n, 8))).Cast(dtype)} {
				for _, b := range []value{random(dtype, 1, n), a.Index(1, 0)} {
					if x := linalg.Solve(a, b); !errors.Is(x.Err(), linalg.ErrSingular) {
						t.Errorf("matrix %d in %v gave %.3g", i, dtype, x)
					}
				}
			}
		}
	}
}

func TestSolveScaledSystems(t *testing.T) {
	for _, dtype := range dtypes {
		for _, n := range []int{2, 5, 40} {
			graded := tabulate(n, 1, func(i, _ int) float64 { return math.Pow(10, decades(dtype)*(2*float64(i)/float64(n)-1)) })
			for name, mask := range map[string]value{"dense": band(n, n, n), "tridiagonal": band(n, 1, 1), "bidiagonal": band(n, 0, 1), "triangular": band(n, n, 0)} {
				plain := wide(random(dtype, 1, n, n)).Mul(mask).Add(identity(dtype, n).Scale(2 + math.Sqrt(float64(n))))
				if !dtype.IsComplex() {
					plain = plain.Real()
				}
				want := random(dtype, 2, n, 2)
				for i, by := range [][2]value{
					{scales(1, n, 3), scales(2, n, 0)}, {scales(1, n, 0), scales(2, n, 3)}, {scales(1, n, 9), scales(2, n, 9)},
					{scales(3, n, decades(dtype)), scales(4, n, decades(dtype))}, {graded, graded}, {graded, scales(1, n, 0).Div(graded)},
				} {
					x := linalg.Solve(plain.Mul(by[0]).Mul(adjoint(by[1])).Cast(dtype), plain.MatMul(want).Mul(by[0]).Cast(dtype))
					near(t, fmt.Sprint(name, n, dtype, i), wide(x).Mul(by[1]), want, 100*epsilon(dtype)*size(want))
				}
			}
		}
	}
}

func TestSolveAtTheEndsOfTheRange(t *testing.T) {
	for _, dtype := range dtypes {
		huge := map[tensor.DType]float64{tensor.Float32: 0x1p120, tensor.Float64: 0x1p1010}[dtype.Real()]
		a, b := random(dtype, 1, 6, 6).Add(identity(dtype, 6).Scale(4)), random(dtype, 2, 6, 2)
		want := exactSolve(a, b)
		for _, by := range [][2]float64{{huge, huge}, {1 / huge, 1 / huge}, {1, huge}, {1, 1 / huge}, {huge, 1}, {1 / huge, 1}} {
			near(t, fmt.Sprint(dtype, by), wide(linalg.Solve(a.Scale(by[0]), b.Scale(by[1]))).Scale(by[0]/by[1]), want, 20*epsilon(dtype)*size(want))
		}
		nearEach(t, "diagonal", linalg.Solve(diagonal(huge/4, 4/huge).Cast(dtype), vector(1, 1).Cast(dtype)), vector(4/huge, huge/4), 0)
		nearEach(t, "columns", linalg.Solve(matrix(2, huge, 1/huge, huge, 2/huge).Cast(dtype), vector(2, 3).Cast(dtype)), vector(1/huge, huge), 0)
	}
}

func TestSolveIllConditionedSystems(t *testing.T) {
	for _, dtype := range dtypes {
		for _, n := range []int{2, 6, 14} {
			for _, digits := range []float64{0.3, 0.5, 0.6, 0.8, 0.9, 0.97, 1.03} {
				s := reals(tabulate(n, 1, func(i, _ int) float64 { return math.Pow(epsilon(dtype), digits*float64(i)/float64(n-1)) }))
				a, b := withSpectrum(dtype, n, n, s...).Cast(dtype), random(dtype, 1, n, 1)
				x := linalg.Solve(a, b)
				if digits > 0.9 && errors.Is(x.Err(), linalg.ErrSingular) {
					continue
				}
				want := exactSolve(a, b)
				near(t, fmt.Sprint(dtype, n, digits), x, want, max(1e-7, 1e3*epsilon(dtype))*size(want))
			}
		}
	}
}

// Elimination doubles the last column of this matrix at every step.
func TestSolveDespiteGrowth(t *testing.T) {
	for _, dtype := range dtypes {
		for _, n := range []int{10, 30, 70, 150} {
			a := tabulate(n, n, func(i, j int) float64 {
				if i == j || j == n-1 {
					return 1
				}
				return -float64(min(max(i-j, 0), 1))
			})
			want := random(dtype, 1, n)
			near(t, fmt.Sprint(dtype, n), linalg.Solve(a.Cast(dtype), a.MatMul(want).Cast(dtype)), want, 20*float64(n)*epsilon(dtype)*size(want))
		}
	}
}

func TestDerivativeOfScaledSolve(t *testing.T) {
	const n = 6
	plain, b := random(tensor.Float64, 1, n, n).Mul(band(n, 1, 1)), random(tensor.Float64, 2, n, 1)
	rows, cols := scales(1, n, 40), scales(2, n, 40)
	// With x = A⁻¹b and y = A⁻ᵀ1, the gradient of the sum of x is −yxᵀ.
	want := exactSolve(adjoint(plain), scales(1, n, 0)).MatMul(adjoint(exactSolve(plain, b))).Neg()
	got := ad.Grad(func(a value) value { return linalg.Solve(a.Mul(rows).Mul(adjoint(cols)), b.Mul(rows)).Mul(cols).Sum() })(plain)
	near(t, "gradient", got, want, 1e-12*size(want))
}
