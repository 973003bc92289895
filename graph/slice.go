package graph

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Slice returns positions start, start+step, ... along axis, up to but not
// including stop. As in tensor.Tensor.Slice, positions do not wrap round and are
// not clamped, and Slice(axis, n-1, -1, -1) reverses an axis of size n.
func (v *Value) Slice(axis, start, stop, step int) *Value {
	return Apply(slice{axis: axis, start: Size(start), stop: Size(stop), step: step}, v)
}

// SliceSym is like [Value.Slice] with symbolic positions.
func (v *Value) SliceSym(axis int, start, stop Dim, step int) *Value {
	params, inputs := capture(v, start, stop)
	return Apply(slice{axis: axis, start: params[0], stop: params[1], step: step}, inputs...)
}

// Index returns position i of an axis, which it drops.
func (v *Value) Index(axis, i int) *Value {
	if v.isEager() && v.recorders == nil {
		if t, err := v.data.Index(axis, i); err == nil && v.Context().Err() == nil && isPlaced(v.backend, v.data) {
			outputs, _ := computed(nil, []*Value{v}, []*Value{v}, []*tensor.Tensor{t}, nil) // With no history it cannot fail.
			return outputs[0]
		}
	}
	one := v.Slice(axis, i, i+1, 1)
	if one.Err() != nil {
		return one
	}
	return one.ReshapeSym(slices.Delete(v.Dims(), axis, axis+1)...)
}

type slice struct {
	measuring
	axis, step  int
	start, stop Dim
}

func (slice) Name() string { return "slice" }

func (s slice) Attrs() []Attr {
	return []Attr{{"axis", s.axis}, {"start", s.start}, {"stop", s.stop}, {"step", s.step}}
}

func (s slice) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, s.axis); err != nil {
		return nil, err
	}
	n, err := s.length(in, in[0].Extents[s.axis])
	return in[0].with(s.axis, n), err
}

// length returns how many positions are taken from an axis of the given size.
func (s slice) length(in []Meta, size Extent) (Extent, error) {
	// The slice lies within the range from lo up to hi.
	lo, hi, step := s.start, s.stop, s.step
	if step < 0 {
		lo, hi, step = s.stop.Add(Size(1)), s.start.Add(Size(1)), -step
	}
	from, errFrom := resolve(lo, in)
	to, errTo := resolve(hi, in)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return Extent{}, err
	}
	if step <= 0 || from.less(Exactly(Size(0))) || to.less(from) || size.less(to) {
		start, _ := resolve(s.start, in)
		stop, _ := resolve(s.stop, in)
		return Extent{}, errorf(tensor.ErrIndex, "cannot slice axis %d, of size %v, from %v to %v by %d", s.axis, size, start, stop, s.step)
	}
	n, err := resolve(hi.Sub(lo).Sub(Size(1)).Div(Size(step)).Add(Size(1)), in)
	if bound, ok := size.Bound(); n.kind == unknown && ok {
		n = AtMost(bound)
	}
	return n, err
}

func (s slice) Lower(_ *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return []lower.Array{in[0].Slice(s.axis, evaluate(s.start, in), out[0].Shape[s.axis], s.step)}
}

// Window returns the positions that s takes, if they are constant, consecutive and not none.
func (s slice) Window() (axis, start, stop int, ok bool) {
	start, fixedStart := s.start.Int()
	stop, fixedStop := s.stop.Int()
	return s.axis, start, stop, fixedStart && fixedStop && s.step == 1 && start < stop
}

func (s slice) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	params, inputs := capture(cotangents[0], bind(s.start, in), bind(s.stop, in), in[0].Dim(s.axis))
	s.start, s.stop = params[0], params[1]
	return only(Apply(unslice{place: s, size: params[2]}, inputs...), len(in))
}

func (s slice) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(s, in...) }

// unslice puts its input in the place of a slice of zeros.
type unslice struct {
	measuring
	place slice
	size  Dim // of the result's axis
}

func (unslice) Name() string { return "unslice" }

func (u unslice) Attrs() []Attr { return append(u.place.Attrs(), Attr{"size", u.size}) }

func (u unslice) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, u.place.axis); err != nil {
		return nil, err
	}
	size, err := resolveSizes([]Dim{u.size}, in)
	if err != nil {
		return nil, err
	}
	n, err := u.place.length(in, size[0])
	if _, fills := n.Unify(in[0].Extents[u.place.axis]); err == nil && !fills {
		err = errorf(tensor.ErrShape, "the slice has %v positions", n)
	}
	return in[0].with(u.place.axis, size[0]), err
}

func (u unslice) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	dst, s := b.New(out[0].DType, out[0].Shape), u.place
	b.Zero(dst)
	b.Copy(dst.Slice(s.axis, evaluate(s.start, in), in[0].Shape[s.axis], s.step), in[0])
	return []lower.Array{dst}
}

func (u unslice) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	s := u.place
	return only(cotangents[0].SliceSym(s.axis, bind(s.start, in), bind(s.stop, in), s.step), len(in))
}

func (u unslice) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(u, in...) }

// Concatenate joins values along an axis. Their other sizes must be equal, and
// their dtypes are promoted.
func Concatenate(axis int, values ...*Value) *Value { return Apply(concatenate{axis}, values...) }

