package npy

import (
	"archive/zip"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/tensor"
)

const suffix = ".npy"

// Archive is an open .npz file. Its arrays are read only when asked for, and
// may be loaded concurrently.
type Archive struct {
	file    *os.File
	size    int64
	names   []string
	members map[string]*zip.File
}

// OpenArchive opens the .npz file at path, which may be compressed and may use
// ZIP64. The caller must close it.
func OpenArchive(path string) (*Archive, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &Archive{file: f, members: make(map[string]*zip.File)}
	if err := a.readDirectory(); err != nil {
		closeReader(f)
		return nil, fmt.Errorf("%s: %w", path, damaged(err))
	}
	return a, nil
}

func (a *Archive) readDirectory() error {
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	a.size = info.Size()
	z, err := zip.NewReader(a.file, a.size)
	if err != nil {
		return err
	}
	for _, m := range z.File {
		name, ok := strings.CutSuffix(m.Name, suffix)
		if !ok {
			continue
		}
		if a.members[name] == nil {
			a.names = append(a.names, name)
		}
		a.members[name] = m // the last of a name wins, as in NumPy
	}
	return nil
}

// Close closes the file. Tensors already loaded stay valid.
func (a *Archive) Close() error {
	if a == nil {
		return fs.ErrInvalid
	}
	return a.file.Close()
}

// Names returns the names of the arrays, without ".npy", in the file's order.
// Members that do not end in ".npy" are ignored.
func (a *Archive) Names() []string {
	if a == nil {
		return nil
	}
	return slices.Clone(a.names)
}

// Stat returns the dtype and shape of the tensor that [Archive.Load] would
// return, from the array's header and the length that the archive records.
func (a *Archive) Stat(name string) (tensor.Spec, error) {
	var spec tensor.Spec
	err := a.withMember(name, func(_ *zip.File, _ io.Reader, h header) error {
		spec = h.spec()
		return nil
	})
	return spec, err
}

// Load reads the named array and verifies its checksum. If there is none of
// that name, the error matches [fs.ErrNotExist] and lists those there are.
func (a *Archive) Load(name string) (*tensor.Tensor, error) {
	var t *tensor.Tensor
	err := a.withMember(name, func(m *zip.File, r io.Reader, h header) (err error) {
		if err := confirm(m, h); err != nil {
			return err
		}
		if t, err = readElements(r, h); err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, r) // the checksum is compared at the end
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// withMember calls use with the header of a member and a reader of what follows.
func (a *Archive) withMember(name string, use func(*zip.File, io.Reader, header) error) (err error) {
	if a == nil || a.file == nil {
		return fs.ErrInvalid
	}
	m := a.members[name]
	if m == nil {
		return fmt.Errorf("%s: %w", a.file.Name(), missingError{name, a.names})
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: array %q: %w", a.file.Name(), name, damaged(cutShort(err, "member")))
		}
	}()
	offset, err := m.DataOffset()
	if err != nil {
		return err
	}
	if m.CompressedSize64 > uint64(max(a.size-offset, 0)) ||
		m.Method == zip.Store && m.UncompressedSize64 > m.CompressedSize64 {
		return fmt.Errorf("%w: the member is shorter than the archive says", ErrTruncated)
	}
	member, err := m.Open()
	if err != nil {
		return err
	}
	defer closeReader(member)
	counted := &io.LimitedReader{R: member, N: int64(min(m.UncompressedSize64, math.MaxInt64))}
	h, err := readHeader(counted)
	if err != nil {
		return err
	}
	if err := h.checkLength(counted.N); err != nil {
		return err
	}
	return use(m, member, h)
}

// confirm makes sure that enough of a member exists to trust its header. Only
// its compressed size has been checked against the file, so one that claims to
// expand a lot is partly inflated and thrown away, which takes no memory.
func confirm(m *zip.File, h header) error {
	share := h.dataSize() / trust
	if uint64(share) <= max(m.CompressedSize64, chunkSize) {
		return nil
	}
	if err := h.checkMemory(0); err != nil {
		return err
	}
	r, err := m.Open()
	if err != nil {
		return err
	}
	defer closeReader(r)
	_, err = io.CopyN(io.Discard, r, share)
	return err
}

// damaged gives the errors of the zip reader their kind.
func damaged(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, zip.ErrAlgorithm):
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	case errors.Is(err, zip.ErrFormat), errors.Is(err, zip.ErrChecksum), errors.As(err, &corrupt):
		return fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return cutShort(err, "archive")
}

type missingError struct {
	name string
	have []string
}

func (e missingError) Error() string {
	const most = 20
	if len(e.have) > most {
		return fmt.Sprintf("npy: no array %q among %q and %d more", e.name, e.have[:most], len(e.have)-most)
	}
	return fmt.Sprintf("npy: no array %q among %q", e.name, e.have)
}

func (missingError) Unwrap() error { return fs.ErrNotExist }

// SaveArchive writes the arrays to a .npz file at exactly path, in the order of
// their names. Equal inputs give equal files. It treats an existing file as
// [Save] does.
func SaveArchive(ctx context.Context, path string, arrays map[string]*tensor.Tensor) error {
	return Options{}.SaveArchive(ctx, path, arrays)
}

// Options configure writing. The zero value gives the defaults.
type Options struct {
	// Compress deflates the arrays, as numpy.savez_compressed does.
	Compress bool

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// SaveArchive is like the function [SaveArchive].
func (o Options) SaveArchive(ctx context.Context, path string, arrays map[string]*tensor.Tensor) error {
	method := zip.Store
	if o.Compress {
		method = zip.Deflate
	}
	// The earliest date that a zip file can hold.
	epoch := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	return atomicfile.Write(ctx, path, func(w io.Writer) error {
		z := zip.NewWriter(w)
		for _, name := range slices.Sorted(maps.Keys(arrays)) {
			member, err := z.CreateHeader(&zip.FileHeader{Name: name + suffix, Method: method, Modified: epoch})
			if err == nil {
				err = Write(member, arrays[name])
			}
			if err != nil {
				return fmt.Errorf("%s: array %q: %w", path, name, err)
			}
		}
		return z.Close()
	})
}
