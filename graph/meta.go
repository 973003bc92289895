package graph

import (
	"errors"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Extent is what is known of the size of an axis before a program runs: the size
// itself, an upper bound on it, or nothing. The zero Extent is unknown.
type Extent struct {
	kind extentKind
	dim  Dim
}

type extentKind uint8

const (
	unknown extentKind = iota
	bounded
	exact
)

// Exactly returns the extent of an axis of size d.
func Exactly(d Dim) Extent { return Extent{exact, d} }

// AtMost returns the extent of an axis whose size depends on data, and is no more than d.
func AtMost(d Dim) Extent {
	if d.err() != nil {
		return Extent{}
	}
	return Extent{bounded, d}
}

// Exact returns the size, if it is known.
func (x Extent) Exact() (Dim, bool) {
	if x.kind != exact {
		return Dim{}, false
	}
	return x.dim, true
}

// Bound returns an upper bound on the size, if one is known. An exact size is one.
func (x Extent) Bound() (Dim, bool) { return x.dim, x.kind != unknown }

// Int returns the size, if it is known and depends on nothing.
func (x Extent) Int() (n int, ok bool) {
	if x.kind != exact {
		return 0, false
	}
	return x.dim.Int()
}

func (x Extent) is(n int) bool { return x.kind == exact && x.dim.is(n) }

// String returns the size, "<=" and a bound, or "?".
func (x Extent) String() string { return x.text(defaultName) }

func (x Extent) text(name func(*Value) string) string {
	switch x.kind {
	case exact:
		return x.dim.text(name)
	case bounded:
		return "<=" + x.dim.text(name)
	}
	return "?"
}

// combine applies a function that never decreases as either size grows.
func (x Extent) combine(y Extent, f func(d, e Dim) Dim) Extent {
	switch min(x.kind, y.kind) {
	case exact:
		return Exactly(f(x.dim, y.dim))
	case bounded:
		return AtMost(f(x.dim, y.dim))
	}
	return Extent{}
}

// less reports whether x is provably smaller than y.
func (x Extent) less(y Extent) bool { return x.kind != unknown && y.kind == exact && x.dim.less(y.dim) }

// Unify returns the extent of two axes that must have the same size, or false if
// they provably do not.
func (x Extent) Unify(y Extent) (Extent, bool) {
	if n, fixed := y.Int(); fixed && x.is(n) {
		return y, true
	}
	if x.less(y) || y.less(x) {
		return Extent{}, false
	}
	if _, constant := y.Int(); constant || y.kind > x.kind {
		return y, true
	}
	return x, true
}

// Broadcast returns the extent of two axes that must have the same size unless
// one is 1, or false if they provably do not.
func (x Extent) Broadcast(y Extent) (Extent, bool) {
	m, constantX := x.Int()
	n, constantY := y.Int()
	switch {
	case x.is(1):
		return y, true
	case y.is(1):
		return x, true
	case constantX:
		return x, !constantY || m == n
	case constantY:
		return y, true
	case x.kind != exact || y.kind != exact:
		return x.combine(y, Dim.Max), true
	case x.dim.Equal(y.dim):
		return x, true
	}
	return Exactly(opaque), true
}

// stretchesTo reports whether x might be y or 1.
func (x Extent) stretchesTo(y Extent) bool {
	_, same := x.Unify(y)
	_, single := x.Unify(Exactly(Size(1)))
	return same || single
}

// Meta is what is known of a tensor without its data. The String of its DType is
// the identity of a user-defined scalar.
type Meta struct {
	DType   tensor.DType
	Extents []Extent
}

// ExactMeta returns the Meta whose every extent is exact.
func ExactMeta(dtype tensor.DType, shape ...Dim) Meta {
	m := Meta{dtype, make([]Extent, len(shape))}
	for i, d := range shape {
		m.Extents[i] = Exactly(d)
	}
	return m
}

// MetaOf returns the Meta of tensors with the given dtype and shape.
func MetaOf(spec tensor.Spec) Meta {
	m := Meta{spec.DType, make([]Extent, len(spec.Shape))}
	for i, n := range spec.Shape {
		m.Extents[i] = Exactly(Size(n))
	}
	return m
}

func metaOf(t *tensor.Tensor) Meta { return MetaOf(sharedSpec(t)) }

// sharedSpec is t.Spec(), but the shape must not be changed.
func sharedSpec(t *tensor.Tensor) tensor.Spec {
	return tensor.Spec{DType: t.DType(), Shape: (*strided.Array)(t).Shape()}
}

// Rank returns the number of axes.
func (m Meta) Rank() int { return len(m.Extents) }

// ExactShape returns the size of every axis, or false if any is only bounded or unknown.
func (m Meta) ExactShape() ([]Dim, bool) { return every(m.Extents, Extent.Exact) }

// BoundShape returns an upper bound for every axis, or false if any is unknown.
// A bound is not a size.
func (m Meta) BoundShape() ([]Dim, bool) { return every(m.Extents, Extent.Bound) }

// Concrete returns the dtype and the shape. It fails if a size is symbolic, only
// bounded, or too large for any tensor.
func (m Meta) Concrete() (tensor.Spec, error) {
	shape, ok := every(m.Extents, Extent.Int)
	if !ok {
		if slices.ContainsFunc(m.Extents, func(x Extent) bool { return errors.Is(x.dim.err(), errOverflow) }) {
			return tensor.Spec{}, errorf(tensor.ErrShape, "%w", errOverflow)
		}
		return tensor.Spec{}, errorf(tensor.ErrShape, "%v is not a concrete shape", m)
	}
	_, err := strided.Count(shape, m.DType.Size())
	return tensor.Spec{DType: m.DType, Shape: shape}, err
}

func every[T any](extents []Extent, get func(Extent) (T, bool)) ([]T, bool) {
	all := make([]T, len(extents))
	for i, x := range extents {
		var ok bool
		if all[i], ok = get(x); !ok {
			return nil, false
		}
	}
	return all, true
}

// Equal reports whether m and n say the same: they have one dtype, and on each axis
// provably the same size, provably the same bound, or neither a size nor a bound.
func (m Meta) Equal(n Meta) bool {
	return m.DType == n.DType && slices.EqualFunc(m.Extents, n.Extents, func(x, y Extent) bool {
		return x.kind == y.kind && x.dim.Equal(y.dim)
	})
}

// Admits reports whether m might describe a tensor of the given dtype and shape.
func (m Meta) Admits(spec tensor.Spec) bool {
	return m.DType == spec.DType && slices.EqualFunc(m.Extents, spec.Shape, func(x Extent, n int) bool {
		if size, fixed := x.Int(); fixed {
			return size == n
		}
		_, ok := x.Unify(Exactly(Size(n)))
		return ok
	})
}

// String returns the dtype and the extents, as in "float64[3,<=v7[1]]".
func (m Meta) String() string { return m.text(defaultName) }

// text is like String, but calls name for each value whose size it mentions.
func (m Meta) text(name func(*Value) string) string {
	extents := make([]string, len(m.Extents))
	for i, x := range m.Extents {
		extents[i] = x.text(name)
	}
	return m.DType.String() + "[" + strings.Join(extents, ",") + "]"
}

func (m Meta) clone() Meta { return Meta{m.DType, slices.Clone(m.Extents)} }

// with returns m with another extent on one axis, as the only output of an op.
func (m Meta) with(axis int, x Extent) []Meta {
	m = m.clone()
	m.Extents[axis] = x
	return []Meta{m}
}

// checkAxes fails unless axes are distinct axes of m.
func (m Meta) checkAxes(axes ...int) error {
	seen := make([]bool, m.Rank())
	for _, axis := range axes {
		if axis < 0 || axis >= m.Rank() {
			return errorf(tensor.ErrIndex, "there is no axis %d in a tensor of rank %d", axis, m.Rank())
		}
		if seen[axis] {
			return errorf(tensor.ErrIndex, "axis %d is named twice", axis)
		}
		seen[axis] = true
	}
	return nil
}
