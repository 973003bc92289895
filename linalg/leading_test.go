package linalg_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// generic returns an m×n matrix whose singular value i is s(i), with vectors that have no structure.
func generic(dtype tensor.DType, m, n int, s func(i int) float64) (a value, values []float64) {
	double, k := tensor.Promote(dtype, tensor.Float64), min(m, n)
	for i := range k {
		values = append(values, s(i))
	}
	u, _ := linalg.QR(random(double, 1, m, k))
	v, _ := linalg.QR(random(double, 2, n, k))
	return u.Mul(vector(values...)).MatMul(adjoint(v)).Cast(dtype), values
}

func geometric(ratio float64) func(int) float64 {
	return func(i int) float64 { return math.Pow(ratio, float64(i)) }
}

// wholeSVD returns f(a) by a program that does not know the sizes, and so takes the whole decomposition.
func wholeSVD(t *testing.T, f func(a value) value, a value) value {
	t.Helper()
	x := graph.SymbolicInput(a.DType(), 2)
	return graph.Eager(nil, must(engine.Eval(f(x), engine.Bind(x, must(a.Tensor())))))
}

func TestOnlyFewValuesOfALargeMatrixAreSought(t *testing.T) {
	for most, partial := range map[int]bool{0: false, 8: true, 60: false, math.MaxInt: false} {
		s := linalg.TruncatedSVD(graph.Input(tensor.Float64, 200, 170), linalg.Truncation{MaxRank: most}).Left
		if got := strings.Contains(s.Node().Inputs()[2].Node().Op().Name(), "leading"); got != partial {
			t.Errorf("with a MaxRank of %d, the search is used: %v", most, got)
		}
	}
}

func TestLeadingValues(t *testing.T) {
	for name, s := range map[string]func(i int) float64{
		"geometric": geometric(0.7), "steep": geometric(0.01), "flat": func(i int) float64 { return 1 - float64(i)/1000 },
		"power": func(i int) float64 { return math.Pow(float64(i+1), -2) }, "zero": func(int) float64 { return 0 }, "unitary": geometric(1),
		"low rank": func(i int) float64 { return indicator(i < 3) }, "triplets": func(i int) float64 { return math.Pow(0.1, float64(i/3)) },
		"large multiplet": func(i int) float64 { return math.Pow(0.2, float64(max(i-10, 0))) },
		"close cluster": func(i int) float64 {
			return math.Pow(0.2, float64(max(i-10, 0))) - 1e-13*float64(min(i, 10))*indicator(i <= 10)
		},
		"plateau": func(i int) float64 { return max(math.Pow(0.1, float64(i)), 1e-4) },
		"huge":    func(i int) float64 { return 1e30 * math.Pow(0.6, float64(i)) },
		"tiny":    func(i int) float64 { return 1e-25 * math.Pow(0.6, float64(i)) },
	} {
		for i, dtype := range dtypes {
			for j, shape := range [][2]int{{160, 160}, {230, 165}, {165, 201}} {
				if testing.Short() && (i != len(name)%4 || j != len(name)%3) {
					continue
				}
				t.Run(fmt.Sprint(name, " ", dtype, shape), func(t *testing.T) {
					const r = 12
					a, values := generic(dtype, shape[0], shape[1], s)
					f, eps := linalg.TruncatedSVD(a, linalg.Truncation{MaxRank: r}), 40*epsilon(dtype)
					if f.Err() != nil {
						t.Fatal(f.Err())
					}
					u, v, total := wide(f.Left), adjoint(wide(f.Right)), size(vector(values...))
					near(t, "the values", f.Spectrum, vector(values[:r]...), eps*total)
					near(t, "A·V", wide(a).MatMul(v), u.Mul(f.Spectrum), eps*total)
					near(t, "Aᴴ·U", adjoint(wide(a)).MatMul(u), v.Mul(f.Spectrum), eps*total)
					near(t, "Uᴴ·U", adjoint(u).MatMul(u), identity(dtype, r), 2*eps)
					near(t, "Vᴴ·V", adjoint(v).MatMul(v), identity(dtype, r), 2*eps)
					near(t, "what is discarded", f.Discarded.Sqrt().Scale(total), graph.Scalar(size(vector(values[r:]...))), eps*total)
					if again := linalg.TruncatedSVD(a, linalg.Truncation{MaxRank: r}); !slices.Equal(numbers(again.Left), numbers(f.Left)) {
						t.Error("a second call gave other bits")
					}
				})
			}
		}
	}
}

