// Circuit finds one amplitude of a random quantum circuit on a grid, of the kind
// that Sycamore ran, without ever holding the state of its qubits.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/cmplx"
	"math/rand/v2"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
)

// A gate has its matrix by rows, in which the first qubit is the highest bit.
type gate struct {
	matrix []complex128
	qubits []int
}

// quarterTurn returns the rotation by π/2 about an axis in the XY plane.
func quarterTurn(angle float64) []complex128 {
	const r = 1 / math.Sqrt2
	return []complex128{r, -1i * cmplx.Rect(r, -angle), -1i * cmplx.Rect(r, angle), r}
}

var fSim = []complex128{
	1, 0, 0, 0,
	0, 0, -1i, 0,
	0, -1i, 0, 0,
	0, 0, 0, cmplx.Rect(1, -math.Pi/6),
}

// randomCircuit returns cycles that turn every qubit, and then couple a quarter of the neighbors.
func randomCircuit(rows, cols, cycles int, seed uint64) (gates []gate) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for cycle := range cycles {
		for q := range rows * cols {
			gates = append(gates, gate{quarterTurn(math.Pi / 4 * float64(rng.IntN(3))), []int{q}})
		}
		for q := range rows * cols {
			switch row, col, across := q/cols, q%cols, cycle%2 == 0; {
			case (row+col)%2 != cycle/2%2:
			case across && col+1 < cols:
				gates = append(gates, gate{fSim, []int{q, q + 1}})
			case !across && row+1 < rows:
				gates = append(gates, gate{fSim, []int{q, q + cols}})
			}
		}
	}
	return gates
}

// sandwich returns the network of ⟨bits|gates|0...0⟩. Each gate gives its qubits new indices.
func sandwich(gates []gate, bits []int) *network.Network {
	var n network.Network
	basis := [][]complex128{{1, 0}, {0, 1}}
	wires := make([]network.Index, len(bits))
	for q := range wires {
		wires[q] = network.NewIndex(2)
		n.Add(network.FromRowMajor(basis[0], wires[q]))
	}
	for _, g := range gates {
		var out, in []network.Index
		for _, q := range g.qubits {
			in, wires[q] = append(in, wires[q]), network.NewIndex(2)
			out = append(out, wires[q])
		}
		n.Add(network.FromRowMajor(g.matrix, append(out, in...)...))
	}
	for q, bit := range bits {
		n.Add(network.FromRowMajor(basis[bit], wires[q]))
	}
	return &n
}

// amplitude contracts the network, in slices that make no tensor of over maxSize elements.
// With no such limit, n.Contract().Item() would do.
func amplitude(ctx context.Context, n *network.Network, maxSize float64) (complex128, *einsum.Plan, error) {
	expr, operands, _, err := n.Einsum()
	if err != nil {
		return 0, nil, err
	}
	specs, err := einsum.SpecsOf(operands...)
	if err != nil {
		return 0, nil, err
	}
	plan, err := einsum.NewPlan(ctx, expr, specs, einsum.Options{MaxSize: maxSize})
	if err != nil {
		return 0, nil, err
	}
	x, err := graph.Item[complex128](plan.Apply(operands...))
	return x, plan, err
}

func main() {
	const rows, cols, cycles = 7, 7, 10
	n := sandwich(randomCircuit(rows, cols, cycles, 1), make([]int, rows*cols))
	x, plan, err := amplitude(context.Background(), n, 1<<22)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d qubits, %d tensors: 2^%.1f multiply-adds in %.0f MB\n", rows*cols, len(n.Tensors()), plan.Tree().Log2Flops(), plan.PeakMemory()/1e6)
	fmt.Printf("amplitude %.6e, whose probability is %.3f times the mean\n", x, math.Ldexp(real(x*cmplx.Conj(x)), rows*cols))
}
