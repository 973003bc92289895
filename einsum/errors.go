package einsum

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/job"
)

var (
	// ErrExpr matches the errors for an expression that is wrong whatever its operands.
	ErrExpr = contract.ErrExpr
	// ErrOperand matches the errors for operands that do not fit an expression or a plan.
	ErrOperand = contract.ErrOperand
	// ErrSavedPlan matches the errors for a saved plan that is damaged, of an unknown
	// version, or made for another network.
	ErrSavedPlan = contract.ErrSavedPlan
	// ErrJobFile matches the errors for a checkpoint or a shard that is damaged, of an
	// unknown version or from another job, and for shards that are missing or repeated.
	ErrJobFile = job.ErrFile
	// ErrTooSlow matches the refusal to start a contraction that would take over a year.
	ErrTooSlow = contract.ErrTooSlow
)

// SyntaxError is a fault in the text of an expression. It matches [ErrExpr].
type SyntaxError struct {
	Expr   string
	Offset int // of the fault, in bytes
	Msg    string
}

// Error gives the message, and on two more lines the text around the fault with
// a mark under it.
func (e *SyntaxError) Error() string {
	const context = 36 // characters shown on each side
	at := min(max(e.Offset, 0), len(e.Expr))
	before, after := []rune(e.Expr[:at]), []rune(e.Expr[at:])
	column := len(before) + 1
	if len(before) > context {
		before = append([]rune("[…]"), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], []rune("[…]")...)
	}
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(before)+string(after))
	margin := 1
	for _, r := range before {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			margin++
		}
		margin++
	}
	return fmt.Sprintf("%v: at character %d, %s\n    %s\n    %*s", ErrExpr, column, e.Msg, line, margin, "^")
}

// Unwrap returns [ErrExpr].
func (e *SyntaxError) Unwrap() error { return ErrExpr }

// SizeError reports a label with two sizes. It matches [ErrOperand].
type SizeError struct {
	Label string // or "..." for an axis under the ellipsis
	// The label is on axis Axes[i] of operand Operands[i], counting from 0,
	// where it has size Sizes[i].
	Operands, Axes, Sizes [2]int
}

// Error names the label, both operands and both sizes.
func (e *SizeError) Error() string {
	return fmt.Sprintf("%v: label '%s' has size %d in operand %d (axis %d) but size %d in operand %d (axis %d)",
		ErrOperand, e.Label, e.Sizes[0], e.Operands[0], e.Axes[0], e.Sizes[1], e.Operands[1], e.Axes[1])
}

// Unwrap returns [ErrOperand].
func (e *SizeError) Unwrap() error { return ErrOperand }
