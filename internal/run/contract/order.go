package contract

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
)

// A kernel vectorizes along labels that lead in both its larger operand and its
// result, and that play one role in the step. Any other layout costs a pass
// through a buffer. So an intermediate leads with labels that have one role in
// the step that writes it and one in the step that reads it, and among those
// prefers the longest-lived, which will serve the later steps too.

// role is what a step does with a label.
type role int

const (
	free    role = iota // kept, and on the operand in question only
	batch               // kept, and on both operands
	foreign             // kept, and on the other operand only
	summed
	numRoles
)

// longRun is a number of elements that fills a kernel's vectors well.
const longRun = 32

// AxisOrders chooses the order of the axes of a schedule's intermediates.
type AxisOrders struct {
	*Schedule
	Order  [][]int // the labels of each tensor so far, fastest first
	Reader []int   // the step that reads each tensor
	life   []int   // for each label, a number that is greater the longer it lives
}

// newAxisOrders takes the orders of the operands and of the result.
func newAxisOrders(s *Schedule, operands [][]int, result []int) *AxisOrders {
	o := &AxisOrders{Schedule: s, Order: operands, Reader: make([]int, len(s.Labels)), life: make([]int, len(s.Sizes))}
	for i, st := range s.Steps {
		for _, id := range st.Inputs {
			o.Reader[id] = i
			for _, label := range s.Labels[id] {
				o.life[label] = i
			}
		}
	}
	for i, label := range result {
		o.life[label] = len(s.Steps) + len(result) - i
	}
	return o
}

// roles returns the role of each label in step i, seen from its input id.
func (o *AxisOrders) roles(i, id int) func(label int) role {
	var other []int
	for _, input := range o.Steps[i].Inputs {
		if input != id {
			other = o.Labels[input]
		}
	}
	own, result := o.Labels[id], o.Labels[len(o.Operands)+i]
	// With next to no foreign labels there is no matrix product to speak of, and
	// a small other operand is simply repeated along the free labels.
	elementwise := o.Elements(result) <= 4*o.Elements(intersection(own, result)) && 8*o.Elements(other) <= o.Elements(own)
	return func(label int) role {
		switch {
		case !Has(result, label):
			return summed
		case !Has(own, label):
			return foreign
		case Has(other, label) && !elementwise:
			return batch
		}
		return free
	}
}

// next returns the order for the result of step i, which is not the last.
// Steps must be taken in turn.
func (o *AxisOrders) next(i int) []int {
	id := len(o.Operands) + i
	inputs := slices.Clone(o.Steps[i].Inputs)
	slices.SortStableFunc(inputs, func(a, b int) int { return cmp.Compare(o.Elements(o.Labels[b]), o.Elements(o.Labels[a])) })
	larger := inputs[0]
	writing, reading := o.roles(i, larger), o.roles(o.Reader[id], id)
	class := func(label int) [2]role { return [2]role{writing(label), reading(label)} }

	// The labels of the result, in the order in which the inputs have them.
	var labels []int
	for _, input := range inputs {
		for _, label := range o.Order[input] {
			if Has(o.Labels[id], label) && (input == larger || !Has(o.Labels[larger], label)) {
				labels = append(labels, label)
			}
		}
	}
	// What leads the larger input goes on leading, if that is worth more than
	// sparing the next step a transposition.
	kept := 0
	for kept < min(len(labels), len(o.Order[larger])) && labels[kept] == o.Order[larger][kept] && class(labels[kept]) == class(labels[0]) {
		kept++
	}
	if o.Elements(labels[:kept]) < longRun || reading(labels[0]) == summed && o.Elements(o.Labels[larger]) < o.Elements(labels) {
		kept = 0
	}
	var lead [2]role
	if kept > 0 {
		lead = class(labels[0])
	} else {
		lead = o.bestClass(labels, class)
	}
	distance := func(label int) int {
		switch c := class(label); {
		case c == lead:
			return 0
		case c[0] == lead[0]:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(labels[kept:], func(a, b int) int { return cmp.Or(distance(a)-distance(b), o.life[b]-o.life[a]) })
	o.Order = append(o.Order, labels)
	return labels
}

// bestClass returns the pair of roles whose labels make the best lead.
func (o *AxisOrders) bestClass(labels []int, class func(int) [2]role) (best [2]role) {
	var runs [numRoles][numRoles]float64
	for _, label := range labels {
		c := class(label)
		runs[c[0]][c[1]] = max(runs[c[0]][c[1]], 1) * float64(o.Sizes[label])
	}
	var top float64
	for writing := range numRoles {
		for reading := range numRoles {
			score := min(runs[writing][reading], 8*longRun)
			if reading == summed {
				score = min(score/2, longRun/2)
			}
			if score > top {
				best, top = [2]role{writing, reading}, score
			}
		}
	}
	return best
}

func intersection(a, b []int) []int {
	return slices.DeleteFunc(slices.Clone(a), func(label int) bool { return !Has(b, label) })
}

// Orders returns the axis orders of all tensors, for column-major operands and result.
func (s *Schedule) Orders() *AxisOrders {
	o := newAxisOrders(s, lists.Map(s.Operands, FirstOfEach), FirstOfEach(s.Output))
	for i := range len(s.Steps) - 1 {
		o.next(i)
	}
	o.Order = append(o.Order, FirstOfEach(s.Output))
	return o
}
