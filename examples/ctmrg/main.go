// Ctmrg finds the free energy of the square-lattice Ising model by the corner transfer
// matrix renormalization group of Nishino and Okunishi, and the energy by differentiating it.
package main

import (
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
)

// environment stands for all the lattice around a site. By symmetry, one corner and one edge
// serve every side. Below, capitals label the bonds between those, and small letters a site's.
type environment struct{ corner, edge *graph.Value }

// ising returns the tensor of a site, and the environment in which every spin is up.
func ising(beta *graph.Value) (site *graph.Value, env environment) {
	// The Boltzmann matrix of a bond is root times its transpose.
	signs := graph.FromRowMajor([]float64{1, 1, 1, -1}, 2, 2)
	weights := signs.Index(0, 1).Mul(beta.Neg().Exp()).Add(beta.Exp())
	root := signs.Mul(weights.Scale(0.5).Sqrt())
	site = einsum.Apply("su,sl,sd,sr->uldr", root, root, root, root)
	return site, environment{graph.FromRowMajor([]float64{1}, 1, 1), root.Index(0, 0).Reshape(1, 2, 1)}
}

// quadrant returns the corner with two edges and a site added, as a symmetric matrix.
func (e environment) quadrant(site *graph.Value) *graph.Value {
	q := einsum.Apply("AB,AlD,BuR,uldr->DdRr", e.corner, e.edge, e.edge, site)
	size := q.Dim(0).Mul(q.Dim(1))
	return q.ReshapeSym(size, size)
}

// grow adds a ring of sites, and keeps up to chi states on each bond.
func (e environment) grow(site *graph.Value, chi int) environment {
	// The spectrum has multiplets. Their vectors have no derivative, but the space that they
	// span has one. So the gradient is fastest if none is cut, and the corner is projected.
	q := e.quadrant(site)
	kept := linalg.TruncatedEigh(q, linalg.Truncation{MaxRank: chi, Floor: 1e-10, Degeneracy: 1e-6}).Left
	corner := einsum.Apply("iA,ij,jB->AB", kept, q, kept)
	kept = kept.ReshapeSym(e.edge.Dim(0), site.Dim(0), kept.Dim(1))
	edge := einsum.Apply("UuA,UlD,uldr,DdB->ArB", kept, e.edge, site, kept)
	return environment{corner.Div(linalg.Norm(corner)), edge.Div(linalg.Norm(edge))}
}

// lnZ returns the logarithm of the partition function for each site.
func lnZ(beta *graph.Value, chi, steps int) *graph.Value {
	site, env := ising(beta)
	for range steps {
		env = env.grow(site, chi)
	}
	// In this ratio, the corners and edges cancel and leave one site.
	c, t := env.corner, env.edge
	side := einsum.Apply("AB,BsC,CD->AsD", c, t, c)
	whole := einsum.Apply("AlD,AuB,uldr,DdC,BrC", side, t, site, t, side)
	sides := einsum.Apply("AsD,AsD", side, side)
	corners := einsum.Apply("AB,BC,CD,DA", c, c, c, c)
	return whole.Mul(corners).Div(sides.Mul(sides)).Log()
}

// thermodynamics returns ln Z and the energy, for each site.
func thermodynamics(beta float64, chi, steps int) (logarithm, energy float64, err error) {
	value, grads, err := ad.ValueAndGrad(func(beta *graph.Value) *graph.Value { return lnZ(beta, chi, steps) })(graph.Scalar(beta))
	if err != nil {
		return 0, 0, err
	}
	logarithm, _ = graph.Item[float64](value)
	energy, err = graph.Item[float64](grads[0].Neg())
	return logarithm, energy, err
}

// onsager returns the exact results. Their integrands are periodic, so away from the critical
// point the midpoint rule converges exponentially.
func onsager(beta float64) (logarithm, energy float64) {
	const points = 4096
	tanh, cosh := math.Tanh(2*beta), math.Cosh(2*beta)
	var meanLog, meanInverse float64
	for k := range points {
		x := 2 * tanh / cosh * math.Sin(math.Pi*(float64(k)+0.5)/points)
		root := math.Sqrt(1 - x*x)
		meanLog, meanInverse = meanLog+math.Log((1+root)/2)/points, meanInverse+1/root/points
	}
	return math.Log(2*cosh) + meanLog/2, -(1 + (2*tanh*tanh-1)*meanInverse) / tanh
}

func main() {
	const chi, steps = 32, 300
	for _, beta := range []float64{0.3, 0.43, 0.45, 0.6} {
		logarithm, energy, err := thermodynamics(beta, chi, steps)
		if err != nil {
			log.Fatal(err)
		}
		exactLogarithm, exactEnergy := onsager(beta)
		fmt.Printf("beta %.2f: ln Z/N %.12f, exact %.12f; energy %.10f, exact %.10f\n", beta, logarithm, exactLogarithm, energy, exactEnergy)
	}
}
