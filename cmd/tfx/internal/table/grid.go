package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/hostmem"
	"github.com/tfx/tfx/tensor"
)

// grid is a table's numbers, as read with one decimal mark.
type grid struct {
	*layout
	mark   byte
	height int

	// The numbers are row by row: in integers if an integer dtype is wanted, and otherwise in
	// reals, with their imaginary parts if any has one.
	integers         []int64
	reals, imaginary []float64

	firstColumn series
	wholeCells  int
	// twofold is the first cell that the other mark would read as another number, with a comma
	// if any has one. settled is the first that the other mark could not read.
	twofold, settled place
}

// place is a cell, for messages.
type place struct {
	line, column int
	cell         string
}

func (p place) String() string {
	return fmt.Sprintf("line %d, column %d: %.40q", p.line, p.column+1, p.cell)
}

// markError is a cell that is a number only with the other decimal mark.
type markError struct{ place }

func (e *markError) Error() string { return fmt.Sprint(e.place, " has the wrong decimal mark") }

func otherMark(mark byte) byte { return '.' + ',' - mark }

func (l *layout) width() int { return l.right - l.left }

func (g *grid) wantsIntegers() bool {
	return g.DType == tensor.Int64 || g.DType == tensor.Int32 || g.DType == tensor.Bool
}

// at returns the real part of element i.
func (g *grid) at(i int) float64 {
	if g.wantsIntegers() {
		return float64(g.integers[i])
	}
	return g.reals[i]
}

// fill reads the numbers. It returns the grid even if it fails.
func (l *layout) fill(mark byte) (*grid, error) {
	g := &grid{layout: l, mark: mark}
	rows := l.rows
	if l.empty != "" {
		rows += l.emptyRows
	}
	// A ragged table claims more cells than it has.
	room := int(min(float64(rows)*float64(l.width()), float64(len(l.body.text)+1)))
	if err := hostmem.Check(8 * float64(room)); err != nil {
		return g, err
	}
	if g.wantsIntegers() {
		g.integers = make([]int64, 0, room)
	} else {
		g.reals = make([]float64, 0, room)
	}
	for r, err := range l.body.rows(l.delimiter) {
		if err == nil {
			err = g.addRow(r)
		}
		if err != nil {
			return g, err
		}
	}
	return g, nil
}

func (g *grid) addRow(r row) error {
	// A lone "" is a NaN from pandas, and several empty cells are a spreadsheet's blank row.
	if _, right := r.extent(); right == 0 && g.empty == "" && len(r.cells) > 1 {
		return nil
	}
	if err := g.doubtTotalRow(r); err != nil {
		return err
	}
	if len(r.cells) < g.right {
		return g.ragged(r)
	}
	for c := g.left; c < g.right; c++ {
		if err := g.addCell(place{r.line, c, r.cells[c]}); err != nil {
			return err
		}
	}
	g.height++
	return nil
}

func (g *grid) ragged(r row) error {
	if g.columns.last > 0 {
		return fmt.Errorf("line %d ends at column %d, and --columns at %d", r.line, len(r.cells), g.columns.last)
	}
	advice := cmp.Or(g.lineAdvice(r.line), g.lineAdvice(g.widestLine))
	if g.widestLine == g.header.line {
		advice = fmt.Sprintf("; give %s if line %d is a title", g.fromLine(r.line), g.header.line)
	} else if g.delimiter == ',' && g.Options.delimiter == 0 && g.decimal == 0 && g.right == 2 {
		advice += fmt.Sprintf("; give %s if the commas are decimal marks", g.flag("decimal", "comma"))
	}
	return fmt.Errorf("line %d ends at column %d, but line %d at column %d%s", r.line, len(r.cells), g.widestLine, g.right, advice)
}

// lineAdvice says how to leave out a line, if it is at either end.
func (g *grid) lineAdvice(line int) string {
	switch {
	case g.rows < 2:
	case line == g.first.line && g.hasNames() && classifyAll(g.first.cells[min(g.left, len(g.first.cells)):])&fraction != 0:
	case line == g.first.line:
		return fmt.Sprintf("; give %s if line %d is a header", g.fromLine(line+1), line)
	case line == g.lastLine:
		return fmt.Sprintf("; give %s if line %d is a footer", g.flag("lines", span{g.first.line, line - 1}), line)
	}
	return ""
}

