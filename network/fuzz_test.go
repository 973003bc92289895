package network_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

func encoded(t *tensor.Tensor) []byte {
	var b bytes.Buffer
	must(0, npy.Write(&b, t))
	return b.Bytes()
}

// The archive is built around the mutated parts, so that its checksums are right. A network
// that loads must survive being saved and loaded again.
func FuzzLoad(f *testing.F) {
	matrix, vector := encoded(must(tensor.Random(tensor.Float64, 1, 2, 3))), encoded(must(tensor.Random(tensor.Complex64, 2, 3)))
	f.Add(`{"version":1,"indices":[{"id":"1","dim":2,"level":1,"tags":"site,n=0"},{"id":"3","dim":3,"level":0,"tags":""}],`+
		`"tensors":[{"indices":[0,1],"tags":"left"},{"indices":[1],"tags":"α"}]}`, matrix, vector)
	f.Add(`{"version":1,"indices":[{"id":"5","dim":-1}],"tensors":[{"indices":[0]},{"indices":[0]}]}`, vector, vector)
	path := filepath.Join(f.TempDir(), "network.npz")
	f.Fuzz(func(t *testing.T, contents string, first, second []byte) {
		var file bytes.Buffer
		z, points := zip.NewWriter(&file), []rune(contents)
		for i, member := range [][]byte{encoded(must(tensor.FromColMajor(points, len(points)))), first, second} {
			must(must(z.CreateHeader(&zip.FileHeader{Name: []string{"tfx_network.npy", "t0.npy", "t1.npy"}[i]})).Write(member))
		}
		must(0, errors.Join(z.Close(), os.WriteFile(path, file.Bytes(), 0o600)))
		n, err := network.Load(path)
		if err != nil {
			if !slices.ContainsFunc([]error{npy.ErrFormat, npy.ErrUnsupported, npy.ErrTruncated, fs.ErrNotExist}, func(kind error) bool { return errors.Is(err, kind) }) {
				t.Fatal(err)
			}
			return
		}
		must(0, n.Save(t.Context(), path))
		again := must(network.Load(path))
		if !slices.EqualFunc(n.Tensors(), again.Tensors(), func(x, y *network.Tensor) bool {
			return slices.Equal(x.Indices(), y.Indices()) && slices.Equal(n.Tags(x), again.Tags(y)) &&
				bytes.Equal(encoded(must(x.Value().Tensor())), encoded(must(y.Value().Tensor())))
		}) {
			t.Errorf("%v came back as %v", n.Tensors(), again.Tensors())
		}
		if result := n.Contract(); result.Err() == nil {
			must(result.Value().Tensor())
		}
	})
}
