package contract

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
)

// Slicing is a contraction cut into slices that all have the same steps.
//
// A slice fixes a value for each of Labels. Its operands are the whole ones cut
// down to that position on the labels' axes, which stay, with size 1. The steps
// of One contract those into a tensor of One.Result, which has the rank of the
// whole result, and size 1 on the labels' output axes. The whole result is zero,
// plus each slice's result added at its position on those axes.
type Slicing struct {
	One *Schedule
	// Labels has the summed labels first. Within each kind, those on which less
	// work depends come first, so the first should vary fastest.
	Labels []SlicedLabel
}

// SlicedLabel is a label that each slice fixes.
type SlicedLabel struct {
	Label, Size int
	Operands    []OperandAxis // several of one operand on a diagonal; none that broadcasts
	Output      []int         // none if the label is summed; several if it embeds a diagonal
}

// OperandAxis is an axis of an operand.
type OperandAxis struct{ Operand, Axis int }

func newSlicing(b *Binding, tree *pathopt.Tree) (*Slicing, error) {
	sliced := tree.Sliced()
	one := b.Without(sliced)
	net := one.Network()
	tree, err := pathopt.NewTree(net, tree.Path())
	if err != nil {
		return nil, err
	}
	s := &Slicing{One: newSchedule(one, net, tree), Labels: make([]SlicedLabel, len(sliced))}
	for i, labels := range b.Operands {
		for axis, label := range labels {
			if k, found := slices.BinarySearch(sliced, label); found {
				s.Labels[k].Operands = append(s.Labels[k].Operands, OperandAxis{i, axis})
			}
		}
	}
	for axis, label := range b.Output {
		if k, found := slices.BinarySearch(sliced, label); found {
			s.Labels[k].Output = append(s.Labels[k].Output, axis)
		}
	}
	work := map[int]float64{}
	for k, label := range sliced {
		s.Labels[k].Label, s.Labels[k].Size = label, b.Sizes[label]
		for i, level := range s.One.Levels(s.Labels[k : k+1])[len(b.Operands):] {
			if level == 0 {
				work[label] += s.One.work(i)
			}
		}
	}
	slices.SortStableFunc(s.Labels, func(x, y SlicedLabel) int {
		return cmp.Or(min(len(x.Output), 1)-min(len(y.Output), 1), cmp.Compare(work[x.Label], work[y.Label]))
	})
	return s, nil
}

// Levels returns, for each tensor, the index of the first of labels that it
// depends on, or len(labels).
func (s *Schedule) Levels(labels []SlicedLabel) []int {
	levels := slices.Repeat([]int{len(labels)}, len(s.Labels))
	for k, l := range slices.Backward(labels) {
		for _, at := range l.Operands {
			levels[at.Operand] = k
		}
	}
	for i, st := range s.Steps {
		id := len(s.Operands) + i
		for _, input := range st.Inputs {
			levels[id] = min(levels[id], levels[input])
		}
	}
	return levels
}

// Combinations returns how many combinations of values labels have.
func Combinations(labels []SlicedLabel) float64 {
	n := 1.0
	for _, l := range labels {
		n *= float64(l.Size)
	}
	return n
}

// Order returns the sliced labels, fastest first.
func (s *Slicing) Order() []int {
	return lists.Map(s.Labels, func(l SlicedLabel) int { return l.Label })
}
