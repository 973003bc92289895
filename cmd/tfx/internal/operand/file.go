package operand

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfx/tfx/cmd/tfx/internal/table"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// Stdin is the name of standard input.
const Stdin = "-"

const npyMagic = "\x93NUMPY"

// MayBeTable reports whether the name of an operand leaves it open that it is a table.
func MayBeTable(arg string) bool {
	return !isLiteral(arg) && !archiveMember.MatchString(arg) && !strings.EqualFold(filepath.Ext(arg), ".npy")
}

// openFile reads a table, or the header of a .npy file. Its first bytes say which it is.
func (l *List) openFile(s *source) (err error) {
	file := os.Stdin
	if s.arg != Stdin {
		if file, err = os.Open(s.arg); err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // it is only read
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(file, int64(len(npyMagic))))
	if err != nil {
		return err
	}
	// A pipe can be read only once.
	whole, regular := io.MultiReader(bytes.NewReader(head), file), info.Mode().IsRegular()
	if regular {
		if _, err := file.Seek(-int64(len(head)), io.SeekCurrent); err != nil {
			return err
		}
		whole = file
	}
	switch isArray := string(head) == npyMagic || !MayBeTable(s.arg); {
	case isArray && regular && s.arg != Stdin:
		s.load = func() (*tensor.Tensor, error) { return npy.Load(s.arg) }
		s.spec, err = npy.Stat(s.arg)
		return err
	case len(head) == 0:
		err = errors.New("it is empty")
	case isArray:
		s.loaded, err = npy.Read(whole)
		s.spec = s.loaded.Spec()
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		err = errors.New("it is a zip archive; save a spreadsheet as CSV, and give NumPy's archive as a file whose name ends in .npz")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		err = errors.New("it is compressed; pipe it through gzip -dc, and give - as the operand")
	default:
		s.table, err = l.readTable(s.arg, whole)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name(), err)
	}
	return nil
}

// checkStdinEnded refuses a second array, which the user would take a second - to stand for.
func checkStdinEnded() error {
	more, err := io.ReadAll(io.LimitReader(os.Stdin, 1))
	if len(more) > 0 {
		return errors.New("standard input goes on after its first array, and every - stands for that one; put the arrays in a .npz")
	}
	return err
}

func (l *List) readTable(arg string, r io.Reader) (*table.Table, error) {
	text, err := textfile.Read(r)
	if err != nil {
		return nil, err
	}
	o := l.Table(arg)
	o.DType, o.Tabs = l.DType, table.Delimiter(arg) == '\t'
	return table.Parse(text, o)
}
