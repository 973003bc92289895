// Trg finds the free energy of the square-lattice Ising model by the tensor
// renormalization group of Levin and Nave, and the energy by differentiating it. With -z2
// its tensors conserve the parity under a flip of all spins, and store half as much.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
)

// lnZ returns the logarithm of the partition function for each site. The bonds are similar to the given one.
func lnZ(bond network.Index, beta *graph.Value) *graph.Value {
	const steps = 30
	truncation := linalg.Truncation{MaxRank: 16, Floor: 1e-12, Absorb: linalg.AbsorbEvenly}

	// A site has a square root of the Boltzmann matrix on each of its bonds.
	up, left, down, right, spin := bond.Similar(), bond.Similar(), bond.Similar(), bond.Similar(), network.NewIndex(2)
	root := func(bond network.Index) *network.Tensor {
		return network.FromRowMajor([]float64{1, 1, 1, -1}, spin, bond).Map(func(signs *graph.Value) *graph.Value {
			grow, decay := beta.Exp().Reshape(1), beta.Neg().Exp().Reshape(1)
			return signs.Mul(graph.Concatenate(0, grow.Add(decay), grow.Sub(decay)).Scale(0.5).Sqrt())
		})
	}
	t := network.Contract(root(up), root(left), root(down), root(right)).Symmetric(nil, up.Out(), right.Out(), down.In(), left.In())

	total := graph.Scalar(0.0)
	for step := range steps {
		norm := t.Norm()
		t = t.Map(func(v *graph.Value) *graph.Value { return v.Div(norm) })
		total = total.Add(norm.Log().Scale(math.Exp2(-float64(step))))

		// Half the sites split along each diagonal, and four pieces round a square make a new site.
		a, b := t.SVD(truncation, up, left), t.SVD(truncation, up, right)
		top, side := left.Similar(), up.Similar()
		t = network.Contract(
			a.Right.Replace(right, top).Replace(down, side).Prime(a.Bond),
			b.Right.Replace(left, top).Replace(down, side.Prime()).Prime(b.Bond),
			a.Left.Replace(up, side.Prime()).Replace(left, top.Prime()),
			b.Left.Replace(up, side).Replace(right, top.Prime()))
		up, right, down, left = a.Bond.Prime(), b.Bond.Prime(), a.Bond, b.Bond
	}
	trace := t.Trace(up, down).Trace(left, right)
	return total.Add(trace.Value().Log().Scale(math.Exp2(-steps)))
}

// thermodynamics returns ln Z and the energy, for each site.
func thermodynamics(beta float64, z2 bool) (logarithm, energy float64, err error) {
	bond := network.NewIndex(2)
	if z2 {
		// The first state of a bond is even under the flip, and the second is odd.
		space, err := symmetry.FromCharges(symmetry.Group{symmetry.Z(2, "flip")}, symmetry.Charge{0}, symmetry.Charge{1})
		if err != nil {
			return 0, 0, err
		}
		bond = network.NewSymmetricIndex(space)
	}
	value, grads, err := ad.ValueAndGrad(func(beta *graph.Value) *graph.Value { return lnZ(bond, beta) })(graph.Scalar(beta))
	if err != nil {
		return 0, 0, err
	}
	logarithm, _ = graph.Item[float64](value)
	energy, err = graph.Item[float64](grads[0].Neg())
	return logarithm, energy, err
}

// onsager has the exact results at the critical point, and above it.
var onsager = []struct{ beta, lnZ, energy float64 }{
	{0.4406867935097715, 0.929695398341610, -math.Sqrt2},
	{0.4, 0.879363820774948, -1.106079203745791},
}

func main() {
	z2 := flag.Bool("z2", false, "use symmetric tensors")
	flag.Parse()
	for _, exact := range onsager {
		logarithm, energy, err := thermodynamics(exact.beta, *z2)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("beta %.4f: ln Z/N %.8f, exact %.8f; energy %.6f, exact %.6f\n", exact.beta, logarithm, exact.lnZ, energy, exact.energy)
	}
}
