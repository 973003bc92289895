package table

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	indexName = regexp.MustCompile(`(?i)^(#|i|id|idx|index|level_0|n[or]\.?|row|row\.?names|unnamed: 0)$`)
	totalName = regexp.MustCompile(`(?i)^((grand |sub-?)?total[es]?|sum(me|a)?|somme|gesamt\pL*|all|mean|average|avg|Σ)\s*:?$`)
)

// integers returns the values of cells that are all digits, or else nil.
func integers(cells []string) []int64 {
	values := make([]int64, len(cells))
	for i, cell := range cells {
		var err error
		if values[i], err = strconv.ParseInt(cell, 10, 64); err != nil || !isDigits(cell) {
			return nil
		}
	}
	return values
}

// series follows a row or a column, for as long as it could be one of labels.
type series struct {
	n                     int
	first, last           int64
	uneven, falls, strays bool
	rises                 bool
}

func (s *series) add(x int64) {
	if s.n++; s.n == 1 {
		s.first = x
	} else {
		s.uneven, s.falls, s.rises = s.uneven || x != s.last+1, s.falls || x <= s.last, s.rises || x >= s.last
	}
	s.last, s.strays = x, s.strays || !isYear(float64(x))
}

func isYear(x float64) bool { return x >= 1900 && x <= 2100 }

func (s *series) countsFrom(start int64) bool { return s.n > 0 && s.first == start && !s.uneven }
func (s *series) isYears() bool               { return s.n > 0 && !s.strays && (!s.falls || !s.rises) }

// looksNumbered reports whether values are pandas' 0, 1, 2, or years in order.
func looksNumbered(values []int64) bool {
	s := follow(values)
	return s.countsFrom(0) || s.isYears()
}

func follow(values []int64) (s series) {
	for _, x := range values {
		s.add(x)
	}
	return s
}

// doubtHeader refuses a first row of numbers that may as well name the columns.
func (g *grid) doubtHeader() error {
	if g.lines.first > 0 || g.height < 2 {
		return nil
	}
	if cells := g.header.cells; g.imaginary != nil && classifyAll(cells)&^blank == unit && len(slices.Compact(slices.Clone(cells))) == 1 {
		return g.headerOrData(g.header.line, "may be the imaginary unit")
	}
	s := follow(integers(g.first.cells[g.left:g.right]))
	if g.hasNames() {
		// pandas writes a line for each level of the columns' labels.
		names := g.header.cells[min(g.left, len(g.header.cells)):]
		repeats := len(slices.Compact(slices.Clone(names))) < len(names)
		if g.left > g.index && g.first.cells[g.index] == "" || repeats && s.n > 0 && (s.countsFrom(0) || g.wholeCells == s.n) {
			return g.headerOrData(g.first.line, "may be a second line of the header")
		}
		return nil
	}
	if g.couldBeOneColumn() && g.header.cells != nil && len(g.header.cells) == 1 {
		return fmt.Errorf("line %d has one name over two columns; %s", g.header.line, g.oneColumnAdvice())
	}
	switch {
	case s.countsFrom(0):
		return g.headerOrData(g.first.line, "counts from 0, as the header that pandas writes does")
	case s.isYears() && !isYear(g.at(g.width())):
		return g.headerOrData(g.first.line, "may be a header of years")
	case s.n > 2 && !s.falls && g.wholeCells == s.n:
		return g.headerOrData(g.first.line, "has rising whole numbers, and the other lines have none")
	}
	return nil
}

func (g *grid) headerOrData(line int, why string) error {
	return fmt.Errorf("line %d %s; give %s if it is a header, or %s if it is data", line, why, g.fromLine(line+1), g.fromLine(line))
}

// doubtIndex refuses a first column of numbers that may as well name the rows.
func (g *grid) doubtIndex() error {
	if g.columns.first > 0 || g.width() < 2 {
		return nil
	}
	var why string
	_, named := g.header.extent()
	switch s := &g.firstColumn; {
	case g.delimiter == ' ' && named > 0 && named < g.width() && g.whole.isIndented(g.header.line):
		why = "has no name in the header"
	case g.left > g.index && g.header.cells != nil, s.n < g.height:
		return nil
	case named > g.left && g.hasNames() && indexName.MatchString(g.header.cells[g.left]):
		why = fmt.Sprintf("is named %q", g.header.cells[g.left])
	case g.height < 2 && (!s.countsFrom(0) || g.wholeCells != 1):
		return nil
	case s.countsFrom(0):
		why = "counts from 0, as the index that pandas writes does"
	case s.isYears() && !isYear(g.at(1)):
		why = "may be an index of years"
	case named == g.right-1 && (s.countsFrom(1) || named > 1 && g.delimiter != ' '):
		why = "has no name in the header"
	case s.n > 2 && s.countsFrom(1) && g.wholeCells == s.n:
		why = "counts from 1, and the other columns have no whole numbers"
	default:
		return nil
	}
	return fmt.Errorf("column %d, from line %d, %s; give %s if it is an index, or %s if it is data",
		g.left+1, g.first.line, why, g.fromColumn(g.left+2), g.fromColumn(g.left+1))
}

