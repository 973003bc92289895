package einsum

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// unit marks an axis of size 1, which takes no part in a contraction.
const unit = -1

// binding is an expression applied to operands of known shapes. Its labels are
// numbered from 0, and every axis under an ellipsis has one.
type binding struct {
	operands [][]int // the label on each axis, or unit
	output   []int
	sizes    []int
	written  []int // each label as the expression has it
	result   tensor.Spec
}

// place is where a label was seen with a size.
type place struct{ operand, axis, size int }

// Network checks operands against e, and returns what [NewPlan] would give its optimizer.
// That has no axes of size 1, and numbers its labels from 0; labels has e's for each.
func (e *Expr) Network(operands []tensor.Spec) (net *pathopt.Network, labels []int, err error) {
	b, err := e.bind(operands)
	if err != nil {
		return nil, nil, err
	}
	return b.network(), b.written, nil
}

// Expand returns the label on each axis of the operands and of the result. The last axis under an
// ellipsis has Ellipsis-1, the one before it Ellipsis-2, and so on. Only the operands' ranks matter.
func (e *Expr) Expand(operands []tensor.Spec) (inputs [][]int, output []int, err error) {
	fits, widest := e != nil && len(operands) == len(e.inputs), 0
	for i := 0; fits && i < len(operands); i++ {
		hidden := e.hidden(i, len(operands[i].Shape))
		inputs, fits, widest = append(inputs, expand(e.inputs[i], max(hidden, 0))), hidden >= 0, max(widest, hidden)
	}
	if !fits {
		_, err = e.bind(operands) // which names the fault
		return nil, nil, err
	}
	return inputs, expand(e.output, widest), nil
}

func (e *Expr) bind(operands []tensor.Spec) (*binding, error) {
	if e == nil || len(e.inputs) == 0 {
		return nil, fmt.Errorf("%w: it must come from Parse or FromLabels", ErrExpr)
	}
	if len(operands) != len(e.inputs) {
		return nil, fmt.Errorf("%w: the expression has %s, for %s%s",
			ErrOperand, count(len(e.inputs), "input"), count(len(operands), "operand"), lookalikeHint(e.text))
	}
	var (
		b        = &binding{operands: make([][]int, len(operands)), result: tensor.Spec{DType: operands[0].DType}}
		ids      = map[int]int{}
		sized    []place // where each label got its size
		latest   []place // where it was last seen
		widest   int     // the most axes under an ellipsis
		widestIn int
	)
	for i, op := range operands {
		hidden, err := e.checkOperand(i, op)
		if err != nil {
			return nil, err
		}
		if hidden > widest {
			widest, widestIn = hidden, i
		}
		if b.result.DType = tensor.Promote(b.result.DType, op.DType); b.result.DType == 0 {
			return nil, fmt.Errorf("%w: operand 0 has dtype %v, which does not mix with the %v of operand %d", ErrOperand, operands[0].DType, op.DType, i)
		}
		b.operands[i] = expand(e.inputs[i], hidden)
		for axis, label := range b.operands[i] {
			here := place{i, axis, op.Shape[axis]}
			id, seen := ids[label]
			if !seen {
				id = len(ids)
				ids[label] = id
				b.written, sized, latest = append(b.written, label), append(sized, here), append(latest, here)
			}
			// Size 1 broadcasts between operands, but not along a diagonal.
			switch {
			case latest[id].operand == i && latest[id].size != here.size:
				return nil, e.sizeError(label, latest[id], here)
			case sized[id].size == 1:
				sized[id] = here
			case here.size != 1 && here.size != sized[id].size:
				return nil, e.sizeError(label, sized[id], here)
			}
			latest[id] = here
			if b.operands[i][axis] = id; here.size == 1 {
				b.operands[i][axis] = unit
			}
		}
	}
	if widest > 0 && !slices.Contains(e.output, Ellipsis) {
		return nil, fmt.Errorf(`%w: "..." stands for %s of operand %d, so the output needs "..." too`, ErrOperand, axes(widest), widestIn)
	}
	for _, at := range sized {
		b.sizes = append(b.sizes, at.size)
	}
	for _, label := range expand(e.output, widest) {
		id := ids[label]
		b.result.Shape = append(b.result.Shape, b.sizes[id])
		if b.sizes[id] == 1 {
			id = unit
		}
		b.output = append(b.output, id)
	}
	// Any other result that is too large is refused for its memory, when run.
	if _, err := strided.Count(b.result.Shape, b.result.DType.Size()); err != nil && slices.Contains(b.result.Shape, 0) {
		return nil, fmt.Errorf("%w: the result: %w", ErrOperand, err)
	}
	return b, nil
}

