package jsonfile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// skipped is any value, of which nothing is kept.
type skipped struct{}

func (*skipped) UnmarshalJSONFrom(d *jsontext.Decoder) error { return d.SkipValue() }

// Has reports whether text is an object with that key, as far as it is valid.
func Has(text []byte, key string) bool { return find(text, key) > 0 }

// At adds to an error the line of a key of the object in text.
func At(text []byte, key string, err error) error {
	return fmt.Errorf("line %d: %w", Line(text, find(text, key)), err)
}

// Line returns the line, from 1, that the byte at an offset is on.
func Line(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
}

// find returns the offset of the end of a key, or 0 if there is none.
func find(text []byte, key string) int64 {
	d := jsontext.NewDecoder(bytes.NewBuffer(text)) // which it reads in place
	start, err := d.ReadToken()
	for object := start.Kind() == '{'; object && err == nil && d.PeekKind() == '"'; err = d.SkipValue() {
		if name, err := d.ReadToken(); err == nil && name.String() == key {
			return d.InputOffset()
		}
	}
	return 0
}

// CheckSpelling refuses an object that lacks one of the keys but has one very like it.
// It is for other programs' formats, whose unknown keys must be let through.
func CheckSpelling(text []byte, keys ...string) error {
	var object map[string]skipped
	if err := json.Unmarshal(text, &object); err != nil {
		return err
	}
	present := slices.Sorted(maps.Keys(object))
	for _, key := range keys {
		if _, ok := object[key]; ok {
			continue
		}
		if i := slices.IndexFunc(present, func(other string) bool { return resembles(other, key) }); i >= 0 {
			return fmt.Errorf("the key %.40q looks like a misspelling of %q; correct it, or give it a name less alike", present[i], key)
		}
	}
	return nil
}

var noSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// resembles reports whether two keys differ by no more than case, separators and one slip
// after the first letter: a letter added, lost, changed, or swapped with the next.
func resembles(a, b string) bool {
	a, b = strings.ToLower(noSeparators.Replace(a)), strings.ToLower(noSeparators.Replace(b))
	if a == "" || a[0] != b[0] {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == a[1:]+a[:1]
}
