package npy_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

func ExampleSaveArchive() {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary

	path := filepath.Join(dir, "results.npz")
	times, _ := tensor.FromRowMajor([]float64{0, 0.1, 0.2}, 3)
	arrays := map[string]*tensor.Tensor{"times": times, "energy": tensor.Scalar(-0.75)}
	if err := npy.SaveArchive(context.Background(), path, arrays); err != nil {
		log.Fatal(err)
	}

	archive, err := npy.OpenArchive(path)
	if err != nil {
		log.Fatal(err)
	}
	defer archive.Close() //nolint:errcheck // it is only read
	fmt.Println(archive.Names())
	// Output: [energy times]
}

func ExampleStat() {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary

	path := filepath.Join(dir, "core.npy")
	core, _ := tensor.Zeros(tensor.Complex128, 8, 2, 8)
	if err := npy.Save(context.Background(), path, core); err != nil {
		log.Fatal(err)
	}
	fmt.Println(npy.Stat(path))
	// Output: complex128[8,2,8] <nil>
}

// One stream can hold several arrays in turn.
func ExampleWrite() {
	var stream bytes.Buffer
	for _, energy := range []float64{-0.5, -0.75} {
		if err := npy.Write(&stream, tensor.Scalar(energy)); err != nil {
			log.Fatal(err)
		}
	}
	for stream.Len() > 0 {
		fmt.Println(npy.Read(&stream))
	}
	// Output:
	// -0.5 <nil>
	// -0.75 <nil>
}
