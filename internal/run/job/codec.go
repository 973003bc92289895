package job

import (
	"encoding/binary"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// Files and messages are made of integers, of 8 bytes with the lowest first, and of
// strings of bytes, each after its length.

func writeInt(w io.Writer, n int64) error { return binary.Write(w, binary.LittleEndian, n) }

func readInt(r io.Reader) (n int64, err error) {
	err = binary.Read(r, binary.LittleEndian, &n)
	return n, err
}

func writeBytes(w io.Writer, b []byte) error {
	err := writeInt(w, int64(len(b)))
	if err == nil {
		_, err = w.Write(b)
	}
	return err
}

// readLength refuses one that goes past the end of the file, or of the part that holds it.
func readLength(r io.Reader) (int64, error) {
	n, err := readInt(r)
	if bounded, ok := r.(*io.LimitedReader); err == nil && (n < 0 || ok && n > bounded.N) {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

func readBytes(r io.Reader) ([]byte, error) {
	n, err := readLength(r)
	if err != nil {
		return nil, err
	}
	if err := hostmem.Check(float64(n)); err != nil {
		return nil, err
	}
	b := make([]byte, n, max(n, 16)) // aligned for any dtype
	_, err = io.ReadFull(r, b)
	return b, err
}

func writeJSON(w io.Writer, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return writeBytes(w, text)
}

func readJSON[T any](r io.Reader) (v T, err error) {
	text, err := readBytes(r)
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	return v, err
}