// checkOperand returns how many axes of operand i are under its ellipsis.
func (e *Expr) checkOperand(i int, op tensor.Spec) (hidden int, err error) {
	if !op.DType.Valid() {
		return 0, fmt.Errorf("%w: operand %d is nil or has no dtype", ErrOperand, i)
	}
	if _, err := strided.Count(op.Shape, op.DType.Size()); err != nil {
		return 0, fmt.Errorf("%w: operand %d: %w", ErrOperand, i, err)
	}
	if hidden = e.hidden(i, len(op.Shape)); hidden >= 0 {
		return hidden, nil
	}
	term := e.inputs[i]
	named := len(expand(term, 0))
	text := e.spell(term)
	return 0, fmt.Errorf("%w: operand %d has %s, but its term %q has %s%s",
		ErrOperand, i, axes(len(op.Shape)), text, count(named, "label"), lookalikeHint(text))
}

// hidden returns how many axes are under the ellipsis of input i if its operand has
// the given rank, or a negative number if the rank does not fit.
func (e *Expr) hidden(i, rank int) int {
	switch term := e.inputs[i]; {
	case slices.Contains(term, Ellipsis):
		return rank - len(term) + 1
	case rank == len(term):
		return 0
	}
	return -1
}

// lookalikeHint points out what word processors and web pages put in place of ASCII.
func lookalikeHint(text string) string {
	if at := strings.IndexAny(text, "→…，\u00a0\u200b\ufeff"); at >= 0 {
		return fmt.Sprintf(" (%#U is a label, like every character outside ASCII)", []rune(text[at:])[0])
	}
	return ""
}

// expand replaces an ellipsis with n labels. They are below Ellipsis and count
// from the last axis, so that ellipses of different lengths line up on the right.
func expand(term []int, n int) []int {
	labels := make([]int, 0, len(term)+n)
	for _, label := range term {
		if label != Ellipsis {
			labels = append(labels, label)
			continue
		}
		for i := n; i > 0; i-- {
			labels = append(labels, Ellipsis-i)
		}
	}
	return labels
}

func (e *Expr) sizeError(label int, first, second place) error {
	return &SizeError{
		Label:    e.name(max(label, Ellipsis)),
		Operands: [2]int{first.operand, second.operand},
		Axes:     [2]int{first.axis, second.axis},
		Sizes:    [2]int{first.size, second.size},
	}
}

// network returns the contraction as the optimizers see it.
func (b *binding) network() *pathopt.Network {
	net := &pathopt.Network{Output: distinct(b.output), Sizes: b.sizes}
	for _, labels := range b.operands {
		net.Inputs = append(net.Inputs, distinct(labels))
	}
	return net
}

// empty reports whether there is nothing to add up, so that any result is zero.
func (b *binding) empty() bool { return slices.Contains(b.sizes, 0) }

// elements returns the product of the sizes of labels.
func (b *binding) elements(labels []int) float64 {
	n := 1.0
	for _, label := range labels {
		n *= float64(b.sizes[label])
	}
	return n
}

// shape returns the sizes of labels.
func (b *binding) shape(labels []int) []int {
	shape := make([]int, len(labels))
	for i, label := range labels {
		shape[i] = b.sizes[label]
	}
	return shape
}

// distinct returns the labels on a tensor's axes as a sorted set.
func distinct(axes []int) []int {
	labels := withoutUnits(axes)
	slices.Sort(labels)
	return slices.Compact(labels)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func axes(n int) string {
	if n == 1 {
		return "1 axis"
	}
	return fmt.Sprintf("%d axes", n)
}
