package netjson

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "{\"inputs\": [\"aж\", \"жb\"],\n\"output\": \"b\", \"size_dict\": {\"a\": 2, \"ж\": 3, \"b\": 4, \"unused\": 5}}\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), string(wide),
		strings.ReplaceAll(clean, "ж", `\u0436`), strings.Replace(clean, "3", "3.0", 1)} {
		n, err := Read(strings.NewReader(text))
		if err != nil || n.Expr.String() != "[0 1],[1 2]->[2]" || !slices.Equal(n.Specs[1].Shape, []int{3, 4}) || n.Spell(1).Text != "ж" {
			t.Errorf("%q gave %+v, %v", text, n, err)
		}
	}
}

func TestBadFilesNameTheirFault(t *testing.T) {
	for text, want := range map[string]string{
		``:                          "empty",
		`[1]`:                       "want an object",
		`{"inputs": [["a"]`:         "cut short",
		"{\n'inputs': []}":          "line 2 is not valid JSON",
		`{} {}`:                     "not valid JSON",
		`{}`:                        "exactly one of the keys",
		strings.Repeat("[", 1e5):    "line 1",
		`{"format_string": "i"}`:    `needs "format_string" and "shapes"`,
		`{"einsum": {"ixs": [[]]}}`: `needs "ixs" and "iy"`,
		`{"inputs": ["a"], "size_dict": {"a": 2}}`:                                                    `"output"`,
		`{"inputs": [], "output": "", "size_dict": {}}`:                                               "no inputs",
		`{"inputs": [null], "output": "", "size_dict": {}}`:                                           "want a list of labels",
		`{"inputs": [[1.5]], "output": "", "size_dict": {}}`:                                          "want a label",
		`{"inputs": ["a"], "output": "", "size_dict": {}}`:                                            "has no size",
		`{"inputs": ["a"], "output": "b", "size_dict": {"a": 2}}`:                                     "is on no tensor",
		`{"inputs": ["a"], "output": "", "size_dict": {"a": -2}}`:                                     "negative size",
		`{"inputs": ["a"], "output": "", "size_dict": {"a": null}}`:                                   "null",
		`{"inputs": ["a"], "output": "", "size_dict": {"a": 2.5}}`:                                    "whole number",
		`{"inputs": ["a"], "output": "", "size_dict": {"a": 2, "a": 3}}`:                              "repeated",
		`{"inputs": [[1, "1"]], "output": "", "size_dict": {"1": 2}}`:                                 "with and without quotes",
		`{"inputs": [["a", "b", "ab"]], "output": "ab", "size_dict": {"a": 2, "b": 2, "ab": 2}}`:      "write it as a list",
		`{"inputs": ["a"], "output": null, "size_dict": {"a": 2}}`:                                    `needs "inputs", "output"`,
		`{"inputs": ["a"], "Output": "", "size_dict": {"a": 2}}`:                                      `"Output" looks like a misspelling`,
		`{"format_string": "", "shapes": [[]], "dtpye": "int64"}`:                                     `"dtpye" looks like a misspelling`,
		`{"format": "tfx plan", "version": 1}`:                                                        "--plan",
		`{"format": "TFX Network", "version": 1}`:                                                     `not "tfx network"`,
		`{"format": "tfx network"}`:                                                                   `"version" is missing`,
		`{"format": "tfx network", "version": 2, "inputs": 7}`:                                        `"version" is 2`,
		`{"format": "tfx network", "version": 1, "inputs": []}`:                                       `needs "inputs", "output"`,
		`{"format": "tfx network", "version": 1, "open": []}`:                                         `"open" is unknown`,
		`{"inputs": ["` + strings.Repeat("a", maxAxes+1) + `"], "output": "", "size_dict": {"a": 1}}`: "axes in all",
		`{"format_string": "` + strings.Repeat("a", maxAxes+1) + `", "shapes": []}`:                   "over the limit",
		strings.Repeat(",", maxAxes+1):                                                                "over the limit",
		`{"format_string": "", "shapes": [null]}`:                                                     "null",
		`{"format_string": "", "shapes": [[]], "dtype": "half"}`:                                      "half",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func TestFaultsGiveTheirLine(t *testing.T) {
	const lists = "{\"inputs\": [\n[\"a\"],\n\n  [\n\"a\",\n\"b\"]],\n\"output\":\n[\"a\"],\n\"size_dict\": {\"a\": 2,\n\"b\": 3},\n\"dtype\": \"int32\"}"
	const own = "{\n\"format\": \"tfx network\",\n\"version\": 1}"
	const benchmark = "{\n\"format_string\": \"i\",\n\"shapes\": [[2]]}"
	for _, c := range []struct{ text, old, new, want string }{
		{lists, `"b": 3`, `"c": 3`, `line 4: label "b", on tensor 1, has no size`},
		{lists, `"b": 3`, `"b": -1`, `line 4: label "b" has the negative size`},
		{lists, `"b": 3`, `"b": 0.5`, `line 10, at "/size_dict/b"`},
		{lists, ":\n[\"a\"]", ":\n[\"z\"]", `line 8: output label "z"`},
		{lists, "int32", "half", "line 11: "},
		{lists, `"int32"`, "32", `line 11, at "/dtype"`},
		{own, "1", "2", `line 3: its "version" is 2`},
		{own, "network", "net", "line 2: its format"},
		{benchmark, `"i"`, `"i?"`, "line 2: "},
		{benchmark, "[[2]]", "[[-1]]", "line 3: tensor 0 has the negative size"},
	} {
		for _, end := range []string{"\n", "\r\n"} {
			text := strings.ReplaceAll(strings.Replace(c.text, c.old, c.new, 1), "\n", end)
			if _, err := Read(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("%q: got %v, want %s", text, err, c.want)
			}
		}
	}
	const tree = "{\"inputs\": [\"ij\", \"jk\", \"k\"], \"output\": \"i\",\n"
	for text, want := range map[string]string{
		"[[0, 1],\n[0, x]]":                    "line 2 is not valid JSON",
		"{\"path\": [],\n\"sliced\": [\"z\"]}": `line 2: "sliced": there is no label "z"`,
		"{\"path\": [],\n\n\"version\": 2}":    "line 3: it is of version 2",
		tree + `"tree": {"tensorindex": 1}}`:   "line 2: each of the 3 tensors",
		tree + `"tree": {"args": [{"tensorindex": 1}, {"tensorindex": 2}, {"tensorindex": 3}]},` + "\n" + `"slices": [7]}`: `line 3: "slices"`,
	} {
		if _, err := ReadPath(strings.NewReader(text), chain, ""); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
