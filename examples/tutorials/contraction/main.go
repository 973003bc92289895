// Contraction is the program of the tutorial on contraction and paths.
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func main() {
	ctx := context.Background()
	multiply()
	compareOrders(ctx)
	checkSmallLattice()
	contractLargeLattice(ctx)
	correlate()
}

// must returns x, or ends the program if there is an error.
func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

func multiply() {
	a := must(tensor.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3))
	v := must(tensor.FromRowMajor([]float64{1, 0, -1}, 3))
	fmt.Println("A v =", must(einsum.Contract("ij,j->i", a, v)))

	_, err := einsum.Contract("ij,i->j", a, v)
	fmt.Println(err)
}

func compareOrders(ctx context.Context) {
	a := must(tensor.Random(tensor.Float64, 1, 200, 300))
	b := must(tensor.Random(tensor.Float64, 2, 300, 400))
	v := must(tensor.Random(tensor.Float64, 3, 400))
	expr, specs := must(einsum.Parse("ij,jk,k->i")), einsum.Specs(a, b, v)

	plan := must(einsum.NewPlan(ctx, expr, specs, einsum.Options{}))
	fmt.Println(plan)

	leftToRight := einsum.Options{Path: pathopt.Path{{0, 1}, {0, 1}}}
	other := must(einsum.NewPlan(ctx, expr, specs, leftToRight))
	fmt.Printf("from left to right: %.0f multiply-adds\n", math.Exp2(other.Tree().Log2Flops()))
}

const beta = 0.4

// boltzmann holds exp(β s s') for the four states of two spins.
var boltzmann = []float64{math.Exp(beta), math.Exp(-beta), math.Exp(-beta), math.Exp(beta)}

// ising returns the partition function of an n by n lattice, as an expression and its operands.
func ising(n int) (*einsum.Expr, []*tensor.Tensor) {
	w := must(tensor.FromRowMajor(boltzmann, 2, 2))
	var labels [][]int
	var operands []*tensor.Tensor
	for i, j := range generate.Bonds(n, n) {
		labels = append(labels, []int{i, j})
		operands = append(operands, w)
	}
	return must(einsum.FromLabels(labels, nil)), operands
}

// number returns the one element of a tensor that has no axes.
func number(t *tensor.Tensor) float64 {
	return must(must(tensor.As[float64](t)).At())
}

func checkSmallLattice() {
	const n = 3
	expr, operands := ising(n)
	fmt.Printf("Z by contraction: %.6f\n", number(must(expr.Contract(operands...))))

	z := 0.0
	for state := range 1 << (n * n) {
		weight := 1.0
		for i, j := range generate.Bonds(n, n) {
			weight *= boltzmann[2*(state>>i&1)+state>>j&1]
		}
		z += weight
	}
	fmt.Printf("Z by enumeration: %.6f\n", z)
}

func contractLargeLattice(ctx context.Context) {
	expr, operands := ising(18)
	prepare := func(name string, opts einsum.Options) *einsum.Plan {
		plan := must(einsum.NewPlan(ctx, expr, einsum.Specs(operands...), opts))
		tree := plan.Tree()
		fmt.Printf("%-7s  cost 2^%.0f  largest 2^%.0f  slices 2^%.0f\n",
			name, tree.Log2Flops(), tree.Log2Size(), tree.Log2Slices())
		return plan
	}
	prepare("greedy", einsum.Options{Optimizer: pathopt.Greedy{}})
	whole := prepare("default", einsum.Options{})
	sliced := prepare("sliced", einsum.Options{MaxSize: 1 << 14})

	for _, plan := range []*einsum.Plan{whole, sliced} {
		fmt.Printf("ln Z = %.8f\n", math.Log(number(must(plan.Run(ctx, operands...)))))
	}
}

func correlate() {
	const n = 8
	spins := make([]network.Index, n*n)
	for i := range spins {
		spins[i] = network.NewIndex(2, "spin")
	}
	var lattice network.Network
	for i, j := range generate.Bonds(n, n) {
		lattice.Add(network.FromRowMajor(boltzmann, spins[i], spins[j]), "W")
	}
	z := must(lattice.Contract().Item())

	first := spins[3*n+2]
	for r := 1; r <= 3; r++ {
		second := spins[3*n+2+r]
		weights := lattice.Contract(first, second)
		product := network.FromRowMajor([]float64{1, -1, -1, 1}, first, second)
		fmt.Printf("<s s> at distance %d: %.4f\n", r, real(must(weights.Mul(product).Item())/z))
	}
}
