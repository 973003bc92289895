package job

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/einsum/internal/ranges"
)

// State is how far one rank's Work has come.
type State struct {
	Left   ranges.Set     `json:"left"`            // the units still to do
	Detail jsontext.Value `json:"detail,omitzero"` // the Work's own
	Arrays [][]byte       `json:"-"`
}

// write writes the length of the rest, so that rank 0 can pass it on unread.
func (s *State) write(w io.Writer) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	parts, length := append([][]byte{text}, s.Arrays...), 0
	for _, part := range parts {
		length += 8 + len(part)
	}
	err = writeInt(w, int64(length))
	for i := 0; i < len(parts) && err == nil; i++ {
		err = writeBytes(w, parts[i])
	}
	return err
}

func readState(r io.Reader, units int) (*State, error) {
	length, err := readLength(r)
	if err != nil {
		return nil, err
	}
	rest := &io.LimitedReader{R: r, N: length}
	s, err := readJSON[State](rest)
	for err == nil && rest.N > 0 {
		var b []byte
		b, err = readBytes(rest)
		s.Arrays = append(s.Arrays, b)
	}
	if err == nil && !s.Left.ValidBelow(units) {
		err = ErrState
	}
	return &s, err
}

// copyState passes on what State.write wrote, and returns its length.
func copyState(w io.Writer, r io.Reader) (length int64, err error) {
	if length, err = readLength(r); err == nil {
		err = writeInt(w, length)
	}
	if err == nil {
		_, err = io.CopyN(w, r, length)
	}
	return length, err
}