// doubtTotalRow refuses a row that is named as a total.
func (g *grid) doubtTotalRow(r row) error {
	if g.lines.last > 0 || g.height == 0 {
		return nil
	}
	for _, name := range r.cells[min(g.index, len(r.cells)):min(g.left, len(r.cells))] {
		if totalName.MatchString(name) {
			return fmt.Errorf("line %d is named %q; give %s to stop before it, or %s if it is data", r.line, name,
				g.flag("lines", span{g.first.line, r.line - 1}), g.flag("lines", span{g.first.line, g.lastLine}))
		}
	}
	return nil
}

// doubtTotalColumn refuses a last column that is named as a total.
func (g *grid) doubtTotalColumn() error {
	if _, named := g.header.extent(); g.columns.last > 0 || named != g.right || g.width() < 2 || !totalName.MatchString(g.header.cells[named-1]) {
		return nil
	}
	return fmt.Errorf("line %d names the last column %q; give %s to leave it out, or %s if it is data", g.header.line, g.header.cells[g.right-1],
		g.flag("columns", span{g.left + 1, g.right - 1}), g.flag("columns", span{g.left + 1, g.right}))
}

// doubtGaps refuses rows that would be as wide as the header if each space ended a cell,
// which is how pandas writes NaN between spaces.
func (g *grid) doubtGaps() error {
	if g.delimiter != ' ' || g.lines.first > 0 || len(g.header.cells) <= g.right {
		return nil
	}
	for line := range bytes.Lines(g.body.text) {
		if len(bytes.TrimSpace(line)) > 0 && bytes.Count(line, []byte(" ")) != len(g.header.cells)-1 {
			return nil
		}
	}
	return fmt.Errorf("line %d has %d names over %d columns; give %s if it is a title, and if cells are empty, write nan in them",
		g.header.line, len(g.header.cells), g.right, g.fromLine(g.first.line))
}

// noteCounting warns of a first row or column of 1, 2, 3, which is too common as data to be
// refused. A table that goes on counting, as examples do, is plainly data.
func (g *grid) noteCounting() {
	if g.height < 2 || g.width() < 2 {
		return
	}
	across := follow(integers(g.first.cells[g.left:g.right]))
	if g.lines.first == 0 && !g.hasNames() && across.countsFrom(1) && g.at(g.width()) != float64(g.width()+1) {
		g.notef("line %d counts from 1, and is read as data; %s leaves it out", g.first.line, g.fromLine(g.first.line+1))
	}
	if down := &g.firstColumn; g.columns.first == 0 && g.left == g.index && down.n == g.height && down.countsFrom(1) && g.at(1) != float64(g.height+1) {
		g.notef("column %d counts from 1, and is read as data; %s leaves it out", g.left+1, g.fromColumn(g.left+2))
	}
}

// noteSums warns of a last row that is the sum of the others. With no name, it is
// too often a coincidence to be refused.
func (g *grid) noteSums() {
	const leastTerms = 4
	if g.lines.last > 0 {
		return
	}
	width, terms := g.width(), 0
	for c := range width {
		var sum, size float64
		var nonzero int
		for r := range g.height - 1 {
			if x := g.at(r*width + c); x != 0 {
				sum, size, nonzero = sum+x, size+math.Abs(x), nonzero+1
			}
		}
		if nonzero < 2 || !(math.Abs(sum-g.at((g.height-1)*width+c)) < 1e-9*size) {
			return
		}
		terms += nonzero
	}
	if terms >= leastTerms {
		g.notef("line %d is the sum of those above, and is read as data; %s leaves it out", g.lastLine, g.flag("lines", span{g.first.line, g.lastLine - 1}))
	}
}

// couldBeOneColumn reports whether the commas that divide the first row could be inside one number.
func (l *layout) couldBeOneColumn() bool {
	joined := strings.Join(l.first.cells, ",")
	return l.delimiter == ',' && l.Options.delimiter == 0 && l.decimal == 0 && l.right > 1 && (isNumber(joined, ',') || isNumber(joined, '.'))
}

func (l *layout) oneColumnAdvice() string {
	return fmt.Sprintf("give %s if the commas are decimal marks, %s if they are between thousands, or %s if they are between columns",
		l.flag("decimal", "comma"), l.flag("delimiter", "none")+" "+l.flag("decimal", "point"), l.flag("delimiter", "comma"))
}
