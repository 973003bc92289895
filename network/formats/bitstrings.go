package formats

import (
	"io"
	"strings"

	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/formats/internal/words"
)

// ReadBitstrings reads bitstrings for a circuit, one on each line. Blank lines, and those that start
// with #, are skipped. An error gives the line.
func ReadBitstrings(r io.Reader, c circuit.Circuit) (bitstrings []string, err error) {
	s := words.NewScanner(r)
	for s.NextLine() {
		if strings.HasPrefix(s.Rest(), "#") {
			continue
		}
		if err := c.CheckBits(s.Rest()); err != nil {
			s.Failf("%w", err)
		}
		bitstrings = append(bitstrings, s.Rest())
	}
	if bitstrings == nil {
		s.Failf("there are no bitstrings")
	}
	if s.Err != nil {
		return nil, s.Err
	}
	return bitstrings, nil
}
