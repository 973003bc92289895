package qasm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A lexer has one token in hand. It keeps the first error, and after that is at the end.
type lexer struct {
	token string // or "" at the end
	line  int    // of the token
	last  int    // the line of the token before, which is where most faults are
	err   error

	rest string
}

func (l *lexer) failf(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf("line %d: %w", l.last, fmt.Errorf(format, args...))
	}
	l.token, l.rest = "", ""
}

var number = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

func isLetter(r rune) bool { return r == '_' || unicode.IsLetter(r) }

func isName(token string) bool {
	r, _ := utf8.DecodeRuneInString(token)
	return isLetter(r)
}

// next returns the token in hand, and takes another.
func (l *lexer) next() string {
	token := l.token
	l.last = l.line
	for {
		text := strings.TrimLeftFunc(l.rest, unicode.IsSpace)
		l.line += strings.Count(l.rest[:len(l.rest)-len(text)], "\n")
		if l.rest = text; !strings.HasPrefix(text, "//") {
			break
		}
		_, l.rest, _ = strings.Cut(text, "\n")
		l.line++
	}
	_, n := utf8.DecodeRuneInString(l.rest)
	switch {
	case n == 0:
		l.line = l.last
	case isName(l.rest):
		n = len(l.rest) - len(strings.TrimLeftFunc(l.rest, func(r rune) bool { return isLetter(r) || unicode.IsDigit(r) }))
	case strings.HasPrefix(l.rest, "->"):
		n = 2
	case l.rest[0] == '"':
		n = strings.IndexAny(l.rest[1:], "\"\n") + 2
	case strings.IndexByte("0123456789.", l.rest[0]) >= 0:
		n = max(len(number.FindString(l.rest)), 1)
	}
	l.token, l.rest = l.rest[:n], l.rest[n:]
	return token
}

func (l *lexer) accept(token string) bool {
	if l.token != token {
		return false
	}
	l.next()
	return true
}

func (l *lexer) unexpected(want string) {
	if l.token == "" {
		l.failf("want %s, but the file ends", want)
	}
	l.failf("want %s, not %.40q", want, l.token)
}

func (l *lexer) expect(token string) {
	if !l.accept(token) {
		l.unexpected(strconv.Quote(token))
	}
}

func (l *lexer) name(what string) string {
	if !isName(l.token) {
		l.last = l.line
		l.unexpected(what)
	}
	return l.next()
}

// index reads an integer and the bracket after it.
func (l *lexer) index() int {
	n, err := strconv.ParseUint(l.token, 10, 31)
	if err != nil {
		l.unexpected("an integer under 2^31")
	}
	l.next()
	l.expect("]")
	return int(n)
}

// list calls item for each of one or more items, with commas between them.
func (l *lexer) list(item func()) {
	for item(); l.accept(","); {
		item()
	}
}

// parenthesized is list for one that is in parentheses, and may be empty or absent.
func (l *lexer) parenthesized(item func()) {
	if l.accept("(") && !l.accept(")") {
		l.list(item)
		l.expect(")")
	}
}
