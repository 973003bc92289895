// Package textfile reads the text files that users hand to tfx.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is room for a network of a million tensors, or for ten million numbers
// as numpy.savetxt writes them.
const maxBytes = 256 << 20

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
	// With room for the size that is known, the text is not copied as it grows.
	known := make([]byte, size)
	decoded := io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1)
	n, err := io.ReadFull(decoded, known)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	rest, err := io.ReadAll(decoded)
	switch {
	case n+len(rest) > maxBytes:
		return nil, errTooLong
	case n == 0:
		return rest, err
	}
	return append(known[:n], rest...), err
}

// Load is like [Read], for the file at path, or for standard input if that is "-".
func Load(path string) ([]byte, error) {
	if path == "-" {
		return Read(os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	text, err := Read(file)
	if err == errTooLong { //nolint:errorlint // it is not wrapped, and the others have the path
		err = fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}
