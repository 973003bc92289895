package network

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/pathopt"
)

// PathVersion is the version of the JSON that "tfx path" prints and LoadPath reads.
const PathVersion = 1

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

// namedPath is a file of the einsum benchmark, and the name of one of its paths.
var namedPath = regexp.MustCompile(`(?is)^(.*\.json):(\w+)$`)

// PathFile returns the file in an argument of LoadPath, and any name of a path in it.
func PathFile(arg string) (file, name string) {
	if parts := namedPath.FindStringSubmatch(arg); parts != nil {
		return parts[1], parts[2]
	}
	return arg, ""
}

// LoadPath reads a file with a list of steps, or with an object that has them under "path"
// and perhaps labels under "sliced", or with a tree of OMEinsum, or with the "paths" of the
// einsum benchmark.
func (n *Network) LoadPath(arg string) (path pathopt.Path, sliced []int, err error) {
	name, choice := PathFile(arg)
	text, err := textfile.Load(name)
	if err != nil {
		return nil, nil, err
	}
	switch plain := jsonfile.Has(text, "path"); {
	case choice != "" || !plain && jsonfile.Has(text, "paths"):
		path, err = choosePath(text, choice)
	case !plain && jsonfile.Has(text, "tree"):
		path, sliced, err = n.decodeTree(text)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		path, sliced, err = n.decodePath(text)
	default:
		path, err = ParsePath(unsafe.String(unsafe.SliceData(text), len(text)))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return path, sliced, nil
}

// choosePath returns the named one of the einsum benchmark's paths, or else the only or the cheapest.
func choosePath(text []byte, name string) (pathopt.Path, error) {
	var f struct {
		Paths map[string]struct {
			Path pathopt.Path `json:"path"`
		} `json:"paths"`
	}
	if err := jsonfile.Decode(text, &f); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(f.Paths))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if name = cmp.Or(name, "opt_flops"); f.Paths[name].Path == nil {
		return nil, fmt.Errorf(`it has no "path" under %q; its "paths" are %.40q, and FILE.json:NAME picks one`, name, names[:min(len(names), 10)])
	}
	return f.Paths[name].Path, nil
}

func (n *Network) decodePath(text []byte) (pathopt.Path, []int, error) {
	f := struct {
		Format  string       `json:"format"`
		Version int          `json:"version"`
		Path    pathopt.Path `json:"path"`
		Sliced  []Label      `json:"sliced"`
	}{Version: PathVersion}
	switch err := jsonfile.Decode(text, &f); {
	case err != nil:
		return nil, nil, err
	case f.Format == "tfx plan":
		return nil, nil, errors.New("it is a saved plan: use --plan")
	case f.Version != PathVersion:
		return nil, nil, fmt.Errorf("it is of version %d, and this tfx reads version %d", f.Version, PathVersion)
	case f.Path == nil:
		return nil, nil, errors.New(`it has no "path", "paths" or "tree"`)
	}
	if err := jsonfile.CheckSpelling(text, "sliced", "version"); err != nil {
		return nil, nil, err
	}
	sliced, err := n.Lookup(texts(f.Sliced)...)
	return f.Path, sliced, err
}
