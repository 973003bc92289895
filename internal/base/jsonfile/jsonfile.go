// Package jsonfile decodes the JSON files that users hand to tfx. It refuses what
// could be misread: a repeated key, broken Unicode, or null for a number or a list.
package jsonfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// maxCommas bounds the number of values, each of which takes many times its text in memory.
const maxCommas = 1 << 23

// bytesPerComma is the memory for a value, with the garbage of growing lists.
const bytesPerComma = 128

var integers = json.WithUnmarshalers(json.JoinUnmarshalers(notNull[int](), notNull[[]int](), json.UnmarshalFromFunc(readInt)))

// readInt also takes 8.0, as Python writes a size that has been through floats.
func readInt(d *jsontext.Decoder, n *int) error {
	value, err := d.ReadValue()
	if err != nil {
		return err
	}
	digits, fraction, _ := bytes.Cut(value, []byte("."))
	if *n, err = strconv.Atoi(string(digits)); err != nil || len(bytes.Trim(fraction, "0")) > 0 {
		return errors.New("want a whole number below 2^63, with no exponent or quotes")
	}
	return nil
}

func notNull[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *T) error {
		if d.PeekKind() != 'n' {
			return errors.ErrUnsupported
		}
		if err := d.SkipValue(); err != nil {
			return err
		}
		return errors.New("it is null")
	})
}

func checkSize(text []byte) error {
	if bytes.Count(text, []byte(",")) > maxCommas {
		return fmt.Errorf("the JSON is over the limit of %d commas", maxCommas)
	}
	return nil
}

// Encode returns v as JSON, unless that is too large for [Decode] to read back.
func Encode(v any, opts ...json.Options) ([]byte, error) {
	text, err := json.Marshal(v, opts...)
	return text, cmp.Or(err, checkSize(text))
}

// Figure is a number that is null in JSON, and empty as text, if it is not finite.
type Figure float64

func (f Figure) String() string {
	if math.IsInf(float64(f), 0) || math.IsNaN(float64(f)) {
		return ""
	}
	if math.Abs(float64(f)) < 1e21 {
		return strconv.FormatFloat(float64(f), 'f', -1, 64)
	}
	return fmt.Sprint(float64(f))
}

// MarshalJSON writes the number, or null.
func (f Figure) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(f.String(), "null")), nil }

// Decode stores the one value in text in v. An error says where the fault is.
func Decode(text []byte, v any, opts ...json.Options) error { return DecodeLine(text, 1, v, opts...) }

// DecodeLine is like [Decode], for text that starts on the given line of its file.
func DecodeLine(text []byte, first int, v any, opts ...json.Options) error {
	if err := checkSize(text); err != nil {
		return err
	}
	if err := hostmem.Check(bytesPerComma*float64(bytes.Count(text, []byte(","))) + float64(len(text))); err != nil {
		return err
	}
	line := func(offset int64) int { return first - 1 + Line(text, offset) }
	err := json.Unmarshal(text, v, append(opts, integers)...)
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		switch {
		case len(bytes.TrimSpace(text)) == 0:
			return errors.New("the file is empty")
		case errors.Is(e, io.ErrUnexpectedEOF):
			return fmt.Errorf("line %d: the JSON is cut short", line(int64(len(bytes.TrimRight(text, " \r\n")))))
		case errors.Is(e, jsontext.ErrDuplicateName):
			return fmt.Errorf("line %d: the key %q is repeated", line(e.ByteOffset), e.JSONPointer.LastToken())
		}
		return fmt.Errorf("line %d is not valid JSON: %w", line(e.ByteOffset), e.Err)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		where := "the top level"
		if e.JSONPointer != "" {
			where = fmt.Sprintf("%q", e.JSONPointer)
		}
		if errors.Is(e, json.ErrUnknownName) {
			return fmt.Errorf("line %d: the key %q is unknown", line(e.ByteOffset), e.JSONPointer.LastToken())
		}
		if e.Err != nil && e.JSONValue == nil {
			return fmt.Errorf("line %d, at %s: %w", line(e.ByteOffset), where, e.Err)
		}
		return fmt.Errorf("line %d, at %s: want %s", line(e.ByteOffset), where, describe(e.GoType))
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Float64:
		return "a number"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	}
	return "an object"
}
