package solve_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/tensor"
)

// The result, 2^2001, is beyond the range of a float64.
func ExampleContract() {
	v, _ := tensor.FromRowMajor([]float64{0x1p1000, 0x1p1000}, 2)
	expr, _ := einsum.Parse("i,i->")
	c := network.Contraction{Expr: expr, Tensors: []*tensor.Tensor{v, v}}
	mantissa, exponent, err := solve.Contract(context.Background(), c, solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mantissa, exponent)
	// Output: 0.5 2002
}
