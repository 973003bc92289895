package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	maxHeading = 1000 // rows above the numbers
	maxIndex   = 64   // columns before them
)

var errNoNumbers = errors.New("it has no numbers")

// layout is where a table's numbers are.
type layout struct {
	*Options
	delimiter byte
	notes     []string

	whole  excerpt
	header row     // the last row above the numbers, or none
	body   excerpt // the lines from the first of numbers on
	first  row     // of the body

	rows, lastLine int // of the body, but for rows of empty cells
	emptyRows      int
	widestLine     int
	// The columns from index to left hold names, and those from there to right hold numbers.
	index, left, right int
	leading            []kind // of the first columns
}

func (l *layout) notef(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func findLayout(text []byte, o *Options) (*layout, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is neither a .npy file nor text in UTF-8, or in UTF-16 with a byte order mark")
	}
	if bytes.HasPrefix(text, []byte("%%MatrixMarket")) && o.lines.first == 0 {
		return nil, errors.New("it is in the Matrix Market format, which is not a table; save the matrix as .npy or CSV")
	}
	text = tidy(text)
	l := &layout{Options: o, delimiter: o.delimiter, whole: excerpt{text, 1}}
	suspects, err := l.blankComments()
	if err != nil {
		return nil, err
	}
	above, body := l.whole.cut(max(o.lines.first, 1))
	if o.lines.last > 0 {
		if _, last := body.cut(o.lines.last); len(last.text) == 0 {
			return nil, fmt.Errorf("--lines ends at %d, and the file before that", o.lines.last)
		}
		body, _ = body.cut(o.lines.last + 1)
	}
	if l.body = body; l.delimiter == 0 {
		if l.delimiter, err = body.findDelimiter(o); err != nil {
			return nil, err
		}
	}
	if l.delimiter == ' ' {
		replace(text, '\t', ' ')
	}
	if err := body.checkWidth(l.delimiter); err != nil {
		return nil, err
	}
	if o.lines.first > 0 {
		l.recallHeader(above)
	}
	for _, step := range []func() error{l.skipHeading, l.survey, l.matchHeader, l.skipIndex} {
		if err = step(); err != nil {
			break
		}
	}
	if err == nil || errors.Is(err, errNoNumbers) {
		err = cmp.Or(l.doubtComments(suspects, err == nil), err)
	}
	return l, err
}

// recallHeader looks at the line above those that were asked for, as it may show an index.
func (l *layout) recallHeader(above excerpt) {
	text := bytes.TrimRight(above.text, " \r\n")
	start := bytes.LastIndexByte(text, '\n') + 1
	for r, err := range (excerpt{text[start:], 1 + bytes.Count(text[:start], []byte("\n"))}).rows(l.delimiter) {
		if err == nil {
			l.header = r.clone()
		}
	}
}

// skipHeading moves the body past any titles and headers.
func (l *layout) skipHeading() error {
	var heading []row
	var cells int
	for r, err := range l.body.rows(l.delimiter) {
		if err != nil {
			return err
		}
		if _, right := r.extent(); right == 0 {
			continue
		}
		if l.first.cells != nil {
			if !l.isTitle(l.first, r) {
				break
			}
			heading, l.first = append(heading, l.first), row{}
		}
		if l.lines.first > 0 || !l.isHeading(r) {
			// One that starts with a word may yet prove to be a title.
			if l.first = r.clone(); l.lines.first > 0 || r.lead() != word {
				break
			}
			continue
		}
		if cells += len(r.cells); len(heading) >= maxHeading || cells > 2*maxCells {
			return fmt.Errorf("it has no numbers up to line %d; give --lines if they start later", r.line)
		}
		heading = append(heading, r.clone())
	}
	if l.first.cells == nil {
		return errNoNumbers
	}
	for len(heading) > 0 && l.isNamedRow(heading[len(heading)-1]) {
		l.first, heading = heading[len(heading)-1], heading[:len(heading)-1]
	}
	if len(heading) > 0 {
		l.header = heading[len(heading)-1]
		_, l.body = l.body.cut(l.header.line + 1 + strings.Count(strings.Join(l.header.cells, ""), "\n"))
		l.notef("left out the heading on %s", count("line", heading[0].line, l.header.line))
	}
	return nil
}

func (l *layout) isHeading(r row) bool {
	if l.delimiter == ' ' && isSentence(r) {
		return true
	}
	holds := classifyAll(r.cells)
	left, right := r.extent()
	return holds&numeric == 0 && (holds&(word|unit) != 0 || holds&^blank == date && right-left > 1)
}

// isTitle reports whether r, which starts with a word but has a number, is such as
// "Table 1", going by the next row.
func (l *layout) isTitle(r, next row) bool {
	if next.lead()&numeric == 0 {
		return l.isHeading(next) && next.span() > r.span()
	}
	return next.span() > r.span() || l.delimiter == ' ' && classifyAll(r.cells[1:])&word != 0
}

