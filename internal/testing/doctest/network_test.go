package doctest

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

func Example_indices() {
	i, j, k := network.NewIndex(2, "i"), network.NewIndex(3, "j"), network.NewIndex(4, "k")
	a := network.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, i, j)
	b := network.Random(tensor.Float64, 1, k, j)
	c := a.Mul(b)           // has i and k
	matrix := c.Value(k, i) // 4 by 2

	rho := a.Prime(i).Mul(a.Conj())                                           // has i' and i
	trace, err := rho.Mul(network.Delta(tensor.Float64, i, i.Prime())).Item() // 91
	check(err)

	f := c.SVD(linalg.Truncation{MaxRank: 1, Absorb: linalg.AbsorbRight}, i)
	miss := f.Left.Mul(f.Right).Sub(c).Norm() // its square, over that of c's norm, is f.Discarded

	var n network.Network
	n.Add(a, "left")
	n.Add(b, "right")
	whole, marginal := n.Contract(), n.Contract(j) // the second keeps j
	env := n.Environment(a)                        // a.Mul(env) is the whole

	fmt.Println(matrix.Meta(), trace, marginal.Value(i, j, k).Meta())
	ratio := miss.Div(c.Norm())
	printRounded(ratio.Mul(ratio).Div(f.Discarded), a.Mul(env).Sub(whole).Norm())
	// Output:
	// float64[4,2] (91+0i) float64[2,3,4]
	// 1.0000
	// 0.0000
}

func Example_chain() {
	sites, s := mps.Sites(20, 2), mps.Spin(2)
	var sum mps.Sum
	for j := range len(sites) - 1 {
		for _, op := range []mps.Operator{s.X, s.Y, s.Z} {
			sum.Add(1, op.On(j), op.On(j+1))
		}
	}
	h, err := sum.MPO(sites)
	check(err)

	neel, err := mps.Product(sites, 0, 1)
	check(err)
	ground, err := mps.DMRG(ctx, h, neel, mps.DMRGOptions{BondDims: []int{16, 32, 64, 64}})
	check(err)
	fmt.Printf("%.8f\n", ground.Energy) // -8.68247333

	correlation, err := ground.State.Expect(s.Z.On(0), s.Z.On(5))
	check(err)
	entropy, err := ground.State.Entropy(9)
	check(err)
	later, discarded, err := mps.TEBD(ctx, &sum, neel, mps.TEBDOptions{
		TimeStep: 0.05, Steps: 20, Truncation: linalg.Truncation{MaxRank: 64, Floor: 1e-10},
	})
	check(err)
	spins, err := later.Profile(s.Z)
	check(err)
	// The ground state alternates, and the evolution keeps the mirror symmetry of the start.
	fmt.Println(real(correlation) < 0, entropy > 0, discarded < 1e-9, math.Abs(real(spins[0]+spins[19])) < 1e-3)
	// Output:
	// -8.68247333
	// true true true true
}
