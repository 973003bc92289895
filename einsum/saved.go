package einsum

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/run/contract"
)

// SavedPlan is a path and slices from [Plan.Save], for [Options]. It suits every
// contraction of the same network: the operands must be in the same order, and
// joined by labels of the same sizes. The names of labels, the order of axes,
// diagonals, axes of size 1 and dtypes do not matter.
type SavedPlan contract.SavedPlan

// Save writes the plan to a file as [WritePlan] does. An existing file is replaced whole
// or not at all.
func (p *Plan) Save(ctx context.Context, path string) error {
	return atomicfile.Write(ctx, path, func(w io.Writer) error { return WritePlan(w, p) })
}

// WritePlan writes a plan's network, path and slices, as JSON.
func WritePlan(w io.Writer, p *Plan) error {
	text, err := p.core().Marshal()
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// LoadPlan reads a file from [Plan.Save]. [NewPlan] checks it against a network.
func LoadPlan(path string) (*SavedPlan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	s, err := ReadPlan(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// ReadPlan is like [LoadPlan] for what [WritePlan] wrote.
func ReadPlan(r io.Reader) (*SavedPlan, error) {
	s, err := contract.ReadPlan(r)
	return (*SavedPlan)(s), err
}
