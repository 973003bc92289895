package network

import (
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/tensor"
)

// An IndexSum is an index that has the states of one index, and then those of another.
type IndexSum struct{ first, second, sum Index }

// NewIndexSum returns the sum of two indices of fixed sizes, which may be the same one.
func NewIndexSum(first, second Index, tags ...string) IndexSum {
	s := IndexSum{first: first, second: second}
	switch {
	case s.check() != nil:
	case first.space == nil:
		s.sum = NewIndex(first.dim+second.dim, tags...)
	default:
		space, _ := abelian.NewSpace(first.space.Group(), slices.Concat(first.space.Sectors(), second.space.Sectors()))
		s.sum = NewIndex(space.Dim(), tags...)
		s.sum.space = space
	}
	return s
}

// Index returns the new index, or the zero Index if the two have no sum.
func (s IndexSum) Index() Index { return s.sum }

func (s IndexSum) check() error {
	for _, i := range []Index{s.first, s.second} {
		if err := checkIndices([]Index{i}); err != nil {
			return err
		}
		if i.dim == AnyDim || i.dim > math.MaxInt/4 {
			return fmt.Errorf("%w: the size of %v is not fixed, or too large for a sum", tensor.ErrShape, i)
		}
	}
	switch {
	case s.first.space != nil && s.second.space != nil:
		return checkGroups(s.first, s.second)
	case s.first.space != s.second.space:
		return errSectors(s.first, s.second)
	}
	return nil
}

// DirectSum returns the tensor that has t and u as blocks along its diagonal. For each of sums,
// t must have the first index and u the second, and the result has their sum. All their other
// indices must be the same. With no sums it is t + u.
func DirectSum(t, u *Tensor, sums ...IndexSum) *Tensor {
	return t.orFailed().embedded(sums, false).Add(u.orFailed().embedded(sums, true))
}

// embedded returns t padded with zeros, as the first or the second term of a direct sum.
func (t *Tensor) embedded(sums []IndexSum, second bool) *Tensor {
	const op = "direct sum"
	indices, shifts, v := slices.Clone(t.indices), make([]int, len(t.indices)), t.value
	for _, s := range sums {
		own, before, after := s.first, 0, s.second.dim
		if second {
			own, before, after = s.second, s.first.dim, 0
		}
		axes, err := (&Tensor{indices: indices}).axes([]Index{own})
		if failure := s.check(); failure != nil {
			err = failure
		}
		if err != nil {
			return fail(op, err, t.value)
		}
		if indices[axes[0]] = s.sum; t.structure == nil {
			v = v.Pad(axes[0], before, after)
		} else if second {
			shifts[axes[0]] += len(s.first.space.Sectors())
		}
	}
	if t.structure == nil {
		return named(op, v, indices)
	}
	if err := checkIndices(indices); err != nil {
		return fail(op, err, t.value)
	}
	legs := slices.Clone(t.structure.Legs)
	for axis, i := range indices {
		legs[axis].Space = i.space
	}
	return ofBlocks(t.blocks().Embed(legs, shifts), indices)
}
