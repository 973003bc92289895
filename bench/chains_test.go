package bench

import (
	"testing"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/mps"
)

// BenchmarkChains times DMRG on 100 Heisenberg spins, and TEBD on 32 under the XX
// Hamiltonian.
func BenchmarkChains(b *testing.B) {
	s := mps.Spin(2)
	chain := func(n int, ops ...mps.Operator) (sum *mps.Sum, neel *mps.MPS) {
		sum = new(mps.Sum)
		for j := range n - 1 {
			for _, op := range ops {
				sum.Add(1, op.On(j), op.On(j+1))
			}
		}
		return sum, must(mps.Product(mps.Sites(n, 2), 0, 1))
	}
	b.Run("DMRG", func(b *testing.B) {
		for b.Loop() {
			sum, neel := chain(100, s.X, s.Y, s.Z)
			must(mps.DMRG(b.Context(), must(sum.MPO(neel.Sites())), neel, mps.DMRGOptions{BondDims: []int{8, 16, 32, 64, 64, 64, 64, 64}}))
		}
	})
	b.Run("TEBD", func(b *testing.B) {
		for b.Loop() {
			sum, neel := chain(32, s.X, s.Y)
			opts := mps.TEBDOptions{TimeStep: 0.05, Steps: 80, Truncation: linalg.Truncation{MaxRank: 64, Floor: 1e-10}}
			if _, _, err := mps.TEBD(b.Context(), sum, neel, opts); err != nil {
				b.Fatal(err)
			}
		}
	})
}
