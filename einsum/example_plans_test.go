package einsum_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// A repeated label takes a trace: here over the second of two spins, which leaves the first's density matrix.
func ExampleContract_partialTrace() {
	psi, _ := tensor.FromRowMajor([]float64{0.6, 0, 0, 0.8}, 2, 2)
	rho, err := einsum.Contract("ab,cd->abcd", psi, psi)
	if err != nil {
		log.Fatal(err)
	}
	reduced, err := einsum.Contract("abcb->ac", rho)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", reduced)
	// Output:
	// [[0.36 0.00]
	//  [0.00 0.64]]
}

// An ellipsis applies one gate to a batch of states.
func ExampleContract_batch() {
	x, _ := tensor.FromRowMajor([]float64{0, 1, 1, 0}, 2, 2)
	states, _ := tensor.FromRowMajor([]float64{1, 0, 0, 1, 0.6, 0.8}, 3, 2)
	flipped, err := einsum.Contract("ij,...j->...i", x, states)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(flipped)
	// Output:
	// [[0   1  ]
	//  [1   0  ]
	//  [0.8 0.6]]
}

// A contraction of values chains with their other operations. This is a Rayleigh quotient.
func ExampleApply() {
	h := graph.FromRowMajor([]float64{0, -1, -1, 0}, 2, 2)
	psi := graph.FromRowMajor([]float64{3, 4}, 2)
	energy := einsum.Apply("i,ij,j", psi.Conj(), h, psi).Div(einsum.Apply("i,i", psi.Conj(), psi))
	fmt.Println(graph.Item[float64](energy))
	// Output: -0.96 <nil>
}

// With no arrow, the result has the labels that occur once.
func ExampleParse() {
	expr, err := einsum.Parse("ij, jk")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%c %c\n", expr.Inputs(), expr.Output())
	// Output: [[i j] [j k]] [i k]
}

func ExampleSizeError() {
	a, _ := tensor.Zeros(tensor.Float64, 2, 3)
	_, err := einsum.Contract("ij,jk->ik", a, a)
	_, isSize := errors.AsType[*einsum.SizeError](err)
	fmt.Println(isSize)
	fmt.Println(err)
	// Output:
	// true
	// einsum: invalid operands: label 'j' has size 3 in operand 0 (axis 1) but size 2 in operand 1 (axis 0)
}

// A plan needs only shapes, so it can give the cost of tensors that do not exist yet.
// This is one step of an MPS's environment at a bond of 1000.
func ExampleNewPlan() {
	expr, _ := einsum.Parse("awb,asc,wstv,btd->cvd")
	env := tensor.Spec{DType: tensor.Float64, Shape: []int{1000, 5, 1000}}
	core := tensor.Spec{DType: tensor.Float64, Shape: []int{1000, 2, 1000}}
	op := tensor.Spec{DType: tensor.Float64, Shape: []int{5, 2, 2, 5}}
	plan, err := einsum.NewPlan(context.Background(), expr, []tensor.Spec{env, core, op, core}, einsum.Options{Optimizer: pathopt.Optimal{}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v from %.3g multiply-adds\n", plan.Result(), math.Exp2(plan.Tree().Log2Flops()))
	// Output: float64[1000,5,1000] from 2.01e+10 multiply-adds
}

// A limit on the size of intermediates is met by slicing.
func ExampleOptions_maxSize() {
	ctx := context.Background()
	a, _ := tensor.Identity(tensor.Float64, 16)
	expr, _ := einsum.Parse("ij,jk,ki->")
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(a, a, a), einsum.Options{MaxSize: 16})
	if err != nil {
		log.Fatal(err)
	}
	trace, err := plan.Run(ctx, a, a, a)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v from %.0f slices\n", trace, math.Exp2(plan.Tree().Log2Slices()))
	// Output: 16 from 16 slices
}

// With min for the sum and + for the product, a partition function becomes a ground-state energy.
// An antiferromagnetic triangle can satisfy only two of its three bonds.
func ExampleOptions_semiring() {
	ctx := context.Background()
	bond, _ := tensor.FromRowMajor([]float64{1, -1, -1, 1}, 2, 2)
	expr, _ := einsum.Parse("ij,jk,ki->")
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(bond, bond, bond), einsum.Options{Semiring: dotgeneral.MinPlus})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Run(ctx, bond, bond, bond))
	// Output: -1 <nil>
}

// A density matrix is built up as a mixture of pure states, with no new tensor for each.
func ExamplePlan_Accumulate() {
	ctx := context.Background()
	up, _ := tensor.FromRowMajor([]float64{1, 0}, 2)
	tilted, _ := tensor.FromRowMajor([]float64{0.6, 0.8}, 2)
	rho, _ := tensor.Zeros(tensor.Float64, 2, 2)
	expr, _ := einsum.Parse("i,j->ij")
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(up, up), einsum.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, psi := range []*tensor.Tensor{up, tilted} {
		if err := plan.Accumulate(ctx, rho, 0.5, 1, psi, psi); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.2f\n", rho)
	// Output:
	// [[0.68 0.24]
	//  [0.24 0.32]]
}

// A path that took long to find can be kept for later runs.
func ExampleWritePlan() {
	ctx := context.Background()
	a, _ := tensor.Zeros(tensor.Float64, 8, 8)
	v, _ := tensor.Zeros(tensor.Float64, 8)
	expr, _ := einsum.Parse("ij,jk,k->i")
	found, err := einsum.NewPlan(ctx, expr, einsum.Specs(a, a, v), einsum.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if err := einsum.WritePlan(&file, found); err != nil {
		log.Fatal(err)
	}

	saved, err := einsum.ReadPlan(&file)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(a, a, v), einsum.Options{Saved: saved})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Tree().Path())
	// Output: [[1 2] [0 1]]
}
