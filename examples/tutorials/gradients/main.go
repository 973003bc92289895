// Gradients is the program of the tutorial on gradients.
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
)

func main() {
	environment()
	thermodynamics()
	groundState(context.Background())
}

// must returns x, or ends the program if there is an error.
func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

// number returns the one element of a value, and reports any error on the way to it.
func number(v *graph.Value) float64 {
	return must(graph.Item[float64](v))
}

func environment() {
	a := graph.FromRowMajor([]float64{1, 0, 0, 1}, 2, 2)
	b := graph.FromRowMajor([]float64{1, 2, 3, 4}, 2, 2)
	c := graph.FromRowMajor([]float64{0, 1, 1, 0}, 2, 2)
	ring := func(a *graph.Value) *graph.Value {
		return einsum.Apply("ij,jk,ki->", a, b, c)
	}
	fmt.Println("value:      ", number(ring(a)))
	fmt.Println("gradient:   ", must(graph.RowMajor[float64](ad.Grad(ring)(a))))
	fmt.Println("environment:", must(graph.RowMajor[float64](einsum.Apply("jk,ki->ij", b, c))))
}

// logZ returns ln Z per spin, for the Ising model on an 8 by 8 lattice.
func logZ(beta *graph.Value) *graph.Value {
	const n = 8
	w := graph.FromRowMajor([]float64{1, -1, -1, 1}, 2, 2).Mul(beta).Exp()
	var labels [][]int
	var operands []*graph.Value
	for i, j := range generate.Bonds(n, n) {
		labels = append(labels, []int{i, j})
		operands = append(operands, w)
	}
	z := must(einsum.FromLabels(labels, nil)).Apply(operands...)
	return z.Log().Scale(1.0 / (n * n))
}

func thermodynamics() {
	first := ad.Grad(logZ)
	second := ad.Grad(first)
	fmt.Println("beta  energy     by differences  specific heat")
	for _, beta := range []float64{0.3, 0.5, 0.7} {
		const h = 1e-5
		slope := (number(logZ(graph.Scalar(beta+h))) - number(logZ(graph.Scalar(beta-h)))) / (2 * h)
		energy := -number(first(graph.Scalar(beta)))
		heat := beta * beta * number(second(graph.Scalar(beta)))
		fmt.Printf("%.1f   %.6f  %.6f       %.6f\n", beta, energy, -slope, heat)
	}
}

const sites = 8

// energy returns the energy per site of the ring that has the tensor a on every site.
// The axes of a are its left bond, its spin and its right bond.
func energy(a *graph.Value) *graph.Value {
	one := graph.FromRowMajor([]float64{1, 0, 0, 1}, 2, 2)
	x := graph.FromRowMajor([]float64{0, 1, 1, 0}, 2, 2)
	z := graph.FromRowMajor([]float64{1, 0, 0, -1}, 2, 2)
	transfer := func(op *graph.Value) *graph.Value {
		return einsum.Apply("asb,st,ctd->acbd", a.Conj(), op, a)
	}
	e, ex, ez := transfer(one), transfer(x), transfer(z)

	rest := e // becomes the product over all the sites but two
	for range sites - 3 {
		rest = einsum.Apply("abcd,cdef->abef", rest, e)
	}
	ring := func(first, second *graph.Value) *graph.Value {
		return einsum.Apply("abcd,cdef,efab->", first, second, rest)
	}
	return ring(ez, ez).Add(ring(ex, e)).Neg().Div(ring(e, e))
}

func groundState(ctx context.Context) {
	exact := -2 / (sites * math.Sin(math.Pi/(2*sites)))
	loss := func(x []*graph.Value) (*graph.Value, error) { return energy(x[0]), nil }
	for _, bond := range []int{1, 2, 3} {
		start := graph.Eager(nil, must(tensor.Random(tensor.Float64, 1, bond, 2, bond))).Abs()
		best := must(ad.Minimize(ctx, loss, []*graph.Value{start}, ad.MinimizeOptions{}))
		fmt.Printf("bond %d: %.5f\n", bond, best.Loss)
	}
	fmt.Printf("exact:  %.5f\n", exact)
}
