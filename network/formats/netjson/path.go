package netjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
)

// Python prints the steps of a path as tuples, and NumPy puts a word before them.
var fromPython = strings.NewReplacer("'einsum_path',", "", `"einsum_path",`, "", "(", "[", ",)", "]", ")", "]")

// ParsePath reads a list of steps, as JSON or Python writes it.
func ParsePath(text string) (path pathopt.Path, err error) {
	if err := hostmem.Check(4 * float64(len(text))); err != nil { // for its copies
		return nil, err
	}
	if err = jsonfile.Decode([]byte(fromPython.Replace(text)), &path); err == nil && path == nil {
		err = errors.New("want a list of steps")
	}
	return path, err
}

// ReadPath returns the options that make a plan for c follow a file's path and slices. The file has a
// list of steps, the output of [WritePath], a tree of OMEinsum or omeco, or the "paths" of the einsum
// benchmark. Of those it takes the one called choice, or if that is empty the only one or "opt_flops".
func ReadPath(r io.Reader, c network.Contraction, choice string) (opts einsum.Options, err error) {
	text, err := textfile.Read(r)
	switch plain := jsonfile.Has(text, "path"); {
	case err != nil:
	case choice != "" || !plain && jsonfile.Has(text, "paths"):
		opts.Path, err = choosePath(text, choice)
	case !plain && jsonfile.Has(text, "tree"):
		opts.Path, opts.Sliced, err = decodeTree(text, c)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		opts.Path, opts.Sliced, err = decodePath(text, c)
	default:
		opts.Path, err = ParsePath(unsafe.String(unsafe.SliceData(text), len(text)))
	}
	return opts, err
}

func choosePath(text []byte, choice string) (pathopt.Path, error) {
	var f struct {
		Paths map[string]struct {
			Path pathopt.Path `json:"path"`
		} `json:"paths"`
	}
	if err := jsonfile.Decode(text, &f); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(f.Paths))
	if choice == "" && len(names) == 1 {
		choice = names[0]
	}
	if choice = cmp.Or(choice, "opt_flops"); f.Paths[choice].Path == nil {
		return nil, fmt.Errorf(`it has no "path" under %q; its "paths" are %.40q, and --path FILE.json:NAME picks one`, choice, names[:min(len(names), 10)])
	}
	return f.Paths[choice].Path, nil
}

func decodePath(text []byte, c network.Contraction) (pathopt.Path, []int, error) {
	f := struct {
		Format  string       `json:"format"`
		Version int          `json:"version"`
		Path    pathopt.Path `json:"path"`
		Sliced  []name       `json:"sliced"`
	}{Version: pathVersion}
	switch err := jsonfile.Decode(text, &f); {
	case err != nil:
		return nil, nil, err
	case f.Format == "tfx plan":
		return nil, nil, errSavedPlan
	case f.Version != pathVersion:
		return nil, nil, jsonfile.At(text, "version", fmt.Errorf("it is of version %d, and this tfx reads version %d", f.Version, pathVersion))
	case f.Path == nil:
		return nil, nil, errors.New(`it has no "path", "paths" or "tree"`)
	}
	sliced, err := lookup(c, text, "sliced", f.Sliced)
	return f.Path, sliced, cmp.Or(jsonfile.CheckSpelling(text, "sliced", "version"), err)
}

// WritePath writes the path, the slices and the costs of a plan for c on one line, as "tfx path --json"
// does. It records how long the search took, and whether it was interrupted.
func WritePath(w io.Writer, c network.Contraction, plan *einsum.Plan, took time.Duration, interrupted bool) error {
	type figure = jsonfile.Figure
	sliced, err := slicedNames(c, plan, func(label int) name { return name(c.Spell(label)) })
	if err != nil {
		return err
	}
	t := plan.Tree()
	return writeLine(w, struct {
		Version     int          `json:"version"`
		Flops       figure       `json:"log2_flops"`
		Size        figure       `json:"log2_size"`
		Slices      figure       `json:"log2_slices"`
		Peak        figure       `json:"peak_bytes"`
		Seconds     figure       `json:"predicted_seconds"`
		Took        float64      `json:"search_seconds"`
		Interrupted bool         `json:"interrupted"`
		Sliced      []name       `json:"sliced"`
		Path        pathopt.Path `json:"path"`
	}{
		pathVersion, figure(t.Log2Flops()), figure(t.Log2Size()), figure(t.Log2Slices()),
		figure(plan.PeakMemory()), figure(plan.Seconds()), took.Seconds(), interrupted, sliced, t.Path(),
	})
}

// slicedNames spells the sliced labels of a plan. It refuses one whose labels or number of operands are not c's.
func slicedNames(c network.Contraction, plan *einsum.Plan, spell func(label int) name) (names []name, err error) {
	net, labels, err := c.Expr.Network(c.Specs)
	if err != nil {
		return nil, err
	}
	if _, err := pathopt.NewTree(net, plan.Tree().Path()); err != nil || plan.Tree() == nil || !slices.Equal(labels, plan.Labels()) {
		return nil, errors.New("the plan is for another contraction")
	}
	for _, label := range plan.Tree().Sliced() {
		names = append(names, spell(labels[label]))
	}
	return names, nil
}

func writeLine(w io.Writer, v any) error {
	text, err := json.Marshal(v, json.Deterministic(true))
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}
