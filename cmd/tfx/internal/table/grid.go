package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
)

// grid is a table's numbers, and what was seen of them that may raise a doubt.
type grid struct {
	*layout
	mark    byte
	complex bool
	height  int
	// The numbers are row by row, in one of these.
	integers  []int64
	reals     []float64
	complexes []complex128

	wholeCells  int
	firstColumn series
	commas      commas
	total       place // the first name of a total, below the first row
}

// place is a cell, for messages.
type place struct {
	line, column int
	cell         string
}

func (p place) String() string {
	return fmt.Sprintf("line %d, column %d: %.40q", p.line, p.column+1, p.cell)
}

// at returns the real part of an element.
func (g *grid) at(r, c int) float64 {
	switch i := r*g.width() + c; {
	case g.integers != nil:
		return float64(g.integers[i])
	case g.complex:
		return real(g.complexes[i])
	default:
		return g.reals[i]
	}
}

// findForm sees whether any number is complex, and takes the decimal mark from the
// first that only one mark can read.
func (g *grid) findForm() error {
	var twofold place // a cell that either mark can read, with a comma if any has one
	var unmarked bool
	for r, err := range g.syntax.rows(g.body) {
		if err != nil {
			return err
		}
		for c := g.left; c < min(g.right, len(r.cells)) && !r.comment; c++ {
			cell := r.cells[c]
			g.complex = g.complex || strings.ContainsAny(cell, "ijIJ") && (isComplex(cell, '.') || isComplex(cell, ','))
			if g.mark != 0 || !strings.ContainsAny(cell, ".,") {
				unmarked = unmarked || g.mark == 0 && classify(cell)&numeric != 0
			} else if point, comma := isNumber(cell, '.'), isNumber(cell, ','); point && !comma {
				g.mark = '.'
			} else if comma && !point {
				g.mark = ','
			} else if point && !strings.Contains(twofold.cell, ",") {
				twofold = place{r.line, c, cell}
			}
		}
	}
	// Points before three digits are the format %.3f, unless something suggests thousands.
	switch fromProgram := g.syntax.delimiter == ',' || g.spaced() && g.right > 1; {
	case g.mark != 0 || twofold.line == 0:
	case strings.Contains(twofold.cell, ",") || g.syntax.delimiter == ';' || unmarked && !fromProgram:
		return fmt.Errorf("%v may have a decimal mark or one between thousands; give %s or %s", twofold, g.flag("decimal", "point"), g.flag("decimal", "comma"))
	case !fromProgram:
		g.notef("took the point in %q for a decimal mark; %s would make it one between thousands", twofold.cell, g.flag("decimal", "comma"))
	}
	g.mark = cmp.Or(g.mark, '.')
	return nil
}

