package table

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/tensor"
)

// Delimiter returns what stands between the cells of a file, going by its name, or 0 if
// that is not a table's.
func Delimiter(path string) byte {
	return map[string]byte{".csv": ',', ".tsv": '\t', ".txt": ' '}[strings.ToLower(filepath.Ext(path))]
}

// Check refuses an array that a table cannot hold.
func Check(s tensor.Spec) error {
	if len(s.Shape) > 2 || slices.Contains(s.Shape, 0) {
		return fmt.Errorf("a table has at most 2 axes and at least one cell, and the result is %v; name the output .npy or .npz", s)
	}
	return nil
}

// Write writes t, which has passed [Check], so that [Parse] and numpy.loadtxt get the same
// values from it. A vector is a column.
func Write(w io.Writer, t *tensor.Tensor, delimiter byte) error {
	height, width := 1, 1
	if t.Rank() > 0 {
		height = t.Dim(0)
		width = t.Len() / height
	}
	cell := func(text []byte, r, c int) []byte {
		v, _ := t.At([]int{r, c}[:t.Rank()]...) // the index is in range
		return appendNumber(text, v)
	}
	// A sign shows that the first number is no label, or that the second is no fraction.
	signed := [2]bool{startsAsLabels(height, width, cell), delimiter == ',' && looksLikeFractions(height, width, cell)}
	out := bufio.NewWriter(w)
	var text []byte
	for r := range height {
		for c := range width {
			if text = text[:0]; r == 0 && c < len(signed) && signed[c] {
				text = append(text, '+')
			}
			if text = append(cell(text, r, c), delimiter); c == width-1 {
				text[len(text)-1] = '\n'
			}
			if _, err := out.Write(text); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// startsAsLabels reports whether the first row or column could be taken for a header or an index.
func startsAsLabels(height, width int, cell func(text []byte, r, c int) []byte) bool {
	numbered := func(n, down, across int) bool {
		var s series
		for i := 0; i < n && !s.broken; i++ {
			s.add(string(cell(nil, i*down, i*across)))
		}
		return s.isLabels()
	}
	return height > 1 && (numbered(width, 0, 1) || width > 1 && numbered(height, 1, 0))
}

// looksLikeFractions reports whether the commas could be taken for marks within numbers.
func looksLikeFractions(height, width int, cell func(text []byte, r, c int) []byte) bool {
	var j commas
	for r := 0; r < height && !j.ruledOut; r++ {
		line := cell(nil, r, 0)
		for c := 1; c < width && len(line) <= maxNumber; c++ {
			line = cell(append(line, ','), r, c)
		}
		j.add(string(line))
	}
	return j.likely()
}

// appendNumber appends the fewest digits that give v back in double precision.
func appendNumber(text []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		if v {
			return append(text, '1')
		}
		return append(text, '0')
	case float32:
		return appendFloat(text, float64(v))
	case float64:
		return appendFloat(text, v)
	case complex64:
		return appendNumber(text, complex128(v))
	case complex128:
		if text = appendFloat(text, real(v)); !math.Signbit(imag(v)) || math.IsNaN(imag(v)) {
			text = append(text, '+')
		}
		return append(appendFloat(text, imag(v)), 'j')
	}
	return fmt.Append(text, v)
}

// appendFloat writes 1 as 1.0, which no one takes for a label.
func appendFloat(text []byte, x float64) []byte {
	format := byte('e')
	if size := math.Abs(x); size == 0 || size >= 1e-4 && size < 1e16 {
		format = 'f'
	}
	digits := strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, format, -1, 64), "+"))
	if text = append(text, digits...); format == 'f' && !strings.Contains(digits, ".") {
		text = append(text, ".0"...)
	}
	return text
}
