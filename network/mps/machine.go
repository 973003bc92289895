package mps

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// The positions of a bond are the states of a machine that reads terms from the left. Two are
// on every bond, and each of the others stands for a combination of the factors read so far.
const (
	notBegun = iota
	finished
	firstUnderway
)

// These are the numbers of the identity among operators, and of the empty tail.
const noOp, noTail = 0, 0

// A tail is the factors of a term from one of them on. Terms that end alike share theirs.
type tail struct{ site, op, next int }

// A debt is a multiple of a tail that must follow a state.
type debt struct {
	state, tail int
	weight      complex128
}

// A move leaves a state by an operator.
type move struct{ from, op int }

type transition struct {
	move
	to     int
	weight complex128
}

// machine turns terms into the transitions of each site in turn.
type machine struct {
	dtype tensor.DType
	ops   numbering[string]
	// matrices has the elements of each of ops, by columns.
	matrices [][]complex128
	tails    numbering[tail]
	starts   [][]debt // the terms that begin on each site
	debts    []debt   // of the states on the last bond
}

// numbering numbers keys as they come.
type numbering[K comparable] struct {
	keys    []K
	numbers map[K]int
}

func (n *numbering[K]) of(key K) int {
	number, known := n.numbers[key]
	if !known {
		if n.numbers == nil {
			n.numbers = map[K]int{}
		}
		number = len(n.keys)
		n.numbers[key], n.keys = number, append(n.keys, key)
	}
	return number
}

func newMachine(sites []network.Index, terms []term) *machine {
	m := &machine{dtype: tensor.Float64, matrices: make([][]complex128, 1), starts: make([][]debt, len(sites))}
	m.ops.of("")
	m.tails.of(tail{})
	for _, t := range terms {
		whole := debt{notBegun, noTail, t.coefficient}
		for _, f := range slices.Backward(t.factors) {
			op, scale := m.number(f.op)
			whole.tail, whole.weight = m.tails.of(tail{f.site, op, whole.tail}), whole.weight*scale
			if f.op.any(isComplex) || isComplex(t.coefficient) {
				m.dtype = tensor.Complex128
			}
		}
		m.starts[t.factors[0].site] = append(m.starts[t.factors[0].site], whole)
	}
	return m
}

// number returns op as a power of two times a numbered operator, whose largest element is
// near 1. So the weights alone say which terms are small, whatever the units.
func (m *machine) number(op Operator) (number int, scale complex128) {
	var largest float64
	for _, row := range op {
		for _, x := range row {
			largest = max(largest, math.Abs(real(x)), math.Abs(imag(x)))
		}
	}
	_, exponent := math.Frexp(largest)
	d := len(op)
	matrix, key := make([]complex128, d*d), make([]byte, 0, 16*d*d)
	for k := range matrix {
		// Adding 0 takes the sign off a zero.
		x := op[k%d][k/d]
		re, im := math.Ldexp(real(x), 1-exponent)+0, math.Ldexp(imag(x), 1-exponent)+0
		matrix[k] = complex(re, im)
		key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(key, math.Float64bits(re)), math.Float64bits(im))
	}
	if number = m.ops.of(string(key)); number == len(m.matrices) {
		m.matrices = append(m.matrices, matrix)
	}
	return number, complex(math.Ldexp(1, exponent-1), 0)
}

// read returns the transitions of the next site, and the number of states after it.
func (m *machine) read(site int) (transitions []transition, states int, err error) {
	transitions = []transition{{move{notBegun, noOp}, notBegun, 1}, {move{finished, noOp}, finished, 1}}
	var moves numbering[move]
	var tails numbering[int]
	var weights []element
	for _, d := range slices.Concat(m.debts, m.starts[site]) {
		step := move{d.state, noOp}
		if t := m.tails.keys[d.tail]; t.site == site {
			step.op, d.tail = t.op, t.next
		}
		if d.tail == noTail {
			transitions = append(transitions, transition{step, finished, d.weight})
		} else {
			weights = append(weights, element{moves.of(step), tails.of(d.tail), d.weight})
		}
	}
	// The weights are a matrix from moves to tails, and the new states are a basis of its columns.
	basis, rest, rank, err := factorize(weights, len(moves.keys), len(tails.keys), m.dtype)
	for _, e := range basis {
		transitions = append(transitions, transition{moves.keys[e.row], firstUnderway + e.col, e.x})
	}
	m.debts = m.debts[:0]
	for _, e := range rest {
		m.debts = append(m.debts, debt{firstUnderway + e.row, tails.keys[e.col], e.x})
	}
	return transitions, firstUnderway + rank, err
}

// core returns the sum of transitions.
func (m *machine) core(transitions []transition, shape []int) value {
	core, err := tensor.NewDense[complex128](shape...)
	if err != nil {
		return graph.Fail("mpo", err)
	}
	elements, left, d := core.ColMajor(), shape[0], shape[1]
	for _, t := range transitions {
		block := elements[t.from+t.to*left*d*d:]
		for k, x := range m.matrices[t.op] {
			block[k*left] += t.weight * x
		}
		for k := 0; k < d && t.op == noOp; k++ {
			block[k*(d+1)*left] += t.weight
		}
	}
	return graph.Eager(nil, core.Tensor()).Cast(m.dtype)
}
