// Package words splits text into lines and words, for the readers of formats that are no more than that.
package words

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/textfile"
)

// Text returns all of r, with any byte order mark removed and every line end as "\n".
func Text(r io.Reader) (string, error) {
	if r == nil {
		return "", io.ErrUnexpectedEOF
	}
	data, err := textfile.Read(r)
	if err == nil {
		err = hostmem.Check(16 * float64(len(data))) // for what a reader makes of it
	}
	if err != nil {
		return "", err
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n"), nil
}

// Scanner reads words. It keeps the first error, and after that gives zeros.
type Scanner struct {
	Line int // that of the last word, from 1
	Err  error

	rest, line string
}

// NewScanner returns a scanner that is before the first line.
func NewScanner(r io.Reader) *Scanner {
	text, err := Text(r)
	return &Scanner{rest: text, Err: err}
}

// Failf records an error on the current line, unless there is one.
func (s *Scanner) Failf(format string, args ...any) {
	if s.Err == nil {
		s.Err = fmt.Errorf("line %d: %w", max(s.Line, 1), fmt.Errorf(format, args...))
	}
}

// NextLine moves to the next line that is not blank, and reports whether there is one.
func (s *Scanner) NextLine() bool {
	for s.line = ""; s.line == "" && s.rest != ""; s.Line++ {
		s.line, s.rest, _ = strings.Cut(s.rest, "\n")
		s.line = strings.TrimSpace(s.line)
	}
	return s.More()
}

// More reports whether the line has another word.
func (s *Scanner) More() bool { return s.line != "" && s.Err == nil }

// Any is More, but goes on to later lines.
func (s *Scanner) Any() bool { return s.More() || s.NextLine() }

// Rest returns what is left of the line.
func (s *Scanner) Rest() string { return s.line }

// Word returns the next word of the line. What it should be goes into the error if there is none.
func (s *Scanner) Word(what string) (word string) {
	if !s.More() {
		s.Failf("%s is missing", what)
		return ""
	}
	end := strings.IndexAny(s.line, " \t\v\f")
	if end < 0 {
		end = len(s.line)
	}
	word, s.line = s.line[:end], strings.TrimSpace(s.line[end:])
	return word
}

// Int returns the next word of the line, which must be from lo to hi.
func (s *Scanner) Int(what string, lo, hi int) int {
	word := s.Word(what)
	n, err := strconv.Atoi(word)
	if err != nil || n < lo || n > hi {
		s.Failf("%s must be an integer from %d to %d, not %.40q", what, lo, hi, word)
		return 0
	}
	return n
}

// Float returns the next word of the line, as [Scanner.Parse] does.
func (s *Scanner) Float(what string) float64 { return s.Parse(what, s.Word(what)) }

// Parse returns a decimal number that a float64 holds with all its precision.
func (s *Scanner) Parse(what, word string) float64 {
	x, err := strconv.ParseFloat(word, 64)
	digits, _, _ := strings.Cut(strings.ToLower(word), "e")
	switch {
	case strings.Trim(word, "0123456789+-.eE") != "" || err != nil && !math.IsInf(x, 0):
		s.Failf("%s must be a number, not %.40q", what, word)
	case err != nil || math.Abs(x) < 0x1p-1022 && strings.ContainsAny(digits, "123456789"):
		s.Failf("%s, %.40s, is outside the range of a float64", what, word)
	default:
		return x
	}
	return 0
}

// EndLine refuses what is left of the line.
func (s *Scanner) EndLine() {
	if s.More() {
		s.Failf("unexpected %.40q", s.line)
	}
}