// Stack joins values of one shape along a new axis, which is the given one of the result. Their
// dtypes are promoted.
func Stack(axis int, values ...*Value) *Value {
	const op = "stack"
	if len(values) == 0 || values[0].Err() != nil || axis < 0 || axis > values[0].Rank() {
		return Fail(op, errorf(tensor.ErrIndex, "there is no place %d for a new axis, or nothing to stack", axis), values...)
	}
	layers := make([]*Value, len(values))
	for i, v := range values {
		if v.Err() != nil || v.Rank() != values[0].Rank() {
			return Fail(op, errorf(tensor.ErrShape, "input %d has rank %d, not %d", i, v.Rank(), values[0].Rank()), values...)
		}
		layers[i] = v.ReshapeSym(slices.Insert(v.Dims(), axis, Size(1))...)
	}
	return Concatenate(axis, layers...)
}

type concatenate struct{ axis int }

func (concatenate) Name() string { return "concatenate" }

func (c concatenate) Attrs() []Attr { return []Attr{{"axis", c.axis}} }

// AppendKey implements lower.Keyed.
func (c concatenate) AppendKey(key []byte) []byte { return lower.AppendInts(key, c.axis) }

func (c concatenate) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, c.axis); err != nil {
		return nil, err
	}
	out := in[0].clone()
	for i, m := range in[1:] {
		if m.Rank() != out.Rank() {
			return nil, errorf(tensor.ErrShape, "input %d has rank %d, not %d", i+1, m.Rank(), out.Rank())
		}
		for axis, y := range m.Extents {
			x, ok := out.Extents[axis], true
			if axis != c.axis {
				out.Extents[axis], ok = x.Unify(y)
			} else if out.Extents[axis] = x.combine(y, Dim.Add); out.Extents[axis].dim.weight() > maxInferredWeight {
				// The formula would not be kept, and building it takes quadratic time.
				out.Extents[axis] = x.combine(y, func(Dim, Dim) Dim { return opaque })
			}
			if !ok {
				return nil, errorf(tensor.ErrShape, "axis %d has size %v in input %d, but %v before", axis, y, i+1, x)
			}
		}
	}
	var err error
	out.DType, err = promote(in)
	return []Meta{out}, err
}

func (c concatenate) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	dst, start := b.New(out[0].DType, out[0].Shape), 0
	for _, a := range in {
		b.Copy(dst.Slice(c.axis, start, a.Shape[c.axis], 1), a)
		start += a.Shape[c.axis]
	}
	return []lower.Array{dst}
}

func (c concatenate) Transpose(in, cotangents []*Value, linear []bool) ([]*Value, error) {
	all, rest := make([]*Value, len(in)), cotangents[0]
	var start Dim
	for i, v := range in {
		// Cutting off what has been dealt with keeps the formulas short.
		if start.weight() > maxInferredWeight {
			rest, start = rest.SliceSym(c.axis, start, rest.Dim(c.axis), 1), Dim{}
		}
		stop := start.Add(v.Dim(c.axis))
		if linear[i] {
			all[i] = rest.SliceSym(c.axis, start, stop, 1)
		}
		start = stop
	}
	return all, nil
}

func (c concatenate) Batch(in []*Value, batched []bool) ([]*Value, error) {
	first := in[slices.Index(batched, true)]
	size := first.Dim(first.Rank() - 1)
	in = slices.Clone(in)
	for i, v := range in {
		if !batched[i] {
			in[i] = v.BroadcastInDimSym(append(v.Dims(), size), ints.Range(v.Rank()))
		}
	}
	return ApplyAll(c, in...)
}

// Pad adds zeros before and after v along an axis.
func (v *Value) Pad(axis, before, after int) *Value { return v.PadSym(axis, Size(before), Size(after)) }

// PadSym is like [Value.Pad] with symbolic amounts.
func (v *Value) PadSym(axis int, before, after Dim) *Value {
	params, inputs := capture(v, before, after)
	return Apply(pad{axis: axis, before: params[0], after: params[1]}, inputs...)
}

type pad struct {
	measuring
	axis          int
	before, after Dim
}

func (pad) Name() string { return "pad" }

func (p pad) Attrs() []Attr {
	return []Attr{{"axis", p.axis}, {"before", p.before}, {"after", p.after}}
}

func (p pad) Infer(in []Meta) ([]Meta, error) {
	if err := checkOne(in, p.axis); err != nil {
		return nil, err
	}
	amounts, err := resolveSizes([]Dim{p.before, p.after}, in)
	if err != nil {
		return nil, err
	}
	return in[0].with(p.axis, in[0].Extents[p.axis].combine(amounts[0], Dim.Add).combine(amounts[1], Dim.Add)), nil
}

func (p pad) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerPad(b, in[0], out[0], p.axis, evaluate(p.before, in))
}

func (p pad) Transpose(in, cotangents []*Value, _ []bool) ([]*Value, error) {
	start := bind(p.before, in)
	return only(cotangents[0].SliceSym(p.axis, start, start.Add(in[0].Dim(p.axis)), 1), len(in))
}

func (p pad) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(p, in...) }

func lowerPad(b *lower.Builder, src lower.Array, out tensor.Spec, axis, before int) []lower.Array {
	n := src.Shape[axis]
	if n == out.Shape[axis] {
		return []lower.Array{src}
	}
	dst := b.New(out.DType, out.Shape)
	b.Zero(dst.Slice(axis, 0, before, 1))
	b.Copy(dst.Slice(axis, before, n, 1), src)
	b.Zero(dst.Slice(axis, before+n, out.Shape[axis]-before-n, 1))
	return []lower.Array{dst}
}
