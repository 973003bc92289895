package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
)

func table(b *testing.B, dtype tensor.DType, values []float64, shape ...int) *tensor.Tensor {
	t, err := tensor.FromColMajor(values, shape...)
	if err == nil {
		t, err = t.Cast(dtype)
	}
	if err != nil {
		b.Fatal(err)
	}
	return t
}

// ising returns a 20 by 20 lattice with a label for each spin, and couplings of 1 or Gaussian ones.
func ising(b *testing.B, dtype tensor.DType, beta float64, glass bool) (terms [][]int, operands []*tensor.Tensor) {
	for site, other := range generate.Bonds(20, 20) {
		terms = append(terms, []int{site, other})
	}
	slices.SortFunc(terms, slices.Compare)
	rng := rand.New(rand.NewPCG(1, 2))
	for range terms {
		k := beta
		if glass {
			k *= rng.NormFloat64()
		}
		operands = append(operands, table(b, dtype, []float64{math.Exp(k), math.Exp(-k), math.Exp(-k), math.Exp(k)}, 2, 2))
	}
	return terms, operands
}

// evidence returns one binary variable, with 600 factors that favor one state and 700 the other.
func evidence(b *testing.B) ([][]int, []*tensor.Tensor) {
	factors := func(n int, p float64) []*tensor.Tensor {
		return slices.Repeat([]*tensor.Tensor{table(b, tensor.Float64, []float64{p, 1 - p}, 2)}, n)
	}
	return slices.Repeat([][]int{{0}}, 1300), slices.Concat(factors(600, 0.9), factors(700, 0.1))
}

// BenchmarkScaled times Run, RunScaled and the gradients of Apply and ApplyScaled, from tensors whose
// elements are of one magnitude to those that need an exponent each.
func BenchmarkScaled(b *testing.B) {
	spins := func(dtype tensor.DType, beta float64, glass bool) func(*testing.B) ([][]int, []*tensor.Tensor) {
		return func(b *testing.B) ([][]int, []*tensor.Tensor) { return ising(b, dtype, beta, glass) }
	}
	for _, c := range []struct {
		name    string
		network func(*testing.B) ([][]int, []*tensor.Tensor)
	}{
		{"ising/beta=0.44", spins(tensor.Float64, 0.44, false)},
		{"ising/beta=20", spins(tensor.Float64, 20, false)},
		{"ising/beta=0.44/float32", spins(tensor.Float32, 0.44, false)},
		{"ising/beta=2/float32", spins(tensor.Float32, 2, false)},
		{"glass/beta=3", spins(tensor.Float64, 3, true)},
		{"glass/beta=10", spins(tensor.Float64, 10, true)},
		{"glass/beta=30", spins(tensor.Float64, 30, true)},
		{"glass/beta=100", spins(tensor.Float64, 100, true)},
		{"evidence", evidence},
	} {
		b.Run(c.name, func(b *testing.B) {
			terms, operands := c.network(b)
			expr, err := einsum.FromLabels(terms, nil)
			if err != nil {
				b.Fatal(err)
			}
			plan, err := einsum.NewPlan(b.Context(), expr, einsum.Specs(operands...), einsum.Options{})
			if err != nil {
				b.Fatal(err)
			}
			var values []*graph.Value
			for _, t := range operands {
				values = append(values, graph.Eager(nil, t))
			}
			gradient := ad.ValueAndGrad(func(x ...*graph.Value) *graph.Value { mantissa, _ := plan.ApplyScaled(x...); return mantissa })
			plain := ad.ValueAndGrad(plan.Apply)
			time := func(name string, run func() error) {
				b.Run(name, func(b *testing.B) {
					err := run()
					for err == nil && b.Loop() {
						err = run()
					}
					if err != nil {
						b.Fatal(err)
					}
				})
			}
			time("plain", func() error { _, err := plan.Run(b.Context(), operands...); return err })
			time("scaled", func() error { _, _, err := plan.RunScaled(b.Context(), operands...); return err })
			time("plain gradient", func() error { _, _, err := plain(values...); return err })
			time("gradient", func() error { _, _, err := gradient(values...); return err })
		})
	}
}
