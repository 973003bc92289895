package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// These bound a row, since package csv holds several copies of it, and 40 bytes for each cell.
const (
	maxCells    = 1 << 21
	maxRowBytes = 64 << 20
)

var errWide = fmt.Errorf("a row is over the limit of %d cells or %d MiB", maxCells, maxRowBytes>>20)

// row is the cells of a line, with no spaces around them.
type row struct {
	line  int
	cells []string
}

func (r row) clone() row { return row{r.line, slices.Clone(r.cells)} }

// span returns the number of cells from the first to the last that is not empty.
func (r row) span() int {
	left, right := r.extent()
	return right - left
}

// lead returns what the first cell that is not empty holds.
func (r row) lead() kind {
	if left, right := r.extent(); left < right {
		return classify(r.cells[left])
	}
	return blank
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
	text      []byte
	firstLine int
}

// cut divides e before a line.
func (e excerpt) cut(line int) (before, after excerpt) {
	rest := e.text
	for n := e.firstLine; n < line && len(rest) > 0; n++ {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	return excerpt{e.text[:len(e.text)-len(rest)], e.firstLine}, excerpt{rest, line}
}

// rows yields all but the blank lines. Each row's cells are overwritten by the next.
func (e excerpt) rows(delimiter byte) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		source := &cellCounter{Reader: bytes.NewReader(e.text), delimiter: delimiter}
		records := csv.NewReader(source)
		records.Comma, records.FieldsPerRecord, records.ReuseRecord = rune(delimiter), -1, true
		records.TrimLeadingSpace = delimiter != '\t'
		for next := e.firstLine; ; {
			source.cells, source.bytes = 0, 0
			cells, err := records.Read()
			if errors.Is(err, io.EOF) {
				return
			} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				err = fmt.Errorf("line %d: %w", bad.StartLine+e.firstLine-1, bad.Err)
			} else if errors.Is(err, errWide) || len(cells) > maxCells {
				err = fmt.Errorf("%w; a quote from line %d on may be left open", errWide, next)
			}
			if err != nil {
				yield(row{}, err)
				return
			}
			for i, cell := range cells {
				cells[i] = strings.TrimSpace(cell)
			}
			if n := len(cells) - 1; cells[n] == "" && (n == 0 || delimiter == ' ') && !e.endsInQuote(records.InputOffset()) {
				cells = cells[:n]
			}
			line, _ := records.FieldPos(0)
			if next = line + e.firstLine; len(cells) > 0 && !yield(row{next - 1, cells}, nil) {
				return
			}
		}
	}
}

// isIndented reports whether a line starts with a space.
func (e excerpt) isIndented(line int) bool {
	_, rest := e.cut(line)
	return bytes.HasPrefix(rest.text, []byte(" "))
}

// endsInQuote tells spaces at the end of a row from "", which is how pandas writes a lone NaN.
func (e excerpt) endsInQuote(end int64) bool {
	return bytes.HasSuffix(bytes.TrimRight(e.text[:end], "\r\n"), []byte(`"`))
}

// checkWidth refuses a line that is over the limits, without parsing those before it.
func (e excerpt) checkWidth(delimiter byte) error {
	for text := e.text; len(text) > maxCells; {
		end := bytes.LastIndexByte(text[:maxCells], '\n')
		if end >= 0 {
			text = text[end+1:]
			continue
		}
		var line []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		if _, err := io.Copy(io.Discard, &cellCounter{Reader: bytes.NewReader(line), delimiter: delimiter}); err != nil {
			return err
		}
	}
	return nil
}

// cellCounter stops a row that is far too wide before it has been held in memory.
type cellCounter struct {
	io.Reader
	delimiter    byte
	cells, bytes int
}

func (c *cellCounter) Read(p []byte) (int, error) {
	if c.cells > maxCells || c.bytes > maxRowBytes {
		return 0, errWide
	}
	n, err := c.Reader.Read(p)
	if c.bytes += n; c.delimiter != ' ' {
		c.cells += bytes.Count(p[:n], []byte{c.delimiter})
		return n, err
	}
	for i := 1; i < n; i++ {
		if p[i] == ' ' && p[i-1] != ' ' {
			c.cells++
		}
	}
	return n, err
}

// tidy leaves text with lines that end in \n, and with no padding inside complex numbers.
func tidy(text []byte) []byte {
	text = bytes.TrimSuffix(text, []byte("\x1a")) // DOS's end of file
	if !bytes.Contains(bytes.TrimRight(text, "\n"), []byte("\n")) && bytes.Contains(text, []byte("\r")) {
		replace(text, '\r', '\n')
	}
	if !bytes.Contains(text, []byte("j)")) {
		return text
	}
	for line := range bytes.Lines(text) {
		if bytes.Contains(line, []byte("( ")) || bytes.Contains(line, []byte("+ ")) {
			closeUp(line)
		}
	}
	return text
}

var paddedComplex = regexp.MustCompile(`\( *[\w.+-]+\+ *[\w.+-]+j\)`)

// closeUp moves the spaces out of complex numbers that numpy.savetxt has padded to a width.
func closeUp(line []byte) {
	for _, at := range paddedComplex.FindAllIndex(line, maxCells) {
		cell := line[at[0]:at[1]]
		copy(cell, fmt.Appendf(nil, "%*s", len(cell), bytes.ReplaceAll(cell, []byte(" "), nil)))
	}
}

func replace(text []byte, old, with byte) {
	for i, c := range text {
		if c == old {
			text[i] = with
		}
	}
}
