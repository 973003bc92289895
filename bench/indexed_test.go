package bench

import (
	"fmt"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// BenchmarkIndexed gives the time for each element of a float64 vector, with random indices.
func BenchmarkIndexed(b *testing.B) {
	for _, n := range []int{1 << 12, 1 << 16, 1 << 20} {
		x := graph.Eager(nil, must(tensor.Random(tensor.Float64, 1, n)))
		indices := x.Abs().Scale(float64(n - 1)).Cast(tensor.Int64)
		for _, c := range []struct {
			name string
			run  func() *graph.Value
		}{
			{"gather", func() *graph.Value { return x.Gather(0, indices) }},
			{"scatter", func() *graph.Value { return x.ScatterAdd(0, indices, x) }},
			{"argmax", func() *graph.Value { return x.ArgMax(0) }},
			{"cumsum", func() *graph.Value { return x.CumSum(0) }},
		} {
			b.Run(fmt.Sprintf("%s/n=%d", c.name, n), func(b *testing.B) {
				for b.Loop() {
					if err := c.run().Err(); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/element")
			})
		}
	}
}