func TestLeadingValuesOfSparseMatrices(t *testing.T) {
	for _, rank := range []int{1, 9, 20, 160} {
		a := tabulate(160, 160, func(i, j int) float64 { return indicator(i == 159-j && j < rank) * math.Pow(0.5, float64(j)) })
		f := linalg.TruncatedSVD(a, linalg.Truncation{MaxRank: 10})
		near(t, "the values", f.Spectrum, a.SumAxes(0).Slice(0, 0, 10, 1), 1e-14)
		near(t, "Uᴴ·U", adjoint(f.Left).MatMul(f.Left), identity(tensor.Float64, 10), 1e-14)
	}
}

func TestLeadingValuesObeyTheTruncation(t *testing.T) {
	// The remainder outweighs most of the values.
	a, _ := generic(tensor.Float64, 160, 160, func(i int) float64 { return max(math.Pow(0.3, float64(i/2)), 0.02) })
	for _, c := range []struct {
		cut  linalg.Truncation
		rank int
	}{
		{linalg.Truncation{MaxRank: 9, Floor: 0.05}, 6}, {linalg.Truncation{MaxRank: 9, Cutoff: 0.045}, 4},
		{linalg.Truncation{MaxRank: 5, Degeneracy: 1e-6}, 4}, {linalg.Truncation{MaxRank: 11, Degeneracy: 1e-6}, 8},
		{linalg.Truncation{MaxRank: 9, MinRank: 7, Floor: 0.5}, 7},
	} {
		for _, s := range []value{linalg.TruncatedSVD(a, c.cut).Spectrum, graph.Eager(nil, must(engine.Eval(linalg.TruncatedSVD(graph.Data(must(a.Tensor())), c.cut).Spectrum)))} {
			if got := len(numbers(s)); got != c.rank {
				t.Errorf("%+v keeps %d values, want %d", c.cut, got, c.rank)
			}
		}
	}
}

func TestDerivativesOfLeadingValues(t *testing.T) {
	for how := linalg.AbsorbNone; how <= linalg.AbsorbEvenly; how++ {
		if testing.Short() && how != linalg.AbsorbEvenly {
			continue
		}
		f := splitLoss(linalg.TruncatedSVD, linalg.Truncation{MaxRank: 4, Absorb: how})
		for name, s := range map[string]func(int) float64{"decaying": geometric(0.8), "flat": func(i int) float64 { return 2 - float64(i)/100 }} {
			t.Run(fmt.Sprint(how, name), func(t *testing.T) {
				dtype := doubles[(int(how)+len(name)/8)%2]
				a, _ := generic(dtype, 175-10*int(how%2), 162+4*int(how), s)
				want, along := wholeSVD(t, ad.Grad(f), a), random(dtype, 3, must(a.Tensor()).Shape()...).Scale(0.01)
				tolerance := 1e-10 * size(want)
				near(t, "the gradient", ad.Grad(f)(a), want, tolerance)
				_, tangents, err := ad.JVP(f, []value{a}, []value{along})
				if err != nil {
					t.Fatal(err)
				}
				near(t, "forward mode", tangents[0], difference(f, a, along), 1e-7*size(want))
				near(t, "the jitted gradient", ad.Jit(ad.Grad(f))(a), want, tolerance)
				if testing.Short() {
					return
				}
				pair := along.Mul(vector(1, 0).Reshape(2, 1, 1)).Add(a)
				near(t, "a batch of gradients", ad.Vmap(ad.Grad(f), nil, 0)(pair).Index(0, 1), want, tolerance)
				slope := func(a value) value { return ad.Grad(f)(a).Conj().Mul(along).Sum().Real() }
				second := difference(ad.Grad(f), a, along)
				near(t, "the second derivative", ad.Grad(slope)(a), second, 1e-6*size(second))
			})
		}
	}
}

