package network_test

import (
	"fmt"
	"log"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

func ExampleIndex() {
	s := network.NewIndex(2, "site,n=3")
	fmt.Println(s.Dim(), s.Tags())
	fmt.Println(s == s.Prime(), s == s.Similar(), s == s.Prime().WithLevel(0))
	// Output:
	// 2 [n=3 site]
	// false false true
}

// The axes of a value get names, and come back in any order.
func ExampleNew() {
	i, j := network.NewIndex(2, "i"), network.NewIndex(3, "j")
	a := network.New(graph.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3), i, j)
	fmt.Println(a.Value(j, i))
	// Output:
	// [[1 4]
	//  [2 5]
	//  [3 6]]
}

// The expectation value of σʸ in its eigenstate (|↑⟩ + i|↓⟩)/√2.
func ExampleContract() {
	s := network.NewIndex(2, "spin")
	psi := network.FromRowMajor([]complex128{1, 1i}, s).Scale(1 / math.Sqrt2)
	y := network.FromRowMajor([]complex128{0, -1i, 1i, 0}, s.Prime(), s)
	mean, err := network.Contract(psi.Conj().Prime(), y, psi).Item()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", real(mean))
	// Output: 1.0000
}

// The commutator of σ⁺ and σ⁻ is σᶻ.
func ExampleNcon() {
	plus := graph.FromRowMajor([]float64{0, 1, 0, 0}, 2, 2)
	minus := graph.FromRowMajor([]float64{0, 0, 1, 0}, 2, 2)
	product := func(a, b *graph.Value) *graph.Value {
		return network.Ncon([]*graph.Value{a, b}, []int{-1, 1}, []int{1, -2})
	}
	fmt.Println(product(plus, minus).Sub(product(minus, plus)))
	// Output:
	// [[ 1  0]
	//  [ 0 -1]]
}

// The GHZ state is a delta on three qubits.
func ExampleDelta() {
	a, b, c := network.NewIndex(2), network.NewIndex(2), network.NewIndex(2)
	fmt.Println(graph.RowMajor[float64](network.Delta(tensor.Float64, a, b, c).Value(a, b, c)))
	// Output: [1 0 0 0 0 0 0 1] <nil>
}

// A prime keeps one spin out of the contraction, which gives its reduced density matrix.
func ExampleTensor_Prime() {
	a, b := network.NewIndex(2, "a"), network.NewIndex(2, "b")
	psi := network.FromRowMajor([]float64{0.6, 0, 0, 0.8}, a, b)
	rho := psi.Prime(a).Mul(psi.Conj())
	fmt.Printf("%.2f\n", rho.Value(a.Prime(), a))
	// Output:
	// [[0.36 0.00]
	//  [0.00 0.64]]
}

// A failure passes through later operations, so one check at the end is enough.
func ExampleTensor_Err() {
	i, j := network.NewIndex(2, "i"), network.NewIndex(2, "j")
	u, v := network.FromRowMajor([]float64{1, 2}, i), network.FromRowMajor([]float64{3, 4}, j)
	fmt.Println(u.Add(v).Scale(2).Err() != nil)
	fmt.Println(u.Add(v.Replace(j, i)).Scale(2).Err())
	// Output:
	// true
	// <nil>
}

// The purity of a mixed state is the trace of its square.
func ExampleTensor_Trace() {
	s := network.NewIndex(2)
	rho := network.FromRowMajor([]float64{0.75, 0, 0, 0.25}, s.Prime(), s)
	square := rho.Prime().Mul(rho) // has s'' and s
	fmt.Println(square.Trace(s.WithLevel(2), s))
	// Output: 0.625
}

func ExampleTensor_Fuse() {
	a, b := network.NewIndex(2, "a"), network.NewIndex(3, "b")
	t := network.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, a, b)
	both := network.NewFusedIndex(a.Out(), b.Out())
	vector := t.Fuse(both, a, b) // a varies fastest
	fmt.Println(vector.Value())
	fmt.Println(vector.Split(both, a, b).Value(a, b))
	// Output:
	// [1 4 2 5 3 6]
	// [[1 2 3]
	//  [4 5 6]]
}

// A core of an MPS becomes a left isometry, and a matrix that goes to the next core.
func ExampleTensor_QR() {
	left, site, right := network.NewIndex(3), network.NewIndex(2), network.NewIndex(2)
	core := network.Random(tensor.Float64, 1, left, site, right)
	q, r := core.QR(left, site)
	bond := q.Common(r)[0]
	gram := q.Conj().Prime(bond).Mul(q)
	fmt.Printf("%.6f\n", gram.Sub(network.Identity(tensor.Float64, bond.Prime(), bond)).Norm())
	fmt.Printf("%.6f\n", q.Mul(r).Sub(core).Norm())
	// Output:
	// 0.000000
	// 0.000000
}

// The eigenvalues of a reduced density matrix are the squares of the Schmidt values.
func ExampleTensor_Eigh() {
	a, b := network.NewIndex(2), network.NewIndex(2)
	psi := network.FromRowMajor([]float64{0, 0.6, -0.8, 0}, a, b)
	rho := psi.Prime(a).Mul(psi.Conj())
	f := rho.Eigh(linalg.Truncation{}, []network.Index{a.Prime()}, []network.Index{a})
	if err := f.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", f.Spectrum.Value())
	// Output: [0.64 0.36]
}

// The gate exp(-iσˣt) rotates a spin. The probability that it has flipped is sin²t.
func ExampleTensor_Expm() {
	s := network.NewIndex(2)
	x := network.FromRowMajor([]float64{0, 1, 1, 0}, s.Prime(), s)
	gate := x.ScaleComplex(-1i*math.Pi/6).Expm([]network.Index{s.Prime()}, []network.Index{s})
	psi := gate.Mul(network.Basis(tensor.Float64, s.Out(), 0)).Unprime()
	down, err := psi.At(s, 1).Item()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", real(down*cmplx.Conj(down)))
	// Output: 0.2500
}

func ExampleDirectSum() {
	i, j := network.NewIndex(2), network.NewIndex(1)
	sum := network.NewIndexSum(i, j)
	u, v := network.FromRowMajor([]float64{1, 2}, i), network.FromRowMajor([]float64{3}, j)
	fmt.Println(network.DirectSum(u, v, sum).Value(sum.Index()))
	// Output: [1 2 3]
}

// The power method applies one transfer matrix many times. This one's largest eigenvalue is 3.
func ExamplePrepare() {
	s := network.NewIndex(2)
	transfer := network.FromRowMajor([]float64{2, 1, 1, 2}, s.Prime(), s)
	v := network.FromRowMajor([]float64{1, 0}, s)
	apply := network.Prepare(v, transfer)
	var norm float64
	for range 20 {
		v = apply(v).Unprime()
		var err error
		norm, err = graph.Item[float64](v.Norm())
		if err != nil {
			log.Fatal(err)
		}
		v = v.Scale(1 / norm)
	}
	fmt.Printf("%.6f\n", norm)
	// Output: 3.000000
}
