// Package gett contracts two strided tensors with one blocked loop nest, in the
// manner of GETT and TBLIS.
//
// The index space is cut into boxes that fit in cache. For each box, an operand
// whose layout does not suit the kernel is packed into a small buffer, the
// kernel runs, and a result that was buffered is scattered to its place. No
// whole tensor is ever transposed. Which axes the kernel vectorizes, which
// tensors are packed, and the extents of a box are all chosen by one estimate
// of the time, in cost.go and traffic.go. Matrix products and tiny contractions
// skip the search, for a closed form in matrix.go.
package gett

import (
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// The tensors, as indices of arrays.
const (
	tA = iota
	tB
	tC
)

// The groups of axes, as indices of arrays.
const (
	batch = iota
	rows
	cols
	depth
	numGroups
)

// Spec describes a contraction with no axis of size 0.
type Spec struct {
	Problem dotgeneral.Problem
	A, B, C tensor.DType
	Set     *kernel.Set
	Threads int
	// Routine, if not nil, computes the boxes in place of the kernels of Set.
	Routine Routine
}

type axis struct {
	size   int
	stride [3]int // in elements
	group  int
}

// nest is a contraction with its axes sorted out.
type nest struct {
	set *kernel.Set
	arithmetic
	swapped bool

	axes     []axis
	dtype    [3]tensor.DType
	conj     [2]bool
	terms    [3][]int   // what packing an operand sums over: see permute.Spec
	byMemory [3][]int   // the axes that each tensor has, by increasing stride
	elements [3]float64 // how many each tensor has

	groups [numGroups][3][]int // remembers inOrderOf
}

func newNest(s Spec, swap bool) *nest {
	p := s.Problem
	n := &nest{set: s.Set, arithmetic: newArithmetic(&s), swapped: swap, dtype: [3]tensor.DType{s.A, s.B, s.C}}
	if swap {
		p = p.Swap()
		n.dtype[tA], n.dtype[tB] = s.B, s.A
	}
	n.conj = [2]bool{p.ConjA, p.ConjB}
	h, i, j := p.Groups()
	summed := p.Summed
	if p.Semiring == dotgeneral.Ordinary {
		summed = n.sumWhilePacking(tA, summed, dotgeneral.Count(j))
		summed = n.sumWhilePacking(tB, summed, dotgeneral.Count(i))
	}
	for group, axes := range [numGroups][]dotgeneral.Axis{h, i, j, summed} {
		for _, x := range axes {
			n.axes = append(n.axes, axis{x.Size, [3]int{x.A, x.B, x.C}, group})
		}
	}
	for t := range n.byMemory {
		n.elements[t] = 1
		for i, x := range n.axes {
			if x.stride[t] != 0 {
				n.byMemory[t] = append(n.byMemory[t], i)
				n.elements[t] *= float64(x.size)
			}
		}
		n.sortByStride(n.byMemory[t], t)
	}
	return n
}

// sumWhilePacking takes out the summed axes that only operand t has, if it is
// cheaper to sum them once than to multiply each by all that the other operand
// has and t lacks: reuse kept positions, and any summed ones. It returns the other axes.
func (n *nest) sumWhilePacking(t int, summed []dotgeneral.Axis, reuse int) []dotgeneral.Axis {
	const minReuse, maxTerms = 16, 1 << 16
	for _, x := range summed {
		if [2]int{x.A, x.B}[t] == 0 {
			reuse = min(reuse, minReuse) * min(x.Size, minReuse)
		}
	}
	var (
		lone  []permute.Axis
		rest  []dotgeneral.Axis
		terms = 1
	)
	for _, x := range summed {
		strides := [2]int{x.A, x.B}
		if reuse >= minReuse && strides[1-t] == 0 && x.Size <= maxTerms/terms {
			lone = append(lone, permute.Axis{Size: x.Size, Src: strides[t] * n.dtype[t].Size()})
			terms *= x.Size
		} else {
			rest = append(rest, x)
		}
	}
	if lone != nil {
		n.terms[t] = permute.SourceOffsets(lone)
	}
	return rest
}

// mustPack reports whether the kernel cannot read tensor t where it lies.
func (n *nest) mustPack(t int) bool {
	return n.dtype[t] != n.dtype[tC] || n.terms[t] != nil || t == tC && n.buffersC()
}

func (n *nest) elemBytes() int { return n.dtype[tC].Size() }

func (n *nest) sortByStride(axes []int, t int) {
	slices.SortStableFunc(axes, func(i, j int) int { return ints.Abs(n.axes[i].stride[t]) - ints.Abs(n.axes[j].stride[t]) })
}

// inOrderOf returns the axes of a group in the order of tensor t's memory. They must not be changed.
func (n *nest) inOrderOf(group, t int) []int {
	axes := &n.groups[group][t]
	if *axes == nil {
		for i, x := range n.axes {
			if x.group == group {
				*axes = append(*axes, i)
			}
		}
		n.sortByStride(*axes, t)
	}
	return *axes
}

// prefix returns the fewest leading axes that have at least the given number of
// positions, or all of them.
func (n *nest) prefix(axes []int, positions int) []int {
	for k, i := range axes {
		if positions = (positions + n.axes[i].size - 1) / n.axes[i].size; positions <= 1 {
			return axes[:k+1]
		}
	}
	return axes
}
