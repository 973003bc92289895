package doctest

import (
	"fmt"
	"math"
	"strings"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

func printRounded(values ...*graph.Value) {
	for _, v := range values {
		t, err := v.Tensor()
		check(err)
		fmt.Printf("%.4f\n", t)
	}
}

func Example_program() {
	ta, tb, tc := square(1, 0, 0, 0), square(1, 2, 3, 4), square(1, 0, 0, 0)

	a, b, c := graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2)
	program, err := engine.Compile(einsum.Apply("ij,jk,kl->il", a, b, c).Tanh().Sum())
	check(err)

	e := engine.New(engine.Options{})
	outputs, err := e.Run(ctx, program, engine.Bind(a, ta), engine.Bind(b, tb), engine.Bind(c, tc))
	check(err)
	fmt.Printf("%.4f %.4f\n", outputs[0], math.Tanh(1))
	// Output: 0.7616 0.7616
}

func Example_export() {
	ta, err := square(1, 2, 3, 4).Cast(tensor.Float32)
	check(err)
	tb := ta

	a, b := graph.SymbolicInput(tensor.Float32, 2), graph.SymbolicInput(tensor.Float32, 2)
	loss := einsum.Apply("ij,jk->ik", a, b).Tanh().Sum()
	program, err := engine.Compile(loss, ad.GradOf(loss, a))
	check(err)

	module, err := stablehlo.Export(ctx, program, engine.Bind(a, ta), engine.Bind(b, tb))
	check(err)
	text := module.Text
	fmt.Println(strings.Split(text, "\n")[1])
	// Output: func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<f32>, tensor<2x2xf32>) {
}

func Example_tape() {
	t := square(1, 2, 3, 4)

	var tape ad.Tape
	x := tape.Variable(graph.Eager(nil, t))
	err := tape.Backward(x.Value().Mul(x.Value()).Sum()) // adds to x.Grad()
	check(err)
	err = x.Set(x.Value().Sub(x.Grad().Scale(0.1))) // also clears it
	check(err)
	printRounded(x.Value())
	// Output:
	// [[0.8000 1.6000]
	//  [2.4000 3.2000]]
}

func Example_gradient() {
	ta, tb := square(1, 0, 0, 1), square(1, 2, 3, 4)

	energy := func(a, b *graph.Value) *graph.Value { return einsum.Apply("ij,jk,ki", a, b, b) }
	step := ad.Jit(ad.ValueAndGrad(energy))
	loss, grads, err := step(graph.Eager(nil, ta), graph.Eager(nil, tb))
	check(err)
	fmt.Println(loss)
	fmt.Println(grads[1])
	// Output:
	// 29
	// [[2 6]
	//  [4 8]]
}

func Example_lnZ() {
	huge := square(math.Exp(500), 0, 0, 0)
	_, plan := planFor("ij,ji->", huge, huge)
	operands := []*graph.Value{graph.Eager(nil, huge), graph.Eager(nil, huge)}

	mantissa, exponent := plan.ApplyScaled(operands...)
	lnZ := mantissa.Log().Add(exponent.Scale(math.Ln2)) // differentiable, though Z overflows
	printRounded(lnZ)
	// Output: 1000.0000
}

func Example_truncatedSVD() {
	a := graph.Eager(nil, square(1, 2, 2, 4))
	check(func() error {
		s := linalg.TruncatedSVD(a, linalg.Truncation{MaxRank: 64, Cutoff: 1e-12, Absorb: linalg.AbsorbRight})
		if err := s.Err(); err != nil {
			return err
		}
		approximation := s.Left.MatMul(s.Right)
		fmt.Println(s.Left.Meta())
		printRounded(approximation)
		return nil
	}())
	// Output:
	// float64[2,1]
	// [[1.0000 2.0000]
	//  [2.0000 4.0000]]
}

// H is Pauli's X, so the state turns by 0.1 rad.
func Example_krylov() {
	h := graph.Eager(nil, square(0, 1, 1, 0))
	applyH := func(v *graph.Value) *graph.Value { return einsum.Apply("ij,j->i", h, v) }
	up, err := tensor.FromRowMajor([]float64{1, 0}, 2)
	check(err)
	psi := graph.Eager(nil, up)

	pairs, err := linalg.Lanczos(ctx, applyH, psi, linalg.LanczosOptions{})
	check(err)
	energy, ground := pairs.Values[0], pairs.Vectors[0]

	later, err := linalg.ExpmMultiply(ctx, applyH, -0.1i, psi, linalg.ExpmOptions{})
	check(err)
	fmt.Printf("%.4f\n", energy)
	printRounded(ground.Abs(), later.Abs())
	// Output:
	// -1.0000
	// [0.7071 0.7071]
	// [0.9950 0.0998]
}

func Example_hermitianFunc() {
	rho := graph.Eager(nil, square(5, 4, 4, 5))
	root := linalg.HermitianFunc(rho, func(x *graph.Value) *graph.Value { return x.Sqrt() })
	printRounded(root.Index(0, 0))
	// Output: [2.0000 1.0000]
}