func TestLeadingValuesAtMultiplets(t *testing.T) {
	rejoined := func(cut linalg.Truncation) loss {
		cut.Absorb = linalg.AbsorbLeft
		return func(a value) value {
			s := linalg.TruncatedSVD(a, cut)
			return rejoin(s, cut.Absorb).Sin().Sum().Add(s.Discarded)
		}
	}
	// Five values are equal, from the fourth on.
	a, _ := generic(tensor.Float64, 160, 160, func(i int) float64 { return math.Pow(0.4, float64(i-min(max(i-3, 0), 4))) })
	want := ad.Grad(rejoined(linalg.Truncation{MaxRank: 8}))(a)
	near(t, "a multiplet that is kept", want, wholeSVD(t, ad.Grad(rejoined(linalg.Truncation{MaxRank: 8})), a), 1e-10*size(want))

	keeping := func(r int) loss {
		cut := linalg.Truncation{MaxRank: r, Absorb: linalg.AbsorbLeft}
		return func(a value) value { return rejoin(linalg.TruncatedSVD(a, cut), cut.Absorb).Sin().Sum() }
	}
	through, without := keeping(4), keeping(3)
	near(t, "a cut that is split", ad.Grad(through)(a), ad.Grad(without)(a), 1e-9)
	x := graph.Input(tensor.Float64, 160, 160)
	if _, err := engine.Eval(ad.GradOf(through(x), x), engine.Bind(x, must(a.Tensor()))); !errors.Is(err, ad.ErrNoDerivative) {
		t.Errorf("compiled, it gave the error %v", err)
	}
	scaled := func(x value) value {
		return linalg.Norm(linalg.TruncatedSVD(a.Mul(x), linalg.Truncation{MaxRank: 4, Absorb: linalg.AbsorbLeft}).Left)
	}
	near(t, "a cut that is not split", ad.Grad(scaled)(graph.Scalar(1.0)), scaled(graph.Scalar(1.0)), 1e-11)

	low, _ := generic(tensor.Float64, 160, 160, func(i int) float64 { return indicator(i < 2) / float64(i+1) })
	turned := func(x value) value {
		return rejoined(linalg.Truncation{MaxRank: 5, Floor: 1e-12})(low.Add(a.MatMul(low).Mul(x)))
	}
	near(t, "zeros that stay", ad.Grad(turned)(graph.Scalar(0.0)), difference(turned, graph.Scalar(0.0), graph.Scalar(1.0)), 1e-8)
}

func TestLeadingValuesOfBlocks(t *testing.T) {
	// The first block has its share of the rank, or nearly all of it.
	for _, weight := range []float64{1.1, 1e3} {
		first, x := generic(tensor.Float64, 170, 160, func(i int) float64 { return weight * math.Pow(0.7, float64(i)) })
		second, y := generic(tensor.Float64, 160, 180, geometric(0.7))
		third, z := generic(tensor.Float64, 5, 4, func(i int) float64 { return 0.3 / float64(i+1) })
		const r = 16
		all := slices.Sorted(slices.Values(slices.Concat(x, y, z)))
		slices.Reverse(all)
		cut := linalg.Truncation{MaxRank: r, Absorb: linalg.AbsorbRight}
		factors, discarded := linalg.BlockSVD([]value{first, second, third}, cut)
		near(t, "what is discarded", discarded.Sqrt(), graph.Scalar(size(vector(all[r:]...))/size(vector(all...))), 1e-14)
		for k, own := range [][]float64{x, y, z} {
			near(t, "the values", factors[k].Spectrum, vector(slices.DeleteFunc(own, func(x float64) bool { return x < all[r-1] })...), 1e-14*weight)
		}
		f := func(a value) value {
			factors, discarded := linalg.BlockSVD([]value{first.Mul(a.Sum().Scale(0.01).Cos()), a, third}, cut)
			return rejoin(factors[1], cut.Absorb).Scale(30).Sin().Sum().Add(discarded.Log())
		}
		along := random(tensor.Float64, 5, 160, 180).Scale(0.01)
		near(t, "the gradient", ad.Grad(f)(second).Mul(along).Sum(), difference(f, second, along), 1e-6)
	}
}
