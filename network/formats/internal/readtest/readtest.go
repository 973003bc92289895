// Package readtest has the checks that every reader of text must pass.
package readtest

import (
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// AsSaved requires want from the text, in each way that an editor may save it.
func AsSaved[T any](t *testing.T, read func(io.Reader) (T, error), text string, want T) {
	t.Helper()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, "\ufeff" + text, wide, strings.TrimSpace(text), strings.ReplaceAll(text, " ", " \t"),
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), "\n" + strings.ReplaceAll(text, "\n", " \n\n  ")} {
		if got, err := read(strings.NewReader(saved)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v; want %+v", saved, got, err, want)
		}
	}
}

// Refuses requires for each text an error that matches a regular expression.
func Refuses[T any](t *testing.T, read func(io.Reader) (T, error), faults map[string]string) {
	t.Helper()
	for text, want := range faults {
		if _, err := read(strings.NewReader(text)); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%.80q gave the error %v, not %q", text, err, want)
		}
	}
}

var namesLine = regexp.MustCompile(`^line [1-9]\d*: `)

// Fuzz requires that any text is refused with its line, or gives what passes the check.
func Fuzz[T any](f *testing.F, read func(io.Reader) (T, error), check func(T) error, good string, faults map[string]string) {
	f.Add(good)
	for text := range faults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := read(strings.NewReader(text)); err != nil && !namesLine.MatchString(err.Error()) {
			t.Errorf("the error has no line: %v", err)
		} else if err == nil {
			if err := check(got); err != nil {
				t.Errorf("what was read is not valid: %v", err)
			}
		}
	})
}
