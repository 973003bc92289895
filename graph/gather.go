package graph

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Gather returns the positions along an axis that are listed in indices, whose axes take the
// place of that one: v[:, indices] in NumPy, for axis 1. The indices are integers, and one that
// is negative or too large is an error.
func (v *Value) Gather(axis int, indices *Value) *Value {
	list, shape, failed := v.listed(gather{}.Name(), axis, indices)
	if failed != nil {
		return failed
	}
	return v.GatherAlong(axis, list).ReshapeSym(shape...)
}

// ScatterAdd returns v with terms added at the positions that [Value.Gather] reads. The terms
// broadcast to the shape that Gather gives, and those with equal indices add up. The dtypes are
// promoted as for [Value.Add].
func (v *Value) ScatterAdd(axis int, indices, terms *Value) *Value {
	const op = "scatter_add"
	list, shape, failed := v.listed(op, axis, indices)
	if failed != nil {
		return failed
	}
	if terms.Err() != nil || terms.Rank() > len(shape) {
		return Fail(op, errorf(tensor.ErrShape, "the terms do not broadcast to the shape %v", shape), v, indices, terms)
	}
	flat := v.Dims()
	flat[axis] = list.Dim(axis)
	return v.ScatterAddAlong(axis, list, terms.beside(v).spreadTo(shape).ReshapeSym(flat...))
}

// listed returns indices as one line along an axis of v, and the shape that they gather.
func (v *Value) listed(op string, axis int, indices *Value) (list *Value, shape []Dim, failed *Value) {
	if err := cmp.Or(v.Err(), indices.Err(), v.sharedMeta().checkAxes(axis)); err != nil {
		return nil, nil, Fail(op, err, v, indices)
	}
	line := slices.Repeat([]Dim{Size(1)}, v.Rank())
	for _, size := range indices.Dims() {
		line[axis] = line[axis].Mul(size)
	}
	return indices.ReshapeSym(line...), slices.Replace(v.Dims(), axis, axis+1, indices.Dims()...), nil
}

// beside gives a weak scalar the dtype of its sum with w.
func (v *Value) beside(w *Value) *Value {
	if v.Err() != nil || w.Err() != nil || !v.weak {
		return v
	}
	return Scalar(0).Cast(w.DType()).Add(v)
}

// spreadTo broadcasts v as NumPy does, to a shape of at least its rank.
func (v *Value) spreadTo(shape []Dim) *Value {
	return v.BroadcastInDimSym(shape, ints.Range(len(shape))[len(shape)-v.Rank():])
}

// GatherAlong is like [Value.Gather], but each line along the axis has indices of its own: the
// result's element (i, j) is v's (i, indices[i, j]), for axis 1. The indices have v's rank, and on
// the other axes the two broadcast together.
func (v *Value) GatherAlong(axis int, indices *Value) *Value { return Apply(gather{axis}, v, indices) }

// ScatterAddAlong is to [Value.GatherAlong] what [Value.ScatterAdd] is to Gather. The terms broadcast
// together with the indices, and the result has v's shape.
func (v *Value) ScatterAddAlong(axis int, indices, terms *Value) *Value {
	if terms = terms.beside(v); terms.Err() == nil && terms.Rank() < v.Rank() {
		terms = terms.spreadTo(append(slices.Repeat([]Dim{Size(1)}, v.Rank()-terms.Rank()), terms.Dims()...))
	}
	return Apply(scatterAdd{axis}, v, indices, terms)
}

// visited returns the extents of the loops over a table, its indices and any further inputs.
func visited(in []Meta, count, axis int) ([]Extent, error) {
	if err := cmp.Or(checkCount(in, count, count), checkOne(in, axis)); err != nil {
		return nil, err
	}
	if !in[1].DType.IsInteger() {
		return nil, errorf(tensor.ErrDType, "the indices are %v; they must be integers", in[1].DType)
	}
	loops := in[0].with(axis, Exactly(Size(1)))[0].Extents
	for i, m := range in {
		if m.DType.IsUserDefined() {
			return nil, errorf(tensor.ErrDType, "it is not defined for %v", m.DType)
		} else if m.Rank() != len(loops) {
			return nil, errorf(tensor.ErrShape, "input %d has rank %d, not %d", i, m.Rank(), len(loops))
		}
		for k := 0; i > 0 && k < len(loops); k++ {
			both, ok := loops[k].Broadcast(m.Extents[k])
			if !ok {
				return nil, errorf(tensor.ErrShape, "sizes %v and %v of axis %d do not broadcast", loops[k], m.Extents[k], k)
			}
			loops[k] = both
		}
	}
	if shape, known := every(loops, Extent.Int); known && in[0].Extents[axis].is(0) && !slices.Contains(shape, 0) {
		return nil, errorf(tensor.ErrIndex, "axis %d is empty, so every index is out of range", axis)
	}
	return loops, nil
}

