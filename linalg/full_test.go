package linalg_test

import (
	"math"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
)

// The rank falls from 2 to 1, to keep a doublet whole. That leaves no room for a value to rise into.
func TestLowFloorBesideADroppedMultiplet(t *testing.T) {
	cut := linalg.Truncation{MaxRank: 2, Floor: 1e-10, Degeneracy: 1e-1, Absorb: linalg.AbsorbLeft}
	for _, split := range []func(*graph.Value) linalg.Factors{
		func(a *graph.Value) linalg.Factors { return linalg.TruncatedEigh(a, cut) },
		func(a *graph.Value) linalg.Factors { f, _ := linalg.BlockSVD([]*graph.Value{a}, cut); return f[0] },
	} {
		got, err := graph.RowMajor[float64](ad.Grad(func(a *graph.Value) *graph.Value {
			f := split(a)
			return f.Left.MatMul(f.Right).Sum()
		})(graph.FromRowMajor([]float64{2, 1, 1}, 3).EmbedDiag(0, 1)))
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []float64{1, 2, 2, 2, 0, 0, 2, 0, 0} {
			if math.Abs(got[i]-want) > 1e-12 {
				t.Fatalf("the gradient is %v", got)
			}
		}
	}
}
