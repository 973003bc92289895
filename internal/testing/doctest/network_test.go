package doctest

import (
	"fmt"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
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
