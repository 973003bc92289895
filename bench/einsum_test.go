package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func random(b *testing.B, dtype tensor.DType, shape ...int) *tensor.Tensor {
	t, err := tensor.Random(dtype, 1, shape...)
	if err != nil {
		b.Fatal(err)
	}
	return t
}

// BenchmarkContract shows the overhead of a call with a cached plan.
func BenchmarkContract(b *testing.B) {
	x := random(b, tensor.Float64, 2, 2)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := einsum.Contract("ij,jk->ik", x, x); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkRunInto shows the speed of the kernels with no allocation.
func BenchmarkRunInto(b *testing.B) {
	expr, err := einsum.Parse("ij,jk->ik")
	if err != nil {
		b.Fatal(err)
	}
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex128, tensor.Int64} {
		for _, n := range []int{2, 32, 512} {
			b.Run(fmt.Sprint(dtype, "/", n), func(b *testing.B) {
				x, dst := random(b, dtype, n, n), random(b, dtype, n, n)
				plan, err := einsum.NewPlan(b.Context(), expr, einsum.Specs(x, x), einsum.Options{})
				b.ReportAllocs()
				for err == nil && b.Loop() {
					err = plan.RunInto(b.Context(), dst, x, x)
				}
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(n*n*n*b.N)/float64(b.Elapsed().Nanoseconds()), "Gmadd/s")
			})
		}
	}
}

// BenchmarkPlanAndRun times a search and one run, on chains of matrices.
func BenchmarkPlanAndRun(b *testing.B) {
	for _, c := range []struct{ length, least, spread int }{{40, 2, 8}, {100, 100, 1}, {100, 20, 150}} {
		var terms [][]int
		var operands []*tensor.Tensor
		size := func(i int) int { return c.least + rand.New(rand.NewPCG(uint64(i), 0)).IntN(c.spread) }
		for i := range c.length {
			terms, operands = append(terms, []int{i, i + 1}), append(operands, random(b, tensor.Float64, size(i), size(i+1)))
		}
		expr, _ := einsum.FromLabels(terms, []int{0, c.length})
		optimizers := []pathopt.Optimizer{pathopt.Auto{}, pathopt.Greedy{}}
		if c.length <= 64 {
			optimizers = append(optimizers, pathopt.Optimal{Connected: true})
		}
		for _, o := range optimizers {
			repeat(b, fmt.Sprintf("%dx%d+%d/%T", c.length, c.least, c.spread, o), func() error {
				plan, err := einsum.NewPlan(b.Context(), expr, einsum.Specs(operands...), einsum.Options{Optimizer: o})
				if err == nil {
					_, err = plan.Run(b.Context(), operands...)
				}
				return err
			})
		}
	}
}
