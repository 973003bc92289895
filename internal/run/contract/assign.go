package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// An assignment is found with no intermediate kept. A contraction that leaves a few labels open
// gives the best term for each of their values, and so fixes them. The sliced labels are fixed
// first, and then those on an edge in the middle of the plan's tree. That parts the network in
// two, and each is solved alike. With every label summed, any edge of a tree can be its root, so
// these contractions have the plan's own intermediates, or smaller ones.

// Opening holds the numbers of elements that decide it. Tests shrink them.
var Opening = struct {
	Most float64 // in a result with open labels
	Few  float64 // terms of a part whose labels are all left open at once
}{1 << 14, 1 << 8}

// assignSlack is the bytes that an assignment may take beyond the plan's peak and the open results.
const assignSlack = 1 << 20

var errRange = errors.New("the best product is out of range")

// CheckAssignable fails unless one term attains the result.
func (b *Binding) CheckAssignable() error {
	switch {
	case b.Semiring != dotgeneral.MaxPlus && b.Semiring != dotgeneral.MinPlus && b.Semiring != dotgeneral.MaxTimes:
		return fmt.Errorf("%w: an assignment needs the semiring max-plus, min-plus or max-times, not %v", ErrOperand, b.Semiring)
	case b.Empty():
		return fmt.Errorf("%w: label '%s' has size 0, so there is no assignment", ErrOperand, b.Notation.Name(b.Written[slices.Index(b.Sizes, 0)]))
	}
	return nil
}

// Assignment returns a value for each label at which the product of the operands is best.
func (p *Plan) Assignment(ctx context.Context, operands ...*tensor.Tensor) ([]int, error) {
	if err := cmp.Or(p.check(operands), p.CheckAssignable(), p.refusal()); err != nil {
		return nil, err
	}
	a := &assigner{Plan: p, ctx: ctx, operands: operands, semiring: p.Semiring, dtype: p.Result.DType}
	err := a.run()
	if errors.Is(err, errRange) {
		// Products that have overflowed or underflowed all look alike, but their logarithms do not.
		a.semiring, a.dtype = dotgeneral.MaxPlus, tensor.Float64
		if a.operands, err = logarithms(p.Backend, operands); err == nil {
			err = a.run()
		}
	}
	if err != nil {
		return nil, err
	}
	return lists.Map(a.at, func(value int) int { return max(value, 0) }), nil // A label of size 1 is never fixed.
}

type assigner struct {
	*Plan
	ctx      context.Context
	operands []*tensor.Tensor
	semiring dotgeneral.Semiring
	dtype    tensor.DType
	limit    float64 // bytes for the intermediates
	at       Position
}

func (a *assigner) run() error {
	a.at, a.limit = a.NewPosition(), a.need()+assignSlack
	sliced := a.Slicing().Order()
	slices.Reverse(sliced)
	// The plan's own root shares the most work between slices.
	whole := a.branch()
	if err := a.fixAll(whole, sliced, sliced); err != nil {
		return err
	}
	return a.solve(whole)
}

// solve fixes the labels of a part that shares no free one with the rest.
func (a *assigner) solve(part *branch) error {
	part = part.centered()
	free := a.free(part)
	if len(free) == 0 {
		return nil
	}
	wanted := free
	if part.left != nil && a.Elements(free) > Opening.Few {
		wanted = intersection(a.free(part.left), a.free(part.right))
	}
	if err := a.fixAll(part, wanted, nil); err != nil || part.left == nil {
		return err
	}
	if err := a.solve(part.left); err != nil {
		return err
	}
	return a.solve(part.right)
}

// fixAll fixes the wanted labels, a few at a time. All of them are sliced, or none is.
func (a *assigner) fixAll(part *branch, wanted, sliced []int) error {
	for len(wanted) > 0 {
		n := 1
		for n < len(wanted) && a.Elements(wanted[:n+1]) <= Opening.Most {
			n++
		}
		if err := a.fix(part, wanted[:n], sliced); err != nil {
			return err
		}
		wanted, sliced = wanted[n:], sliced[min(n, len(sliced)):]
	}
	return nil
}

// free returns the labels of a part that are not fixed, as a sorted set.
func (a *assigner) free(part *branch) []int {
	return slices.DeleteFunc(Distinct(slices.Concat(lists.At(a.Labels, part.operands(nil))...)), a.at.fixes)
}

