package einsum

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Ellipsis stands for "..." among integer labels.
const Ellipsis = -1

// At these limits, a plan takes a few GiB.
const (
	maxOperands = 1 << 20
	maxLabels   = 1 << 22 // counting each time one is written
)

var tooLong = fmt.Sprintf("an expression can have %d operands, and %d labels in all its terms", maxOperands, maxLabels)

// Expr is a valid einsum expression. It is immutable, and independent of sizes. It has
// at most 2^20 operands, and 2^22 labels in all its terms.
type Expr struct {
	inputs  [][]int
	output  []int
	letters bool // whether the labels are code points
	text    string
	pair    *pair // or nil
}

// FromLabels returns the expression with the given integer labels, which are
// Ellipsis or not negative. An empty output gives a scalar.
func FromLabels(inputs [][]int, output []int) (*Expr, error) {
	return fromLabels(inputs, slices.Clone(output), true)
}

// FromLabelsImplicit is like FromLabels. The output is the ellipsis, if any
// input has one, and then the labels that occur once, in increasing order.
func FromLabelsImplicit(inputs [][]int) (*Expr, error) { return fromLabels(inputs, nil, false) }

func fromLabels(inputs [][]int, output []int, explicit bool) (*Expr, error) {
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%w: there are no inputs", ErrExpr)
	}
	labels := len(output)
	for _, term := range inputs {
		labels += len(term)
	}
	if len(inputs) > maxOperands || labels > maxLabels {
		return nil, fmt.Errorf("%w: %s", ErrExpr, tooLong)
	}
	e := &Expr{output: output}
	for i, term := range append(slices.Clip(inputs), output) {
		name := "the output"
		if i < len(inputs) {
			name = "input " + strconv.Itoa(i)
			e.inputs = append(e.inputs, slices.Clone(term))
		}
		if len(term) > 0 && slices.Min(term) < Ellipsis {
			return nil, fmt.Errorf("%w: %s has the negative label %d", ErrExpr, name, slices.Min(term))
		}
		if at := slices.Index(term, Ellipsis); at >= 0 && slices.Contains(term[at+1:], Ellipsis) {
			return nil, fmt.Errorf("%w: %s has two ellipses", ErrExpr, name)
		}
	}
	if i := e.finish(explicit); i >= 0 {
		return nil, fmt.Errorf("%w: output label %d is in no input", ErrExpr, output[i])
	}
	return e, nil
}

// finish supplies an implicit output and the text. It returns the index of an
// output label that is in no input, or -1.
func (e *Expr) finish(explicit bool) int {
	uses := map[int]int{}
	for _, term := range e.inputs {
		for _, label := range term {
			uses[label]++
		}
	}
	if !explicit {
		for label, n := range uses {
			if n == 1 || label == Ellipsis {
				e.output = append(e.output, label)
			}
		}
		slices.Sort(e.output)
	}
	terms := make([]string, len(e.inputs))
	for i, term := range e.inputs {
		terms[i] = e.spell(term)
	}
	e.text = strings.Join(terms, ",") + "->" + e.spell(e.output)
	e.pair = newPair(e.inputs, e.output)
	return slices.IndexFunc(e.output, func(label int) bool { return label != Ellipsis && uses[label] == 0 })
}

// String returns the expression with its output spelt out. Integer labels are
// in brackets, as in "[0 1],[1 2]->[0 2]".
func (e *Expr) String() string { return cmp.Or(e, new(Expr)).text }

// Inputs returns a copy of the labels of each operand, among which may be [Ellipsis].
func (e *Expr) Inputs() (inputs [][]int) {
	for _, term := range cmp.Or(e, new(Expr)).inputs {
		inputs = append(inputs, slices.Clone(term))
	}
	return inputs
}

// Output returns a copy of the labels of the result, even if they were left implicit.
func (e *Expr) Output() []int { return slices.Clone(cmp.Or(e, new(Expr)).output) }

// Letters reports whether the labels are code points, as those from [Parse] are.
func (e *Expr) Letters() bool { return e != nil && e.letters }

func (e *Expr) spell(term []int) string {
	names := make([]string, len(term))
	for i, label := range term {
		names[i] = e.name(label)
	}
	if e.letters {
		return strings.Join(names, "")
	}
	return "[" + strings.Join(names, " ") + "]"
}

func (e *Expr) name(label int) string {
	switch {
	case label == Ellipsis:
		return "..."
	case label < Ellipsis:
		return fmt.Sprintf("(...%d)", label-Ellipsis)
	case e.letters:
		return string(rune(label))
	}
	return strconv.Itoa(label)
}
