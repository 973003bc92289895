package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	maxHeading = 1000 // rows above the numbers
	maxIndex   = 64   // columns before them
)

// layout is where a table's numbers are.
type layout struct {
	*Options
	syntax syntax
	notes  []string

	header row     // the last row above the numbers, or none
	body   excerpt // the lines below it
	first  row     // of the body

	rows, emptyRows, lastLine int
	// The columns from index to left hold names, and those from there to right hold numbers.
	index, left, right int
	leading            []kind // what the first columns hold
}

func (l *layout) notef(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func findLayout(text string, o *Options) (l *layout, err error) {
	above, body := excerpt{text, 1}.cut(max(o.lines.first, 1))
	if o.lines.last > 0 {
		if _, last := body.cut(o.lines.last); last.text == "" {
			return nil, fmt.Errorf("--lines ends at %d, and the file before that", o.lines.last)
		}
		body, _ = body.cut(o.lines.last + 1)
	}
	l = &layout{Options: o, syntax: syntax{o.delimiter, o.comments}, body: body}
	if o.delimiter == 0 {
		if l.syntax.delimiter, err = o.findDelimiter(body.text); err != nil {
			return nil, err
		}
	}
	// The line above those that were asked for may show an index.
	before := strings.TrimRight(above.text, " \r\n")
	l.header = row{line: 1 + strings.Count(before, "\n"), text: before[strings.LastIndexByte(before, '\n')+1:]}
	if _, err := l.syntax.scan(&l.header, l.header.text); err != nil || l.header.comment || before == "" {
		l.header = row{}
	}
	for _, step := range []func() error{l.skipHeading, l.survey, l.skipIndex} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *layout) spaced() bool { return l.syntax.delimiter == ' ' }
func (l *layout) width() int   { return l.right - l.left }

// firstNumber returns the column of r's first number, or -1.
func firstNumber(r row) int {
	return slices.IndexFunc(r.cells, func(cell string) bool { return classify(cell)&numeric != 0 })
}

// lead returns what the first cell of r that is not empty holds.
func lead(r row) kind {
	left, _ := r.extent()
	return classify(r.cells[left])
}

// skipHeading moves the body past any titles and headers.
func (l *layout) skipHeading() error {
	var heading []row
	var cells int
	for r, err := range l.syntax.rows(l.body) {
		if err != nil {
			return err
		}
		if _, right := r.extent(); right == 0 || r.comment {
			continue
		}
		if l.first.line > 0 {
			if l.lines.first > 0 || !l.isHeading(l.first, r) {
				break
			}
			if heading, cells = append(heading, l.first), cells+len(l.first.cells); len(heading) > maxHeading || cells > 2*maxCells {
				return fmt.Errorf("it has no numbers up to line %d; give --lines if they start later", r.line)
			}
		}
		l.first = r.clone()
	}
	if l.first.line == 0 || l.lines.first == 0 && isText(l.first) {
		if l.comments == 0 && strings.Contains(l.body.text, "#") {
			return fmt.Errorf("it has no numbers outside comments; give %s if it has no comments", l.flag("comments", "none"))
		}
		return errors.New("it has no numbers")
	}
	for len(heading) > 0 && l.isNameAndGaps(heading[len(heading)-1]) {
		l.first, heading = heading[len(heading)-1], heading[:len(heading)-1]
	}
	if n := len(heading); n > 0 {
		l.header = heading[n-1]
		_, l.body = l.body.cut(l.header.line + 1 + strings.Count(l.header.text, "\n"))
		l.notef("left out the heading on %s", count("line", heading[0].line, l.header.line))
		// pandas may name the index on a line of its own, under the labels.
		above := heading[max(n-2, 0)]
		if corner, _ := above.extent(); l.names() <= corner || l.spaced() && above.text[0] == ' ' && l.header.text[0] != ' ' {
			l.header = above
		}
	}
	return nil
}

// isText reports whether r has no number, and has a word or several dates.
func isText(r row) bool {
	holds := classifyAll(r.cells)
	left, right := r.extent()
	return holds&numeric == 0 && (holds&word != 0 || holds&^gap == date && right-left > 1)
}

// isHeading reports whether r is text, or starts in a way that the next row does not.
func (l *layout) isHeading(r, next row) bool {
	left, right := r.extent()
	nextLeft, nextRight := next.extent()
	labels := follow(r.cells[left:right])
	switch {
	case isText(r):
		return true
	case lead(r) == word && isText(next): // as "Table 1" is over a header
		return l.spaced() || right-left < nextRight-nextLeft
	case lead(r) == word && classifyAll(r.cells[left+1:right])&^numeric == 0 && (nextLeft > left || l.spaced() && right > max(nextRight, 2)):
		return false // a pivot table names only the first row of a group
	case lead(r) == word:
		return lead(next)&numeric != 0 || isUnnamed(r.cells[left])
	case l.spaced(): // as pandas prints a header
		return right == nextRight-1 && labels.isLabels()
	case left <= nextLeft || right < nextRight || classifyAll(r.cells[left:right])&gap != 0:
		return false
	}
	// The corner is empty, which it may be by chance if the labels are like any numbers.
	index := follow(next.cells[nextLeft : nextLeft+1])
	return lead(next)&label != 0 || index.n > 0 && labels.isLabels() || labels.countsFrom(1) && (index.countsFrom(0) || index.countsFrom(1))
}

// isNameAndGaps reports whether r, which is just above the first row and was taken for text,
// has a name as that does, and no word where that has numbers.
func (l *layout) isNameAndGaps(r row) bool {
	left, _ := l.first.extent()
	number := firstNumber(l.first)
	return lead(l.first)&label != 0 && number > 0 && len(r.cells) >= len(l.first.cells) && !isUnnamed(r.cells[left]) &&
		classifyAll(r.cells[number:])&label == 0
}

// placeholder is what pandas and R's readr write for an empty name that they have read.
var placeholder = regexp.MustCompile(`^(Unnamed: [\d.]+|\.\.\.\d+)?$`)

func isUnnamed(cell string) bool { return placeholder.MatchString(cell) }

// survey measures the body, and sees what its first columns hold.
func (l *layout) survey() error {
	l.leading, l.left = make([]kind, min(max(l.corner(), firstNumber(l.first), 1), maxIndex)), math.MaxInt
	for r, err := range l.syntax.rows(l.body) {
		left, right := r.extent()
		switch {
		case err != nil:
			return err
		case r.comment:
			continue
		case right == 0:
			l.emptyRows++
			continue
		}
		l.rows, l.lastLine, l.left, l.right = l.rows+1, r.line, min(l.left, left), max(l.right, right)
		for c := range min(len(l.leading), len(r.cells)) {
			l.leading[c] |= classify(r.cells[c])
		}
	}
	// A column that has a name is part of the table, even if it has no values.
	if left, right := l.header.extent(); !l.spaced() && right-left > 1 && right <= len(l.first.cells) {
		l.left, l.right = min(l.left, left), max(l.right, right)
	}
	return nil
}

// holds returns what column c has, if it is one of the first.
func (l *layout) holds(c int) kind {
	if c < len(l.leading) {
		return l.leading[c]
	}
	return numeric
}

// names returns how many cells the header has.
func (l *layout) names() int {
	_, right := l.header.extent()
	return right
}

// corner returns how many of the header's cells stand over an index: those before its
// numbers if it ends in numbers, and otherwise those at its start that have no name.
func (l *layout) corner() int {
	cells := l.header.cells[:l.names()]
	if number := firstNumber(l.header); number > 0 && classifyAll(cells[number:])&^numeric == 0 {
		return number
	}
	return max(slices.IndexFunc(cells, func(cell string) bool { return !isUnnamed(cell) }), 0)
}

// skipIndex leaves out the first columns if they are text, or under the header's corner.
func (l *layout) skipIndex() error {
	if l.index = l.left; l.columns.first > 0 {
		l.left = l.columns.first - 1
		if l.index = min(l.index, l.left); l.columns.last > 0 {
			l.right = l.columns.last
		}
		if l.left >= l.right {
			return fmt.Errorf("--columns starts at %d, and the table ends at column %d", l.columns.first, l.right)
		}
		return nil
	}
	var corner int
	labels := follow(l.header.cells[l.corner():l.names()])
	if l.names() == l.right {
		corner = l.corner()
	} else if l.quotesIndex() || l.spaced() && l.names() == l.right-1 && labels.isLabels() {
		corner = 1
	}
	// One number after a word, as in "Table 1", is as likely a title as a header.
	numbered := labels.n > 1 && labels.countsFrom(1) || (labels.n > 1 || !l.spaced()) && labels.isLabels()
	for ; l.left < l.right-1; l.left++ {
		if holds := l.holds(l.left); holds&label != 0 && (holds&numeric == 0 || l.left < corner) {
			continue
		} else if l.left >= corner {
			break
		} else if named := l.names() == l.right && !isUnnamed(l.header.cells[l.left]); holds&fraction != 0 || named && !numbered {
			return fmt.Errorf("line %d may be a header over an index; give %s if column %d is an index, or %s if it is data",
				l.header.line, l.fromColumn(corner+1), l.left+1, l.fromColumn(l.left+1))
		}
	}
	if l.left > l.index {
		l.notef("left out the index in %s", count("column", l.index+1, l.left))
	}
	if l.index > 0 || len(l.first.cells) > l.right {
		l.notef("left out the empty columns beside the table, which %s with %s would fill", l.flag("columns", "FIRST-LAST"), l.flag("empty", "NUMBER"))
	}
	return nil
}

// quotesIndex reports whether the first row has a number in quotes before one that is not,
// which is how R writes the names of rows.
func (l *layout) quotesIndex() bool {
	return strings.HasPrefix(l.first.text, `"`) && isDigits(l.first.cells[0]) && strings.Count(l.first.text, `"`) == 2
}

func count(noun string, first, last int) string {
	if first == last {
		return fmt.Sprint(noun, " ", first)
	}
	return fmt.Sprintf("%ss %d to %d", noun, first, last)
}
