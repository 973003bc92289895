package graph

import (
	"cmp"
	"slices"
	"sort"
	"weak"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// A value from [Eager], or a view of one, borrows memory that its maker can still write.
// A node that will read such a value later keeps a copy in its place.

// smallCopy is the number of elements up to which a new copy costs less than a comparison.
const smallCopy = 256

// lender returns the ID of the newest value from Eager whose memory t shares through inputs, or 0.
func lender(inputs []*Value, t *tensor.Tensor) (id uint64) {
	for _, v := range inputs {
		if v.borrowed > id && (*strided.Array)(t).Overlaps((*strided.Array)(v.data), t.DType().Size(), v.data.DType().Size()) {
			id = v.borrowed
		}
	}
	return id
}

// fewResults is the number up to which each is compared with every input.
const fewResults = 8

// A loan is the memory of a borrowed input.
type loan struct {
	input *Value
	// reach is the greatest end of this loan and those that start before it.
	start, reach uintptr
}

// loans finds lenders for an op with many inputs and results, such as the gradient of a large
// network, in less than quadratic time.
type loans struct {
	inputs []*Value
	sorted []loan // by start, or nil if inputs are to be searched in turn
}

func loansOf(inputs []*Value, results int) (l loans) {
	if results <= fewResults {
		return loans{inputs: inputs}
	}
	for _, v := range inputs {
		if v.borrowed != 0 && v.data.Len() > 0 {
			start, end := (*strided.Array)(v.data).Bounds(v.data.DType().Size())
			l.sorted = append(l.sorted, loan{v, start, end})
		}
	}
	slices.SortFunc(l.sorted, func(a, b loan) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(l.sorted); i++ {
		l.sorted[i].reach = max(l.sorted[i].reach, l.sorted[i-1].reach)
	}
	return l
}

// lender is like the function of that name.
func (l loans) lender(t *tensor.Tensor) (id uint64) {
	if l.sorted == nil || t.Len() == 0 {
		return lender(l.inputs, t)
	}
	start, end := (*strided.Array)(t).Bounds(t.DType().Size())
	for i := sort.Search(len(l.sorted), func(i int) bool { return l.sorted[i].start >= end }) - 1; i >= 0 && l.sorted[i].reach > start; i-- {
		id = max(id, lender([]*Value{l.sorted[i].input}, t))
	}
	return id
}

// keep returns a value that equals v and has its history, and that nobody can write.
// Those who keep v share one copy, for as long as v's elements stay the same.
func (v *Value) keep() *Value {
	if v.borrowed == 0 {
		return v
	}
	data := distinctElements(v.data)
	if latest := v.kept.Load(); latest != nil {
		if kept := latest.Value(); kept != nil && sameElements(v, data, distinctElements(kept.data)) {
			return kept
		}
	}
	copied, err := copyOf(v.data)
	if err != nil {
		return fail("copy", metas([]*Value{v}), err)
	}
	kept := eager(v.backend, copied)
	kept.ctx = v.ctx
	if v.recorders != nil {
		kept.recorders, kept.node.op, kept.node.inputs = v.recorders, identity{}, []*Value{v}
	}
	if data.Len() > smallCopy && !data.DType().IsUserDefined() {
		latest := weak.Make(kept)
		v.kept.Store(&latest)
	}
	return kept
}

// distinctElements returns t with size 1 along each axis that it is broadcast along.
func distinctElements(t *tensor.Tensor) *tensor.Tensor {
	for axis, stride := range (*strided.Array)(t).Strides() {
		if stride == 0 && t.Dim(axis) > 1 {
			t, _ = t.Slice(axis, 0, 1, 1) // which is in range
		}
	}
	return t
}

// copyOf returns a copy of t that is broadcast as t is.
func copyOf(t *tensor.Tensor) (*tensor.Tensor, error) {
	distinct := distinctElements(t)
	copied, err := lower.Clone(distinct)
	if err != nil || distinct == t {
		return copied, err
	}
	return copied.Broadcast(t.Shape()...)
}

// sameElements reports whether a and b, on v's back end, are equal and have no NaN.
func sameElements(v *Value, a, b *tensor.Tensor) bool {
	differ, err := Item[bool](eager(v.backend, a).NotEqual(eager(v.backend, b)).Max())
	return err == nil && !differ
}
