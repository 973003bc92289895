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

// Unit computes unit n, and returns the function that adds it to a sum.
type Unit func(ctx context.Context, n int) (add func(*Sum) error, err error)

// serial is Work that adds one unit after another to a sum on the host.
type serial struct {
	unit Unit

	lock sync.Mutex
	left ranges.Set
	sum  *Sum
	torn error // the failure that left part of a unit in the sum
}

// newSerial returns the Work that adds units, in order, to an empty sum.
func newSerial(sum *Sum, unit Unit) Work { return &serial{unit: unit, sum: sum} }

func (*serial) Workers() int { return 1 }

func (s *serial) Assign(share ranges.Set) { s.left = share }

func (s *serial) Run(ctx context.Context) error {
	for len(s.left) > 0 && s.torn == nil {
		add, err := s.unit(ctx, s.left.First())
		if err != nil {
			return err
		}
		s.lock.Lock()
		s.torn = add(s.sum)
		s.left.DropFirst()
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
	sum.Terms, s.sum.Terms = s.sum.Terms, nil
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
	return newSerial(j.newSum(), func(ctx context.Context, _ int) (func(*Sum) error, error) {
		var t *tensor.Tensor
		var exponent int
		var err error
		if j.Scaled {
			t, exponent, err = p.RunScaled(ctx, operands...)
		} else {
			t, err = p.Run(ctx, operands...)
		}
		if err == nil {
			t, err = fetch(t)
		}
		return func(sum *Sum) error {
			sum.Terms = []scaled.Array{{Tensor: t, Exponent: int64(exponent)}}
			return nil
		}, err
	})
}
