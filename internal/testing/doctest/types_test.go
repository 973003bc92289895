package doctest

import (
	"fmt"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

func Example_types() {
	d, err := tensor.NewDense[float64](2, 3)
	check(err)
	err = d.Set(5, 0, 2) // the element in row 0 and column 2
	check(err)

	t := d.Tensor()
	v := graph.Eager(nil, t)
	i, j := network.NewIndex(2, "i"), network.NewIndex(3, "j")
	named := network.New(v, i, j)
	check(d.Set(7, 1, 1))
	fmt.Println("shared:", named.At(i, 1).At(j, 1))

	v = named.Scale(2).Value(j, i)
	t, err = v.Tensor()
	check(err)
	d, err = tensor.As[float64](t)
	check(err)
	element, err := d.At(2, 0) // 10
	check(err)
	fmt.Println(element, "read-only:", d.Set(1, 0, 0) != nil)

	_, err = graph.Item[float64](v.MatMul(v).Exp().Sum()) // a 3 by 2 matrix has no square
	fmt.Println("failed:", err != nil)
	// Output:
	// shared: 7
	// 10 read-only: true
	// failed: true
}
