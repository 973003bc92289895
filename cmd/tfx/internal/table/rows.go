package table

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// maxCells bounds a row, whose cells take up to 16 times the memory of their text.
const maxCells = 1 << 21

var errQuote = errors.New("a quote is left open, or has text after it")

// row is a line, and its cells with no spaces or quotes around them.
type row struct {
	line  int
	text  string
	cells []string
	// comment says that it starts as one does. It has cells, as it may be a row after all.
	comment bool
}

func (r row) clone() row {
	r.cells = slices.Clone(r.cells)
	return r
}

// extent returns the range of r's cells that leaves out the empty ones at each end.
func (r row) extent() (left, right int) {
	for right = len(r.cells); right > 0 && r.cells[right-1] == ""; {
		right--
	}
	for left < right && r.cells[left] == "" {
		left++
	}
	return left, right
}

// excerpt is whole lines of a file.
type excerpt struct {
	text      string
	firstLine int
}

// cut divides e before a line.
func (e excerpt) cut(line int) (before, after excerpt) {
	rest := e.text
	for n := e.firstLine; n < line && rest != ""; n++ {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return excerpt{e.text[:len(e.text)-len(rest)], e.firstLine}, excerpt{rest, line}
}

// syntax is how text is divided into cells.
type syntax struct{ delimiter, comments byte }

// rows yields all but the blank lines. Each row's cells are overwritten by the next.
func (s syntax) rows(e excerpt) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		r := row{line: e.firstLine}
		for text := e.text; text != ""; r.line += 1 + strings.Count(r.text, "\n") {
			rest, err := s.scan(&r, text)
			if err != nil {
				yield(r, fmt.Errorf("line %d: %w", r.line, err))
				return
			}
			if text = rest; strings.TrimSpace(r.text) != "" && !yield(r, nil) {
				return
			}
		}
	}
}

// split returns the cells of one line, up to any fault.
func (s syntax) split(line string) []string {
	var r row
	_, _ = s.scan(&r, line)
	return r.cells
}

// scan reads into r the row that text starts with.
func (s syntax) scan(r *row, text string) (rest string, err error) {
	r.cells, rest = r.cells[:0], s.trimPadding(text)
	if r.comment = s.comments != noComments && rest != "" && (rest[0] == '#' || rest[0] == '%'); r.comment {
		r.text, rest, _ = strings.Cut(text, "\n")
		r.cells = syntax{s.delimiter, noComments}.split(r.text)
		return rest, nil
	}
	for ; s.delimiter != ' ' || !s.endsRow(rest); rest = s.trimPadding(rest[1:]) {
		if len(r.cells) == maxCells {
			return "", fmt.Errorf("it is over the limit of %d cells", maxCells)
		} else if len(r.cells) == cap(r.cells) {
			// The row grows, and may be copied.
			if err := hostmem.Check(64 * float64(len(r.cells))); err != nil {
				return "", err
			}
		}
		var cell string
		if cell, rest, err = s.cutCell(rest); err != nil {
			return "", err
		}
		if r.cells = append(r.cells, strings.TrimSpace(cell)); s.endsRow(rest) {
			break
		}
	}
	r.text = text[:len(text)-len(rest)]
	_, rest, _ = strings.Cut(rest, "\n")
	return rest, nil
}

func (s syntax) trimPadding(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\r' || text[0] == '\t' && s.delimiter != '\t') {
		text = text[1:]
	}
	return text
}

func (s syntax) endsRow(text string) bool {
	return text == "" || text[0] == '\n' || text[0] == '#' && s.comments != noComments
}

func (s syntax) endsCell(c byte) bool {
	return c == s.delimiter || c == '\n' || s.delimiter == ' ' && (c == '\t' || c == '\r')
}

var (
	quoted = regexp.MustCompile(`^"[^"]*(?:""[^"]*)*"`)
	// As numpy.savetxt pads a complex number, and as MATLAB, Julia and R print one.
	spacedComplex = regexp.MustCompile(`^(\([ \w.+-]{1,99}j\)|[\w.,+-]+?( +[+-]|[+-]) +[\w.,+-]+(i|j|im)\b)`)
)

// cutCell returns the cell that text starts with. The rest starts with a delimiter, a
// comment or the end of the line.
func (s syntax) cutCell(text string) (cell, rest string, err error) {
	if strings.HasPrefix(text, `"`) {
		end := len(quoted.FindString(text))
		if rest = text[end:]; s.delimiter != ' ' {
			rest = s.trimPadding(rest)
		}
		if end == 0 || !s.endsRow(rest) && !s.endsCell(rest[0]) {
			return "", "", errQuote
		}
		return text[1 : end-1], rest, nil
	}
	end := 0
	for hashes := 0; end < len(text) && !s.endsCell(text[end]); end++ {
		if text[end] == '#' {
			if hashes++; hashes == 1 && s.startsComment(text[:end], text[end:]) {
				break
			}
		}
	}
	if s.delimiter == ' ' && mayGoOn(text[:end], s.trimPadding(text[end:])) {
		if whole := spacedComplex.FindString(text[:min(len(text), maxNumber)]); len(whole) > end && (len(whole) == len(text) || s.endsCell(text[len(whole)])) {
			end = len(whole)
		}
	}
	return text[:end], text[end:], nil
}

// mayGoOn saves nearly all cells from being tried as the start of a complex number.
func mayGoOn(cell, next string) bool {
	return strings.HasPrefix(cell, "(") || strings.HasSuffix(cell, "+") || strings.HasSuffix(cell, "-") ||
		strings.HasPrefix(next, "+ ") || strings.HasPrefix(next, "- ")
}

// startsComment tells a comment from a # in a name or in a spreadsheet's error.
func (s syntax) startsComment(before, from string) bool {
	if s.comments != 0 {
		return s.comments == '#'
	}
	if before == "" {
		return strings.HasPrefix(from, "# ")
	}
	// Windows prints an infinity as 1.#INF.
	return !strings.HasSuffix(before, ".") && classify(strings.TrimSpace(before))&numeric != 0
}
