package tensor_test

import (
	"errors"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/tfx/tfx/tensor"
)

// The tensor is a view of the slice.
func ExampleFromRowMajor() {
	elements := []float64{1, 2, 3, 4, 5, 6}
	a, err := tensor.FromRowMajor(elements, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	elements[0] = 9
	fmt.Println(a)
	// Output:
	// [[9 2 3]
	//  [4 5 6]]
}

func ExampleFromColMajor() {
	a, err := tensor.FromColMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a)
	// Output:
	// [[1 3 5]
	//  [2 4 6]]
}

// Strides of 1 and -1 view five numbers as a Toeplitz matrix.
func ExampleFromStrided() {
	a, err := tensor.FromStrided([]float64{0, -1, 2, -1, 0}, 2, []int{3, 3}, []int{1, -1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a)
	// Output:
	// [[ 2 -1  0]
	//  [-1  2 -1]
	//  [ 0 -1  2]]
}

func ExampleZeros() {
	y, err := tensor.Zeros(tensor.Complex128, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(y.Set(-1i, 0, 1), y.Set(1i, 1, 0)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y)
	// Output:
	// [[0+0i 0-1i]
	//  [0+1i 0+0i]]
}

// One seed always gives the same elements.
func ExampleRandom() {
	a, err := tensor.Random(tensor.Float64, 1, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", a)
	// Output:
	// [[-0.80 -0.57 -0.60]
	//  [ 0.18  0.05 -0.89]]
}

// The hopping matrix of a ring, filled in element by element.
func ExampleDense() {
	const n = 4
	h, err := tensor.NewDense[float64](n, n)
	if err != nil {
		log.Fatal(err)
	}
	for i := range n {
		if err := errors.Join(h.Set(-1, i, (i+1)%n), h.Set(-1, (i+1)%n, i)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(h.Tensor())
	// Output:
	// [[ 0 -1  0 -1]
	//  [-1  0 -1  0]
	//  [ 0 -1  0 -1]
	//  [-1  0 -1  0]]
}

func ExampleDense_All() {
	cnot, _ := tensor.DenseFromRowMajor([]float64{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0}, 2, 2, 2, 2)
	for index, element := range cnot.All() {
		if element != 0 {
			fmt.Println(index[2:], "->", index[:2])
		}
	}
	// Output:
	// [0 0] -> [0 0]
	// [1 0] -> [1 1]
	// [0 1] -> [0 1]
	// [1 1] -> [1 0]
}

func ExampleTensor_Transpose() {
	core, _ := tensor.Zeros(tensor.Float64, 8, 2, 16)
	physicalFirst, err := core.Transpose(1, 0, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(physicalFirst.Shape(), physicalFirst.Strides())
	// Output: [2 8 16] [8 1 16]
}

// A slice shares the elements of its tensor.
func ExampleTensor_Slice() {
	a, _ := tensor.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	outer, err := a.Slice(1, 0, 3, 2)
	if err != nil {
		log.Fatal(err)
	}
	if err := outer.Set(0.0, 1, 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println(outer)
	fmt.Println(a)
	// Output:
	// [[1 3]
	//  [4 0]]
	// [[1 2 3]
	//  [4 5 0]]
}

func ExampleTensor_Cast() {
	a, _ := tensor.FromRowMajor([]float64{0.5, -1.5}, 2)
	z, err := a.Cast(tensor.Complex64)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(z.DType(), z)
	// Output: complex64 [ 0.5+0i -1.5+0i]
}

func ExampleFromMatrix() {
	m := mat.NewDense(2, 2, []float64{1, 2, 3, 4})
	a, err := tensor.FromMatrix(m.T())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a)
	// Output:
	// [[1 3]
	//  [2 4]]
}

func ExamplePromote() {
	fmt.Println(tensor.Promote(tensor.Float64, tensor.Complex64))
	// Output: complex128
}
