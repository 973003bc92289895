package network

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/network/internal/blocks"
	"github.com/tfx/tfx/tensor"
)

// Tensor has a different [Index] on each axis. It is dense, or it is symmetric and stores only
// the blocks that its charges allow. It is immutable. A nil or zero Tensor has failed.
type Tensor struct {
	value   *graph.Value
	indices []Index
	// structure is nil unless the tensor is symmetric, and value then has one axis.
	structure *blocks.Structure
}

// New returns the dense tensor whose indices name the axes of v, in order.
func New(v *graph.Value, indices ...Index) *Tensor { return named("tensor", v, slices.Clone(indices)) }

// named is New for the result of op. It takes indices over.
func named(op string, v *graph.Value, indices []Index) *Tensor {
	if v.Err() != nil || v.Rank() != len(indices) {
		return fail(op, fmt.Errorf("%w: there are %d indices for %d axes", tensor.ErrShape, len(indices), v.Rank()), v)
	}
	if err := checkIndices(indices); err != nil {
		return fail(op, err, v)
	}
	shape := v.Dims()
	for axis, i := range indices {
		if i.dim != AnyDim {
			shape[axis] = graph.Size(i.dim)
		}
	}
	if v = transform.Expect(op, "for its indices, the value", v, shape); v.Err() != nil {
		return &Tensor{value: v}
	}
	return &Tensor{value: v, indices: indices}
}

func checkIndices(indices []Index) error {
	for axis, i := range indices {
		switch {
		case i.id == 0:
			return fmt.Errorf("%w: an Index must come from NewIndex, or from NewSymmetricIndex with a space", tensor.ErrIndex)
		case i.dim < AnyDim:
			return fmt.Errorf("%w: the index %v has a negative size", tensor.ErrShape, i)
		case slices.Contains(indices[:axis], i):
			return fmt.Errorf("%w: the index %v is given twice; Prime one, and contract with a Delta for a trace", tensor.ErrIndex, i)
		}
	}
	return nil
}

func checkFixed(indices []Index) error {
	if slices.Contains(dims(indices), AnyDim) {
		return fmt.Errorf("%w: an index has no fixed size; use New with a symbolic value", tensor.ErrShape)
	}
	return nil
}

func fail(op string, cause error, inputs ...*graph.Value) *Tensor {
	return &Tensor{value: graph.Fail(op, cause, inputs...)}
}

func dims(indices []Index) []int { return lists.Map(indices, Index.Dim) }

// filled returns the tensor of data that a constructor has made for indices.
func filled(op string, indices []Index, data *tensor.Tensor, err error) *Tensor {
	if err := cmp.Or(checkFixed(indices), err); err != nil {
		return fail(op, err)
	}
	return named(op, graph.Eager(nil, data), slices.Clone(indices))
}

// Random returns an eager dense tensor with the elements of tensor.Random.
func Random(dtype tensor.DType, seed uint64, indices ...Index) *Tensor {
	data, err := tensor.Random(dtype, seed, dims(indices)...)
	return filled("random", indices, data, err)
}

// FromRowMajor returns an eager tensor with a copy of the given elements, of which the
// last index varies fastest.
func FromRowMajor[T tensor.Element](elements []T, indices ...Index) *Tensor {
	data, err := tensor.FromRowMajor(slices.Clone(elements), dims(indices)...)
	return filled("tensor", indices, data, err)
}

// Delta returns the eager dense tensor that is 1 where all its indices, which must have one
// size, are equal, and 0 elsewhere.
func Delta(dtype tensor.DType, first Index, others ...Index) *Tensor {
	indices := append([]Index{first}, others...)
	err := cmp.Or(checkIndices(indices), checkFixed(indices))
	if err == nil && slices.ContainsFunc(others, func(i Index) bool { return i.dim != first.dim }) {
		err = fmt.Errorf("%w: the indices %v differ in size", tensor.ErrShape, indices)
	}
	// The axes come one at a time, and would fill the memory before one was refused.
	if err == nil {
		err = hostmem.Check(hostmem.Bytes(dims(indices), dtype.Size()))
	}
	if err != nil {
		return fail("delta", err)
	}
	v := graph.Scalar(1).Cast(dtype).BroadcastInDim([]int{first.dim}, nil)
	for range others {
		v = v.EmbedDiag(0, 0)
	}
	return named("delta", v, indices)
}

