package formats_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats"
)

func TestASavedNetworkBringsItsTensors(t *testing.T) {
	i, j := network.NewIndex(2), network.NewIndex(2)
	var n network.Network
	n.Add(network.FromRowMajor([]float64{1, 2, 3, 4}, i, j))
	n.Add(network.FromRowMajor([]float64{10, 1}, j))
	path := filepath.Join(t.TempDir(), "pair.NPZ")
	if err := n.Save(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	c, err := formats.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := c.Expr.Contract(c.Tensors...); err != nil || fmt.Sprint(got) != "[12 34]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestErrorsNameTheFileOnce(t *testing.T) {
	dir := t.TempDir()
	for name, exists := range map[string]bool{"bad.json": true, "bad.npz": true, "none.json": false, "none.npz": false} {
		path := filepath.Join(dir, name)
		if exists {
			check(os.WriteFile(path, []byte("{\n?"), 0o600))
		}
		if _, err := formats.Load(path); strings.Count(fmt.Sprint(err), name) != 1 || errors.Is(err, fs.ErrNotExist) == exists {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
