package pathopt_test

import (
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/pathopt"
)

func TestOptimalEqualsBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		net := drawNetwork(t, 1, 6, 1)
		want := math.Log2(bruteForce(net, 0))
		for _, o := range []pathopt.Optimizer{pathopt.Optimal{}, pathopt.Capped{}} {
			if got := optimize(t, o, net).Log2Flops(); !near(got, want) {
				t.Fatalf("%T: log2 flops is %v, want %v", o, got, want)
			}
		}
	})
}

func TestExactSolversAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		net := drawNetwork(t, 9, 12, 1)
		if a, b := optimize(t, pathopt.Optimal{}, net).Log2Flops(), optimize(t, pathopt.Capped{}, net).Log2Flops(); !near(a, b) {
			t.Fatalf("log2 flops is %v over all subsets, and %v over the cheap ones", a, b)
		}
	})
}

func TestOptimalTakesOuterProduct(t *testing.T) {
	net := &pathopt.Network{Inputs: [][]int{{0}, {1}, {0, 1, 2}}, Output: []int{2}, Sizes: []int{2, 2, 100}}
	if got, want := optimize(t, pathopt.Optimal{}, net).Log2Flops(), math.Log2(4+400); !near(got, want) {
		t.Errorf("log2 flops is %v, want %v", got, want)
	}
}

// chainCost solves a chain of matrices by the textbook recurrence over intervals.
func chainCost(dims []int) float64 {
	n := len(dims) - 1
	var cost [65][65]int64 // of the matrices from i up to j
	for length := 2; length <= n; length++ {
		for i, j := 0, length; j <= n; i, j = i+1, j+1 {
			cost[i][j] = math.MaxInt64
			for k := i + 1; k < j; k++ {
				cost[i][j] = min(cost[i][j], cost[i][k]+cost[k][j]+int64(dims[i]*dims[k]*dims[j]))
			}
		}
	}
	return float64(cost[0][n])
}

func TestOptimalMatrixChain(t *testing.T) {
	for _, n := range []int{16, 30, 64} {
		for o, dims := range map[pathopt.Optimal][]int{{}: randomDims(n+1, 200, 900), {Connected: true}: randomDims(n+1, 2, 9)} {
			if got, want := optimize(t, o, matrixChain(dims...)).Log2Flops(), math.Log2(chainCost(dims)); !near(got, want) {
				t.Errorf("%+v on %d matrices: log2 flops is %v, want %v", o, n, got, want)
			}
		}
	}
}

func TestConnectedTakesOuterProductsLast(t *testing.T) {
	for want, net := range map[float64]*pathopt.Network{
		400 + 200: {Inputs: [][]int{{0}, {1}, {0, 1, 2}}, Output: []int{2}, Sizes: []int{2, 2, 100}},
		// Two parts cost 6 and 20, and leave vectors of 3 and 5, beside one of 7.
		6 + 20 + 15 + 105: {Inputs: [][]int{{0}, {4}, {2, 3}, {0, 1}, {2}}, Output: []int{1, 3, 4}, Sizes: []int{2, 3, 4, 5, 7}},
		59:                scalars(60),
	} {
		if got := optimize(t, pathopt.Optimal{Connected: true}, net).Log2Flops(); !near(got, math.Log2(want)) {
			t.Errorf("%v: log2 flops is %v, want that of %v", net.Inputs, got, want)
		}
	}
}

func TestOptimalRefuses(t *testing.T) {
	for _, net := range []*pathopt.Network{scalars(65), outerProduct(60)} {
		if _, err := (pathopt.Optimal{}).Optimize(t.Context(), net); !errors.Is(err, pathopt.ErrTooLarge) {
			t.Errorf("%d operands: error %v, want ErrTooLarge", len(net.Inputs), err)
		}
	}
}