func (t *Tensor) orFailed() *Tensor {
	if t == nil || t.value == nil {
		return fail("tensor", fmt.Errorf("%w: the Tensor is nil or zero", tensor.ErrNil))
	}
	return t
}

// Err returns the first failure among the operations that led to t, or nil.
func (t *Tensor) Err() error { return t.orFailed().value.Err() }

// Indices returns the indices that have all the given tags, in the order of the axes.
func (t *Tensor) Indices(tags ...string) []Index {
	if len(tags) == 0 {
		return slices.Clone(t.orFailed().indices)
	}
	wanted := newTagSet(tags)
	return slices.DeleteFunc(slices.Clone(t.orFailed().indices), func(i Index) bool { return !i.tags.has(wanted) })
}

// Common returns the indices of t that u has too.
func (t *Tensor) Common(u *Tensor) []Index {
	return except(t.Indices(), except(t.Indices(), u.Indices()))
}

// axes returns the axes of distinct indices.
func (t *Tensor) axes(indices []Index) ([]int, error) {
	axes := make([]int, len(indices))
	for k, i := range indices {
		if axes[k] = slices.Index(t.indices, i); axes[k] < 0 {
			return nil, fmt.Errorf("%w: the tensor has no index %v, only %v", tensor.ErrIndex, i, t.indices)
		}
	}
	return axes, checkIndices(indices)
}

// Value returns the elements of a dense tensor, with their axes in the order of all of t's indices
// as they are given, or if none are in that of [Tensor.Indices]. For a symmetric one, see [Tensor.Dense].
func (t *Tensor) Value(order ...Index) *graph.Value {
	switch t = t.orFailed(); {
	case t.structure != nil:
		return graph.Fail("value", fmt.Errorf("%w: the tensor is symmetric; call Dense first for all its elements, or Stored for its blocks", ErrSymmetry), t.value)
	case len(order) == 0:
		return t.value
	}
	return t.Permute(order...).value
}

// Stored returns the elements that t holds: its Value if it is dense, and otherwise one vector
// of all its blocks. [Tensor.Map] puts others in their place.
func (t *Tensor) Stored() *graph.Value { return t.orFailed().value }

// Permute returns the same tensor with all its indices in the given order.
func (t *Tensor) Permute(order ...Index) *Tensor {
	if t = t.orFailed(); t.structure != nil {
		return t.arranged("permute", order, t.structure.Split)
	}
	return t.arranged("permute", order, 0)
}

// arranged is Permute for op. If t is symmetric, so many of the indices become its rows, and
// the odd sectors of the twisted axes change sign.
func (t *Tensor) arranged(op string, order []Index, rows int, twisted ...int) *Tensor {
	if t.structure == nil && slices.Equal(order, t.indices) {
		return t
	}
	axes, err := t.axes(order)
	if err == nil && len(axes) < len(t.indices) {
		err = fmt.Errorf("%w: the tensor also has the indices %v", tensor.ErrIndex, except(t.indices, order))
	}
	switch {
	case err != nil:
		return fail(op, err, t.value)
	case t.structure != nil:
		return ofBlocks(t.blocks().Regroup(axes, rows, twisted...), slices.Clone(order))
	}
	return (&Tensor{indices: slices.Clone(order)}).with(t.value.Transpose(axes...))
}

// Like returns the same tensor, stored in the way that u is. So their Stored elements correspond. They
// must be alike, as for [Tensor.Add].
func (t *Tensor) Like(u *Tensor) *Tensor {
	if u = u.orFailed(); u.Err() != nil {
		return u
	}
	return u.with(t.storedAs("like", u))
}

// storedAs returns the elements of t in the way that like stores its own.
func (t *Tensor) storedAs(op string, like *Tensor) *graph.Value {
	if t = t.orFailed(); t.Err() != nil || t.structure == nil && like.structure == nil {
		return t.arranged(op, like.indices, 0).value
	}
	if t.structure == nil || like.structure == nil {
		return graph.Fail(op, errMixed(t, like), t.value)
	}
	if t = t.arranged(op, like.indices, like.structure.Split); t.Err() == nil && !t.structure.Equal(like.structure) {
		return graph.Fail(op, errUnlike(like, t), t.value)
	}
	return t.value
}