// isNamedRow reports whether r, which is just above the first row and was taken for a
// heading, has a name as that does, and then numbers or gaps.
func (l *layout) isNamedRow(r row) bool {
	left, _ := l.first.extent()
	if classify(l.first.cells[left])&label == 0 || len(r.cells) < len(l.first.cells) {
		return false
	}
	if l.delimiter == ' ' {
		return classify(r.cells[len(r.cells)-1])&(numeric|missing|junk) != 0
	}
	numbers := slices.IndexFunc(l.first.cells, func(cell string) bool { return classify(cell)&numeric != 0 })
	return numbers > 0 && r.cells[left] != "" && classifyAll(r.cells[numbers:])&(label|unit) == 0
}

// survey measures the body, and sees what its first columns hold.
func (l *layout) survey() error {
	corner, _ := l.header.extent()
	named := slices.IndexFunc(l.first.cells, func(cell string) bool { return classify(cell)&numeric != 0 })
	if named < 0 {
		named = len(l.first.cells)
	}
	l.leading, l.left = make([]kind, min(max(corner, named, 1), maxIndex)), math.MaxInt
	for r, err := range l.body.rows(l.delimiter) {
		if err != nil {
			return err
		}
		left, right := r.extent()
		if right == 0 {
			l.emptyRows++
			continue
		}
		l.rows, l.lastLine, l.left = l.rows+1, r.line, min(l.left, left)
		if right > l.right {
			l.right, l.widestLine = right, r.line
		}
		for c := range min(len(l.leading), len(r.cells)) {
			l.leading[c] |= classify(r.cells[c])
		}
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

// isNames reports whether column c is text throughout.
func (l *layout) isNames(c int) bool { return l.holds(c)&label != 0 && l.holds(c)&numeric == 0 }

// matchHeader finds a header of numbers by its empty corner, and checks any other
// against the width of the body.
func (l *layout) matchHeader() error {
	if l.lines.first == 0 && l.rows > 1 && !l.hasNames() {
		if err := l.skipNumberedHeader(); err != nil {
			return err
		}
	}
	left, right := l.header.extent()
	// A column that has a name is part of the table, even if it has no values.
	if l.delimiter != ' ' && right-left > 1 && right > l.right && right <= len(l.first.cells) {
		l.right, l.widestLine = right, l.header.line
	}
	switch {
	case l.delimiter == ' ' || l.columns.first > 0 || right-left < 2 && right != l.right:
	case right < l.right && (right+1 < l.right || !l.isNames(l.left)) && l.lines.first == 0:
		return fmt.Errorf("the header on line %d has %d cells, but line %d has %d; give %s if the first column names the rows, or %s if all are data",
			l.header.line, right, l.widestLine, l.right, l.fromColumn(l.left+2), l.fromColumn(l.left+1))
	case right-left > 1 && l.lines.first == 0:
		if l.left = min(l.left, left); right > l.right {
			l.right, l.widestLine = right, l.header.line
		}
	}
	return nil
}

// hasNames reports whether the header names the columns, and is not a mere title.
func (l *layout) hasNames() bool {
	left, right := l.header.extent()
	if l.delimiter == ' ' {
		return right == l.right || right == l.right-1 && right > 1
	}
	return right-left > 1 || right == l.right
}

// skipNumberedHeader leaves out a first row such as pandas' ",0,1,2".
func (l *layout) skipNumberedHeader() error {
	r := l.first
	if l.delimiter == ' ' && len(r.cells) == l.right-1 && looksNumbered(integers(r.cells)) {
		r.cells = append([]string{""}, r.cells...)
	}
	left, right := r.extent()
	if left == l.left || right != l.right || slices.Contains(r.cells[left:right], "") {
		return nil
	}
	if !l.isNames(l.left) && (l.holds(l.left)&fraction != 0 || !looksNumbered(integers(r.cells[left:right]))) {
		if l.empty != "" {
			return nil
		}
		return fmt.Errorf("line %d starts with an empty cell; give %s %s if it is a header over an index, or %s if it is data with a gap",
			r.line, l.fromLine(r.line+1), l.fromColumn(left+1), l.flag("empty", "NUMBER"))
	}
	l.header, l.rows = r, l.rows-1
	_, l.body = l.body.cut(r.line + 1)
	l.notef("left out the header on line %d", r.line)
	for r, err := range l.body.rows(l.delimiter) {
		if _, right := r.extent(); err != nil || right > 0 {
			l.first = r.clone()
			return err
		}
	}
	return nil
}

// skipIndex leaves out the columns of text at the start, and those that a header does not name.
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
	corner, right := l.header.extent()
	for ; l.left < l.right-1 && (l.isNames(l.left) || l.left < corner && right == l.right); l.left++ {
		if l.holds(l.left)&(fraction|label) == fraction {
			return fmt.Errorf("the header on line %d has no name for column %d; give %s if that is an index, or %s if it is data",
				l.header.line, l.left+1, l.fromColumn(corner+1), l.fromColumn(l.left+1))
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

func count(noun string, first, last int) string {
	if first == last {
		return fmt.Sprint(noun, " ", first)
	}
	return fmt.Sprintf("%ss %d to %d", noun, first, last)
}
