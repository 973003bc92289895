package mps

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/tensor"
)

// An MPO is a finite automaton that reads terms from the left, and a bond lists its states.
// The initial and the final state are on every bond. Each of the others stands for a
// combination of the factors read so far.
const (
	initial = iota
	final
	firstPartial
)

// These are the numbers of the identity among operators, and of the empty suffix.
const noOp, noSuffix = 0, 0

// A suffix is the factors of a term from one of them on. Terms that end alike share theirs.
type suffix struct {
	site, op, next int
	// These are of the whole suffix.
	odd    bool
	charge abelian.Charge
}

// A pendingTerm is a multiple of a suffix that must follow a state.
type pendingTerm struct {
	state, suffix int
	weight        complex128
}

// A move leaves a state by an operator.
type move struct{ from, op int }

type transition struct {
	move
	to     int
	weight complex128
}

// automaton turns terms into the transitions of each site in turn.
type automaton struct {
	bases bases
	// odd says that every term is, so that its string starts from the left end.
	odd   bool
	dtype tensor.DType
	ops   numbering[string]
	// matrices has the elements of each of ops, by columns.
	matrices [][]complex128
	suffixes numbering[suffix]
	starts   [][]pendingTerm // the terms that begin on each site
	pending  []pendingTerm   // of the states on the last bond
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

func newAutomaton(b bases, products []product) *automaton {
	a := &automaton{bases: b, dtype: tensor.Float64, matrices: make([][]complex128, 1), starts: make([][]pendingTerm, len(b.sites))}
	a.ops.of("")
	a.suffixes.of(suffix{})
	for _, p := range products {
		whole := pendingTerm{initial, noSuffix, p.coefficient}
		for _, f := range slices.Backward(p.factors) {
			op, scale := a.number(f.op)
			rest := a.suffixes.keys[whole.suffix]
			whole.suffix = a.suffixes.of(suffix{f.site, op, whole.suffix, rest.odd != f.odd, b.at(f.site).group.Add(rest.charge, f.charge)})
			if whole.weight *= scale; f.op.any(isComplex) || isComplex(p.coefficient) {
				a.dtype = tensor.Complex128
			}
		}
		a.odd, a.starts[p.factors[0].site] = p.isOdd(), append(a.starts[p.factors[0].site], whole)
	}
	return a
}

// number returns op as a power of two times a numbered operator, whose largest element is
// near 1. So the weights alone say which terms are small, whatever the units.
func (a *automaton) number(op Operator) (number int, scale complex128) {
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
	if number = a.ops.of(string(key)); number == len(a.matrices) {
		a.matrices = append(a.matrices, matrix)
	}
	return number, complex(math.Ldexp(1, exponent-1), 0)
}

// read returns the transitions of the next site, and the number of states after it.
func (a *automaton) read(site int) (transitions []transition, states int, err error) {
	// What passes a site leaves the identity there, or a string if it is odd.
	passing := map[bool]int{}
	if own := a.bases.at(site); own.parity != "" {
		passing[true], _ = a.number(own.string())
	}
	transitions = []transition{{move{initial, passing[a.odd]}, initial, 1}, {move{final, noOp}, final, 1}}
	var moves numbering[move]
	var suffixes numbering[int]
	var weights []element
	for _, d := range slices.Concat(a.pending, a.starts[site]) {
		t := a.suffixes.keys[d.suffix]
		step := move{d.state, passing[t.odd]}
		if t.site == site {
			step.op, d.suffix = t.op, t.next
		}
		if d.suffix == noSuffix {
			transitions = append(transitions, transition{step, final, d.weight})
		} else {
			weights = append(weights, element{moves.of(step), suffixes.of(d.suffix), d.weight})
		}
	}
	// The weights are a matrix from moves to suffixes, and the new states are a basis of its columns.
	basis, rest, rank, err := factorize(weights, len(moves.keys), len(suffixes.keys), a.dtype)
	charges := make([]abelian.Charge, rank)
	for _, e := range rest {
		charges[e.row] = a.suffixes.keys[suffixes.keys[e.col]].charge
	}
	position := make([]int, rank)
	for k, state := range orderByCharge(charges) {
		position[state] = firstPartial + k
	}
	for _, e := range basis {
		transitions = append(transitions, transition{moves.keys[e.row], position[e.col], e.x})
	}
	a.pending = a.pending[:0]
	for _, e := range rest {
		a.pending = append(a.pending, pendingTerm{position[e.row], suffixes.keys[e.col], e.x})
	}
	return transitions, firstPartial + rank, err
}

// orderByCharge puts states of one charge together, from zero up, so that a bond has few sectors.
func orderByCharge(charges []abelian.Charge) []int {
	order := ints.Range(len(charges))
	slices.SortStableFunc(order, func(i, j int) int {
		return slices.CompareFunc(charges[i][:], charges[j][:], func(x, y int32) int { return cmp.Compare(uint32(x), uint32(y)) })
	})
	return order
}

// core returns the sum of transitions.
func (a *automaton) core(transitions []transition, shape []int) value {
	core, err := tensor.NewDense[complex128](shape...)
	if err != nil {
		return graph.Fail("mpo", err)
	}
	elements, left, d := core.ColMajor(), shape[0], shape[1]
	for _, t := range transitions {
		block := elements[t.from+t.to*left*d*d:]
		for k, x := range a.matrices[t.op] {
			block[k*left] += t.weight * x
		}
		for k := 0; k < d && t.op == noOp; k++ {
			block[k*(d+1)*left] += t.weight
		}
	}
	return graph.Eager(nil, core.Tensor()).Cast(a.dtype)
}
