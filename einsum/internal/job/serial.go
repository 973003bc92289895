package job

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/einsum/internal/ranges"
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

// NewSerial returns the Work that adds units, in order, to an empty sum.
func NewSerial(sum *Sum, unit Unit) Work { return &serial{unit: unit, sum: sum} }

func (*serial) Workers() int { return 1 }

func (s *serial) Assign(share ranges.Set) error {
	s.left = share
	return nil
}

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
func (s *serial) Snapshot(use func(*State) error) (err error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.torn != nil {
		return s.torn
	}
	state, exponents := &State{Left: s.left, Arrays: s.sum.arrays()}, []int64{}
	for _, t := range s.sum.Terms {
		exponents = append(exponents, t.Exponent)
	}
	if state.Detail, err = json.Marshal(exponents); err != nil {
		return err
	}
	return use(state)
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
		return ErrState
	}
	terms, arrays := make([]Term, len(exponents)), state.Arrays
	for i, spec := range sum.specs {
		terms[i].Exponent = exponents[i]
		if terms[i].Tensor, err = FromBytes(arrays[0], spec); err == nil && spread {
			arrays = arrays[1:]
			terms[i].Exponents, err = FromBytes(arrays[0], tensor.Spec{DType: tensor.Int64, Shape: spec.Shape})
		}
		if arrays = arrays[1:]; err != nil {
			return err
		}
	}
	return sum.absorb(&Sum{spread: spread, Terms: terms, Span: block.NoSpan})
}
