package operand

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/tensor"
)

func TestLiterals(t *testing.T) {
	for text, want := range map[string]string{
		"-7":                       "int64[] [-7]",
		" 2.5 ":                    "float64[] [2.5]",
		"[9007199254740993]":       "int64[1] [9007199254740993]",
		"[[1,2,3],\n [4,5,6],]":    "int64[2,3] [1 4 2 5 3 6]",
		"[1., .5, -1e3, 0]":        "float64[4] [1 0.5 -1000 0]",
		"[nan, inf, -Infinity]":    "float64[3] [NaN +Inf -Inf]",
		"[True, false]":            "bool[2] [true false]",
		"[true, 2]":                "int64[2] [1 2]",
		"[1j, 1 - 2i, (3+4j), 5]":  "complex128[4] [(0+1i) (1-2i) (3+4i) (5+0i)]",
		"[1.+2.j, 1e-3+1e+2J]":     "complex128[2] [(1+2i) (0.001+100i)]",
		"[]":                       "float64[0] []",
		"[ [], [] ]":               "float64[2,0] []",
		"[1,\u00a02]":              "int64[2] [1 2]",
		"[[[1],[2]],[[3],[4]]]   ": "int64[2,2,1] [1 3 2 4]",
	} {
		got, err := parseLiteral(text)
		if err != nil || !isLiteral(text) {
			t.Errorf("%q: %v", text, err)
		} else if s := fmt.Sprint(got.Spec(), " ", slices.Collect(got.Values())); s != want {
			t.Errorf("%q: got %s, want %s", text, s, want)
		}
	}
}

func TestBadLiterals(t *testing.T) {
	for text, want := range map[string]string{
		"[[1,2],[3]]":           "character 10, this list has length 1, but an earlier one has length 2",
		"[[1],2]":               "not all nested 2 deep",
		"[1,[2]]":               "not all nested 1 deep",
		"[[],[[1]]]":            "not all nested 2 deep",
		"[1 2]":                 "separate numbers with commas",
		"[1 -2]":                "separate numbers with commas",
		"[1 -2j]":               "spaces on both sides",
		"[1,2;3,4]":             "separate numbers with commas",
		"[[1][2]]":              "a ',' is missing",
		"[[1,":                  "a ']' is missing",
		"[1":                    "a ']' is missing",
		"[1]]":                  "more after",
		"[1,,2]":                "is not a number",
		"[1,000]":               "leading zero",
		"[1_000]":               "is not a number",
		"[0x10]":                "is not a number",
		"[1, ..., 9]":           "is not a number",
		"99999999999999999999":  "out of the range of int64",
		"[1e999]":               "out of the range of float64",
		strings.Repeat("[", 65): "more than 64 deep",
	} {
		if _, err := parseLiteral(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFileNamesAreNotLiterals(t *testing.T) {
	for _, name := range []string{"a.npy", "1.npy", "[run 1].npy", "./2", "psi", "j"} {
		if isLiteral(name) {
			t.Errorf("%q is taken for a literal", name)
		}
	}
}

// flatten returns the numbers in nested lists, or false if they hold anything else.
func flatten(v any) (numbers []complex128, ok bool) {
	list, ok := v.([]any)
	if x, isNumber := v.(float64); isNumber {
		return []complex128{complex(x, 0)}, true
	}
	for _, item := range list {
		more, fits := flatten(item)
		numbers, ok = append(numbers, more...), ok && fits
	}
	return numbers, ok
}

// Where a literal is JSON too, the two must be read alike.
func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{"[[1, 2.5], [-3j, true]]", "[[1e3, -0.5], [7, 9007199254740993]]", "[[], []]", "(1 + 2j)", "[nan, -inf,]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseLiteral(text)
		if err != nil {
			return
		}
		if got.Len() > strings.Count(text, ",")+1 {
			t.Errorf("%q gave %v", text, got.Spec())
		}
		var lists any
		if json.Unmarshal([]byte(text), &lists) != nil {
			return
		}
		wide, err := got.Cast(tensor.Complex128)
		if err != nil {
			t.Fatal(err)
		}
		elements, err := tensor.As[complex128](wide)
		if want, ok := flatten(lists); err != nil || ok && !slices.Equal(elements.RowMajor(), want) {
			t.Errorf("%q gave %v and %v, want %v", text, got, err, want)
		}
	})
}
