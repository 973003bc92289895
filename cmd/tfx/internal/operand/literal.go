package operand

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tfx/tfx/cmd/tfx/internal/table"
	"github.com/tfx/tfx/tensor"
)

// maxRank is NumPy's limit too.
const maxRank = 64

// isLiteral reports whether arg is meant as a literal and not as a file's name.
func isLiteral(arg string) bool {
	arg = strings.TrimSpace(arg)
	if strings.HasPrefix(arg, "[") {
		return !strings.HasSuffix(strings.ToLower(arg), ".npy") && table.Delimiter(arg) == 0
	}
	_, err := parseElement(arg)
	return !errors.Is(err, errNotNumber)
}

// element is a number, of the narrowest of the dtypes that NumPy gives Python's.
type element struct {
	dtype   tensor.DType
	integer int64
	value   complex128
}

var (
	errNotNumber = errors.New("is not a number")

	// A space on one side only, as in [1 -2j], may be meant to separate two numbers.
	spacedSign  = regexp.MustCompile(`\s+([+-])\s+`)
	imaginary   = regexp.MustCompile(`[jJi]\)?$`)
	leadingZero = regexp.MustCompile(`^[+-]?0\d`)
)

func parseElement(text string) (element, error) {
	switch text {
	case "true", "True":
		return element{tensor.Bool, 1, 1}, nil
	case "false", "False":
		return element{dtype: tensor.Bool}, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	e := element{tensor.Int64, n, complex(float64(n), 0)}
	switch {
	case imaginary.MatchString(text):
		e.dtype = tensor.Complex128
		e.value, err = strconv.ParseComplex(strings.NewReplacer("j", "i", "J", "i").Replace(spacedSign.ReplaceAllString(text, "$1")), 128)
	case errors.Is(err, strconv.ErrSyntax):
		var x float64
		x, err = strconv.ParseFloat(text, 64)
		e.dtype, e.value = tensor.Float64, complex(x, 0)
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return e, fmt.Errorf("is out of the range of %v", e.dtype)
	case err != nil, strings.ContainsAny(text, "_xX"):
		return e, errNotNumber
	case leadingZero.MatchString(text):
		// As in 1,000, which would otherwise be read as two numbers.
		return e, errors.New("has a leading zero; write numbers with no thousands separator")
	}
	return e, nil
}

// literal parses nested lists of numbers.
type literal struct {
	text     string
	at       int
	shape    []int // -1 until a list at that depth ends
	elements []element
}

func parseLiteral(text string) (*tensor.Tensor, error) {
	l := literal{text: text}
	l.skipSpace()
	// The first element shows the rank.
	for _, r := range text {
		if r == '[' {
			l.shape = append(l.shape, -1)
		} else if !unicode.IsSpace(r) {
			break
		}
	}
	if len(l.shape) > maxRank {
		return nil, l.errorf("the lists are nested more than %d deep", maxRank)
	}
	if err := l.value(0); err != nil {
		return nil, err
	}
	if l.at < len(text) {
		return nil, l.errorf("there is more after the last ']'")
	}
	return l.tensor()
}

func (l *literal) errorf(format string, args ...any) error {
	return fmt.Errorf("literal %s: at character %d, %s",
		shorten(l.text), utf8.RuneCountInString(l.text[:l.at])+1, fmt.Sprintf(format, args...))
}

func (l *literal) skipSpace() {
	l.at = len(l.text) - len(strings.TrimLeftFunc(l.text[l.at:], unicode.IsSpace))
}

func (l *literal) peek(s string) bool { return strings.HasPrefix(l.text[l.at:], s) }

func (l *literal) accept(s string) bool {
	found := l.peek(s)
	if found {
		l.at += len(s)
		l.skipSpace()
	}
	return found
}

func (l *literal) value(depth int) error {
	switch {
	case l.at == len(l.text):
		return l.errorf("a ']' is missing; quote the literal if it has spaces")
	case l.peek("[") != (depth < len(l.shape)):
		return l.errorf("the lists are not all nested %d deep", len(l.shape))
	case !l.accept("["):
		return l.number()
	}
	n := 0
	for ; !l.peek("]"); n++ {
		if err := l.value(depth + 1); err != nil {
			return err
		}
		if !l.accept(",") && !l.peek("]") && l.at < len(l.text) {
			return l.errorf("a ',' is missing")
		}
	}
	if l.shape[depth] >= 0 && n != l.shape[depth] {
		return l.errorf("this list has length %d, but an earlier one has length %d", n, l.shape[depth])
	}
	l.shape[depth] = n
	l.accept("]")
	return nil
}

func (l *literal) number() error {
	rest := l.text[l.at:]
	if end := strings.IndexAny(rest, "[],"); end >= 0 {
		rest = rest[:end]
	}
	text := strings.TrimSpace(rest)
	e, err := parseElement(text)
	if err != nil {
		hint := ""
		if strings.ContainsFunc(text, func(r rune) bool { return r == ';' || unicode.IsSpace(r) }) {
			hint = "; separate numbers with commas, as in [[1,2],[3,4]], and write 1+2j with spaces on both sides of the sign or neither"
		}
		return l.errorf("%q %v%s", shorten(text), err, hint)
	}
	l.elements = append(l.elements, e)
	l.at += len(rest)
	return nil
}

func (l *literal) tensor() (*tensor.Tensor, error) {
	dtype := tensor.Bool
	if len(l.elements) == 0 {
		dtype = tensor.Float64
	}
	for _, e := range l.elements {
		dtype = tensor.Promote(dtype, e.dtype)
	}
	switch dtype {
	case tensor.Bool:
		return collect(l, func(e element) bool { return e.integer != 0 })
	case tensor.Int64:
		return collect(l, func(e element) int64 { return e.integer })
	case tensor.Float64:
		return collect(l, func(e element) float64 { return real(e.value) })
	}
	return collect(l, func(e element) complex128 { return e.value })
}

func collect[T tensor.Element](l *literal, value func(element) T) (*tensor.Tensor, error) {
	data := make([]T, len(l.elements))
	for i, e := range l.elements {
		data[i] = value(e)
	}
	return tensor.FromRowMajor(data, l.shape...)
}
