package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These are the names that pandas, R, databases and spreadsheets give to what they add to a table.
var (
	indexName = regexp.MustCompile(`(?i)^(#|i|id|idx|index|level_0|n[or]\.?|row|row\.?names)$`)
	totalName = regexp.MustCompile(`(?i)^((grand |sub-?)?total|sum|all|mean|average|avg):?$`)
)

// series follows a row or a column, for as long as it could be one of labels.
type series struct {
	n           int
	first, last int64
	// broken says that a cell was not all digits.
	broken, uneven, falls, rises, strays bool
}

func follow(cells []string) (s series) {
	for _, cell := range cells {
		s.add(cell)
	}
	return s
}

func (s *series) add(cell string) {
	if s.broken = s.broken || !isDigits(cell); s.broken {
		s.n = 0
		return
	}
	x, _ := strconv.ParseInt(cell, 10, 64) // one out of range is no label, clamped or not
	if s.n++; s.n == 1 {
		s.first = x
	} else {
		s.uneven, s.falls, s.rises = s.uneven || x != s.last+1, s.falls || x <= s.last, s.rises || x >= s.last
	}
	s.last, s.strays = x, s.strays || !isYear(float64(x))
}

func isYear(x float64) bool { return x >= 1900 && x <= 2100 }

func (s series) countsFrom(start int64) bool { return s.n > 0 && s.first == start && !s.uneven }
func (s series) isYears() bool               { return s.n > 0 && !s.strays && (!s.falls || !s.rises) }
func (s series) isLabels() bool              { return s.countsFrom(0) || s.isYears() }

// hasNames reports whether the header names the columns, and is not a mere title.
func (l *layout) hasNames() bool {
	left, right := l.header.extent()
	return right == l.right || right-left > 1 && (!l.spaced() || right == l.right-1) || right == l.right-1 && l.left > l.index && strings.HasPrefix(l.header.text, `"`)
}

