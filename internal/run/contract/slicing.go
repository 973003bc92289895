package contract

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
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
				work[label] += s.One.weight(i)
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

// weight decides how slices are numbered and grouped. It predicts no time: checkpoints and shards
// depend on that numbering, so it is part of their format, and must not follow any back end's rates.
func (s *Schedule) weight(i int) float64 {
	return 1500 + cmp.Or(weights[s.Result.DType], 10)*s.Steps[i].cost + 2*float64(s.Result.DType.Size())*s.moved(i)
}

var weights = map[tensor.DType]float64{tensor.Float32: 0.5, tensor.Float64: 1, tensor.Complex64: 2, tensor.Complex128: 4}

// FreeInUnit returns how many of the fastest labels vary within a unit of a job's gradients.
// Larger units
// share more work between their slices, and smaller ones are lost and shared out better.
func (s *Slicing) FreeInUnit() int {
	var weight float64
	for i := range s.One.Steps {
		weight += s.One.weight(i) / 25e9
	}
	for k, label := range s.Labels {
		weight *= float64(label.Size)
		if units := Combinations(s.Labels[k+1:]); (weight > 0.05 || units < 64) && (weight > 5 || units < 1<<14) {
			return k
		}
	}
	return len(s.Labels)
}

// Position has the value of each sliced label, and unfixed for the others. Nil fixes none.
type Position []int

const unfixed = -1

// NewPosition returns the position that fixes no label.
func (b *Binding) NewPosition() Position { return slices.Repeat(Position{unfixed}, len(b.Sizes)) }

// Seek moves to slice n of the given labels, and returns the number of them up to the
// slowest that has changed.
func (at Position) Seek(labels []SlicedLabel, n int) (changed int) {
	for k, l := range labels {
		if at[l.Label] != n%l.Size {
			at[l.Label], changed = n%l.Size, k+1
		}
		n /= l.Size
	}
	return changed
}

func (at Position) fixes(label int) bool { return at != nil && at[label] != unfixed }

// Cut returns the view of t, whose axes have the given labels, with size 1 on those that are fixed.
func (at Position) Cut(t *tensor.Tensor, axes []int) *tensor.Tensor {
	for axis, label := range axes {
		if label != Unit && at.fixes(label) {
			t, _ = t.Slice(axis, at[label], at[label]+1, 1) // which is in range
		}
	}
	return t
}

// keepsWhole reports whether axes have distinct labels, none of which is fixed.
func (at Position) keepsWhole(axes []int) bool {
	for axis, label := range axes {
		if label == Unit || at.fixes(label) || slices.Contains(axes[:axis], label) {
			return false
		}
	}
	return true
}

// Part returns the view of t, whose axes have the given labels, at a position. It has one
// axis for each label that is not fixed.
func (at Position) Part(t *tensor.Tensor, axes []int) (_ *tensor.Tensor, labels []int) {
	if at.keepsWhole(axes) {
		return t, axes
	}
	var offset int
	labels, shape, strides := make([]int, 0, len(axes)), make([]int, 0, len(axes)), make([]int, 0, len(axes))
	for axis, label := range axes {
		stride := array(t).Strides()[axis]
		switch seen := slices.Index(labels, label); {
		case label == Unit:
		case at.fixes(label):
			offset += at[label] * stride
		case seen >= 0:
			strides[seen] += stride
		default:
			labels, shape, strides = append(labels, label), append(shape, array(t).Shape()[axis]), append(strides, stride)
		}
	}
	return (*tensor.Tensor)(array(t).At(offset*t.DType().Size(), array(t).DType(), shape, strides)), labels
}
