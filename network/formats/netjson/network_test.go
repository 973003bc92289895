package netjson

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func open(t *testing.T, text string) (*Network, error) {
	name := filepath.Join(t.TempDir(), "net.json")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Open(name)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "{\"inputs\": [\"aж\", \"жb\"],\n\"output\": \"b\", \"size_dict\": {\"a\": 2, \"ж\": 3, \"b\": 4, \"unused\": 5}}\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), string(wide),
		strings.ReplaceAll(clean, "ж", `\u0436`), strings.Replace(clean, "3", "3.0", 1)} {
		n, err := open(t, text)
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
		if _, err := decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func TestGeneratorsMakeClosedNetworks(t *testing.T) {
	for _, c := range []struct {
		arg                   string
		tensors, labels, rank int
	}{
		{"lattice:4x5", 20, 3*5 + 4*4, 4},
		{"lattice:3x3x3,bond=5", 27, 54, 6},
		{"regular:20", 20, 30, 3},
		{"regular:9,degree=8", 9, 36, 8},
		{"mps:10", 20, 2*9 + 10, 3},
		{"peps:3x3", 18, 2*12 + 9, 5},
		// Each side has a top, and 2 + 4 isometries and as many disentanglers.
		{"mera:8", 26, 2*(6+2*6) + 8, 4},
		{"circuit:1x1,depth=5", 2, 1, 1},
	} {
		n, err := Open(c.arg)
		if err != nil {
			t.Fatal(err)
		}
		net, err := n.Structure()
		if err != nil {
			t.Fatal(err)
		}
		var rank int
		ends := make([][]int, len(net.Sizes))
		for i, term := range net.Inputs {
			for _, label := range term {
				ends[label], rank = append(ends[label], i), max(rank, len(term))
			}
		}
		if len(net.Inputs) != c.tensors || len(ends) != c.labels || rank != c.rank || slices.ContainsFunc(ends, func(e []int) bool { return len(e) != 2 }) {
			t.Errorf("%s has %d tensors of rank up to %d, joined by %d labels: %v", c.arg, len(net.Inputs), rank, len(ends), ends)
		}
	}
}

func TestRandomGeneratorsFollowTheirSeed(t *testing.T) {
	for _, arg := range []string{"regular:30", "circuit:4x4"} {
		var texts []string
		for _, seed := range []string{"1", "1", "2"} {
			n, err := Open(arg + ",seed=" + seed)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, n.Expr.String())
		}
		if texts[0] != texts[1] || texts[0] == texts[2] {
			t.Errorf("%s gave %q", arg, texts)
		}
	}
}

func TestLookupInvertsSpell(t *testing.T) {
	n, err := Open("...ж,ж", "2x3x4", "4")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"ж", "...-1", "...-2"} {
		if labels, err := n.Lookup(name); err != nil || n.Spell(labels[0]).Text != name {
			t.Errorf("%s gave %v, %v", name, labels, err)
		}
	}
}