// fix gives the open labels their best values. One that is too long alone is taken in stretches.
func (a *assigner) fix(part *branch, open, sliced []int) error {
	size, stretch := a.Sizes[open[0]], int(max(Opening.Most, min(math.Exp2(a.Tree.Log2Size()), 1<<24)))
	var best term
	for start := 0; start < size; start += stretch {
		result, err := a.contract(part, open, sliced, start, min(start+stretch, size))
		if err != nil {
			return err
		}
		found, err := bestOf(result, a.semiring)
		if err := cmp.Or(err, result.Free()); err != nil {
			return err
		}
		if found.index += start; start == 0 || found.beats(best, a.semiring) {
			best = found
		}
	}
	if a.semiring == dotgeneral.MaxTimes && !isNormal(best.float, a.dtype) {
		return errRange
	}
	for _, label := range open {
		a.at[label], best.index = best.index%a.Sizes[label], best.index/a.Sizes[label]
	}
	return nil
}

// contract returns the best product of a part for each value of the open labels, of which the
// first runs from start to end.
func (a *assigner) contract(part *branch, open, sliced []int, start, end int) (*tensor.Tensor, error) {
	b, numbers := &Binding{Notation: a.Notation, Semiring: a.semiring}, map[int]int{}
	number := func(label int) int {
		if _, seen := numbers[label]; !seen {
			numbers[label], b.Sizes, b.Written = len(b.Sizes), append(b.Sizes, a.Sizes[label]), append(b.Written, a.Written[label])
		}
		return numbers[label]
	}
	b.Output = lists.Map(open, number)
	b.Sizes[0] = end - start
	b.Result = tensor.Spec{DType: a.dtype, Shape: b.Shape(b.Output)}
	var tensors []*tensor.Tensor
	for _, i := range part.operands(nil) {
		t, labels := a.at.Part(a.operands[i], a.Operands[i])
		if axis := slices.Index(labels, open[0]); axis >= 0 {
			t, _ = t.Slice(axis, start, end, 1) // which is in range
		}
		tensors, b.Specs, b.Operands = append(tensors, t), append(b.Specs, t.Spec()), append(b.Operands, lists.Map(labels, number))
	}
	if end-start == 1 {
		b = b.Without([]int{0})
	}
	path, err := part.path()
	if err != nil {
		return nil, err
	}
	p, err := Choose(a.ctx, b, Options{Path: path, Sliced: lists.At(a.Written, sliced), MaxMemory: a.limit + 3*b.ResultBytes(), Backend: a.Backend})
	if err != nil {
		return nil, err
	}
	return p.Run(a.ctx, tensors...)
}

// branch is an operand, or the contraction of two branches.
type branch struct {
	left, right     *branch
	operand, leaves int
}

// join returns the contraction of x, which may be nil, and y.
func join(x, y *branch) *branch {
	if x == nil {
		return y
	}
	return &branch{left: x, right: y, leaves: x.leaves + y.leaves}
}

// branch returns the tree of all the steps.
func (s *Schedule) branch() *branch {
	all := make([]*branch, len(s.Labels))
	for i := range s.Operands {
		all[i] = &branch{operand: i, leaves: 1}
	}
	for i, st := range s.Steps {
		for _, id := range st.Inputs {
			all[len(s.Operands)+i] = join(all[len(s.Operands)+i], all[id])
		}
	}
	return all[len(all)-1]
}

// centered returns the same tree, with its root on an edge that has a quarter of the operands or more on each side.
func (b *branch) centered() *branch {
	var rest *branch
	for half := b.leaves / 2; b.left != nil && b.leaves > half; {
		large, small := b.left, b.right
		if large.leaves < small.leaves {
			large, small = small, large
		}
		b, rest = large, join(rest, small)
	}
	return join(rest, b)
}

// operands appends those of b, from left to right.
func (b *branch) operands(list []int) []int {
	if b.left == nil {
		return append(list, b.operand)
	}
	return b.right.operands(b.left.operands(list))
}

// path returns the steps of b, for its operands from left to right.
func (b *branch) path() (pathopt.Path, error) {
	if b.left == nil {
		return pathopt.Path{}, nil
	}
	var steps [][]int
	var leaves int
	var visit func(*branch) int
	visit = func(x *branch) (id int) {
		if x.left == nil {
			leaves++
			return leaves - 1
		}
		step := []int{visit(x.left), visit(x.right)}
		steps = append(steps, step)
		return b.leaves + len(steps) - 1
	}
	visit(b)
	return pathopt.FromSSA(steps)
}
