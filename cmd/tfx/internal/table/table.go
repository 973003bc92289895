// Package table reads and writes vectors and matrices as text, in the forms of
// numpy.savetxt, pandas and spreadsheets.
//
// What can be read in two ways is refused, with the flag that settles it. Whatever
// is left out, besides comments and blank lines, is named in a note.
package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unsafe"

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

// Parse reads a table. It may overwrite text.
func Parse(text []byte, o Options) (*Table, error) {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("it is neither a .npy file nor text in UTF-8, or in UTF-16 with a byte order mark")
	case bytes.HasPrefix(text, []byte("%%MatrixMarket")) && o.lines.first == 0:
		return nil, errors.New("it is in the Matrix Market format, which is not a table; save the matrix as .npy or CSV")
	}
	text = bytes.TrimSuffix(text, []byte("\x1a")) // DOS's end of file
	for i, c := range text {
		if c == '\r' && i+1 < len(text) && text[i+1] != '\n' && text[i+1] != '\r' {
			text[i] = '\n'
		}
	}
	// A copy would double the memory, and nothing that is returned refers to the text.
	l, err := findLayout(unsafe.String(unsafe.SliceData(text), len(text)), &o)
	if err != nil {
		return nil, err
	}
	g, err := l.read()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(g.doubtCommas(), g.doubtHeader(), g.doubtIndex(), g.doubtTotals(), g.doubtWideHeader()); err != nil {
		return nil, err
	}
	if l.emptyRows > 0 && o.empty == "" {
		l.notef("left out the rows of empty cells, which %s would fill", o.flag("empty", "NUMBER"))
	}
	t := &Table{joinable: !g.commas.ruledOut && g.wholeCells == g.height*g.width()}
	t.advice = fmt.Sprintf("give %s for its last column, or %s for its last row", l.flag("columns", span{l.right, l.right}), l.flag("lines", span{l.lastLine, l.lastLine}))
	if t.joinable {
		t.advice = l.commaAdvice()
		if l.right == 2 && !g.commas.bits {
			l.notef("took the commas for delimiters; %s would make them decimal marks", l.flag("decimal", "comma"))
		}
	} else if l.spaced() && isNumber(strings.Join(l.first.cells, " "), g.mark) {
		t.advice += fmt.Sprintf(", or %s if the spaces are between thousands", l.flag("delimiter", "none"))
	}
	t.Notes = l.notes
	t.Matrix, err = g.tensor()
	return t, err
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
