package mps_test

import (
	"slices"
	"testing"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

func TestTEBDDropsRoundingErrors(t *testing.T) {
	evolve := func(sum *mps.Sum, start *mps.MPS, steps int, truncation linalg.Truncation) *mps.MPS {
		end, _, err := mps.TEBD(t.Context(), sum, start, mps.TEBDOptions{TimeStep: 0.05, Steps: steps, Truncation: truncation})
		return must(end, err)
	}
	if got := slices.Max(evolve(heisenberg(40, 2), must(mps.Product(mps.Sites(40, 2), 0, 1)), 4, linalg.Truncation{}).BondDims()); got > 24 {
		t.Errorf("40 spins reach a bond of %d", got)
	}
	neel := must(mps.Product(mps.Sites(10, 2), 0, 1))
	same(t, "the state", dense(evolve(heisenberg(10, 2), neel, 4, linalg.Truncation{})), dense(evolve(heisenberg(10, 2), neel, 4, linalg.Truncation{MinRank: 32})), 1e-13)

	// These gates commute, so together they can only double a bond.
	var ising mps.Sum
	for j := range 9 {
		ising.Add(1, mps.Spin(2).Z.On(j), mps.Spin(2).Z.On(j+1))
	}
	if got := slices.Max(evolve(&ising, must(mps.Random(neel.Sites(), tensor.Complex128, 3, 1)), 100, linalg.Truncation{}).BondDims()); got != 6 {
		t.Errorf("Ising gates take a bond of 3 to %d", got)
	}
}

func TestSplitsFindTheRank(t *testing.T) {
	sites := mps.Sites(10, 2)
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128} {
		m := must(mps.Random(sites, dtype, 3, 1))
		padded := must(mps.FromTensor(dense(m), sites, linalg.Truncation{MinRank: 8}))
		compressed, _, err := padded.Compress(linalg.Truncation{MaxRank: 6})
		for _, got := range []*mps.MPS{must(mps.FromTensor(dense(m), sites, linalg.Truncation{})), must(compressed, err)} {
			if !slices.Equal(got.BondDims(), m.BondDims()) || slices.Max(padded.BondDims()) != 8 {
				t.Errorf("in %v, the bonds are %v, and with a MinRank %v", dtype, got.BondDims(), padded.BondDims())
			}
		}
	}
}

// No term is on neighbors, so a sweep finds them only through spare room in the bonds.
func TestDMRGSearchesDirectionsOfNoWeight(t *testing.T) {
	sites, s := mps.Sites(8, 2), mps.Spin(2)
	var sum mps.Sum
	for _, j := range []int{0, 1, 4, 5} {
		for _, op := range []mps.Operator{s.X, s.Y, s.Z} {
			sum.Add(1, op.On(j), op.On(j+2))
		}
	}
	ground := must(mps.DMRG(t.Context(), must(sum.MPO(sites)), must(mps.Product(sites, 0, 0, 1, 1)), mps.DMRGOptions{BondDims: slices.Repeat([]int{16}, 8)}))
	near(t, "the energy of four singlets", complex(ground.Energy, 0), -3, 1e-12)
	if got, want := ground.State.BondDims(), []int{2, 4, 2, 1, 2, 4, 2}; !slices.Equal(got, want) {
		t.Errorf("their bonds are %v, want %v", got, want)
	}
}
