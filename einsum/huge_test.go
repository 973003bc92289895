package einsum_test

import (
	"math"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// A large operand is measured in parts, and its largest element may be in any of them.
func TestScalingSeesAllOfALargeOperand(t *testing.T) {
	const n = 4200
	for _, corner := range []int{0, 2*n - 2} {
		window := make([]float64, 2*n-1)
		window[corner] = 0x1p1000
		a := must(tensor.FromStrided(window, 0, []int{n, n}, []int{1, 1}))
		plan := must(einsum.NewPlan(t.Context(), must(einsum.Parse("ij,->")), einsum.Specs(a, tensor.Scalar(0.0)), einsum.Options{}))
		mantissa, exponent, err := plan.RunScaled(t.Context(), a, tensor.Scalar(0x1p60))
		if err != nil {
			t.Fatal(err)
		}
		if got := math.Log2(must(mantissa.At()).(float64)) + float64(exponent); got != 1060 {
			t.Errorf("with the element at %d: 2^%v, want 2^1060", corner, got)
		}
	}
}
