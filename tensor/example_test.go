package tensor_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/tfx/tfx/tensor"
)

func Example() {
	t, err := tensor.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	transpose, err := t.Transpose(1, 0)
	if err != nil {
		log.Fatal(err)
	}
	if err := transpose.Set(60.0, 2, 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Spec())
	fmt.Println(t)
	// Output:
	// float64[2,3]
	// [[ 1  2  3]
	//  [ 4  5 60]]
}

func ExampleAs() {
	t, err := tensor.Identity(tensor.Int32, 2)
	if err != nil {
		log.Fatal(err)
	}
	d, err := tensor.As[int32](t)
	if err != nil {
		log.Fatal(err)
	}
	d.ColMajor()[1] = 7
	for index, v := range d.All() {
		fmt.Println(index, v)
	}
	// Output:
	// [0 0] 1
	// [1 0] 7
	// [0 1] 0
	// [1 1] 1
}

func ExampleTensor_Reshape() {
	t, err := tensor.FromColMajor([]int64{1, 2, 3, 4, 5, 6}, 6)
	if err != nil {
		log.Fatal(err)
	}
	m, err := t.Reshape(2, -1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m)
	// Output:
	// [[1 3 5]
	//  [2 4 6]]
}

func ExampleTensor_Matrix() {
	t, err := tensor.FromRowMajor([]float64{2, 1, 0, 3}, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	m, err := t.Matrix()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", mat.Det(m))
	// Output: 6.0
}
