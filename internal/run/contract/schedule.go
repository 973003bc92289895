package contract

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
)

// maxPresum is the largest temporary, in bytes, that is made just to sum the
// labels that only one operand has. Past it the back end sums them on the way.
const maxPresum = 16 << 20

// maxFolded is the most terms that a back end is left to sum on the way. An
// operand with more would take a terabyte, unless it is a broadcast.
const maxFolded = 1 << 16

// Schedule is the steps of a contraction, which do not depend on the order of
// any tensor's axes. Tensors are numbered as in pathopt.Step.
type Schedule struct {
	*Binding
	Labels [][]int // of each tensor, as a sorted set
	Steps  []Step
	update *update // if not nil, how the last step changes the destination
}

// Step contracts one or two tensors, given by their numbers.
type Step struct {
	Inputs []int
	cost   float64 // in multiply-adds
}

func newSchedule(b *Binding, net *pathopt.Network, tree *pathopt.Tree) *Schedule {
	s := &Schedule{Binding: b, Labels: slices.Clone(net.Inputs)}
	if b.Empty() {
		return s
	}
	// The tree's one-tensor steps are left out and made anew, so that lone labels
	// are treated alike whether or not a path sums them first.
	ids := ints.Range(len(net.Inputs))
	for i, labels := range net.Inputs {
		if b.widens(i) {
			ids[i] = s.add([]int{i}, labels, b.Elements(labels))
		}
	}
	for _, st := range tree.Steps() {
		id := ids[st.Inputs[0]]
		if len(st.Inputs) == 2 {
			id = s.addPair([]int{id, ids[st.Inputs[1]]}, st.Labels)
		}
		ids = append(ids, id)
	}
	if len(net.Inputs) == 1 {
		s.add(ids[:1], net.Output, b.Elements(net.Inputs[0]))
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
func (s *Schedule) depthFirst() *Schedule {
	first := len(s.Operands)
	size, peak := make([]float64, len(s.Labels)), make([]float64, len(s.Labels))
	branches := make([][]int, len(s.Labels))
	for i, st := range s.Steps {
		id := first + i
		branches[id] = slices.SortedStableFunc(slices.Values(st.Inputs), func(a, b int) int { return cmp.Compare(peak[b]-size[b], peak[a]-size[a]) })
		var held float64
		for _, input := range branches[id] {
			peak[id], held = max(peak[id], held+peak[input]), held+size[input]
		}
		size[id] = s.Elements(s.Labels[id])
		peak[id] = max(peak[id], held+size[id])
	}
	// Visiting each step before its branches, last branch first, gives the order reversed.
	var order []int
	for stack := []int{len(s.Labels) - 1}; len(stack) > 0; {
		id := stack[len(stack)-1]
		if stack = append(stack[:len(stack)-1], branches[id]...); id >= first {
			order = append(order, id)
		}
	}
	slices.Reverse(order)
	return s.reordered(order)
}

// reordered returns the same steps in the given order of their results' ids.
func (s *Schedule) reordered(order []int) *Schedule {
	first := len(s.Operands)
	other := &Schedule{Binding: s.Binding, Labels: s.Labels[:first:first]}
	renamed := ints.Range(len(s.Labels))
	for _, id := range order {
		st := s.Steps[id-first]
		renamed[id] = other.add(lists.At(renamed, st.Inputs), s.Labels[id], st.cost)
	}
	return other
}

func (s *Schedule) add(inputs, labels []int, cost float64) (id int) {
	s.Steps = append(s.Steps, Step{Inputs: inputs, cost: cost})
	s.Labels = append(s.Labels, labels)
	return len(s.Labels) - 1
}

func (s *Schedule) addPair(inputs, labels []int) (id int) {
	var cost float64
	var shared []int
	for i, id := range inputs {
		needed := slices.DeleteFunc(slices.Clone(s.Labels[id]), func(label int) bool {
			return !Has(labels, label) && !Has(s.Labels[inputs[1-i]], label)
		})
		shared = append(shared, needed...)
		if len(needed) == len(s.Labels[id]) {
			continue
		}
		if sum := s.Elements(s.Labels[id]); s.bytes(needed) <= maxPresum || sum > maxFolded*s.Elements(needed) {
			inputs[i] = s.add([]int{id}, needed, sum)
		} else {
			cost += sum
		}
	}
	return s.add(inputs, labels, cost+s.Elements(Distinct(shared)))
}

// liveBytes returns the size of the result and of the most intermediates that
// are needed at once, however large.
func (s *Schedule) liveBytes() float64 {
	first := len(s.Operands)
	var live, peak float64
	for i, st := range s.Steps[:max(len(s.Steps)-1, 0)] {
		live += s.bytes(s.Labels[first+i])
		if peak = max(peak, live); math.IsInf(peak, 0) {
			break
		}
		for _, id := range st.Inputs {
			if id >= first {
				live -= s.bytes(s.Labels[id])
			}
		}
	}
	return peak + s.ResultBytes()
}

// KeptBytes returns the size of the results of the given steps.
func (s *Schedule) KeptBytes(steps ...int) (bytes float64) {
	for _, i := range steps {
		bytes += s.bytes(s.Labels[len(s.Operands)+i])
	}
	return bytes
}
