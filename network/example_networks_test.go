package network_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// The environment of a tensor is the rest of the network, contracted.
func ExampleNetwork_Environment() {
	i, j := network.NewIndex(2), network.NewIndex(2)
	middle := network.FromRowMajor([]float64{1, 0, 0, 1}, i, j)
	var n network.Network
	n.Add(network.FromRowMajor([]float64{1, 2}, i))
	n.Add(middle)
	n.Add(network.FromRowMajor([]float64{3, 4}, j))
	env := n.Environment(middle)
	fmt.Println(env.Value(i, j))
	fmt.Println(env.Mul(middle), n.Contract())
	// Output:
	// [[3 4]
	//  [6 8]]
	// 11 11
}

// One step of decimation turns each pair of bonds of an Ising ring into one.
func ExampleNetwork_Merge() {
	spins := []network.Index{network.NewIndex(2), network.NewIndex(2), network.NewIndex(2), network.NewIndex(2)}
	var ring network.Network
	for k, s := range spins {
		ring.Add(network.FromRowMajor([]float64{2, 1, 1, 2}, s, spins[(k+1)%4]), fmt.Sprint("pair=", k/2))
	}
	coarse := ring.Merge("pair=0").Merge("pair=1")
	fmt.Println(coarse.Tensors()[0].Value(spins[0], spins[2]))
	fmt.Println(ring.Contract(), coarse.Contract())
	// Output:
	// [[5 4]
	//  [4 5]]
	// 82 82
}

// A plan for a network shows its cost before it is contracted.
func ExampleNetwork_Contraction() {
	ctx := context.Background()
	i, j, k := network.NewIndex(100), network.NewIndex(100), network.NewIndex(100)
	var n network.Network
	n.Add(network.Random(tensor.Float64, 1, i, j))
	n.Add(network.Random(tensor.Float64, 2, j, k))
	n.Add(network.Random(tensor.Float64, 3, k))
	c, err := n.Contraction()
	if err != nil {
		log.Fatal(err)
	}
	plan, err := c.Plan(ctx, einsum.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f multiply-adds\n", math.Exp2(plan.Tree().Log2Flops()))
	result, err := plan.Run(ctx, c.Tensors...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Spec())
	// Output:
	// 20000 multiply-adds
	// float64[100]
}

// Indices keep their identity in a file.
func ExampleNetwork_Save() {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary

	s := network.NewIndex(2, "spin")
	psi := network.FromRowMajor([]float64{3, 4}, s)
	var n network.Network
	n.Add(psi, "state")
	path := filepath.Join(dir, "state.npz")
	if err := n.Save(context.Background(), path); err != nil {
		log.Fatal(err)
	}
	loaded, err := network.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded.Select("state").Contract().Mul(psi))
	// Output: 25
}

func ExampleNetwork_WriteSVG() {
	i, j := network.NewIndex(2, "i"), network.NewIndex(3, "j")
	var n network.Network
	n.Add(network.Random(tensor.Float64, 1, i, j), "A")
	n.Add(network.Random(tensor.Float64, 2, j), "v")
	var picture strings.Builder // or a file from os.Create
	if err := n.WriteSVG(&picture); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Count(picture.String(), "<circle"), "tensors")
	// Output: 2 tensors
}
