package npy_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// zipped returns an archive with the member x.npy, whose record edit may falsify.
func zipped(member []byte, deflate bool, edit func(*zip.FileHeader)) []byte {
	h := &zip.FileHeader{Name: "x.npy", CRC32: crc32.ChecksumIEEE(member), UncompressedSize64: uint64(len(member))}
	if deflate {
		var b bytes.Buffer
		w := must(flate.NewWriter(&b, flate.BestSpeed))
		check(errors.Join(failure(w.Write(member)), w.Close()))
		h.Method, member = zip.Deflate, b.Bytes()
	}
	h.CompressedSize64 = uint64(len(member))
	if edit != nil {
		edit(h)
	}
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	check(errors.Join(failure(must(z.CreateRaw(h)).Write(member)), z.Close()))
	return b.Bytes()
}

func TestEveryNumPyLayout(t *testing.T) {
	a := open(t, "testdata/layouts.npz")
	if len(a.Names()) != 14*2*2 {
		t.Fatalf("got the names %q", a.Names())
	}
	for _, name := range a.Names() {
		code, _, _ := strings.Cut(name, "-")
		got, want := must(a.Load(name)), sample(code)
		if !equal(got, want) || must(a.Stat(name)).String() != want.Spec().String() {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		if rowMajor := slices.Equal(got.Strides(), []int{12, 4, 1}); rowMajor != strings.HasSuffix(name, "C") {
			t.Errorf("%s: strides %v", name, got.Strides())
		}
	}
}

func TestIntegerLimits(t *testing.T) {
	a := open(t, "testdata/limits.npz")
	for name, want := range map[string][]int64{
		"i1": {-1 << 7, 1<<7 - 1}, "i2": {-1 << 15, 1<<15 - 1}, "i4": {-1 << 31, 1<<31 - 1}, "i8": {-1 << 63, 1<<63 - 1},
		"u1": {0, 1<<8 - 1}, "u2": {0, 1<<16 - 1}, "u4": {0, 1<<32 - 1}, "u8": {0, 1<<63 - 1},
	} {
		if got := must(tensor.As[int64](must(must(a.Load(name)).Cast(tensor.Int64)))).ColMajor(); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	a := open(t, "testdata/refused.npz")
	for name, says := range map[string]string{
		"object": "pickled", "structured": "structured dtype", "unicode": "strings", "bytes": "strings",
		"datetime": "datetime or", "timedelta": "or timedelta", "longdouble": "longdouble values",
		"clongdouble": "longdouble values", "uint64": "9223372036854775813",
	} {
		if _, err := a.Load(name); !errors.Is(err, npy.ErrUnsupported) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want ErrUnsupported with %q", name, err, says)
		}
	}
}

func TestZIP64(t *testing.T) {
	a := open(t, "testdata/zip64.npz")
	if !equal(must(a.Load("a")), sample("f4")) || !equal(must(a.Load("b")), sample("i8")) {
		t.Error("the arrays differ")
	}
	if _, err := a.Load("c"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), `["a" "b"]`) {
		t.Errorf("got %v, want a list of the names", err)
	}
}

func TestDamagedArchives(t *testing.T) {
	small, lying := fixture("version1.npy"), array("<f8", "16000000,", make([]byte, 1<<20))
	grow := func(h *zip.FileHeader) { h.UncompressedSize64 = 1 << 30 }
	growBoth := func(h *zip.FileHeader) { h.UncompressedSize64, h.CompressedSize64 = 1<<30, 1<<30 }
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"checksum":            {zipped(small, false, func(h *zip.FileHeader) { h.CRC32++ }), npy.ErrFormat},
		"checksum, deflated":  {zipped(small, true, func(h *zip.FileHeader) { h.CRC32++ }), npy.ErrFormat},
		"not deflated":        {zipped([]byte{7}, false, func(h *zip.FileHeader) { h.Method = zip.Deflate }), npy.ErrFormat},
		"bzip2":               {zipped(small, false, func(h *zip.FileHeader) { h.Method = 12 }), npy.ErrUnsupported},
		"empty member":        {zipped(nil, false, nil), npy.ErrTruncated},
		"header lies":         {zipped(lying, true, nil), npy.ErrTruncated},
		"size lies":           {zipped(lying, false, grow), npy.ErrTruncated},
		"size lies, deflated": {zipped(lying, true, grow), npy.ErrTruncated},
		"both sizes lie":      {zipped(lying, false, growBoth), npy.ErrTruncated},
		"both lie, deflated":  {zipped(lying, true, growBoth), npy.ErrTruncated},
	} {
		a := open(t, onDisk(t, c.data))
		var err error
		if used := allocated(func() { _, err = a.Load("x") }); !errors.Is(err, c.want) || used > 1<<20 {
			t.Errorf("%s: allocated %d bytes and returned %v, want %v", name, used, err, c.want)
		}
	}
	if _, err := npy.OpenArchive(onDisk(t, fixture("limits.npz")[:1000])); !errors.Is(err, npy.ErrFormat) {
		t.Errorf("half an archive: got %v", err)
	}
}

func TestSaveArchive(t *testing.T) {
	arrays := map[string]*tensor.Tensor{
		"zeros": must(tensor.Zeros(tensor.Float64, 1<<18)), "a/b": sample("c16"), "ψ": tensor.Scalar(true),
	}
	for limit, options := range map[int64]npy.Options{3 << 20: {}, 1 << 16: {Compress: true}} {
		path := filepath.Join(t.TempDir(), "out.npz")
		check(options.SaveArchive(t.Context(), path, arrays))
		a := open(t, path)
		if size := must(os.Stat(path)).Size(); size > limit || !slices.Equal(a.Names(), []string{"a/b", "zeros", "ψ"}) {
			t.Errorf("got %q in %d bytes", a.Names(), size)
		}
		for name, want := range arrays {
			if got := must(a.Load(name)); !equal(got, want) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(fixture("zip64.npz"))
	f.Add(zipped(fixture("fortran.npy"), true, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := npy.OpenArchive(onDisk(t, data))
		if err != nil {
			return
		}
		for _, name := range a.Names() {
			if x, err := a.Load(name); err == nil && must(a.Stat(name)).String() != x.Spec().String() {
				t.Errorf("%s: Stat disagrees with the loaded %v", name, x.Spec())
			}
		}
		check(a.Close())
	})
}
