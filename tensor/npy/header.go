package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

const (
	magic = "\x93NUMPY"
	// alignment is the boundary on which the data of a written file starts.
	alignment = 64
	// maxHeader is room for some 300,000 axes.
	maxHeader = 1 << 20
)

// A header describes the array that follows it.
type header struct {
	encoding
	fortran bool
	shape   []int
	count   int // of elements
}

func (h header) spec() tensor.Spec { return tensor.Spec{DType: h.dtype, Shape: h.shape} }

// dataSize returns the number of bytes that the elements take in the file.
func (h header) dataSize() int64 { return int64(h.count * h.size) }

// readHeader consumes a header and nothing more.
// It returns io.EOF if r has no bytes at all.
func readHeader(r io.Reader) (header, error) {
	var lead [len(magic) + 2]byte
	n, err := io.ReadFull(r, lead[:])
	if n == 0 {
		return header{}, err
	}
	if start := string(lead[:min(n, len(magic))]); !strings.HasPrefix(magic, start) {
		return header{}, notNPY(start)
	}
	if err != nil {
		return header{}, cutShort(err, "header")
	}
	major, minor := lead[len(magic)], lead[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return header{}, fmt.Errorf("%w: unknown format version %d.%d", ErrFormat, major, minor)
	}
	var field [4]byte
	if _, err := io.ReadFull(r, field[:2*min(major, 2)]); err != nil {
		return header{}, cutShort(err, "header")
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > maxHeader {
		return header{}, fmt.Errorf("%w: the header claims %d bytes, and the limit is %d", ErrFormat, length, maxHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return header{}, cutShort(err, "header")
	}
	return parseHeader(string(text))
}

func notNPY(start string) error {
	switch {
	case strings.HasPrefix(start, "PK"):
		return fmt.Errorf("%w: this is a zip archive such as .npz, not a single .npy array", ErrFormat)
	case strings.HasPrefix(start, "\x80"):
		return fmt.Errorf("%w: this is a Python pickle; write the array with numpy.save", ErrUnsupported)
	}
	return fmt.Errorf("%w: not a .npy file, as it starts with %q", ErrFormat, start)
}

// cutShort reports an early end of input as ErrTruncated.
func cutShort(err error, part string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it ends within the %s", ErrTruncated, part)
	}
	return err
}

// parseHeader reads the Python dict literal that NumPy and other writers use.
func parseHeader(text string) (header, error) {
	var h header
	s := scanner{text: text}
	missing := []string{"descr", "fortran_order", "shape"}
	s.sequence("{", "}", func() {
		key := s.quoted()
		s.expect(":")
		switch key {
		case "descr":
			h.encoding = s.descr()
		case "fortran_order":
			h.fortran = s.boolean()
		case "shape":
			h.shape = s.sizes()
		default:
			s.fail(fmt.Errorf("%w: the header has the unknown key %.40q", ErrFormat, key))
		}
		missing = slices.DeleteFunc(missing, func(k string) bool { return k == key })
	})
	if s.skipSpace(); s.text != "" {
		s.unexpected("the end")
	}
	if s.err != nil {
		return header{}, s.err
	}
	if len(missing) > 0 {
		return header{}, fmt.Errorf("%w: the header lacks the key %q", ErrFormat, missing[0])
	}
	var err error
	if h.count, err = strided.Count(h.shape, h.dtype.Size()); err != nil {
		return header{}, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return h, nil
}

// appendHeader appends all that precedes the data, in the oldest version that can hold it.
func appendHeader(b []byte, spec tensor.Spec, fortran bool) ([]byte, error) {
	sizes := make([]string, len(spec.Shape))
	for i, n := range spec.Shape {
		sizes[i] = strconv.Itoa(n)
	}
	tuple, order := strings.Join(sizes, ", "), "False"
	if len(sizes) == 1 {
		tuple += ","
	}
	if fortran {
		order = "True"
	}
	dict := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", descrOf(spec.DType), order, tuple)

	// padded returns the length with the final newline and padding, after a field of that many bytes.
	padded := func(field int) int {
		lead := len(magic) + 2 + field
		return (lead+len(dict)+alignment)/alignment*alignment - lead
	}
	length := padded(2)
	if length <= math.MaxUint16 {
		b = binary.LittleEndian.AppendUint16(append(b, magic+"\x01\x00"...), uint16(length))
	} else if length = padded(4); length <= maxHeader {
		b = binary.LittleEndian.AppendUint32(append(b, magic+"\x02\x00"...), uint32(length))
	} else {
		return nil, fmt.Errorf("%w: %d axes do not fit in a header", ErrUnsupported, len(sizes))
	}
	return append(b, dict+strings.Repeat(" ", length-len(dict)-1)+"\n"...), nil
}