// withBatchAxis gives the inputs that are not batched a last axis of size 1.
func withBatchAxis(in []*Value, batched []bool) []*Value {
	in = slices.Clone(in)
	for i, v := range in {
		if !batched[i] {
			in[i] = v.ReshapeSym(append(v.Dims(), Size(1))...)
		}
	}
	return in
}

func zerosLike(v *Value, dtype tensor.DType) *Value { return Scalar(0).Cast(dtype).spreadTo(v.Dims()) }

type gather struct{ axis int }

func (gather) Name() string { return "gather" }

func (g gather) Attrs() []Attr { return []Attr{{"axis", g.axis}} }

// AppendKey implements lower.Keyed.
func (g gather) AppendKey(key []byte) []byte { return lower.AppendInts(key, g.axis) }

func (g gather) Infer(in []Meta) ([]Meta, error) {
	loops, err := visited(in, 2, g.axis)
	if err != nil {
		return nil, err
	}
	return []Meta{{in[0].DType, loops}}, nil
}

func (g gather) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	dst := b.New(out[0].DType, out[0].Shape)
	b.Gather(dst, in[0], in[1], g.axis)
	return []lower.Array{dst}
}

func (g gather) JVP(in, _, tangents []*Value) ([]*Value, error) {
	return ApplyAll(g, tangents[0], in[1])
}

func (g gather) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	return only(Apply(scatterAdd(g), zerosLike(in[0], in[0].DType()), in[1], cotangents[0]), 2)
}

func (g gather) Batch(in []*Value, batched []bool) ([]*Value, error) {
	return ApplyAll(g, withBatchAxis(in, batched)...)
}

// scatterAdd takes a table, indices and terms. Where the table is broadcast, the terms add up.
type scatterAdd struct{ axis int }

func (scatterAdd) Name() string { return "scatter_add" }

func (s scatterAdd) Attrs() []Attr { return gather(s).Attrs() }

// AppendKey implements lower.Keyed.
func (s scatterAdd) AppendKey(key []byte) []byte { return gather(s).AppendKey(key) }

func (s scatterAdd) Infer(in []Meta) ([]Meta, error) {
	if _, err := visited(in, 3, s.axis); err != nil {
		return nil, err
	}
	return []Meta{{tensor.Promote(in[0].DType, in[2].DType), in[0].Extents}}, nil
}

func (s scatterAdd) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	loops, _ := visited(lists.Map(in, func(a lower.Array) Meta { return MetaOf(a.Spec()) }), 3, s.axis) // Infer has passed them.
	shape, _ := every(loops, Extent.Int)
	dst := b.New(out[0].DType, out[0].Shape)
	b.Copy(dst, in[0])
	b.ScatterAdd(dst, in[2], in[1], s.axis, shape)
	return []lower.Array{dst}
}

func (s scatterAdd) JVP(in, out, tangents []*Value) ([]*Value, error) {
	table := tangents[0]
	if tangents[2] == nil {
		return only(table, 1)
	} else if table == nil {
		table = zerosLike(in[0], out[0].DType())
	}
	return ApplyAll(s, table, in[1], tangents[2])
}

func (s scatterAdd) Transpose(in, cotangents []*Value, linear []bool) ([]*Value, error) {
	all := []*Value{cotangents[0], nil, nil}
	if linear[2] {
		// The terms may be larger than this on some axes, and smaller on others.
		if all[2] = Apply(gather(s), cotangents[0], in[1]); !slices.EqualFunc(all[2].Dims(), in[2].Dims(), Dim.Equal) {
			all[2] = all[2].Add(zerosLike(in[2], all[2].DType()))
		}
	}
	return all, nil
}

func (s scatterAdd) Batch(in []*Value, batched []bool) ([]*Value, error) {
	first := in[slices.Index(batched, true)]
	all := withBatchAxis(in, batched)
	if !batched[0] {
		all[0] = all[0].spreadTo(append(in[0].Dims(), first.Dim(first.Rank()-1)))
	}
	return ApplyAll(s, all...)
}
