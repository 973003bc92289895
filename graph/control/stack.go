package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// stack collects column-major tensors of one shape along a new last axis.
type stack struct {
	all   *tensor.Tensor
	shape []int
	copy  *lower.Code
}

// put stores t at a position. If there is none such, it first grows to have room.
func (s *stack) put(ctx context.Context, backend device.Backend, t *tensor.Tensor, position, room int) (err error) {
	if s.all == nil {
		s.shape = t.Shape()
		if s.copy, err = copier(ctx, backend, t); err != nil {
			return err
		}
	}
	if !slices.Equal(t.Shape(), s.shape) {
		return fmt.Errorf("%w: a value to be stacked has shape %v, after %v; use PadToMatch to give it one shape", tensor.ErrShape, t.Shape(), s.shape)
	}
	if s.all == nil || position >= s.all.Dim(len(s.shape)) {
		if err := s.grow(ctx, backend, t.DType(), room); err != nil {
			return err
		}
	}
	place, err := s.all.Index(len(s.shape), position)
	if err != nil {
		return err
	}
	return s.copy.Run(ctx, nil, []*tensor.Tensor{place, t})
}

func (s *stack) grow(ctx context.Context, backend device.Backend, dtype tensor.DType, room int) (err error) {
	old := s.all
	if s.all, err = lower.Empty(backend, dtype, append(slices.Clip(s.shape), room)); err != nil || old == nil {
		return err
	}
	code, err := copier(ctx, backend, old)
	if err != nil {
		return err
	}
	// The old elements are the first of the new, so the old layout serves for both.
	return cmp.Or(code.Run(ctx, nil, []*tensor.Tensor{s.all, old}), old.Free())
}

// copier returns code that copies its second input to its first, both laid out like t.
func copier(ctx context.Context, backend device.Backend, t *tensor.Tensor) (*lower.Code, error) {
	b := &lower.Builder{Backend: backend, Context: ctx}
	b.Copy(b.InputLike(t), b.InputLike(t))
	return b.Finish()
}