// doubtHeader refuses a first row of numbers that may as well name the columns.
func (g *grid) doubtHeader() error {
	if g.lines.first > 0 {
		return nil
	}
	names := slices.Compact(slices.Clone(g.header.cells[min(g.left, g.names()):g.names()]))
	s, line := follow(g.first.cells[g.left:g.right]), g.first.line
	var why string
	switch alone := s.n > 0 && g.wholeCells == s.n; {
	case slices.Contains(g.header.cells, "i") != slices.Contains(g.header.cells, "j") &&
		!slices.ContainsFunc(g.header.cells, func(cell string) bool { return !isNumber(cell, g.mark) }):
		why, line = "may hold the imaginary unit", g.header.line
	case g.height < 2:
	case g.hasNames():
		// pandas writes a line for each level of the columns' labels.
		if g.left > g.index && g.first.cells[g.index] == "" || len(names) < g.names()-g.left && (s.countsFrom(0) || alone) {
			why = "may be a second line of the header"
		}
	case s.countsFrom(0):
		why = "counts from 0, as the header that pandas writes does"
	case s.isYears() && !isYear(g.at(1, 0)):
		why = "may be a header of years"
	case alone && !s.falls && (s.n > 2 || s.n == 2 && g.left > g.index):
		why = "has rising whole numbers, and the other lines have none"
	case s.n > 1 && s.countsFrom(1) && g.at(1, 0) != float64(s.n+1):
		// This is too common as data to be refused, and a table that goes on counting is plainly data.
		g.notef("line %d counts from 1, and is read as data; %s leaves it out", line, g.fromLine(line+1))
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("line %d %s; give %s if it is a header, or %s if it is data", line, why, g.fromLine(line+1), g.fromLine(line))
}

// doubtIndex refuses a first column of numbers that may as well name the rows.
func (g *grid) doubtIndex() error {
	if g.columns.first > 0 || g.width() < 2 {
		return nil
	}
	s, indexed := g.firstColumn, g.left > g.index
	alone, counts := s.n > 0 && g.wholeCells == s.n, s.countsFrom(0) || s.countsFrom(1)
	var name, why string
	if g.names() == g.right {
		name = g.header.cells[g.left]
	}
	switch names := g.names(); {
	case indexed && g.header.line > 0 && name != "" && classify(name) != word:
		// Labels that are numbers show where the index ends.
	case indexName.MatchString(name) || indexed && counts && name == "X": // R's, for an index that it has read
		why = fmt.Sprintf("is named %q", name)
	case g.spaced() && names > 0 && names < g.width() && g.header.text[0] == ' ',
		!indexed && names > 0 && names < g.right &&
			(!g.spaced() && names > 1 && (names == g.right-1 || g.lines.first == 0) || names == g.right-1 && (counts || names > 1 && alone)):
		why = "has no name in the header"
	case s.countsFrom(0) && (s.n > 1 || alone):
		why = "counts from 0, as the index that pandas writes does"
	case s.n < 2:
	case s.isYears() && !isYear(g.at(0, 1)):
		why = "may be an index of years"
	case s.n > 2 && counts && alone:
		why = "counts from 1, and the other columns have no whole numbers"
	case counts && g.at(0, 1) != float64(g.height+1):
		g.notef("column %d counts from 1, and is read as data; %s leaves it out", g.left+1, g.fromColumn(g.left+2))
	case alone && g.hasNames():
		g.notef("column %d alone has whole numbers, and is read as data; %s leaves it out", g.left+1, g.fromColumn(g.left+2))
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("column %d, from line %d, %s; give %s if it is an index, or %s if it is data",
		g.left+1, g.first.line, why, g.fromColumn(g.left+2), g.fromColumn(g.left+1))
}

// doubtTotals refuses a row or a last column that is named as a total, or that has any name
// and is the sum of the others. With no name, that is too often a coincidence.
func (g *grid) doubtTotals() error {
	const leastTerms = 4
	terms, before := totalled(g.height, g.width(), g.at), g.flag("lines", span{g.first.line, g.lastLine - 1})
	switch {
	case g.lines.last == 0 && g.total.line > 0:
		return fmt.Errorf("%v may name a total; give %s to stop before it, or %s if it is data", g.total,
			g.flag("lines", span{g.first.line, g.total.line - 1}), g.flag("lines", span{g.first.line, g.lastLine}))
	case g.lines.last > 0 || terms == 0:
	case g.left > g.index && g.holds(g.index)&word != 0:
		return fmt.Errorf("line %d is the sum of those above; give %s if it is a total, or %s if it is data", g.lastLine, before, g.flag("lines", span{g.first.line, g.lastLine}))
	case terms >= leastTerms:
		g.notef("line %d is the sum of those above, and is read as data; %s leaves it out", g.lastLine, before)
	}
	if g.columns.last > 0 || g.names() != g.right || g.width() < 2 {
		return nil
	}
	if name := g.header.cells[g.right-1]; totalName.MatchString(name) ||
		classify(name) == word && totalled(g.width(), g.height, func(c, r int) float64 { return g.at(r, c) }) > 0 {
		return fmt.Errorf("column %d, %.40q, may be a total of those before it; give %s if it is, or %s if it is data", g.right, name,
			g.flag("columns", span{g.left + 1, g.right - 1}), g.flag("columns", span{g.left + 1, g.right}))
	}
	return nil
}

// totalled returns how many numbers the last row is the sum of, or 0 if it is no sum of
// several rows. 1, 2, 3 is none.
func totalled(height, width int, at func(r, c int) float64) (terms int) {
	const rounding = 0.011 // a spreadsheet saves the digits that it shows
	for c := range width {
		var sum, size float64
		for r := range height - 1 {
			if x := at(r, c); x != 0 {
				sum, size, terms = sum+x, size+math.Abs(x), terms+1
			}
		}
		if last := at(height-1, c); !(math.Abs(sum-last) <= rounding*math.Abs(sum)+1e-9*size) || math.IsInf(size, 0) {
			return 0
		}
	}
	if terms <= width || terms == 2 && at(0, 0) == 1 && at(1, 0) == 2 {
		return 0
	}
	return terms
}

// commas follows rows for as long as each could be one number with commas in it.
type commas struct {
	ruledOut bool
	// before and after are the most digits on each side of the first comma, zeros at the ends aside.
	before, after int
	bits          bool // whether all cells are 0 or 1
	certain       bool // whether a cell makes no sense by itself
	rows          int
}

func (j *commas) add(line string) {
	line = strings.TrimSpace(line)
	if j.ruledOut = j.ruledOut || !strings.Contains(line, ",") || !isNumber(line, ',') && !isNumber(line, '.'); j.ruledOut {
		return
	}
	before, after, _ := strings.Cut(line, ",")
	j.rows, j.bits = j.rows+1, (j.bits || j.rows == 0) && len(line) == 3 && before <= "1" && after <= "1"
	j.certain = j.certain || before == "-0" || strings.ContainsAny(before, ".'\u00a0\u202f")
	if !strings.Contains(after, ".") {
		j.before, j.after = max(j.before, len(strings.TrimLeft(before, "+-0"))), max(j.after, len(strings.TrimRight(after, "0")))
	}
}

// likely reports whether the rows look more like fractions than like pairs of integers:
// all start with 0, or the most digits are after a comma and are three or more.
func (j *commas) likely() bool {
	return !j.ruledOut && (j.certain || j.before == 0 && j.after > 0 && !j.bits || j.after > max(j.before, 2))
}

func (l *layout) guessedCommas() bool {
	return l.syntax.delimiter == ',' && l.delimiter == 0 && l.decimal == 0
}

// doubtCommas refuses a table that may be one column, unless a header shows that it is not.
func (g *grid) doubtCommas() error {
	if !g.commas.ruledOut && (g.commas.likely() || g.Tabs || len(g.header.cells) == 1) {
		return fmt.Errorf("each line from %d on may be one number; %s", g.first.line, g.commaAdvice())
	}
	return nil
}

func (l *layout) commaAdvice() string {
	return fmt.Sprintf("give %s if the commas are decimal marks, %s if they are between thousands, or %s if they are between columns",
		l.flag("decimal", "comma"), l.flag("delimiter", "none")+" "+l.flag("decimal", "point"), l.flag("delimiter", "comma"))
}

// doubtComment refuses a comment that would fit in the table as a row.
func (g *grid) doubtComment(r row) error {
	if g.comments != 0 || len(r.cells) != len(g.first.cells) || g.left == g.index && !errorCell.MatchString(r.cells[0]) {
		return nil
	}
	for _, cell := range r.cells[min(max(g.left, 1), len(r.cells)):] {
		if classify(cell)&values == 0 && !errorCell.MatchString(cell) {
			return nil
		}
	}
	return fmt.Errorf("line %d may be a comment or a row; give %s if it is a comment, or %s if it is a row",
		r.line, g.flag("comments", "hash"), g.flag("comments", "none"))
}

// doubtWideHeader refuses a header with more names than there are columns. Between spaces
// it is a title, unless each space may end a cell, which is how pandas writes NaN.
func (g *grid) doubtWideHeader() error {
	if left, right := g.header.extent(); g.lines.first > 0 || g.columns.last > 0 || right <= g.right || right-left < 2 ||
		g.spaced() && strings.Count(g.body.text, " ") != g.rows*(right-1) {
		return nil
	}
	return fmt.Errorf("line %d has %d names over %d columns; give %s if it is a title, and if cells are empty, write nan in them",
		g.header.line, g.names(), g.right, g.fromLine(g.first.line))
}
