package doctest

import (
	"fmt"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

func Example_symmetry() {
	group := symmetry.Group{symmetry.U1("Sz")}
	spin, err := symmetry.FromCharges(group, symmetry.Charge{1}, symmetry.Charge{-1})
	check(err)
	a := network.NewSymmetricIndex(spin, "a")
	b, c, d := a.Similar().WithTags("b"), a.Similar().WithTags("c"), a.Similar().WithTags("d")

	psi := network.RandomSymmetric(tensor.Float64, 1, symmetry.Charge{0}, a.Out(), b.Out(), c.Out(), d.Out())
	fmt.Println(psi.Stored().Meta()) // float64[6]

	raise := network.FromRowMajor([]float64{0, 1, 0, 0}, a.Prime(), a).Symmetric(symmetry.Charge{2}, a.Prime().Out(), a.In())
	raised := raise.Mul(psi).Unprime()
	fmt.Println(raised.Charge()) // [2]

	f := psi.SVD(linalg.Truncation{MaxRank: 3, Absorb: linalg.AbsorbRight}, a, b)
	fmt.Println(f.Bond.Space())

	weight := func(elements *graph.Value) *graph.Value {
		state := psi.Map(func(*graph.Value) *graph.Value { return elements })
		return state.SVD(linalg.Truncation{MaxRank: 3}, a, b).Discarded
	}
	gradient := psi.Map(ad.Grad(weight))
	check(gradient.Err())
	// Output:
	// float64[6]
	// [2]
	// {Sz=-2: 1; Sz=0: 1; Sz=2: 1}
}

func Example_fermions() {
	fermions := symmetry.Group{symmetry.Fermions(symmetry.U1("N"))}
	mode, err := symmetry.FromCharges(fermions, symmetry.Charge{0}, symmetry.Charge{1})
	check(err)
	i, j := network.NewSymmetricIndex(mode), network.NewSymmetricIndex(mode)
	first, second := network.Basis(tensor.Float64, i.Out(), 1), network.Basis(tensor.Float64, j.Out(), 1)
	fmt.Println(first.Mul(second).Inner(second.Mul(first))) // -1
	// Output: -1
}
