package einsum

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/pathopt"
)

// maxPresum is the largest temporary, in bytes, that is made just to sum the
// labels that only one operand has. Past it the back end sums them on the way.
const maxPresum = 16 << 20

// maxFolded is the most terms that a back end is left to sum on the way. An
// operand with more would take a terabyte, unless it is a broadcast.
const maxFolded = 1 << 16

// schedule is the steps of a contraction, which do not depend on the order of
// any tensor's axes. Tensors are numbered as in pathopt.Step.
type schedule struct {
	*binding
	labels [][]int // of each tensor, as a sorted set
	steps  []step
}

type step struct {
	inputs []int
	cost   float64 // in multiply-adds
}

func newSchedule(b *binding, net *pathopt.Network, tree *pathopt.Tree) *schedule {
	s := &schedule{binding: b, labels: slices.Clone(net.Inputs)}
	if b.empty() {
		return s
	}
	// The tree's one-tensor steps are left out and made anew, so that lone labels
	// are treated alike whether or not a path sums them first.
	ids := ints.Range(len(net.Inputs))
	for _, st := range tree.Steps() {
		id := ids[st.Inputs[0]]
		if len(st.Inputs) == 2 {
			id = s.addPair([]int{id, ids[st.Inputs[1]]}, st.Labels)
		}
		ids = append(ids, id)
	}
	if len(s.steps) == 0 {
		s.add([]int{0}, net.Output, b.elements(net.Inputs[0]))
	}
	if other := s.depthFirst(); other.liveBytes() < s.liveBytes() {
		return other
	}
	return s
}

// depthFirst returns the same steps in an order that finishes one branch of the
// tree before it begins the other, taking first the one that needs more room to
// work. Optimizers emit steps in any order, which may keep half of all
// intermediates alive at once.
func (s *schedule) depthFirst() *schedule {
	first := len(s.operands)
	size, peak := make([]float64, len(s.labels)), make([]float64, len(s.labels))
	branches := make([][]int, len(s.labels))
	for i, st := range s.steps {
		id := first + i
		branches[id] = slices.SortedStableFunc(slices.Values(st.inputs), func(a, b int) int { return cmp.Compare(peak[b]-size[b], peak[a]-size[a]) })
		var held float64
		for _, input := range branches[id] {
			peak[id], held = max(peak[id], held+peak[input]), held+size[input]
		}
		size[id] = s.elements(s.labels[id])
		peak[id] = max(peak[id], held+size[id])
	}
	// Visiting each step before its branches, last branch first, gives the order reversed.
	var order []int
	for stack := []int{len(s.labels) - 1}; len(stack) > 0; {
		id := stack[len(stack)-1]
		if stack = append(stack[:len(stack)-1], branches[id]...); id >= first {
			order = append(order, id)
		}
	}
	slices.Reverse(order)
	return s.reordered(order)
}

// reordered returns the same steps in the given order of their results' ids.
func (s *schedule) reordered(order []int) *schedule {
	first := len(s.operands)
	other := &schedule{binding: s.binding, labels: s.labels[:first:first]}
	renamed := make([]int, len(s.labels))
	for id := range first {
		renamed[id] = id
	}
	for _, id := range order {
		st := s.steps[id-first]
		inputs := make([]int, len(st.inputs))
		for k, input := range st.inputs {
			inputs[k] = renamed[input]
		}
		renamed[id] = other.add(inputs, s.labels[id], st.cost)
	}
	return other
}

func (s *schedule) add(inputs, labels []int, cost float64) (id int) {
	s.steps = append(s.steps, step{inputs: inputs, cost: cost})
	s.labels = append(s.labels, labels)
	return len(s.labels) - 1
}

func (s *schedule) addPair(inputs, labels []int) (id int) {
	var cost float64
	var shared []int
	for i, id := range inputs {
		needed := slices.DeleteFunc(slices.Clone(s.labels[id]), func(label int) bool {
			return !has(labels, label) && !has(s.labels[inputs[1-i]], label)
		})
		shared = append(shared, needed...)
		if len(needed) == len(s.labels[id]) {
			continue
		}
		if sum := s.elements(s.labels[id]); s.bytes(needed) <= maxPresum || sum > maxFolded*s.elements(needed) {
			inputs[i] = s.add([]int{id}, needed, sum)
		} else {
			cost += sum
		}
	}
	return s.add(inputs, labels, cost+s.elements(distinct(shared)))
}

// liveBytes returns the size of the result and of the most intermediates that
// are needed at once, however large.
func (s *schedule) liveBytes() float64 {
	first := len(s.operands)
	var live, peak float64
	for i, st := range s.steps[:max(len(s.steps)-1, 0)] {
		live += s.bytes(s.labels[first+i])
		if peak = max(peak, live); math.IsInf(peak, 0) {
			break
		}
		for _, id := range st.inputs {
			if id >= first {
				live -= s.bytes(s.labels[id])
			}
		}
	}
	return peak + s.resultBytes()
}

func (b *binding) bytes(labels []int) float64 {
	return b.elements(labels) * float64(b.result.DType.Size())
}

// resultBytes counts a repeated output label once for each of its axes.
func (b *binding) resultBytes() float64 {
	return hostmem.Bytes(b.result.Shape, b.result.DType.Size())
}

func has(set []int, label int) bool {
	_, found := slices.BinarySearch(set, label)
	return found
}
