package report

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// outcomeVersion is the version of the JSON of a result.
const outcomeVersion = 1

// WriteOutcome writes a result, with any exponent, gradients and assignment, as one line of JSON.
func WriteOutcome(w io.Writer, o *einsum.Outcome, a *Assignment) error {
	out := sticky{bufio.NewWriter(w)}
	out.printf(`{"version":%d,"value":`, outcomeVersion)
	out.array(o.Value)
	if o.Scaled {
		out.printf(`,"exponent":%d`, o.Exponent)
	}
	if o.Gradients != nil {
		out.printf(`,"gradients":`)
		out.list(len(o.Gradients), func(i int) { out.array(o.Gradients[i]) })
	}
	if o.Semiring != dotgeneral.Ordinary {
		out.printf(`,"semiring":"%v"`, o.Semiring)
	}
	if a != nil {
		out.printf(`,"assignment":`)
		out.assignment(a)
	}
	out.printf("}\n")
	return out.Flush()
}

// sticky is a writer whose first error comes from Flush.
type sticky struct{ *bufio.Writer }

func (s sticky) printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

func (s sticky) list(n int, item func(i int)) {
	s.printf("[")
	for i := range n {
		if i > 0 {
			s.printf(",")
		}
		item(i)
	}
	s.printf("]")
}

func (s sticky) array(t *tensor.Tensor) {
	if t == nil {
		s.printf("null")
		return
	}
	s.printf(`{"dtype":"%v","shape":`, t.DType())
	s.list(t.Rank(), func(axis int) { s.printf("%d", t.Dim(axis)) })
	s.printf(`,"real":`)
	s.nested(t, make([]int, 0, t.Rank()), func(z complex128) float64 { return real(z) })
	if t.DType().IsComplex() {
		s.printf(`,"imag":`)
		s.nested(t, make([]int, 0, t.Rank()), func(z complex128) float64 { return imag(z) })
	}
	s.printf("}")
}

// nested writes a part of each element whose index starts as given.
func (s sticky) nested(t *tensor.Tensor, index []int, part func(complex128) float64) {
	if len(index) < t.Rank() {
		s.list(t.Dim(len(index)), func(i int) { s.nested(t, append(index, i), part) })
		return
	}
	v, _ := t.At(index...) // the index is in range
	switch v := v.(type) {
	case float32:
		s.float(float64(v))
	case float64:
		s.float(v)
	case complex64:
		s.float(part(complex128(v)))
	case complex128:
		s.float(part(v))
	default:
		s.printf("%v", v)
	}
}

// float writes what JSON has no number for as a string that Python's float and
// JavaScript's Number both take.
func (s sticky) float(x float64) {
	switch {
	case math.IsNaN(x):
		s.printf(`"NaN"`)
	case math.IsInf(x, 1):
		s.printf(`"Infinity"`)
	case math.IsInf(x, -1):
		s.printf(`"-Infinity"`)
	default:
		s.printf("%v", x)
	}
}
