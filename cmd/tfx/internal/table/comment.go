package table

import (
	"bytes"
	"fmt"
	"regexp"
)

const (
	noComments = 0x1f
	// nearby is how many bytes on each side of a # are looked at.
	nearby = 64
	// maxSuspects is far more than the shapes of line that a file has.
	maxSuspects = 1000
)

var (
	endsInNumber = regexp.MustCompile(`(?i)(\d[ij]?\)?|\d\.\s|nan|inf|true|false)\s*[,;]?\s*$`)
	// As in #ff0000,1.5.
	cellThenNumber = regexp.MustCompile(`^#([^\s,;|]+)([,;|\t]) *"?[-+.(]*\d`)
	// As a spreadsheet's errors are, in any language.
	shouted = regexp.MustCompile(`^#[\p{Lu}#_/]+\s*$`)
)

// lookalike is the shape of a comment that could be a row.
type lookalike struct {
	delimiter byte // or oneColumn
	cells     int
	numbered  bool // whether it could as well be a row of numbers that was commented out
}

// blankComments puts spaces in place of the comments. It returns the first line of each
// lookalike among those to be read, since only the table's own shape can tell.
func (l *layout) blankComments() (suspects map[lookalike]int, _ error) {
	if l.comments == noComments || !bytes.Contains(l.whole.text, []byte("#")) {
		return nil, nil
	}
	suspects = map[lookalike]int{}
	var (
		n        int
		previous []byte
	)
	for line := range bytes.Lines(l.whole.text) {
		n++
		if at := bytes.IndexByte(line, '#'); at >= 0 && (l.comments == '#' || isComment(line[:at], line[at:])) {
			shape := resemblance(previous, line[at:])
			switch alone := len(bytes.TrimSpace(line[:at])) == 0; {
			case shape.cells == 0 || l.comments == '#' || n < l.lines.first || l.lines.last > 0 && n > l.lines.last:
			case !alone && shape.cells > 1:
				return nil, l.commentOrRow(n)
			case alone && suspects[shape] == 0 && len(suspects) < maxSuspects:
				suspects[shape] = n
			}
			for i := range bytes.TrimSuffix(line[at:], []byte("\n")) {
				line[at+i] = ' '
			}
		}
		previous = line
	}
	return suspects, nil
}

// isComment tells a comment from a # in a name, in a spreadsheet's error, or as the name of a column.
func isComment(before, rest []byte) bool {
	switch {
	case errorCell.Match(rest[:min(len(rest), nearby)]), bytes.HasPrefix(rest, []byte("#,")), bytes.HasPrefix(rest, []byte("#;")):
		return false
	case len(bytes.TrimSpace(before)) == 0:
		return true
	}
	return bytes.Count(before, []byte(`"`))%2 == 0 && hasNumberAtEnd(before)
}

func hasNumberAtEnd(text []byte) bool { return endsInNumber.Match(text[max(0, len(text)-nearby):]) }

// resemblance returns the row that a comment could be, or one of no cells.
func resemblance(previous, comment []byte) lookalike {
	if len(comment) < 2 || comment[1] == ' ' {
		return lookalike{}
	}
	if parts := cellThenNumber.FindSubmatch(comment[:min(len(comment), nearby)]); parts != nil {
		return lookalike{parts[2][0], 1 + bytes.Count(comment, parts[2]), classify(string(parts[1]))&numeric != 0}
	}
	if len(comment) < nearby && shouted.Match(comment) && hasNumberAtEnd(previous) {
		return lookalike{delimiter: oneColumn, cells: 1}
	}
	return lookalike{}
}

// doubtComments refuses a comment that would fit in the table as a row. If no table
// was found, any lookalike may be the cause.
func (l *layout) doubtComments(suspects map[lookalike]int, found bool) error {
	first := 0
	for shape, line := range suspects {
		fits := shape.delimiter == l.delimiter && shape.cells == len(l.first.cells) && (!shape.numbered || l.left > l.index)
		// A lone row above them may be their header.
		if (!found || fits && line > l.header.line || l.rows == 1 && line > l.first.line && l.left > l.index) && (first == 0 || line < first) {
			first = line
		}
	}
	if first == 0 {
		return nil
	}
	return l.commentOrRow(first)
}

func (l *layout) commentOrRow(line int) error {
	return fmt.Errorf("line %d has a # that may be part of a cell; give %s if it is, or %s if it starts a comment",
		line, l.flag("comments", "none"), l.flag("comments", "hash"))
}
