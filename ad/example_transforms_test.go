package ad_test

import (
	"fmt"
	"log"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
)

// The derivatives of ln Z for one spin in a field are its magnetization, tanh h, and its susceptibility.
func ExampleGrad() {
	logZ := func(h *graph.Value) *graph.Value { return h.Exp().Add(h.Neg().Exp()).Log() }
	h := graph.Scalar(0.5)
	fmt.Printf("%.4f %.4f\n", ad.Grad(logZ)(h), ad.Grad(ad.Grad(logZ))(h))
	// Output: 0.4621 0.7864
}

// The gradient of a real function of z = x + iy is ∂/∂x + i ∂/∂y.
func ExampleGrad_complex() {
	square := func(z *graph.Value) *graph.Value { return z.Conj().Mul(z).Real() }
	fmt.Println(ad.Grad(square)(graph.Scalar(1 + 2i)))
	// Output: 2+4i
}

func ExampleValueAndGrad() {
	spring := func(k, x *graph.Value) *graph.Value { return k.Mul(x).Mul(x).Scale(0.5) }
	energy, grads, err := ad.ValueAndGrad(spring)(graph.Scalar(4.0), graph.Scalar(3.0))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(energy, grads[0], grads[1])
	// Output: 18 4.5 12
}

// The Hessian of the energy of three masses on two springs is their dynamical matrix.
func ExampleJacobian() {
	energy := func(x *graph.Value) *graph.Value {
		stretch := x.Slice(0, 1, 3, 1).Sub(x.Slice(0, 0, 2, 1))
		return stretch.Mul(stretch).Sum().Scale(0.5)
	}
	fmt.Println(ad.Jacobian(ad.Grad(energy))(graph.FromRowMajor([]float64{0, 0, 0}, 3)))
	// Output:
	// [[ 1 -1  0]
	//  [-1  2 -1]
	//  [ 0 -1  1]]
}

// The pullback of a linear map is its adjoint.
func ExampleVJP() {
	a := graph.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	apply := func(x *graph.Value) *graph.Value { return einsum.Apply("ij,j->i", a, x) }
	results, pullback, err := ad.VJP(apply, graph.FromRowMajor([]float64{1, 1, 1}, 3))
	if err != nil {
		log.Fatal(err)
	}
	back, err := pullback(graph.FromRowMajor([]float64{1, 0}, 2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0], back[0])
	// Output: [ 6 15] [1 2 3]
}

// A step of gradient descent in a double well is compiled once, and run many times.
func ExampleJit() {
	well := func(x *graph.Value) *graph.Value {
		y := x.Mul(x).Sub(graph.Scalar(1))
		return y.Mul(y).Sum()
	}
	step := ad.Jit(func(x *graph.Value) *graph.Value { return x.Sub(ad.Grad(well)(x).Scale(0.1)) })
	x := graph.FromRowMajor([]float64{-0.5, 0.5}, 2)
	for range 20 {
		x = step(x)
	}
	fmt.Printf("%.4f\n", x)
	// Output: [-1.0000  1.0000]
}