// read reads the numbers.
func (l *layout) read() (*grid, error) {
	g := &grid{layout: l, mark: l.decimal, complex: isComplex(l.empty, '.')}
	g.commas.ruledOut = !l.guessedCommas() || l.names() > 1 || l.columns.first > 0
	if err := g.findForm(); err != nil {
		return nil, err
	}
	// A ragged table claims more cells than it has.
	room := int(min(float64(l.rows+l.emptyRows)*float64(l.width()), float64(len(l.body.text)+1)))
	bytes := 8 * float64(room)
	if g.complex {
		bytes *= 2
	}
	if err := hostmem.Check(bytes); err != nil {
		return nil, err
	}
	switch {
	case g.DType == tensor.Int64 || g.DType == tensor.Int32 || g.DType == tensor.Bool:
		g.integers = make([]int64, 0, room)
	case g.complex:
		g.complexes = make([]complex128, 0, room)
	default:
		g.reals = make([]float64, 0, room)
	}
	for r, err := range l.syntax.rows(l.body) {
		if err = cmp.Or(err, g.addRow(r)); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *grid) addRow(r row) error {
	switch _, right := r.extent(); {
	case r.comment:
		return g.doubtComment(r)
	case right == 0 && g.empty == "" && len(r.cells) > 1:
		// This is a spreadsheet's blank row, while a lone "" is a NaN from pandas.
		return nil
	case len(r.cells) < g.right:
		return fmt.Errorf("line %d ends at column %d, and the table at column %d%s", r.line, len(r.cells), g.right, g.advice(r.line, len(r.cells)))
	}
	for c := g.index; c < g.left && g.total.line == 0 && g.height > 0; c++ {
		if totalName.MatchString(r.cells[c]) {
			g.total = place{r.line, c, r.cells[c]}
		}
	}
	g.commas.add(r.text)
	g.firstColumn.add(r.cells[g.left])
	for c := g.left; c < g.right; c++ {
		if err := g.addCell(r.cells[c], c > g.left && g.delimiter == 0); err != nil {
			if errors.Is(err, errNotNumber) {
				err = fmt.Errorf("%w%s", err, g.advice(r.line, c))
			}
			return fmt.Errorf("%v %w", place{r.line, c, r.cells[c]}, err)
		}
	}
	g.height++
	return nil
}

// advice says how to do without a cell, if it is at an edge of the table.
func (g *grid) advice(line, column int) (text string) {
	if g.rows > 1 && line == g.first.line {
		text = fmt.Sprintf("; give %s if line %d is a header", g.fromLine(line+1), line)
	} else if g.rows > 1 && line == g.lastLine {
		text = fmt.Sprintf("; give %s if line %d is a footer", g.flag("lines", span{g.first.line, line - 1}), line)
	}
	if column > g.left {
		text += fmt.Sprintf("; %s stops before column %d", g.flag("columns", span{g.left + 1, column}), column+1)
	} else if g.width() > 1 {
		text += fmt.Sprintf("; give %s if column %d is an index", g.fromColumn(column+2), column+1)
	}
	if g.guessedCommas() && g.right == 2 && column == 1 {
		text += fmt.Sprintf("; give %s if the commas are decimal marks", g.flag("decimal", "comma"))
	}
	return text
}

var imaginaryPart = regexp.MustCompile(`^\+[\d.]*([eE][+-]?\d+)?[ij]$`)

// maxExact is the magnitude up to which float64 has every integer.
const maxExact = 1 << 53

// addCell refuses a cell that seems to be the tail of a number, if it may be.
func (g *grid) addCell(cell string, mayBeTail bool) error {
	n, err := parseNumber(cell, g.mark)
	if errors.Is(err, errNotNumber) {
		switch holds := classify(cell); {
		case holds&numeric != 0:
			return fmt.Errorf("does not have the table's decimal mark, %q; write all numbers in one way", g.mark)
		case holds&gap != 0 && g.empty == "":
			return fmt.Errorf("%w; give %s or %s for all cells with no value", err, g.flag("empty", 0), g.flag("empty", "nan"))
		case holds&gap != 0:
			n, err = parseNumber(g.empty, '.')
		}
	} else if n.integer != "" && !strings.ContainsAny(cell, ".,") {
		g.wholeCells++
	}
	x := real(n.value)
	switch {
	case err != nil:
		return err
	case mayBeTail && g.syntax.delimiter == ',' && len(cell) > 1 && cell[0] == '0' && isDigits(cell[1:2]):
		return fmt.Errorf("has a leading zero; %s", g.commaAdvice())
	case mayBeTail && g.spaced() && n.complex && imaginaryPart.MatchString(cell):
		return fmt.Errorf("may belong to the number before it; take out the space, or give %s if it does not", g.flag("delimiter", "space"))
	case g.integers != nil:
		i, err := strconv.ParseInt(n.integer, 10, 64)
		if err != nil && n.value == complex(math.Trunc(x), 0) && math.Abs(x) < maxExact {
			i, err = int64(x), nil
		}
		if err != nil || g.DType == tensor.Bool && i != 0 && i != 1 || g.DType == tensor.Int32 && int64(int32(i)) != i {
			return fmt.Errorf("is not a value of %v, which --dtype asks for", g.DType)
		}
		g.integers = append(g.integers, i)
	case g.DType == 0 && n.integer != "" && math.Abs(x) >= maxExact && strconv.FormatFloat(math.Abs(x), 'f', 0, 64) != strings.TrimLeft(n.integer, "+-0"):
		return errors.New("has more digits than float64 holds; give --dtype int64 to keep them, or --dtype float64 to round")
	case g.complex:
		g.complexes = append(g.complexes, n.value)
	default:
		g.reals = append(g.reals, x)
	}
	return nil
}

func (g *grid) tensor() (*tensor.Tensor, error) {
	switch {
	case g.integers != nil:
		t, err := tensor.FromRowMajor(g.integers, g.height, g.width())
		if err == nil && g.DType != tensor.Int64 {
			return t.Cast(g.DType)
		}
		return t, err
	case g.complex:
		return tensor.FromRowMajor(g.complexes, g.height, g.width())
	}
	return tensor.FromRowMajor(g.reals, g.height, g.width())
}
