package linalg_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// eagerAndTraced returns the split of a both ways.
func eagerAndTraced(split func(value, linalg.Truncation) linalg.Factors, a value, cut linalg.Truncation) []linalg.Factors {
	traced := split(graph.SymbolicData(must(a.Tensor())), cut)
	run := func(v value) value { return graph.Eager(nil, must(engine.Eval(v))) }
	return []linalg.Factors{split(a, cut), {Left: run(traced.Left), Right: run(traced.Right), Spectrum: run(traced.Spectrum), Discarded: run(traced.Discarded)}}
}

func TestTruncatedRank(t *testing.T) {
	// The squares sum to 100.0101.
	spectrum := []float64{8, 4, 3, 3, 1, 1, 0.1, 0.01}
	for _, c := range []struct {
		cut  linalg.Truncation
		want int
	}{
		{linalg.Truncation{}, 8},
		{linalg.Truncation{MaxRank: 3}, 3},
		{linalg.Truncation{MaxRank: 99, MinRank: 99}, 8},
		{linalg.Truncation{Floor: 0.01}, 7},
		{linalg.Truncation{Floor: 0.2}, 4},
		{linalg.Truncation{Floor: 1}, 1},
		{linalg.Truncation{Floor: 1, MinRank: 2}, 2},
		{linalg.Truncation{Cutoff: 1e-4}, 7},
		{linalg.Truncation{Cutoff: 1.1e-4}, 6},
		{linalg.Truncation{Cutoff: 0.015}, 5},
		{linalg.Truncation{Cutoff: 1}, 1},
		{linalg.Truncation{Cutoff: 0.015, Floor: 0.2}, 4},
		{linalg.Truncation{Cutoff: 0.015, MaxRank: 2}, 2},
		{linalg.Truncation{Cutoff: 0.015, Degeneracy: 1e-8}, 6},
		{linalg.Truncation{Cutoff: 0.015, Degeneracy: 1e-8, MaxRank: 5}, 4},
		{linalg.Truncation{Degeneracy: 1e-8, MaxRank: 3}, 2},
		{linalg.Truncation{Degeneracy: 0.3, MaxRank: 3}, 1},
		{linalg.Truncation{Degeneracy: 1e-8, MaxRank: 3, MinRank: 3}, 3},
	} {
		for _, scale := range []float64{1, 1e200, 1e-200} {
			a := withSpectrum(tensor.Complex128, 8, 11, spectrum...).Scale(scale)
			dropped := size(vector(spectrum[c.want:]...))
			for _, s := range eagerAndTraced(linalg.TruncatedSVD, a, c.cut) {
				name := fmt.Sprintf("%+v", c.cut)
				near(t, name, s.Spectrum, vector(spectrum[:c.want]...).Scale(scale), 1e-13*scale)
				near(t, name+": discarded", s.Discarded, graph.Scalar(dropped*dropped/100.0101), 1e-14)
				near(t, name+": error", graph.Scalar(size(rejoin(s, c.cut.Absorb).Sub(a))/scale), graph.Scalar(dropped), 1e-13)
			}
		}
	}
}

func TestTruncatedEighKeepsMagnitudes(t *testing.T) {
	a := withEigenvalues(tensor.Complex128, -4, 3, -2, 0.6, -0.4)
	for _, s := range eagerAndTraced(linalg.TruncatedEigh, a, linalg.Truncation{Cutoff: 0.11}) {
		near(t, "spectrum", s.Spectrum, vector(-4, 3, -2), 1e-14)
		near(t, "discarded", s.Discarded, graph.Scalar(0.1), 1e-15)
		near(t, "right", s.Right, adjoint(s.Left), 0)
	}
}

func TestAbsorb(t *testing.T) {
	for _, dtype := range dtypes {
		a, want, within := withEigenvalues(dtype, -4, 3, 1, 0.5).Cast(dtype), withEigenvalues(dtype, -4, 3, 0, 0), 200*epsilon(dtype)
		for how, powers := range map[linalg.Absorb][2]float64{linalg.AbsorbNone: {0, 0}, linalg.AbsorbLeft: {2, 0}, linalg.AbsorbRight: {0, 2}, linalg.AbsorbEvenly: {1, 1}} {
			for _, split := range []func(value, linalg.Truncation) linalg.Factors{linalg.TruncatedSVD, linalg.TruncatedEigh} {
				for _, s := range eagerAndTraced(split, a, linalg.Truncation{MaxRank: 2, Absorb: how}) {
					near(t, "product", rejoin(s, how), want, within)
					near(t, "left", adjoint(s.Left).MatMul(s.Left), diagonal(math.Pow(4, powers[0]), math.Pow(3, powers[0])), within)
					near(t, "right", s.Right.MatMul(adjoint(s.Right)), diagonal(math.Pow(4, powers[1]), math.Pow(3, powers[1])), within)
					if s.Left.DType() != dtype || s.Right.DType() != dtype || s.Discarded.DType() != dtype.Real() {
						t.Errorf("%v gave %v, %v and %v", dtype, s.Left.DType(), s.Right.DType(), s.Discarded.DType())
					}
				}
			}
		}
	}
}

func TestTruncatingNothing(t *testing.T) {
	for _, c := range []struct {
		n, want int
		cut     linalg.Truncation
	}{
		{0, 0, linalg.Truncation{Floor: 0.1}}, {3, 1, linalg.Truncation{Floor: 0.1}}, {3, 2, linalg.Truncation{MaxRank: 2}}, {3, 3, linalg.Truncation{Degeneracy: 0.1}},
	} {
		c.cut.Absorb = linalg.AbsorbEvenly
		zero := identity(tensor.Float64, c.n).Scale(0)
		for _, s := range eagerAndTraced(linalg.TruncatedSVD, zero, c.cut) {
			near(t, "spectrum", s.Spectrum, vector(make([]float64, c.want)...), 0)
			near(t, "product", rejoin(s, c.cut.Absorb), zero, 0)
			near(t, "discarded", s.Discarded, graph.Scalar(0.0), 0)
		}
	}
}
