package edgetest

import (
	"slices"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// TestEmptyWorkAddsNothing differentiates sum(x) + f(x, empty), where f is zero. One element of
// x is zero, where a square root has no derivative.
func TestEmptyWorkAddsNothing(t *testing.T) {
	for name, f := range zeroes() {
		t.Run(name, func(t *testing.T) {
			x, empty := must(tensor.FromColMajor([]float64{0, 4}, 2)), random(f64, 0, 2)
			loss := func(x, empty value) value { return x.Sum().Add(f(x, empty)) }
			var tape ad.Tape
			v := tape.Variable(graph.Eager(nil, x))
			// On its own, so that x must reach the loss through f.
			if err := tape.Backward(f(v.Value(), graph.Eager(nil, empty))); err != nil {
				t.Fatal(err)
			}
			batch := graph.FromRowMajor([]float64{0, 4}, 1, 2)
			for mode, grad := range map[string]value{
				"on a tape": v.Grad().Add(graph.Scalar(1)),
				"eager":     ad.Grad(loss)(graph.Eager(nil, x), graph.Eager(nil, empty)),
				"jitted":    ad.Jit(ad.Grad(loss))(graph.Eager(nil, x), graph.Eager(nil, empty)),
				"symbolic":  ad.Grad(loss)(graph.SymbolicData(x), graph.SymbolicData(empty)),
				"batched":   ad.Vmap(ad.Grad(loss), []int{0, ad.Unbatched}, 0)(batch, graph.Eager(nil, empty)),
			} {
				got, err := engine.Eval(grad)
				if err != nil || !slices.Equal(must(tensor.As[float64](got)).ColMajor(), []float64{1, 1}) {
					t.Errorf("%s, the gradient is %v, %v; want [1 1]", mode, got, err)
				}
			}
		})
	}
}

func zeroes() map[string]func(x, empty value) value {
	total := func(parts ...value) (sum value) {
		for _, v := range parts {
			sum = opkit.Plus(sum, v.Sum())
		}
		return sum
	}
	// A loop starts from x, and its step has a part that does not depend on the carry.
	step := func(x value) control.Step {
		return func(carry, _ values) (_, _ values) { return values{carry[0].Mul(x.Sqrt())}, nil }
	}
	change := func(x value, last values) value { return last[0].Sub(x).Sum() }
	square := func(x, empty value) value { return x.Mul(empty).MatMul(empty.Transpose(1, 0)) }
	cut := linalg.Truncation{MaxRank: 1, Absorb: linalg.AbsorbEvenly}
	return map[string]func(x, empty value) value{
		"Scan": func(x, empty value) value {
			last, _, err := control.Scan(step(x), values{x}, values{empty})
			return change(x, must(last, err))
		},
		"ScanN": func(x, _ value) value {
			last, _, err := control.Options{Rematerialize: true}.ScanN(0, step(x), values{x}, nil)
			return change(x, must(last, err))
		},
		"While": func(x, _ value) value {
			never := func(carry values) value { return carry[0].Sum().Less(graph.Scalar(0)) }
			return change(x, must(control.While(never, func(carry values) values { next, _ := step(x)(carry, nil); return next }, x)))
		},
		"Vmap":         func(x, empty value) value { return ad.Vmap(x.Mul, nil, 0)(empty).Sum() },
		"einsum":       func(x, empty value) value { return einsum.Apply("ij,ik,j->", empty, empty, x) },
		"MatMul":       func(x, empty value) value { return empty.MatMul(x).Sum() },
		"Norm":         func(x, empty value) value { return linalg.Norm(x.Mul(empty)) },
		"SVD":          func(x, empty value) value { return total(linalg.SVD(x.Mul(empty))) },
		"QR":           func(x, empty value) value { return total(linalg.QR(x.Mul(empty))) },
		"Eigh":         func(x, empty value) value { return total(linalg.Eigh(square(x, empty))) },
		"Eig":          func(x, empty value) value { return total(linalg.Eig(square(x, empty))).Real() },
		"Polar":        func(x, empty value) value { return total(linalg.Polar(x.Mul(empty))) },
		"Cholesky":     func(x, empty value) value { return linalg.Cholesky(square(x, empty)).Sum() },
		"LogDet":       func(x, empty value) value { _, size := linalg.LogDet(square(x, empty)); return size },
		"LeastSquares": func(x, empty value) value { return linalg.LeastSquares(x.Mul(empty), empty).Sum() },
		"Expm":         func(x, empty value) value { return linalg.Expm(square(x, empty)).Sum() },
		"Solve":        func(x, empty value) value { return linalg.Solve(square(x, empty), empty).Sum() },
		"TruncatedSVD": func(x, empty value) value {
			f := linalg.TruncatedSVD(x.Mul(empty), cut)
			return total(f.Left, f.Right, f.Discarded)
		},
	}
}
