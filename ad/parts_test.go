package ad_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"weak"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// The parts repeat, overlap, leave gaps, and lie along both axes of a source and of an intermediate.
func TestGradientsOfManyParts(t *testing.T) {
	for seed := range uint64(4) {
		f := single(func(x ...value) value {
			rng, wholes := rand.New(rand.NewPCG(seed, 1)), values{x[0], x[0].Sin()}
			total := wholes[1].Sum()
			for i := range 3 + 5*seed {
				start := rng.IntN(6)
				part := wholes[rng.IntN(2)].Slice(rng.IntN(2), start, start+rng.IntN(3), 1)
				total = total.Add(part.Mul(part).Sum().Scale(float64(i + 1)))
			}
			return total
		})
		checkDerivatives(t, "parts", f, values{random(tensor.Complex128, 1, 7, 8)}, 1+int(seed%2))
	}
}

func TestGradientThroughIndexIsLinearInSize(t *testing.T) {
	allocated := func(n int) uint64 {
		x := random(tensor.Float64, 1, n, 512)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		gradient := ad.Grad(func(x value) value {
			total := graph.Scalar(0)
			for i := range n {
				total = total.Add(x.Index(0, i).Sum())
			}
			return total
		})(x)
		runtime.ReadMemStats(&after)
		near(t, "the gradient", gradient, x.Scale(0).Add(graph.Scalar(1)), 0)
		return after.TotalAlloc - before.TotalAlloc
	}
	// One whole tensor for each call would take 625 MiB.
	if bytes := allocated(400); bytes > 100<<20 {
		t.Errorf("it allocated %d MiB", bytes>>20)
	}
}

func TestTapesForgetUnusedVariables(t *testing.T) {
	var tape ad.Tape
	kept := tape.Variable(scalar(2.0))
	step := func() weak.Pointer[ad.Variable] {
		x := tape.Variable(scalar(3.0))
		backward(t, &tape, x.Value().Mul(kept.Value()))
		return weak.Make(x)
	}
	for range 2 {
		for range 20 {
			step()
		}
		last := step()
		if runtime.GC(); last.Value() != nil {
			t.Error("the tape keeps a variable that nothing else does")
		}
		near(t, "the gradient", kept.Grad(), scalar(63.0), 0)
		if tape.ClearGrads(); kept.Grad() != nil {
			t.Error("ClearGrads left a gradient")
		}
	}
}
