package einsum

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// place is where a label was seen with a size.
type place struct{ operand, axis, size int }

// Network checks operands against e, and returns what [NewPlan] would give its optimizer.
// That has no axes of size 1, and numbers its labels from 0; labels has e's for each.
func (e *Expr) Network(operands []tensor.Spec) (net *pathopt.Network, labels []int, err error) {
	b, err := e.bind(operands)
	if err != nil {
		return nil, nil, err
	}
	return b.Network(), b.Written, nil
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

func (e *Expr) bind(operands []tensor.Spec) (*contract.Binding, error) {
	if e == nil || len(e.inputs) == 0 {
		return nil, fmt.Errorf("%w: it must come from Parse or FromLabels", ErrExpr)
	}
	if len(operands) != len(e.inputs) {
		return nil, fmt.Errorf("%w: the expression has %s, for %s%s",
			ErrOperand, contract.Plural(len(e.inputs), "input"), contract.Plural(len(operands), "operand"), lookalikeHint(e.text))
	}
	var (
		b        = &contract.Binding{Operands: make([][]int, len(operands)), Specs: operands, Result: tensor.Spec{DType: operands[0].DType}, Notation: notation{e}}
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
		if b.Result.DType = tensor.Promote(b.Result.DType, op.DType); b.Result.DType == 0 {
			return nil, fmt.Errorf("%w: operand 0 has dtype %v, which does not mix with the %v of operand %d", ErrOperand, operands[0].DType, op.DType, i)
		}
		b.Operands[i] = expand(e.inputs[i], hidden)
		for axis, label := range b.Operands[i] {
			here := place{i, axis, op.Shape[axis]}
			id, seen := ids[label]
			if !seen {
				id = len(ids)
				ids[label] = id
				b.Written, sized, latest = append(b.Written, label), append(sized, here), append(latest, here)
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
			if b.Operands[i][axis] = id; here.size == 1 {
				b.Operands[i][axis] = contract.Unit
			}
		}
	}
	if widest > 0 && !slices.Contains(e.output, Ellipsis) {
		return nil, fmt.Errorf(`%w: "..." stands for %s of operand %d, so the output needs "..." too`, ErrOperand, axes(widest), widestIn)
	}
	for _, at := range sized {
		b.Sizes = append(b.Sizes, at.size)
	}
	for _, label := range expand(e.output, widest) {
		id := ids[label]
		b.Result.Shape = append(b.Result.Shape, b.Sizes[id])
		if b.Sizes[id] == 1 {
			id = contract.Unit
		}
		b.Output = append(b.Output, id)
	}
	// Any other result that is too large is refused for its memory, when run.
	if _, err := strided.Count(b.Result.Shape, b.Result.DType.Size()); err != nil && slices.Contains(b.Result.Shape, 0) {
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
		ErrOperand, i, axes(len(op.Shape)), text, contract.Plural(named, "label"), lookalikeHint(text))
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

func axes(n int) string {
	if n == 1 {
		return "1 axis"
	}
	return fmt.Sprintf("%d axes", n)
}

// notation is an Expr as a contract.Notation.
type notation struct{ *Expr }

func (n notation) Name(label int) string   { return n.name(label) }
func (n notation) Spell(term []int) string { return n.spell(term) }
