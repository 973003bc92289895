package npy_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

func TestWriteMatchesNumPy(t *testing.T) {
	rows := must(tensor.FromRowMajor(must(tensor.As[float64](sample("f8"))).RowMajor(), 2, 3, 4))
	for name, tensors := range map[string][]*tensor.Tensor{
		"version1.npy": {rows},
		"fortran.npy":  {sample("c8")},
		"scalar.npy":   {tensor.Scalar(2.5)},
		"empty.npy":    {must(tensor.Zeros(tensor.Int32, 2, 0, 3))},
		"twice.npy":    {must(tensor.FromColMajor([]int64{1, 2}, 2)), must(tensor.FromColMajor([]bool{true, false}, 2))},
	} {
		var got []byte
		for _, x := range tensors {
			got = append(got, encode(x)...)
		}
		if want := fixture(name); !bytes.Equal(got, want) {
			t.Errorf("%s: got\n%q\nwant\n%q", name, got, want)
		}
	}
}

func TestViewsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dtype := tensor.DType(rapid.IntRange(int(tensor.Bool), int(tensor.Complex128)).Draw(t, "dtype"))
		shape := rapid.SliceOfN(rapid.SampledFrom([]int{3, 2, 5, 1, 0}), 0, 5).Draw(t, "shape")
		x := must(tensor.Random(dtype, 1, shape...))
		var axes []int
		for axis, n := range shape {
			axes = append(axes, axis)
			if step := rapid.IntRange(-2, 0).Draw(t, "step"); step < 0 {
				x = must(x.Slice(axis, n-1, -1, step))
			}
		}
		x = must(x.Transpose(rapid.Permutation(axes).Draw(t, "axes")...))
		if rapid.Bool().Draw(t, "broadcast") {
			x = must(x.Broadcast(append([]int{2}, x.Shape()...)...))
		}
		if got := must(decode(encode(x))); !equal(got, x) {
			t.Fatalf("got %v, want %v", got, x)
		}
	})
}

func TestLargeViewsTakeLittleMemory(t *testing.T) {
	base := must(tensor.Random(tensor.Complex128, 1, 2, 70001, 2))
	for _, x := range []*tensor.Tensor{must(base.Transpose(1, 0, 2)), must(base.Transpose(2, 0, 1))} {
		if used := allocated(func() { check(npy.Write(io.Discard, x)) }); used > 3<<19 {
			t.Errorf("%v: allocated %d bytes", x.Spec(), used)
		}
		if !equal(must(decode(encode(x))), x) {
			t.Errorf("%v does not survive", x.Spec())
		}
	}
}

func TestHeaderVersion(t *testing.T) {
	for rank, version := range map[int]byte{21000: 1, 22000: 2} {
		x := must(tensor.Scalar(1.5).Reshape(slices.Repeat([]int{1}, rank)...))
		if b := encode(x); b[6] != version || (len(b)-8)%64 != 0 || !equal(must(decode(b)), x) {
			t.Errorf("rank %d: version %d in %d bytes, want version %d", rank, b[6], len(b), version)
		}
	}
	x := must(tensor.Scalar(1.5).Reshape(slices.Repeat([]int{1}, 400000)...))
	if err := npy.Write(io.Discard, x); !errors.Is(err, npy.ErrUnsupported) {
		t.Errorf("got %v for a header that could not be read back", err)
	}
}

func TestFailedSaveKeepsTheOldFile(t *testing.T) {
	path := onDisk(t, []byte("old"))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	x := tensor.Scalar(1.0)
	for i, c := range []struct{ got, want error }{
		{npy.Save(t.Context(), path, nil), tensor.ErrNil},
		{npy.Save(cancelled, path, x), context.Canceled},
		{npy.SaveArchive(t.Context(), path, map[string]*tensor.Tensor{"a": x, "b": {}}), tensor.ErrNil},
		{npy.SaveArchive(cancelled, path, nil), context.Canceled},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
	if got := must(os.ReadFile(path)); string(got) != "old" {
		t.Errorf("the file holds %q", got)
	}
}
