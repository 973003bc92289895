package npy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

const (
	// chunkSize is how much is handled at a time, so that it is still in the
	// cache when it is converted or checksummed.
	chunkSize = 256 << 10
	// trust is how many times more data a header may claim than has been seen,
	// when the array is allocated.
	trust = 4
)

// Read reads one array from r, and not a byte more, so successive calls read
// what successive calls of numpy.save wrote. It returns [io.EOF] if r is at its end.
//
// If r cannot seek, Read holds the first quarter of the data aside before it
// allocates the array.
func Read(r io.Reader) (*tensor.Tensor, error) {
	h, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	return readBody(r, h)
}

// Load reads the .npy file at path. Like numpy.load, it ignores whatever
// follows the first array; use [Read] to get further ones.
func Load(path string) (*tensor.Tensor, error) { return withFile(path, readBody) }

// Stat returns the dtype and shape of the tensor that [Load] would return,
// from the header and the file's length alone. It detects a truncated file, but
// not a uint64 that is out of range. A pipe has no length, so Stat drains the
// array from it.
func Stat(path string) (tensor.Spec, error) {
	return withFile(path, func(r io.Reader, h header) (tensor.Spec, error) {
		left, known, err := remaining(r)
		if err == nil && !known {
			left, err = io.Copy(io.Discard, io.LimitReader(r, h.dataSize()))
		}
		if err == nil {
			err = h.checkLength(left)
		}
		if err != nil {
			return tensor.Spec{}, err
		}
		return h.spec(), nil
	})
}

// withFile calls use with the header of a file and a reader of what follows.
func withFile[T any](path string, use func(io.Reader, header) (T, error)) (result T, err error) {
	f, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer closeReader(f)
	h, err := readHeader(f)
	if err == nil {
		result, err = use(f, h)
	}
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", path, cutShort(err, "header"))
	}
	return result, err
}

// closeReader closes what has only been read, where failure loses nothing.
func closeReader(c io.Closer) { _ = c.Close() }

// remaining returns the number of bytes left in r, if it can tell.
func remaining(r io.Reader) (left int64, known bool, err error) {
	if f, ok := r.(*os.File); ok {
		// Devices may accept a seek and report nonsense.
		if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
			return 0, false, err
		}
	}
	s, ok := r.(io.Seeker)
	if !ok {
		return 0, false, nil
	}
	here, err := s.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, false, nil
	}
	end, err := s.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, false, nil
	}
	_, err = s.Seek(here, io.SeekStart)
	return end - here, true, err
}

func (h header) checkLength(have int64) error {
	if have < h.dataSize() {
		return fmt.Errorf("%w: shape %v needs %d bytes of data, but there are %d", ErrTruncated, h.shape, h.dataSize(), have)
	}
	return nil
}

// checkMemory fails unless the array and that many extra bytes fit in memory.
func (h header) checkMemory(extra int64) error {
	if err := hostmem.Check(float64(h.count*h.dtype.Size()) + float64(extra)); err != nil {
		return fmt.Errorf("npy: %v: %w", h.spec(), err)
	}
	return nil
}

// readBody reads the data that follows h, once it has seen enough to believe h.
func readBody(r io.Reader, h header) (*tensor.Tensor, error) {
	left, known, err := remaining(r)
	switch {
	case err != nil:
	case known:
		err = h.checkLength(left)
	case h.dataSize() > chunkSize:
		r, err = readAhead(r, h)
	}
	if err != nil {
		return nil, err
	}
	return readElements(r, h)
}

// readAhead waits for the share of the data that earns h trust, and returns a
// reader that starts over.
func readAhead(r io.Reader, h header) (io.Reader, error) {
	share := h.dataSize() / trust
	if err := h.checkMemory(share); err != nil {
		return nil, err
	}
	var parts []io.Reader
	for share > 0 {
		chunk := uninit(int(min(share, chunkSize)))
		if _, err := io.ReadFull(r, chunk); err != nil {
			return nil, cutShort(err, "array")
		}
		parts = append(parts, bytes.NewReader(chunk))
		share -= int64(len(chunk))
	}
	return io.MultiReader(append(parts, r)...), nil
}

// readElements allocates the array that h describes and fills it from r.
func readElements(r io.Reader, h header) (*tensor.Tensor, error) {
	if err := h.checkMemory(0); err != nil {
		return nil, err
	}
	size := h.dtype.Size()
	data := uninit(h.count * size)
	var narrow []byte // where elements wait to be widened
	if h.size < size {
		narrow = uninit(min(h.count*h.size, chunkSize))
	}
	for done := 0; done < h.count; {
		n := min(h.count-done, chunkSize/h.size)
		dst := data[done*size:][:n*size]
		src := dst
		if narrow != nil {
			src = narrow[:n*h.size]
		}
		if _, err := io.ReadFull(r, src); err != nil {
			return nil, cutShort(err, "array")
		}
		if err := h.decode(dst, src); err != nil {
			return nil, err
		}
		done += n
	}
	order := strided.RowMajor
	if h.fortran {
		order = strided.ColMajor
	}
	return (*tensor.Tensor)(strided.New(unsafe.Pointer(unsafe.SliceData(data)), uint32(h.dtype), h.shape, order(h.shape))), nil
}

func uninit(n int) []byte { return unsafe.Slice((*byte)(hostmem.Uninit(n)), n) }
