package job

import (
	"context"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/internal/base/ranges"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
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
		err = contract.ErrState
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

// useState calls use with a state that has the given detail.
func useState(use func(*State) error, left ranges.Set, detail any, arrays [][]byte) error {
	text, err := json.Marshal(detail)
	if err != nil {
		return err
	}
	return use(&State{left, text, arrays})
}

// sweep is the Work of a sliced plan, whose units are its slices.
type sweep struct{ *contract.Sweep }

func (j *process) sweepWork(ctx context.Context, p *contract.Plan, operands []*tensor.Tensor) (Work, error) {
	s, err := p.NewSweep(ctx, operands, j.Scaled)
	if err == nil {
		j.held = append(j.held, s.Free)
	}
	return sweep{s}, err
}

func (s sweep) Finish(sum *Sum) error {
	term, span, err := s.Sum()
	if term.Tensor != nil {
		sum.Terms, sum.Span = []scaled.Array{term}, span
	}
	return err
}

func (s sweep) Snapshot(use func(*State) error) error {
	return s.Sweep.Snapshot(func(d *contract.State) error { return useState(use, d.Left(), d, d.Arrays) })
}

func (s *State) ofSweep() (*contract.State, error) {
	d := &contract.State{Arrays: s.Arrays, Span: scaled.NoSpan} // Version 1 has no span.
	return d, json.Unmarshal(s.Detail, d)
}

func (s sweep) Restore(state *State) error {
	d, err := state.ofSweep()
	if err != nil {
		return err
	}
	return s.Sweep.Restore(d)
}

func (s sweep) Fold(state *State, sum *Sum) error {
	d, err := state.ofSweep()
	if err != nil {
		return err
	}
	sum.Span = sum.Span.Union(d.Span)
	return s.Sweep.Fold(d, func(view scaled.View, term scaled.Array) error { return sum.Add(0, view, term) })
}
