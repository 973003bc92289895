// Package contract plans and runs a contraction whose labels and sizes are known: it orders the
// steps, cuts the work into slices that fit in memory, lowers them to kernels and adds them up.
// It knows no graph and no grammar.
package contract

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Package einsum exports and describes all these errors but the last two.
var (
	ErrExpr      = errors.New("einsum: invalid expression")
	ErrOperand   = errors.New("einsum: invalid operands")
	ErrSavedPlan = errors.New("einsum: unusable saved plan")
	ErrTooSlow   = errors.New("einsum: the contraction would take too long")
	// ErrState is for a stored sum or sweep that has the right checksum, and yet makes no sense.
	ErrState  = errors.New("its parts do not fit together")
	errNoPlan = errors.New("einsum: a Plan must come from NewPlan")
)

// Notation writes an expression and its labels as the user did.
type Notation interface {
	fmt.Stringer
	Name(label int) string
	Spell(term []int) string
}

// Unit marks an axis of size 1, which takes no part in a contraction.
const Unit = -1

// Binding is an expression applied to operands of known shapes. Its labels are
// numbered from 0, and every axis under an ellipsis has one.
type Binding struct {
	Operands [][]int // the label on each axis, or unit
	Output   []int
	Sizes    []int
	Written  []int         // each label as the expression has it
	Specs    []tensor.Spec // of the operands
	Result   tensor.Spec
	Notation Notation
	Semiring dotgeneral.Semiring
	rates    pathopt.Rates // of the back end, once there is a plan
}

// Network returns the contraction as the optimizers see it.
func (b *Binding) Network() *pathopt.Network {
	return &pathopt.Network{Inputs: lists.Map(b.Operands, Distinct), Output: Distinct(b.Output), Sizes: b.Sizes, Rates: b.rates}
}

// kind returns what all steps have in common, as a problem with no axes.
func (b *Binding) kind() dotgeneral.Problem { return dotgeneral.Problem{Semiring: b.Semiring} }

// Empty reports whether there is nothing to add up, so that any result is zero.
func (b *Binding) Empty() bool { return slices.Contains(b.Sizes, 0) }

// Elements returns the product of the sizes of labels.
func (b *Binding) Elements(labels []int) float64 {
	n := 1.0
	for _, label := range labels {
		n *= float64(b.Sizes[label])
	}
	return n
}

// Shape returns the sizes of labels.
func (b *Binding) Shape(labels []int) []int { return lists.At(b.Sizes, labels) }

// Distinct returns the labels on a tensor's axes as a sorted set.
func Distinct(axes []int) []int {
	labels := WithoutUnits(axes)
	slices.Sort(labels)
	return slices.Compact(labels)
}

// Plural returns "1 slice", "2 slices" and so on.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (b *Binding) bytes(labels []int) float64 {
	return b.Elements(labels) * float64(b.Result.DType.Size())
}

// ResultBytes counts a repeated output label once for each of its axes.
func (b *Binding) ResultBytes() float64 {
	return hostmem.Bytes(b.Result.Shape, b.Result.DType.Size())
}

// Has reports whether a sorted set has a label.
func Has(set []int, label int) bool {
	_, found := slices.BinarySearch(set, label)
	return found
}

// Without returns the binding in which a sorted set of labels have size 1.
func (b *Binding) Without(labels []int) *Binding {
	drop := func(axes []int) []int {
		axes = slices.Clone(axes)
		for i, label := range axes {
			if Has(labels, label) {
				axes[i] = Unit
			}
		}
		return axes
	}
	one := *b
	one.Operands, one.Output, one.Sizes, one.Result.Shape = lists.Map(b.Operands, drop), drop(b.Output), slices.Clone(b.Sizes), slices.Clone(b.Result.Shape)
	for _, label := range labels {
		one.Sizes[label] = 1
	}
	for axis, label := range one.Output {
		if label == Unit {
			one.Result.Shape[axis] = 1
		}
	}
	return &one
}

// AxesOf returns the labels on an operand's axes, or past the last on the result's.
func (b *Binding) AxesOf(operand int) []int {
	if operand < len(b.Operands) {
		return b.Operands[operand]
	}
	return b.Output
}

// WithoutUnits returns a copy of axes without those of size 1.
func WithoutUnits(axes []int) []int {
	return slices.DeleteFunc(slices.Clone(axes), func(label int) bool { return label == Unit })
}

// FirstOfEach returns the labels on a tensor's axes, in the order in which they first occur.
func FirstOfEach(axes []int) []int {
	labels := make([]int, 0, len(axes))
	for _, label := range axes {
		if label != Unit && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels
}

// ShapeOf returns the shape of an operand, or past the last that of the result.
func (b *Binding) ShapeOf(operand int) []int {
	if operand < len(b.Specs) {
		return b.Specs[operand].Shape
	}
	return b.Result.Shape
}
