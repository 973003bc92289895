package uai

import (
	"fmt"
	"io"
)

func write(w io.Writer, text []byte) error {
	if w == nil {
		return io.ErrClosedPipe
	}
	_, err := w.Write(append(text, '\n'))
	return err
}

// WritePR writes the base-10 logarithm of a partition function as a result file.
func WritePR(w io.Writer, log10Z float64) error { return write(w, fmt.Append(nil, "PR\n", log10Z)) }

// WriteMAR writes marginals as a result file.
func WriteMAR(w io.Writer, marginals [][]float64) error {
	text := fmt.Append(nil, "MAR\n", len(marginals))
	for _, marginal := range marginals {
		text = fmt.Append(text, " ", len(marginal))
		for _, p := range marginal {
			text = fmt.Append(text, " ", p)
		}
	}
	return write(w, text)
}

// WriteMAP writes an assignment of all the variables as a result file.
func WriteMAP(w io.Writer, assignment []int) error {
	text := fmt.Append(nil, "MAP\n", len(assignment))
	for _, value := range assignment {
		text = fmt.Append(text, " ", value)
	}
	return write(w, text)
}
