package einsum

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tfx/tfx/internal/base/cache"
)

// Parse returns the expression written in s. The package comment gives the
// grammar. An error is a [*SyntaxError].
func Parse(s string) (*Expr, error) {
	var (
		e        = &Expr{letters: true}
		term     []int
		offsets  []int // of the labels of term
		labels   int   // in the terms before it
		explicit bool
	)
	fail := func(offset int, format string, args ...any) (*Expr, error) {
		return nil, &SyntaxError{Expr: s, Offset: offset, Msg: fmt.Sprintf(format, args...)}
	}
	for i, width := 0, 0; i < len(s); i += width {
		var r rune
		r, width = utf8.DecodeRuneInString(s[i:])
		switch {
		case r == utf8.RuneError && width == 1:
			return fail(i, "the text is not UTF-8")
		case r >= utf8.RuneSelf, 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
			term, offsets = append(term, int(r)), append(offsets, i)
		case strings.ContainsRune(" \t\n\v\f\r", r):
		case strings.HasPrefix(s[i:], "..."):
			if slices.Contains(term, Ellipsis) {
				return fail(i, "a term can have only one ellipsis")
			}
			term, offsets, width = append(term, Ellipsis), append(offsets, i), len("...")
		case r == ',' && explicit:
			return fail(i, "there can be only one output")
		case r == ',':
			e.inputs, labels, term, offsets = append(e.inputs, term), labels+len(term), nil, offsets[:0]
		case strings.HasPrefix(s[i:], "->"):
			if explicit {
				return fail(i, "there can be only one arrow")
			}
			e.inputs, labels, term, offsets = append(e.inputs, term), labels+len(term), nil, offsets[:0]
			explicit, width = true, len("->")
		case r == '.':
			return fail(i, `an ellipsis is three dots, "..."`)
		case r == '-' || r == '>':
			return fail(i, `an arrow is written "->"`)
		default:
			return fail(i, "%q is not a label: use letters, digits or any character outside ASCII", r)
		}
		if labels+len(term) > maxLabels || len(e.inputs) == maxOperands && !explicit {
			return fail(i, "%s", tooLong)
		}
	}
	if explicit {
		e.output = term
	} else {
		e.inputs = append(e.inputs, term)
	}
	if i := e.finish(explicit); i >= 0 {
		return fail(offsets[i], "output label %q is in no input", rune(e.output[i]))
	}
	return e, nil
}

// parsed holds the expressions of recent calls of Apply, by their text.
var parsed = cache.New[*Expr](4 << 20)

func parseCached(s string) (e *Expr, err error) {
	var room [64]byte
	key := append(room[:0], s...)
	e, found := parsed.Get(key)
	if !found {
		const perExpr, perByte = 512, 32
		if e, err = Parse(s); err == nil {
			parsed.Put(key, e, perExpr+perByte*len(s))
		}
	}
	return e, err
}
