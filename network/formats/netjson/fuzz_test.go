package netjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/internal/base/jsonfile"
)

// plainShapes reads the shapes of a file with package encoding/json, whichever its format.
func plainShapes(text []byte) (shapes [][]json.Number, err error) {
	var keys, inner map[string]json.RawMessage
	if err := json.Unmarshal(text, &keys); err != nil {
		return nil, err
	}
	var terms []json.RawMessage
	var sizes map[string]json.Number
	switch {
	case json.Unmarshal(keys["einsum"], &inner) == nil && inner != nil:
		_, _ = json.Unmarshal(inner["ixs"], &terms), json.Unmarshal(keys["size"], &sizes)
	case json.Unmarshal(keys["inputs"], &terms) == nil && terms != nil:
		_ = json.Unmarshal(keys["size_dict"], &sizes)
		if sizes == nil {
			_ = json.Unmarshal(keys["size"], &sizes)
		}
	case keys["format_string"] == nil || string(keys["format_string"]) == "null":
		_, _ = json.Unmarshal(keys["ixs"], &terms), json.Unmarshal(keys["sizes"], &sizes)
	default:
		err = json.Unmarshal(keys["shapes"], &shapes)
	}
	for _, term := range terms {
		var letters string
		var labels []json.RawMessage
		var shape []json.Number
		_, _ = json.Unmarshal(term, &letters), json.Unmarshal(term, &labels)
		for _, r := range letters {
			shape = append(shape, sizes[string(r)])
		}
		for _, label := range labels {
			name := string(label)
			_ = json.Unmarshal(label, &name)
			shape = append(shape, sizes[name])
		}
		shapes = append(shapes, shape)
	}
	return shapes, err
}

// decoration is what does not change a whole number.
var decoration = regexp.MustCompile(`-(0)\b|\.0+`)

// A file that is read has the shapes that a plain reader finds, and labels that can be named.
func FuzzNetwork(f *testing.F) {
	for _, seed := range []string{
		`{"einsum": {"ixs": [[1, 2], [2, -3], []], "iy": [1]}, "size": {"1": 8, "2": 4, "-3": 0}, "version": "2.1"}`,
		`{"inputs": ["aж", ["ж", "long"]], "output": "a", "size_dict": {"a": 2, "\u0436": 3, "long": 4}, "format": 7}`,
		`{"format": "tfx network", "version": 1, "inputs": [["i", 2]], "output": [2], "size_dict": {"i": 8, "2": 4}, "dtype": "complex64"}`,
		`{"format_string": "...ij,jk->...ik", "shapes": [[5, 8, 4], [4, 8]], "dtype": "int32", "paths": {"a": null}}`,
		`{"name": "pair", "ixs": [[0, 1], [1]], "iy": [0], "sizes": {"0": 2, "1": 3}}`,
		`{"label-type": "Char", "inputs": [["i"]], "output": [], "size": {"i": 2}, "tree": {"isleaf": true, "tensorindex": 1}}`,
	} {
		if _, err := Read(strings.NewReader(seed)); err != nil {
			f.Errorf("%s: %v", seed, err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		n, err := Read(bytes.NewReader(text))
		if err != nil || !n.Sized() || !json.Valid(text) { // the plain reader takes no byte order mark
			return
		}
		var shapes [][]int
		for _, spec := range n.Specs {
			shapes = append(shapes, spec.Shape)
		}
		if want, err := plainShapes(text); err != nil || fmt.Sprint(shapes) != decoration.ReplaceAllString(fmt.Sprint(want), "$1") {
			t.Errorf("got the shapes %v, want %v, %v", shapes, want, err)
		}
		for label := range min(len(n.Labels), 100) {
			if back, err := n.Lookup(n.Spell(label).Text); err != nil || !slices.Equal(back, []int{label}) {
				t.Errorf("label %d is spelt %v, which names %v, %v", label, n.Spell(label), back, err)
			}
		}
		if net, _, err := n.Expr.Network(n.Specs); err == nil && len(net.Inputs) != len(n.Specs) {
			t.Errorf("%d shapes make %d tensors", len(n.Specs), len(net.Inputs))
		}
	})
}

// A path that is read gives a plan or an error, and a tree that is read always gives a plan.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		`['einsum_path', (1, 2), (0, 1)]`,
		`{"version": 1, "path": [[0, 1], [0, 1]], "sliced": ["j"]}`,
		`{"paths": {"opt_size": {"path": [[0, 1, 2]]}}}`,
		`{"inputs": [[1, 2], [2, 3], [3]], "output": [1], "slices": [3], "tree": {"args": [{"tensorindex": 2}, {"args": [{"tensorindex": 3}, {"tensorindex": 1}]}]}}`,
	} {
		if _, err := ReadPath(strings.NewReader(seed), chain, ""); err != nil {
			f.Errorf("%s: %v", seed, err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		opts, err := ReadPath(bytes.NewReader(text), chain, "")
		if err != nil {
			return
		}
		isTree := jsonfile.Has(text, "tree") && !jsonfile.Has(text, "path") && !jsonfile.Has(text, "paths")
		if _, err := chain.Plan(t.Context(), opts); opts.Path == nil || isTree && err != nil {
			t.Errorf("got the path %v, and %v", opts.Path, err)
		}
	})
}