func (g *grid) addCell(p place) error {
	n, err := parseNumber(p.cell, g.mark)
	switch {
	case err == nil:
		if err := g.weigh(p, n); err != nil {
			return err
		}
	case errors.Is(err, errRange):
		return fmt.Errorf("%v %w", p, err)
	case isNumber(p.cell, otherMark(g.mark)):
		return &markError{p}
	case classify(p.cell)&(blank|missing) == 0:
		advice := g.lineAdvice(p.line)
		if p.column == g.left && g.width() > 1 {
			advice += fmt.Sprintf("; give %s if its column is an index", g.fromColumn(p.column+2))
		} else if g.width() > 1 {
			advice += fmt.Sprintf("; %s stops before its column", g.flag("columns", span{g.left + 1, p.column}))
		}
		return fmt.Errorf("%v %s%s", p, explain(p.cell), advice)
	case g.empty == "":
		return fmt.Errorf("%v has no value; give %s or %s for all such cells%s", p, g.flag("empty", 0), g.flag("empty", "nan"), g.lineAdvice(p.line))
	default:
		n, _ = parseNumber(g.empty, '.') // its flag has checked it
	}
	if g.wantsIntegers() {
		return g.addInteger(p, n)
	}
	return g.addFloat(p, n)
}

var imaginaryPart = regexp.MustCompile(`^\+[\d.]*([eE][+-]?\d+)?[ij]$`)

// weigh records what a cell says of the table's form, and refuses one that seems to be
// the tail of the number before it.
func (g *grid) weigh(p place, n number) error {
	if n.integer != "" && !strings.ContainsAny(p.cell, ".,") {
		if g.wholeCells++; p.column == g.left && isDigits(p.cell) {
			g.firstColumn.add(int64(real(n.value)))
		}
	}
	if g.Options.delimiter == 0 && p.column > g.left {
		switch {
		case g.delimiter == ',' && len(p.cell) > 1 && p.cell[0] == '0' && isDigits(p.cell[1:2]):
			return fmt.Errorf("%v has a leading zero; %s", p, g.oneColumnAdvice())
		case g.delimiter == ' ' && n.complex && p.cell[0] == '+' && imaginaryPart.MatchString(p.cell):
			return fmt.Errorf("%v may belong to the number before it; take out the space, or give %s if it does not", p, g.flag("delimiter", "space"))
		}
	}
	if p.cell == "-0" && p.column == g.left && g.couldBeOneColumn() {
		return fmt.Errorf("%v may be the start of a number; %s", p, g.oneColumnAdvice())
	}
	if g.settled.line == 0 && strings.ContainsAny(p.cell, ".,") {
		if !isNumber(p.cell, otherMark(g.mark)) {
			g.settled = p
		} else if !strings.Contains(p.cell, "#") && (g.twofold.line == 0 || strings.Contains(p.cell, ",") && !strings.Contains(g.twofold.cell, ",")) {
			g.twofold = p
		}
	}
	return nil
}

// maxExact is the magnitude up to which float64 has every integer.
const maxExact = 1 << 53

func (g *grid) addFloat(p place, n number) error {
	x := real(n.value)
	if g.DType == 0 && n.integer != "" && math.Abs(x) >= maxExact && strconv.FormatFloat(math.Abs(x), 'f', 0, 64) != strings.TrimLeft(n.integer, "+-0") {
		if g.couldBeOneColumn() {
			return fmt.Errorf("%v has more digits than float64 holds; %s", p, g.oneColumnAdvice())
		}
		return fmt.Errorf("%v has more digits than float64 holds; give --dtype int64 to keep them, or --dtype float64 to round", p)
	}
	if n.complex && g.imaginary == nil {
		// The parts are joined in the end.
		if err := hostmem.Check(24 * float64(cap(g.reals))); err != nil {
			return err
		}
		g.imaginary = make([]float64, len(g.reals), cap(g.reals))
	}
	if g.reals = append(g.reals, x); g.imaginary != nil {
		g.imaginary = append(g.imaginary, imag(n.value))
	}
	return nil
}

func (g *grid) addInteger(p place, n number) error {
	x := real(n.value)
	i, err := strconv.ParseInt(n.integer, 10, 64)
	if err != nil && n.value == complex(math.Trunc(x), 0) && math.Abs(x) < maxExact {
		i, err = int64(x), nil
	}
	if err != nil || g.DType == tensor.Bool && i != 0 && i != 1 || g.DType == tensor.Int32 && int64(int32(i)) != i {
		return fmt.Errorf("%v is not a value of %v, which --dtype asks for", p, g.DType)
	}
	g.integers = append(g.integers, i)
	return nil
}

func (g *grid) tensor() (*tensor.Tensor, error) {
	switch {
	case g.wantsIntegers():
		t, err := tensor.FromRowMajor(g.integers, g.height, g.width())
		if err == nil && g.DType != tensor.Int64 {
			return t.Cast(g.DType)
		}
		return t, err
	case g.imaginary == nil:
		return tensor.FromRowMajor(g.reals, g.height, g.width())
	}
	values := make([]complex128, len(g.reals))
	for i, x := range g.reals {
		values[i] = complex(x, g.imaginary[i])
	}
	return tensor.FromRowMajor(values, g.height, g.width())
}
