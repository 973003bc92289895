package simplify_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/simplify"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// A matrix between a basis vector and a diagonal is just one of its rows, rescaled.
func ExampleNetwork() {
	basis, _ := tensor.FromRowMajor([]float64{0, 1}, 2)
	matrix, _ := tensor.FromRowMajor([]float64{1, 2, 3, 4}, 2, 2)
	diagonal, _ := tensor.FromRowMajor([]float64{10, 0, 0, 100}, 2, 2)
	expr, _ := einsum.Parse("i,ij,jk->k")
	c := network.Contraction{Expr: expr, Tensors: []*tensor.Tensor{basis, matrix, diagonal}}
	simple, err := simplify.Network(context.Background(), c, simplify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(simple.Tensors)
	// Output: [[ 30 400]]
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func contraction(inputs [][]int, output []int, tensors ...*tensor.Tensor) network.Contraction {
	return network.Contraction{Expr: must(einsum.FromLabels(inputs, output)), Specs: einsum.Specs(tensors...), Tensors: tensors}
}

// randomNetwork has tensors that are dense, sparse, permutations or of low rank, with repeated labels.
func randomNetwork(rng *rand.Rand, tensors int, dtype tensor.DType, s dotgeneral.Semiring) network.Contraction {
	sizes := make([]int, 2+tensors)
	for l := range sizes {
		sizes[l] = []int{1, 2, 2, 2, 2, 3}[rng.IntN(6)]
	}
	inputs, operands := make([][]int, tensors), make([]*tensor.Tensor, tensors)
	for k := range inputs {
		var shape []int
		for range rng.IntN(5) {
			l := rng.IntN(len(sizes))
			inputs[k], shape = append(inputs[k], l), append(shape, sizes[l])
		}
		t, style, shift := must(tensor.Zeros(tensor.Complex128, shape...)), rng.IntN(6), rng.IntN(2)
		for index := range t.All() {
			x, zero := complex(float64(1+rng.IntN(5)), float64(rng.IntN(3))), false
			switch {
			case style == 0:
				zero = rng.IntN(4) == 0
			case style == 1 && len(index) > 1:
				zero = (index[0]+shift)%shape[0] != index[1]
			case style == 2 && len(index) == 4:
				x = complex(float64(1+shift*(1+index[0]+2*index[1])*(1+index[2]+3*index[3])), 0)
			case style == 3 && s == dotgeneral.Ordinary:
				x -= 3
			}
			if zero {
				x = 0
			}
			if err := t.Set(x, index...); err != nil {
				panic(err)
			}
		}
		operands[k] = must(t.Cast(dtype))
		for index, x := range t.All() {
			if x == 0i {
				if err := operands[k].Set(must(must(s.Zero(dtype)).At()), index...); err != nil {
					panic(err)
				}
			}
		}
	}
	var output []int
	for all, n := slices.Concat(inputs...), rng.IntN(4); n > 0 && len(all) > 0; n-- {
		output = append(output, all[rng.IntN(len(all))])
	}
	return contraction(inputs, output, operands...)
}

func value(t *testing.T, c network.Contraction, s dotgeneral.Semiring) *tensor.Tensor {
	return must(must(c.Plan(t.Context(), einsum.Options{Semiring: s})).Run(t.Context(), c.Tensors...))
}

func numbers(t *tensor.Tensor) []complex128 {
	return must(tensor.As[complex128](must(t.Cast(tensor.Complex128)))).ColMajor()
}

func TestValueIsKeptAndCostDoesNotRise(t *testing.T) {
	rng, cases, shrunk := rand.New(rand.NewPCG(1, 2)), 6000, 0
	if testing.Short() {
		cases = 400
	}
	rings := []struct {
		dotgeneral.Semiring
		tensor.DType
	}{{dotgeneral.Ordinary, tensor.Float64}, {dotgeneral.Ordinary, tensor.Complex128}, {dotgeneral.Ordinary, tensor.Complex64},
		{dotgeneral.Ordinary, tensor.Int32}, {dotgeneral.Ordinary, tensor.Bool}, {dotgeneral.MaxPlus, tensor.Float64}, {dotgeneral.MinPlus, tensor.Int32},
		{dotgeneral.MinPlus, tensor.Float64}, {dotgeneral.MaxTimes, tensor.Float64}, {dotgeneral.LogSumExp, tensor.Float64}, {dotgeneral.Modulo(7), tensor.Int64}}
	for i := range cases {
		r := rings[i%len(rings)]
		c := randomNetwork(rng, 1+rng.IntN(13), r.DType, r.Semiring)
		want := value(t, c, r.Semiring)
		simple := must(simplify.Network(t.Context(), c, simplify.Options{Semiring: r.Semiring, KeepLabels: i%3 == 0}))
		got := value(t, simple.Contraction, r.Semiring)
		tolerance := 1e-11
		if r.DType == tensor.Complex64 {
			tolerance = 1e-3
		}
		near := func(a, b complex128) bool { return a == b || cmplx.Abs(a-b) < tolerance*(1+cmplx.Abs(b)) }
		if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) || !slices.EqualFunc(numbers(got), numbers(want), near) {
			t.Fatalf("case %d, in %v: %v gives\n%v\nand %v\n%v", i, r.Semiring, c.Expr, want, simple.Expr, got)
		}
		if len(simple.Tensors) < len(c.Tensors) {
			shrunk++
		}
		if len(simple.Tensors) <= 13 && (len(c.Tensors) <= 10 || !testing.Short()) {
			before, after := must(c.Optimize(t.Context(), pathopt.Optimal{})), must(simple.Optimize(t.Context(), pathopt.Optimal{}))
			if after.Log2Flops() > before.Log2Flops()+1e-9 {
				t.Errorf("case %d: %v costs 2^%.2f, and %v 2^%.2f", i, c.Expr, before.Log2Flops(), simple.Expr, after.Log2Flops())
			}
		}
	}
	if shrunk < cases/2 {
		t.Errorf("only %d of %d networks lost a tensor", shrunk, cases)
	}
}

func chain(n int, step, end *tensor.Tensor) network.Contraction {
	inputs := [][]int{{0}, {n}}
	for i := range n {
		inputs = append(inputs, []int{i, i + 1})
	}
	return contraction(inputs, nil, append([]*tensor.Tensor{end, end}, slices.Repeat([]*tensor.Tensor{step}, n)...)...)
}

func TestScalesBeyondTheRange(t *testing.T) {
	for _, scale := range []float64{1e-200, 1e-3, 1e3, 1e200} {
		// The vector of ones has the eigenvalue 3·scale.
		c := chain(500, must(tensor.FromRowMajor([]float64{scale, 2 * scale, 2 * scale, scale}, 2, 2)), must(tensor.FromRowMajor([]float64{1, 1}, 2)))
		simple := must(simplify.Network(t.Context(), c, simplify.Options{}))
		mantissa, exponent, err := must(simple.Plan(t.Context(), einsum.Options{})).RunScaled(t.Context(), simple.Tensors...)
		got, want := math.Log2(real(numbers(mantissa)[0]))+float64(exponent), 1+500*math.Log2(3*scale)
		if err != nil || math.Abs(got-want) > 1e-8 || len(slices.Concat(simple.Expr.Inputs()...)) > 0 {
			t.Errorf("with steps of %v: log2 is %v, not %v, from %.40s: %v", scale, got, want, simple.Expr, err)
		}
	}
}

// Half the vectors favour one value by 10^3000 in all, and half the other by as much.
func TestSmallElementsSurvive(t *testing.T) {
	tensors := slices.Concat(slices.Repeat([]*tensor.Tensor{must(tensor.FromRowMajor([]float64{1, 0x1p-100}, 2))}, 100),
		slices.Repeat([]*tensor.Tensor{must(tensor.FromRowMajor([]float64{0x1p-100, 1}, 2))}, 100))
	simple := must(simplify.Network(t.Context(), contraction(slices.Repeat([][]int{{0}}, 200), nil, tensors...), simplify.Options{}))
	mantissa, exponent, err := must(simple.Plan(t.Context(), einsum.Options{})).RunScaled(t.Context(), simple.Tensors...)
	if err != nil || numbers(mantissa)[0] != 0.5 || exponent != -9998 {
		t.Errorf("got %v × 2^%d, %v; want 2^-9999", mantissa, exponent, err)
	}
}

// Each tensor joins two cliques by a bond of 2, where as a whole it would join them by four labels.
func TestLowRankIsSplit(t *testing.T) {
	var inputs [][]int
	var tensors []*tensor.Tensor
	for side := range 2 {
		for a := range 6 {
			for b := range a {
				inputs, tensors = append(inputs, []int{6*side + a, 6*side + b}), append(tensors, must(tensor.Random(tensor.Float64, uint64(len(inputs)), 2, 2)))
			}
		}
	}
	data := make([]float64, 64)
	for i := range data {
		data[i] = float64(1 + (1+i/8)*(2+i%8*(i%8)))
	}
	c := contraction(append(inputs, []int{0, 1, 2, 6, 7, 8}), nil, append(tensors, must(tensor.FromRowMajor(data, 2, 2, 2, 2, 2, 2)))...)
	simple := must(simplify.Network(t.Context(), c, simplify.Options{}))
	got, want := numbers(value(t, simple.Contraction, 0))[0], numbers(value(t, c, 0))[0]
	if cmplx.Abs(got-want) > 1e-10*cmplx.Abs(want) || slices.ContainsFunc(simple.Tensors, func(t *tensor.Tensor) bool { return t.Rank() == 6 }) {
		t.Errorf("%v gives %v, not %v", simple.Expr, got, want)
	}
}

func TestNaNIsNotLostToAZero(t *testing.T) {
	c := chain(20, must(tensor.FromRowMajor([]float64{1, 1, 1, math.NaN()}, 2, 2)), must(tensor.FromRowMajor([]float64{1, 0}, 2)))
	if got := numbers(value(t, must(simplify.Network(t.Context(), c, simplify.Options{})).Contraction, 0))[0]; !cmplx.IsNaN(got) {
		t.Errorf("got %v", got)
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := chain(20, must(tensor.Random(tensor.Float64, 1, 2, 2)), must(tensor.Random(tensor.Float64, 2, 2)))
	if _, err := simplify.Network(ctx, c, simplify.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkNetwork shows how the time grows, for diagonals that make one label of a chain, and for dense matrices.
func BenchmarkNetwork(b *testing.B) {
	for name, step := range map[string][]float64{"diagonal": {1, 0, 0, -1}, "dense": {0.6, 0.8, -0.8, 0.6}} {
		for _, n := range []int{1e3, 1e4, 1e5} {
			c := chain(n, must(tensor.FromRowMajor(step, 2, 2)), must(tensor.FromRowMajor([]float64{1, 2}, 2)))
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					must(simplify.Network(b.Context(), c, simplify.Options{}))
				}
			})
		}
	}
}
