// Package table reads and writes vectors and matrices as text, in the forms of
// numpy.savetxt, pandas and spreadsheets.
//
// What can be read in two ways is refused, with the flag that settles it. Whatever
// is left out, besides comments and blank lines, is named in a note.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tfx/tfx/tensor"
)

// Table is a matrix that was read from text.
type Table struct {
	// Matrix is of float64 or complex128, unless the options ask for integers or bool.
	Matrix *tensor.Tensor
	// Notes say what the user should know of how it was read.
	Notes []string

	advice string // for one that has too many axes
	// joinable says that each row could be one number, so that only the expression tells.
	joinable bool
}

// Parse reads a table. It overwrites text.
func Parse(text []byte, o Options) (*Table, error) {
	l, err := findLayout(text, &o)
	if err != nil {
		return nil, err
	}
	if o.Tabs && l.couldBeOneColumn() {
		return nil, fmt.Errorf("line %d has commas, and no tab; %s", l.first.line, l.oneColumnAdvice())
	}
	g, err := l.read()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(g.doubtHeader(), g.doubtIndex(), g.doubtTotalColumn(), g.doubtGaps()); err != nil {
		return nil, err
	}
	g.noteCounting()
	g.noteSums()
	if l.emptyRows > 0 && o.empty == "" {
		l.notef("left out the rows of empty cells, which %s would fill", o.flag("empty", "NUMBER"))
	}
	t := &Table{Notes: l.notes}
	t.advice = fmt.Sprintf("give %s for its last column, or %s for its last row", l.flag("columns", span{l.right, l.right}), l.flag("lines", span{l.lastLine, l.lastLine}))
	if l.couldBeOneColumn() {
		t.advice = fmt.Sprintf("on line %d, %s", l.first.line, l.oneColumnAdvice())
		t.joinable = g.wholeCells == g.height*g.width()
	}
	if l.delimiter == ' ' && isNumber(strings.Join(l.first.cells, " "), g.mark) {
		t.advice += fmt.Sprintf(", or %s if the spaces are between thousands", l.flag("delimiter", "none"))
	}
	t.Matrix, err = g.tensor()
	return t, err
}

// read finds the decimal mark, and reads the numbers with it.
func (l *layout) read() (*grid, error) {
	g, err := l.fill(cmp.Or(l.decimal, '.'))
	if clash, ok := errors.AsType[*markError](err); ok && l.decimal == 0 {
		if g.settled.line > 0 {
			return nil, fmt.Errorf("%v has a decimal comma, but %q on line %d has a point; write all in one way", clash.place, g.settled.cell, g.settled.line)
		}
		g, err = l.fill(',')
		if second, ok := errors.AsType[*markError](err); ok {
			return nil, fmt.Errorf("%v has a decimal point, but %q on line %d has a comma; write all in one way", second.place, clash.cell, clash.line)
		}
	}
	if err != nil || l.decimal != 0 || g.settled.line > 0 || g.twofold.line == 0 {
		return g, err
	}
	// Every mark is followed by three digits. With points, that is the format %.3f,
	// unless the delimiter or numbers with no fraction suggest thousands.
	commas := strings.Contains(g.twofold.cell, ",")
	switch {
	case !commas && (l.delimiter == ',' || l.delimiter == ' '):
	case commas || l.delimiter == ';' || g.wholeCells > 0:
		return nil, fmt.Errorf("%v may have a decimal mark or one between thousands; give %s or %s", g.twofold, l.flag("decimal", "point"), l.flag("decimal", "comma"))
	default:
		l.notef("took the point in %q for a decimal mark; %s would make it one between thousands", g.twofold.cell, l.flag("decimal", "comma"))
	}
	return g, nil
}

// Shaped returns the table with as few axes as it can have, but at least least: a single
// row or column is a vector, and a single cell a scalar. It may have more only if orMore.
func (t *Table) Shaped(least int, orMore bool) (*tensor.Tensor, error) {
	view := t.Matrix
	for axis := 1; axis >= 0 && view.Rank() > least; axis-- {
		if view.Dim(axis) == 1 {
			var err error
			if view, err = view.Index(axis, 0); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case view.Rank() < least:
		return nil, fmt.Errorf("a table has at most 2 axes, and the expression gives it %d; use a .npy file", least)
	case view.Rank() > least && !orMore:
		return nil, fmt.Errorf("the table is %d by %d, and the expression wants a %s; %s",
			t.Matrix.Dim(0), t.Matrix.Dim(1), []string{"scalar", "vector"}[least], t.advice)
	case view.Rank() > least && t.joinable:
		return nil, fmt.Errorf("the ellipsis leaves it open how many axes the table has; %s", t.advice)
	}
	return view, nil
}