// with returns the tensor that is like t and stores v, which must have the right shape.
func (t *Tensor) with(v *graph.Value) *Tensor {
	if v.Err() != nil {
		return &Tensor{value: v}
	}
	return &Tensor{v, t.indices, t.structure}
}

// Item returns the element of an eager tensor that has no indices. On a device, it
// waits for that element and downloads it.
func (t *Tensor) Item() (complex128, error) {
	return graph.Item[complex128](t.orFailed().arranged("item", nil, 0).value)
}

// Format implements [fmt.Formatter]. It prints the indices, and then the value with the same verb.
// For a symmetric tensor it prints the sectors of each index, and the first of the blocks.
func (t *Tensor) Format(f fmt.State, verb rune) {
	if t = t.orFailed(); t.structure != nil {
		t.formatBlocks(f, verb)
		return
	}
	if len(t.indices) > 0 {
		_, _ = fmt.Fprintln(f, t.indices)
	}
	t.value.Format(f, verb)
}

// String returns t as the %v verb prints it.
func (t *Tensor) String() string { return fmt.Sprint(t) }

// Map returns the tensor that stores f of what t stores, which must have the same shape. So the
// elements that a symmetry forbids stay zero.
func (t *Tensor) Map(f func(*graph.Value) *graph.Value) *Tensor {
	if t = t.orFailed(); t.Err() != nil || f == nil {
		return fail("map", fmt.Errorf("%w: the function is nil", tensor.ErrNil), t.value)
	}
	if t.structure == nil {
		return named("map", f(t.value), t.indices)
	}
	return t.with(inexact("map", transform.Expect("map", "for its blocks, the value", f(t.value), t.value.Dims())))
}

// Conj returns the complex conjugate. That of a symmetric tensor has the opposite directions
// and the opposite charge, so that it contracts with t. It reverses the order of fermions.
func (t *Tensor) Conj() *Tensor {
	if t = t.orFailed(); t.structure != nil {
		return ofBlocks(t.blocks().Conj(), t.indices)
	}
	return t.Map((*graph.Value).Conj)
}

// Inner returns the scalar ⟨t|u⟩: the sum of u's elements times the conjugates of t's. They must be
// alike, as for [Tensor.Add].
func (t *Tensor) Inner(u *Tensor) *graph.Value {
	if t = t.orFailed(); t.Err() != nil {
		return t.value
	}
	all := ints.Range(t.value.Rank())
	return t.value.DotGeneral(u.storedAs("inner", t), dotgeneral.Config{ContractA: all, ContractB: all, ConjA: true})
}

// Scale returns factor * t.
func (t *Tensor) Scale(factor float64) *Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.Scale(factor) })
}

// ScaleComplex is like [Tensor.Scale], and its result is complex.
func (t *Tensor) ScaleComplex(factor complex128) *Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.ScaleComplex(factor) })
}

// Add returns t + u. They must have the same indices, in any order, and if they are symmetric
// the same directions and total charge.
func (t *Tensor) Add(u *Tensor) *Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.Add(u.storedAs("add", t)) })
}

// Sub is like [Tensor.Add] for t - u.
func (t *Tensor) Sub(u *Tensor) *Tensor {
	return t.Map(func(v *graph.Value) *graph.Value { return v.Sub(u.storedAs("sub", t)) })
}

// Sum returns the sum over the given indices, so with none it has t's elements. That of bool
// or int32 is int64. A symmetric tensor has no such sum.
func (t *Tensor) Sum(indices ...Index) *Tensor {
	t = t.orFailed()
	axes, err := t.axes(indices)
	if err != nil {
		return fail("sum", err, t.value)
	}
	if t.structure != nil && len(indices) == 0 {
		return t
	} else if t.structure != nil {
		return fail("sum", fmt.Errorf("%w: a sum over %v would mix its sectors; call Dense first", ErrSymmetry, indices[0]), t.value)
	}
	return named("sum", t.value.SumAxes(axes...), except(t.indices, indices))
}

// At returns the tensor with one index fixed at a position, from 0. The total charge of a symmetric
// one loses that position's.
func (t *Tensor) At(i Index, position int) *Tensor {
	t = t.orFailed()
	axes, err := t.axes([]Index{i})
	if err != nil {
		return fail("at", err, t.value)
	}
	if t.structure != nil {
		return Basis(tensor.Float32, t.Leg(i).Flip(), position).Mul(t)
	}
	return named("at", t.value.Index(axes[0], position), except(t.indices, []Index{i}))
}
