package bench

import (
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

func repeat(b *testing.B, name string, call func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := call(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkSmall times eager operations on matrices of order 8, which is nearly all overhead.
func BenchmarkSmall(b *testing.B) {
	data := random(b, tensor.Float64, 8, 8)
	x, i, j, k := graph.Eager(nil, data), network.NewIndex(8), network.NewIndex(8), network.NewIndex(8)
	left, right, total := network.New(x, i, j), network.New(x, j, k), x.Sum()
	repeat(b, "Contract", func() error { _, err := einsum.Contract("ij,jk->ik", data, data); return err })
	dst := random(b, tensor.Float64, 8, 8)
	expr, _ := einsum.Parse("ij,jk->ik")
	plan, err := einsum.NewPlan(b.Context(), expr, einsum.Specs(data, data), einsum.Options{})
	if err != nil {
		b.Fatal(err)
	}
	repeat(b, "Accumulate", func() error { return plan.Accumulate(b.Context(), dst, 2, 0.5, data, data) })
	repeat(b, "Apply", func() error { return einsum.Apply("ij,jk->ik", x, x).Err() })
	repeat(b, "Apply3", func() error { return einsum.Apply("ij,jk,kl->il", x, x, x).Err() })
	repeat(b, "MatMul", func() error { return x.MatMul(x).Err() })
	repeat(b, "Add", func() error { return x.Add(x).Err() })
	repeat(b, "Scale", func() error { return x.Scale(2).Err() })
	repeat(b, "Sum", func() error { return x.Sum().Err() })
	repeat(b, "Slice", func() error { return x.Slice(1, 2, 6, 1).Err() })
	repeat(b, "Index", func() error { return x.Index(1, 2).Err() })
	repeat(b, "Reshape", func() error { return x.Reshape(4, 16).Err() })
	repeat(b, "Transpose", func() error { return x.Transpose(1, 0).Err() })
	repeat(b, "Norm", func() error { return linalg.Norm(x).Err() })
	repeat(b, "Item", func() error { _, err := graph.Item[complex128](total); return err })
	repeat(b, "Tensor.Mul", func() error { return left.Mul(right).Err() })
	repeat(b, "Tensor.Inner", func() error { return left.Inner(left).Err() })
	repeat(b, "Tensor.Add", func() error { return left.Add(left).Err() })
}

// BenchmarkUnseen times products of about that size whose shapes are in no cache.
func BenchmarkUnseen(b *testing.B) {
	// Shapes of order 8 are too few, so each product also has strides of its own.
	const most = 1 << 20
	flat, fresh := graph.Eager(nil, random(b, tensor.Float64, 16*most)), 0
	next := func() (x, y *graph.Value) {
		fresh++
		m, k, n, lead := 4+fresh%9, 4+fresh/9%9, 4+fresh/81%9, 12+fresh/729%most
		return flat.Slice(0, 0, lead*k, 1).Reshape(lead, k).Slice(0, 0, m, 1), flat.Slice(0, 0, k*n, 1).Reshape(k, n)
	}
	measure := func(name string, prepare func(x, y *graph.Value) func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var calls []func() error
			for b.Loop() {
				if len(calls) == 0 {
					b.StopTimer()
					for range 1000 {
						calls = append(calls, prepare(next()))
					}
					b.StartTimer()
				}
				if err := calls[0](); err != nil {
					b.Fatal(err)
				}
				calls = calls[1:]
			}
		})
	}
	measure("Apply", func(x, y *graph.Value) func() error {
		return func() error { return einsum.Apply("ij,jk->ik", x, y).Err() }
	})
	measure("Tensor.Mul", func(x, y *graph.Value) func() error {
		rows, _ := x.Shape()
		cols, _ := y.Shape()
		i, j, k := network.NewIndex(rows[0]), network.NewIndex(rows[1]), network.NewIndex(cols[1])
		left, right := network.New(x, i, j), network.New(y, j, k)
		return func() error { return left.Mul(right).Err() }
	})
}
