package job

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/ranges"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// Work computes units of slices in one process. Only Left and Snapshot are called
// during Run.
type Work interface {
	// Workers returns how many units are computed side by side.
	Workers() int
	// Assign gives the work its units. Restore instead goes on from the Snapshot of
	// work with as many workers, to the same bits.
	Assign(ranges.Set)
	Restore(*State) error
	// Fold adds what any Snapshot has finished to a sum.
	Fold(*State, *Sum) error

	Run(context.Context) error
	Left() int
	// Snapshot calls use with a state that is valid until use returns.
	Snapshot(use func(*State) error) error
	// Finish gives an empty sum the terms of a Run that succeeded.
	Finish(*Sum) error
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

// unit computes the term of each output for count units from n on. No tensor means zero.
type unit func(ctx context.Context, n, count int) ([]scaled.Array, placement, error)

// placement returns the part of output i to which a unit adds. It is nil if there is no other unit.
type placement func(output *tensor.Tensor, i int) *tensor.Tensor

// serial is Work that adds one unit after another to a sum on the host.
type serial struct {
	unit unit
	// batch, if not nil, returns how many units from n on to compute together, up to most.
	batch func(n, most int) int

	lock sync.Mutex
	left ranges.Set
	sum  *Sum
	torn error // the failure that left part of a unit in the sum
}

func (*serial) Workers() int { return 1 }

func (s *serial) Assign(share ranges.Set) { s.left = share }

func (s *serial) Run(ctx context.Context) error {
	for len(s.left) > 0 && s.torn == nil {
		n, count := s.left.First(), 1
		if s.batch != nil {
			count = s.batch(n, s.left[0][1]-n)
		}
		terms, part, err := s.unit(ctx, n, count)
		if err != nil {
			return err
		}
		s.lock.Lock()
		if part == nil {
			s.sum.Terms, terms = terms, nil
		}
		for i, term := range terms {
			if term.Tensor != nil && s.torn == nil {
				s.torn = s.sum.Add(i, func(t *tensor.Tensor) *tensor.Tensor { return part(t, i) }, term)
			}
		}
		for range count {
			s.left.DropFirst()
		}
		s.lock.Unlock()
	}
	return s.torn
}

func (s *serial) Left() int {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.left.Len()
}

func (s *serial) Finish(sum *Sum) error {
	sum.Terms, sum.Span, s.sum.Terms = s.sum.Terms, s.sum.Span, nil
	return nil
}

// Snapshot gives the terms as arrays, and their exponents as the detail.
func (s *serial) Snapshot(use func(*State) error) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.torn != nil {
		return s.torn
	}
	return useState(use, s.left, lists.Map(s.sum.Terms, func(t scaled.Array) int64 { return t.Exponent }), s.sum.arrays())
}

func (s *serial) Restore(state *State) error {
	s.left = state.Left
	return s.Fold(state, s.sum)
}

func (s *serial) Fold(state *State, sum *Sum) error {
	var exponents []int64
	if err := json.Unmarshal(state.Detail, &exponents); err != nil || len(exponents) == 0 {
		return err
	}
	spread, err := sum.isSpread(int64(len(state.Arrays)))
	if err != nil || len(exponents) != len(sum.specs) {
		return contract.ErrState
	}
	terms, arrays := make([]scaled.Array, len(exponents)), state.Arrays
	for i, spec := range sum.specs {
		terms[i].Exponent = exponents[i]
		if terms[i].Tensor, err = scaled.FromBytes(arrays[0], spec); err == nil && spread {
			arrays = arrays[1:]
			terms[i].Exponents, err = scaled.FromBytes(arrays[0], tensor.Spec{DType: tensor.Int64, Shape: spec.Shape})
		}
		if arrays = arrays[1:]; err != nil {
			return err
		}
	}
	return sum.absorb(&Sum{spread: spread, Terms: terms, Span: scaled.NoSpan})
}

// fetch moves a tensor to the host.
func fetch(t *tensor.Tensor) (*tensor.Tensor, error) {
	host, err := device.Download(t)
	if err == nil && host != t {
		err = t.Free()
	}
	return host, err
}

// wholeWork returns the work of a plan that has no slices.
func (j *process) wholeWork(p *contract.Plan, operands []*tensor.Tensor) Work {
	sum := j.newSum()
	return &serial{sum: sum, unit: func(ctx context.Context, _, _ int) (_ []scaled.Array, _ placement, err error) {
		var value scaled.Array
		if j.Scaled {
			value, sum.Span, err = p.RunSpanned(ctx, operands)
		} else {
			value.Tensor, err = p.Run(ctx, operands...)
		}
		if err == nil {
			value.Tensor, err = fetch(value.Tensor)
		}
		return []scaled.Array{value}, nil, err
	}}
}
