package tensor

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/base/strided"
)

// Spec describes a tensor without its data.
type Spec struct {
	DType DType
	Shape []int
}

// String returns the spec in the form "float64[2,3]".
func (s Spec) String() string {
	sizes := make([]string, len(s.Shape))
	for i, n := range s.Shape {
		sizes[i] = strconv.Itoa(n)
	}
	return s.DType.String() + "[" + strings.Join(sizes, ",") + "]"
}

// Tensor is a strided array whose element type is chosen at run time.
// Use [As] for typed access to its elements.
type Tensor strided.Array

// unset stands in for a nil tensor, so that nil and zero behave alike.
var unset strided.Array

func (t *Tensor) array() *strided.Array {
	if t == nil {
		return &unset
	}
	return (*strided.Array)(t)
}

func asTensor(a *strided.Array, err error) (*Tensor, error) { return (*Tensor)(a), err }

// Spec returns the dtype and a copy of the shape.
func (t *Tensor) Spec() Spec { return Spec{t.DType(), t.Shape()} }

// DType returns the element type.
func (t *Tensor) DType() DType { return DType(t.array().DType()) }

// Shape returns a copy of the size of each axis.
func (t *Tensor) Shape() []int { return slices.Clone(t.array().Shape()) }

// Strides returns a copy of the step of each axis in memory, in elements.
// A view's strides may be negative or 0.
func (t *Tensor) Strides() []int { return slices.Clone(t.array().Strides()) }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.array().Shape()) }

// Dim returns the size of an axis, or 0 if there is no such axis.
func (t *Tensor) Dim(axis int) int { return dim(t.array(), axis) }

// Len returns the number of elements, which is 1 for a scalar.
func (t *Tensor) Len() int { return t.array().Len() }

// At returns the element at index, which has one position for each axis.
func (t *Tensor) At(index ...int) (any, error) {
	p, err := t.array().Element(index, t.DType().Size())
	if err != nil {
		return nil, err
	}
	return t.DType().info().Load(p, 0), nil
}

// Set stores v at index. The Go type of v must be exactly t's element type.
func (t *Tensor) Set(v any, index ...int) error {
	if t.array().ReadOnly() {
		return ErrReadOnly
	}
	p, err := t.array().Element(index, t.DType().Size())
	if err != nil {
		return err
	}
	if !t.DType().info().Store(p, v) {
		return fmt.Errorf("%w: cannot store %T in a tensor of %v", ErrDType, v, t.DType())
	}
	return nil
}

// All yields each index with its element, in column-major order. Each index is a
// slice of its own. If t is on a device, an error that matches [ErrDevice] takes the
// place of each element.
func (t *Tensor) All() iter.Seq2[[]int, any] { return all(t.array(), t.load) }

// Values yields the elements that [Tensor.All] does.
func (t *Tensor) Values() iter.Seq[any] { return values(t.array(), t.load) }

func (t *Tensor) load(offset int) any {
	if err := t.array().On(nil); err != nil {
		return err
	}
	return t.DType().info().Load(t.array().Data(), offset)
}

// Free gives back the memory of a tensor on a device, without waiting for the
// collector. Any later use of t, or of a view that shares its memory, fails with
// [ErrDevice]. It must not be called during another call that uses them. It does
// nothing on the host, or a second time.
func (t *Tensor) Free() error { return t.array().Buffer().Free() }

// Clone returns a compact, column-major, writable copy.
func (t *Tensor) Clone() (*Tensor, error) { return t.Cast(t.DType()) }

func dim(a *strided.Array, axis int) int {
	if shape := a.Shape(); uint(axis) < uint(len(shape)) {
		return shape[axis]
	}
	return 0
}

func all[T any](a *strided.Array, load func(offset int) T) iter.Seq2[[]int, T] {
	return func(yield func([]int, T) bool) {
		// The caller may keep or change its copies, which are allocated many at a time.
		var room []int
		for index, offset := range a.All() {
			rank := len(index)
			if len(room) < rank {
				room = make([]int, rank*min(a.Len(), 64))
			}
			own := append(room[:0:rank], index...)
			if room = room[rank:]; !yield(own, load(offset)) {
				return
			}
		}
	}
}

func values[T any](a *strided.Array, load func(offset int) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, offset := range a.All() {
			if !yield(load(offset)) {
				return
			}
		}
	}
}
