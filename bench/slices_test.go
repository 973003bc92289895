package bench

import (
	"fmt"
	"math"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
)

// BenchmarkSlices shows what a limit on size costs, and what an exponent does.
func BenchmarkSlices(b *testing.B) {
	lattice, err := generate.Lattice([]int{10, 10}, 4)
	if err != nil {
		b.Fatal(err)
	}
	var operands []*tensor.Tensor
	for _, spec := range lattice.Specs {
		operands = append(operands, random(b, spec.DType, spec.Shape...))
	}
	for _, size := range []float64{0, 1 << 16, 1 << 12} {
		b.Run(fmt.Sprintf("size=%.0f", size), func(b *testing.B) {
			plan, err := lattice.Plan(b.Context(), einsum.Options{MaxSize: size})
			if err != nil {
				b.Fatal(err)
			}
			for _, scaled := range []bool{false, true} {
				b.Run(fmt.Sprint("scaled=", scaled), func(b *testing.B) {
					for err == nil && b.Loop() {
						if scaled {
							_, _, err = plan.RunScaled(b.Context(), operands...)
						} else {
							_, err = plan.Run(b.Context(), operands...)
						}
					}
					if err != nil {
						b.Fatal(err)
					}
					b.ReportMetric(math.Exp2(plan.Tree().Log2Slices()), "slices")
					b.ReportMetric(plan.Tree().Log2Flops(), "log2-flops")
					b.ReportMetric(plan.PeakMemory()/(1<<20), "peak-MiB")
					b.ReportMetric(1e9*plan.Seconds(), "predicted-ns")
				})
			}
		})
	}
}
