package scaled

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/tensor"
)

// Span is the greatest and the least of some magnitudes.
type Span struct {
	Top    int64 `json:"top"`
	Bottom int64 `json:"bottom"`
}

// NoSpan is the span of no magnitudes.
var NoSpan = Span{None, -None}

// Span returns the magnitudes of the extent's ends, times 2^exponent.
func (e Extent) Span(exponent int64) Span {
	if e.Top == 0 {
		return NoSpan
	}
	return Span{magnitude(e.Top) + exponent, magnitude(e.Bottom) + exponent}
}

// Empty reports whether s has no magnitudes.
func (s Span) Empty() bool { return s.Top < None/2 }

// Union returns the span of the magnitudes of both.
func (s Span) Union(t Span) Span { return Span{max(s.Top, t.Top), min(s.Bottom, t.Bottom)} }

// with returns the span that also has magnitude m, unless that is None.
func (s Span) with(m int64) Span {
	if m < None/2 {
		return s
	}
	return s.Union(Span{m, m})
}

// fits reports whether all of s is in the normal numbers, with 2^exponent taken out.
func (s Span) fits(dtype tensor.DType, exponent int64) bool {
	f := FormatOf(dtype)
	return s.Empty() || f.Lowest <= s.Bottom-exponent && s.Top-exponent < f.Highest
}

// middle returns the exponent that leaves as much room above s as below.
func (s Span) middle() int64 {
	if s.Empty() {
		return 0
	}
	return (s.Top + s.Bottom) >> 1
}

// CheckSum takes s as the span of the elements of all terms of a sum that had one exponent,
// and has ended with the given magnitude. The elements that were dropped beside the largest
// would be lost in a normalized sum too, unless the largest have cancelled.
func (s Span) CheckSum(sum *tensor.Tensor, magnitude int64) error {
	f := FormatOf(sum.DType())
	if sum.Len() < 2 || s.Empty() || s.Bottom-s.Top >= f.Lowest || magnitude-s.Top > int64(math.Ilogb(f.Epsilon)) {
		return nil
	}
	advice := "slice fewer of the summed labels"
	if f == &singleFormat {
		advice = "use double precision, or " + advice
	}
	return fmt.Errorf("einsum: the largest elements of the slices cancel, and others are 2^%d times smaller, too small to have been added beside them; %s", s.Top-s.Bottom, advice)
}
