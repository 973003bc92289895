package pathopt_test

import (
	"math/rand/v2"

	"github.com/tfx/tfx/pathopt"
)

// builder assembles the networks that tests and benchmarks share.
type builder struct{ pathopt.Network }

func newBuilder(tensors int) *builder {
	return &builder{pathopt.Network{Inputs: make([][]int, tensors)}}
}

// join puts a new label on the given tensors.
func (b *builder) join(size int, tensors ...int) int {
	l := len(b.Sizes)
	b.Sizes = append(b.Sizes, size)
	for _, t := range tensors {
		b.Inputs[t] = append(b.Inputs[t], l)
	}
	return l
}

// open is like join, and adds the label to the output.
func (b *builder) open(size int, tensors ...int) {
	b.Output = append(b.Output, b.join(size, tensors...))
}

func (b *builder) tensor() int {
	b.Inputs = append(b.Inputs, nil)
	return len(b.Inputs) - 1
}

// matrixChain multiplies len(dims)-1 matrices.
func matrixChain(dims ...int) *pathopt.Network {
	n := len(dims) - 1
	b := newBuilder(n)
	b.open(dims[0], 0)
	for i := 1; i < n; i++ {
		b.join(dims[i], i-1, i)
	}
	b.open(dims[n], n-1)
	return &b.Network
}

func randomDims(n, lo, hi int) []int {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	dims := make([]int, n)
	for i := range dims {
		dims[i] = lo + rng.IntN(hi-lo+1)
	}
	return dims
}

// lattice does not use package generate, which would be compiled again for these tests with all that it imports.
func lattice(rows, cols, bond int) *pathopt.Network {
	b := newBuilder(rows * cols)
	for site := range rows * cols {
		if site%cols > 0 {
			b.join(bond, site-1, site)
		}
		if site >= cols {
			b.join(bond, site-cols, site)
		}
	}
	return &b.Network
}

// regular is a random 3-regular multigraph on an even number of tensors.
func regular(n int) *pathopt.Network {
	b := newBuilder(n)
	ends := rand.New(rand.NewPCG(2, 0)).Perm(3 * n)
	for i := 0; i < len(ends); i += 2 {
		b.join(2, ends[i]/3, ends[i+1]/3)
	}
	return &b.Network
}

func star(n int) *pathopt.Network {
	b := newBuilder(n)
	for i := 1; i < n; i++ {
		b.join(2, 0, i)
	}
	return &b.Network
}

func outerProduct(n int) *pathopt.Network {
	b := newBuilder(n)
	for i := range n {
		b.open(2, i)
	}
	return &b.Network
}

func scalars(n int) *pathopt.Network { return &newBuilder(n).Network }

// batched puts one more output label on every tensor of net.
func batched(net *pathopt.Network, size int) *pathopt.Network {
	b := &builder{*net}
	all := make([]int, len(b.Inputs))
	for i := range all {
		all[i] = i
	}
	b.open(size, all...)
	return &b.Network
}

// sequenceModel is the likelihood of a batch of sequences under a matrix
// product state: site tensors, each joined to a batch of input vectors.
func sequenceModel(sites, bond, symbols, batch int) *pathopt.Network {
	b := newBuilder(2 * sites)
	var data []int
	for i := 0; i < 2*sites; i += 2 {
		if i > 0 {
			b.join(bond, i-2, i)
		}
		b.join(symbols, i, i+1)
		data = append(data, i+1)
	}
	b.open(batch, data...)
	return &b.Network
}

// gridModel is a Markov random field: a label for each site, on the factors
// that couple it to its eight neighbors.
func gridModel(rows, cols, states int) *pathopt.Network {
	b := newBuilder(0)
	for range rows * cols {
		b.join(states)
	}
	for i := range rows * cols {
		for _, d := range [][2]int{{0, 1}, {1, -1}, {1, 0}, {1, 1}} {
			if r, c := i/cols+d[0], i%cols+d[1]; r < rows && 0 <= c && c < cols {
				b.Inputs = append(b.Inputs, []int{i, r*cols + c})
			}
		}
	}
	return &b.Network
}

// circuit is an amplitude of a brickwork circuit of two-qubit gates.
func circuit(qubits, depth int) *pathopt.Network {
	b := newBuilder(qubits)
	last := make([]int, qubits)
	for q := range last {
		last[q] = q
	}
	apply := func(qs ...int) {
		t := b.tensor()
		for _, q := range qs {
			b.join(2, last[q], t)
			last[q] = t
		}
	}
	for d := range depth {
		for q := d % 2; q+1 < qubits; q += 2 {
			apply(q, q+1)
		}
	}
	for q := range qubits {
		apply(q)
	}
	return &b.Network
}
