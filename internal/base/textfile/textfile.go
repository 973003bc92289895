// Package textfile reads the text files that users hand to tfx.
package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// maxBytes is room for a network of a million tensors, or for ten million numbers
// as numpy.savetxt writes them.
const maxBytes = 256 << 20

// largePiece is enough for hostmem to look at what is left. A stream comes to it in a few steps.
const largePiece = 4 << 20

var errTooLong = fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)

// Read returns, in UTF-8, text that is in UTF-8 or in UTF-16 with a byte order mark.
func Read(r io.Reader) ([]byte, error) {
	var size int64
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
	}
	if size > maxBytes {
		return nil, errTooLong
	}
	decoded := transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
	// Text of a known size is one piece, and is never copied. Nor is text that proves too long.
	var pieces [][]byte
	for total, room := 0, int(size)+1; total <= maxBytes; room = max(total/4, min(16*total, largePiece), 4096) {
		if err := hostmem.Check(float64(room)); err != nil {
			return nil, err
		}
		piece := make([]byte, room)
		n, err := io.ReadFull(decoded, piece)
		pieces, total = append(pieces, piece[:n]), total+n
		switch {
		case err == nil || total > maxBytes:
		case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
			return nil, err
		case len(pieces) == 1:
			return pieces[0], nil
		default:
			if err := hostmem.Check(float64(total)); err != nil {
				return nil, err
			}
			return slices.Concat(pieces...), nil
		}
	}
	return nil, errTooLong
}

// Load calls read, such as [Read], on the file at path, or on standard input if that is "-".
// An error names the file.
func Load[T any](path string, read func(io.Reader) (T, error)) (v T, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return v, err
		}
		defer file.Close() //nolint:errcheck // it is only read
	}
	v, err = read(file)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return v, err
}
