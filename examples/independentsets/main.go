// Independentsets counts the independent sets of the 11 by 11 grid graph (OEIS
// A006506). The count overflows int64, so it contracts big integers.
package main

import (
	"fmt"
	"log"
	"math/big"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
)

func init() {
	_, err := tensor.Register(tensor.Semiring[*big.Int]{
		Identity: "math/big.Int.v1",
		Zero:     big.NewInt(0),
		One:      big.NewInt(1),
		Add:      func(a, b *big.Int) *big.Int { return new(big.Int).Add(a, b) },
		Mul:      func(a, b *big.Int) *big.Int { return new(big.Int).Mul(a, b) },
	})
	if err != nil {
		log.Fatal(err)
	}
}

// count has a label for each vertex, and on each edge a matrix that forbids
// choosing both ends. The graph does not know the matrix, or even its size.
func count(n int, allowed *tensor.Tensor) (*tensor.Tensor, error) {
	edge := graph.SymbolicInput(allowed.DType(), 2)
	var labels [][]int
	var operands []*graph.Value
	for a, b := range generate.Bonds(n, n) {
		labels, operands = append(labels, []int{a, b}), append(operands, edge)
	}
	expr, err := einsum.FromLabels(labels, nil)
	if err != nil {
		return nil, err
	}
	return engine.Eval(expr.Apply(operands...), engine.Bind(edge, allowed))
}

func main() {
	yes, no := big.NewInt(1), big.NewInt(0)
	allowed, err := tensor.DenseFromColMajor([]*big.Int{yes, yes, yes, no}, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	sets, err := count(11, allowed.Tensor())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sets)
}
