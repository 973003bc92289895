package contract

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
)

// view is a tensor as a step sees it.
type view struct {
	array   lower.Array
	labels  []int // a sorted set
	strides []int // for each of labels
}

// newView folds the axes that share a label into one, which is their diagonal.
func newView(a lower.Array, axes []int) view {
	v := view{array: a, labels: Distinct(axes)}
	v.strides = make([]int, len(v.labels))
	for axis, label := range axes {
		if i, found := slices.BinarySearch(v.labels, label); found {
			v.strides[i] += a.Strides[axis]
		}
	}
	return v
}

func (v view) stride(label int) int {
	if i, found := slices.BinarySearch(v.labels, label); found {
		return v.strides[i]
	}
	return 0
}

// order returns the labels, fastest first.
func (v view) order() []int {
	return slices.SortedStableFunc(slices.Values(v.labels), func(a, b int) int { return cmp.Compare(ints.Abs(v.stride(a)), ints.Abs(v.stride(b))) })
}

// layout is a schedule with a place for each tensor.
type layout struct {
	*Schedule
	views []view
}

func (l *layout) view(id int) view { return l.views[id] }

// LayOut places the intermediates, and clears what no step will write of dst.
func (s *Schedule) LayOut(b *lower.Builder, dst lower.Array, operands []lower.Array) *layout {
	result := newView(dst, s.Output)
	// An empty sum is zero, and so is all but the diagonal of an embedded one.
	if s.Empty() || s.bytes(result.labels) < s.ResultBytes() {
		b.ZeroIn(s.Semiring, dst)
	}
	views := make([]view, len(operands), len(s.Labels)+1)
	operandOrders := make([][]int, len(operands))
	for i, a := range operands {
		views[i] = newView(a, s.Operands[i])
		operandOrders[i] = views[i].order()
	}
	orders := newAxisOrders(s, operandOrders, result.order())
	for i := 0; i < len(s.Steps)-1 && b.Err() == nil; i++ {
		b.Fail(b.Context.Err())
		views = append(views, s.intermediate(b, orders.next(i)))
	}
	return &layout{s, append(views, result)}
}

// intermediate returns a new tensor with the given labels, fastest first.
func (s *Schedule) intermediate(b *lower.Builder, order []int) view {
	return newView(b.New(s.Result.DType, s.Shape(order)), order)
}

// lowerSteps adds the steps one by one, and calls done with the result of each.
func (s *Schedule) lowerSteps(b *lower.Builder, dst lower.Array, operands []lower.Array, done func(id int, result lower.Array)) {
	l := s.LayOut(b, dst, operands)
	for i := 0; i < len(s.Steps) && b.Err() == nil; i++ {
		s.lowerStep(b, i, l.view)
		done(len(operands)+i, l.views[len(operands)+i].array)
	}
}

// lowerStep adds step i on the tensors that viewOf gives.
func (s *Schedule) lowerStep(b *lower.Builder, i int, viewOf func(id int) view) {
	if b.Fail(b.Context.Err()); b.Err() != nil {
		return
	}
	inputs := s.Steps[i].Inputs
	if to, x := viewOf(len(s.Operands)+i), viewOf(inputs[0]); s.widens(inputs[0]) {
		s.widen(b, to, x)
	} else if len(inputs) == 1 {
		b.Sum(s.problem(i, to, x, view{}), to.array, x.array)
	} else {
		y := viewOf(inputs[1])
		b.Dot(s.problem(i, to, x, y), to.array, x.array, y.array)
	}
}

func (s *Schedule) problem(step int, dst, a, b view) dotgeneral.Problem {
	p := s.kind()
	if s.update != nil && step == len(s.Steps)-1 {
		p = s.update.of(p)
	}
	for _, label := range Distinct(slices.Concat(a.labels, b.labels)) {
		x := dotgeneral.Axis{Size: s.Sizes[label], A: a.stride(label), B: b.stride(label), C: dst.stride(label)}
		if Has(dst.labels, label) {
			p.Kept = append(p.Kept, x)
		} else {
			p.Summed = append(p.Summed, x)
		}
	}
	return p
}
