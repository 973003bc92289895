package graph_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// Eager views take a short cut, and programs do not.
func TestEagerViewsAgreeWithPrograms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func() int {
			return rapid.SampledFrom([]int{0, 1, 2, 1, 0, 3, 4, 6, -1, -2, math.MinInt}).Draw(t, "number")
		}
		list := func(n int) (all []int) {
			for range n {
				all = append(all, number())
			}
			return all
		}
		data := must(tensor.Random(tensor.Float64, 1, rapid.SliceOfN(rapid.IntRange(0, 4), 0, 3).Draw(t, "shape")...))
		eager, traced := graph.Eager(nil, data), graph.Data(data)
		for range 20 {
			n, axes, shape := list(4), list(eager.Rank()), list(rapid.IntRange(0, 3).Draw(t, "rank"))
			f := []func(value) value{
				func(v value) value { return v.Slice(n[0], n[1], n[2], n[3]) },
				func(v value) value { return v.Index(n[0], n[1]) },
				func(v value) value { return v.Transpose(axes...) },
				func(v value) value { return v.Reshape(shape...) },
				func(v value) value { return v.ExtractDiag(n[0], n[1]) },
				func(v value) value { return v.BroadcastInDim(shape, axes) },
			}[rapid.IntRange(0, 5).Draw(t, "op")]
			got, want := f(eager), f(traced)
			if (got.Err() == nil) != (want.Err() == nil) {
				t.Fatalf("eager error %v, traced error %v", got.Err(), want.Err())
			} else if got.Err() != nil {
				continue
			}
			if eager, traced = got, want; show(got.Tensor()) != show(engine.Eval(want)) {
				t.Fatalf("eager %v, traced %v", got, show(engine.Eval(want)))
			}
		}
	})
}
