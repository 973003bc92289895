package network

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tfx/tfx/internal/jsonfile"
	"github.com/tfx/tfx/internal/textfile"
	"github.com/tfx/tfx/pathopt"
)

// PathVersion is the version of the JSON that "tfx path" prints and LoadPath reads.
const PathVersion = 1

// Python prints the steps of a path as tuples, and NumPy puts a word before them.
var fromPython = strings.NewReplacer("'einsum_path',", "", `"einsum_path",`, "", "(", "[", ",)", "]", ")", "]")

// ParsePath reads a list of steps, as JSON or Python writes it.
func ParsePath(text string) (path pathopt.Path, err error) {
	if err = jsonfile.Decode([]byte(fromPython.Replace(text)), &path); err == nil && path == nil {
		err = errors.New("want a list of steps")
	}
	return path, err
}

// LoadPath reads a file with a list of steps, or with an object that has them
// under "path", and perhaps labels under "sliced".
func (n *Network) LoadPath(name string) (path pathopt.Path, sliced []int, err error) {
	text, err := textfile.Load(name)
	if err != nil {
		return nil, nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		path, sliced, err = n.decodePath(text)
	} else {
		path, err = ParsePath(string(text))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return path, sliced, nil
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
		return nil, nil, errors.New(`it has no "path"`)
	}
	if err := jsonfile.CheckSpelling(text, "sliced", "version"); err != nil {
		return nil, nil, err
	}
	names := make([]string, len(f.Sliced))
	for i, label := range f.Sliced {
		names[i] = label.Text
	}
	sliced, err := n.Lookup(names...)
	return f.Path, sliced, err
}
