package solve_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// The first two factors underflow or overflow together, wholly or in part, whether or not the product does.
func TestRangeOfIntermediates(t *testing.T) {
	expr, _ := einsum.Parse(",,->")
	for _, exponents := range [][]int{{1, 2, 3}, {-600, -600, 0}, {-530, -530, 0}, {-530, -530, 800}, {600, 600, -1000}} {
		c, want := network.Contraction{Expr: expr}, 0
		for _, e := range exponents {
			c.Tensors, want = append(c.Tensors, tensor.Scalar(math.Ldexp(0.9, e))), want+e
		}
		opts := solve.Options{NoSimplify: true, Einsum: einsum.Options{Path: pathopt.Path{{0, 1}, {0, 1}}}}
		mantissa, exponent, err := solve.Contract(t.Context(), c, opts)
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.Collect(mantissa.Values())[0].(float64); math.Abs(got-0.729) > 1e-15 || exponent != want {
			t.Errorf("%v gave %v × 2^%d", exponents, got, exponent)
		}
	}
}
