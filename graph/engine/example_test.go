package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// One program takes the path that suits the sizes it is bound to.
func Example() {
	a, b, c := graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2)
	program, err := engine.Compile(einsum.Apply("ij,jk,kl->il", a, b, c).Tanh().Sum())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(program)

	tall, _ := tensor.Random(tensor.Float64, 1, 100, 2)
	wide, _ := tensor.Random(tensor.Float64, 2, 2, 100)
	e := engine.New(engine.Options{})
	for _, m := range [][2]*tensor.Tensor{{tall, wide}, {wide, tall}} {
		bound, err := e.Bind(context.Background(), program, engine.Bind(a, m[0]), engine.Bind(b, m[1]), engine.Bind(c, m[0]))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("\n%v\n", bound) // and bound.Run(ctx) computes it
	}
	// Output:
	// %0: float64[%0[0],%0[1]] = input
	// %1: float64[%1[0],%1[1]] = input
	// %2: float64[%2[0],%2[1]] = input
	// %3: float64[%0[0],%2[1]] = einsum{expr=ij,jk,kl->il}(%0, %1, %2)
	// %4: float64[%0[0],%2[1]] = tanh(%3)
	// %5: float64[] = sum{axes=[0 1]}(%4)
	// return %5
	//
	// %3: float64[100,2] = einsum{expr=ij,jk,kl->il}(%0, %1, %2)
	//     step    contraction  multiply-adds  elements
	//     1,2->3  jk,kl->jl    400            4
	//     0,3->4  ij,jl->il    400            200
	// %4: float64[100,2] = tanh(%3)  (fused into %5)
	// %5: float64[] = sum{axes=[0 1]}(%4)
	// return %5
	//
	// %3: float64[2,100] = einsum{expr=ij,jk,kl->il}(%0, %1, %2)
	//     step    contraction  multiply-adds  elements
	//     0,1->3  ij,jk->ik    400            4
	//     2,3->4  kl,ik->il    400            200
	// %4: float64[2,100] = tanh(%3)  (fused into %5)
	// %5: float64[] = sum{axes=[0 1]}(%4)
	// return %5
}
