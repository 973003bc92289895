package bench

import (
	"fmt"
	"math"
	"testing"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// heisenbergPair is the two-site problem in the middle of a spin-1/2 Heisenberg chain, with random blocks.
type heisenbergPair struct {
	factors []*network.Tensor // the left environment, two cores of the MPO, and the right environment
	theta   *network.Tensor
	// multiplyAdds is those of the products of theta's blocks with those of the environments.
	multiplyAdds float64
}

// newHeisenbergPair gives the bonds sizes that fall off as a Gaussian in Sz. Their charges are
// shifted, so that as in a sweep, each pair has new bonds and the same sites.
func newHeisenbergPair(bond, shift int) heisenbergPair {
	group := symmetry.Group{symmetry.U1("Sz")}
	var sectors, others []symmetry.Sector
	dims, left := map[int]float64{}, bond
	for _, q := range []int{-5, 5, -4, 4, -3, 3, -2, 2, -1, 1, 0} {
		const width = 1.5
		dim := int(math.Round(float64(bond) * math.Exp(-float64(q*q)/(2*width*width)) / (width * math.Sqrt(2*math.Pi))))
		if q == 0 {
			dim = left
		}
		sectors, dims[2*q], left = append(sectors, symmetry.Sector{Charge: symmetry.Charge{shift + 2*q}, Dim: dim}), float64(dim), left-dim
		others = append(others, symmetry.Sector{Charge: symmetry.Charge{shift - 2*q}, Dim: dim})
	}
	a := network.NewSymmetricIndex(must(symmetry.NewSpace(group, sectors...)))
	s := network.NewSymmetricIndex(must(symmetry.FromCharges(group, symmetry.Charge{1}, symmetry.Charge{-1})))
	w := network.NewSymmetricIndex(must(symmetry.FromCharges(group, nil, nil, nil, symmetry.Charge{2}, symmetry.Charge{-2})))
	b, t, x, y := network.NewSymmetricIndex(must(symmetry.NewSpace(group, others...))), s.Similar(), w.Similar(), w.Similar()
	random := func(legs ...network.Leg) *network.Tensor {
		return network.RandomSymmetric(tensor.Float64, 1, nil, legs...)
	}
	p := heisenbergPair{theta: random(a.Out(), s.Out(), t.Out(), b.In()), factors: []*network.Tensor{
		random(a.Prime().Out(), w.In(), a.In()),
		random(w.Out(), s.Prime().Out(), s.In(), x.In()),
		random(x.Out(), t.Prime().Out(), t.In(), y.In()),
		random(b.Out(), y.Out(), b.Prime().In()),
	}}
	for q, dim := range dims {
		p.multiplyAdds += 2 * dim * (3*dim + dims[q-2] + dims[q+2]) * (2*dim + dims[q-2] + dims[q+2])
	}
	return p
}

// products prepares the effective Hamiltonian, and applies it as a step of DMRG does.
func (p heisenbergPair) products(b *testing.B, n int) {
	h := network.Prepare(p.theta, p.factors...)
	for range n {
		if err := h(p.theta).Unprime().Like(p.theta).Err(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkSymmetricProduct times the two-site product of DMRG under U(1), and the same with dense
// tensors. Each preparation serves six products. A symmetric one has a structure that no
// earlier one had, and a dense one finds its plan in the cache.
func BenchmarkSymmetricProduct(b *testing.B) {
	const products = 6
	defer cpu.SetDefault(nil)
	made := 0
	for _, bond := range []int{64, 256, 1024} {
		for threads := 1; threads <= 2; threads++ {
			cpu.SetDefault(must(cpu.New(cpu.Options{Threads: threads})))
			report := func(b *testing.B, multiplyAdds float64) {
				each := b.Elapsed().Seconds() / float64(b.N*products)
				b.ReportMetric(each*1e6, "µs/product")
				b.ReportMetric(2*multiplyAdds/each/1e9, "GFLOP/s")
			}
			b.Run(fmt.Sprintf("bond=%d/threads=%d/blocks", bond, threads), func(b *testing.B) {
				var p heisenbergPair
				for range b.N {
					b.StopTimer()
					made++
					p = newHeisenbergPair(bond, made)
					b.StartTimer()
					p.products(b, products)
				}
				report(b, p.multiplyAdds)
			})
			b.Run(fmt.Sprintf("bond=%d/threads=%d/dense", bond, threads), func(b *testing.B) {
				if n := float64(bond); bond > 256 {
					// The product is then that of large matrices, whose rate is the yardstick.
					x := graph.Eager(nil, must(tensor.Random(tensor.Float64, 1, bond, bond)))
					for b.Loop() {
						for range products {
							must(x.MatMul(x).Tensor())
						}
					}
					report(b, n*n*n)
					return
				}
				p := newHeisenbergPair(bond, 0)
				p.theta = p.theta.Dense()
				for k, f := range p.factors {
					p.factors[k] = f.Dense()
				}
				for b.Loop() {
					p.products(b, products)
				}
				report(b, 40*math.Pow(float64(bond), 3))
			})
		}
	}
}
