package tensor

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
)

// Dense is a strided array of elements of type T, which may be any type.
type Dense[T any] struct {
	_ [0]*T // forbids conversion to a Dense of another type
	a strided.Array
}

// NewDense returns a column-major array of zero values.
func NewDense[T any](shape ...int) (*Dense[T], error) {
	n, err := reserve(shape, sizeOf[T]())
	if err != nil {
		return nil, err
	}
	return DenseFromColMajor(make([]T, n), shape...)
}

// DenseFromColMajor is [FromColMajor] for any element type.
func DenseFromColMajor[T any](data []T, shape ...int) (*Dense[T], error) {
	return asDense[T](wrap(data, shape, strided.ColMajor))
}

// DenseFromRowMajor is [FromRowMajor] for any element type.
func DenseFromRowMajor[T any](data []T, shape ...int) (*Dense[T], error) {
	return asDense[T](wrap(data, shape, strided.RowMajor))
}

// As returns a typed view of t. T must be exactly t's element type; see
// [Tensor.Cast] to change it.
func As[T any](t *Tensor) (*Dense[T], error) {
	if !t.array().Valid() {
		return nil, ErrNil
	}
	if err := t.array().On(nil); err != nil {
		return nil, err
	}
	if dtypeOf[T]() != t.DType() {
		return nil, fmt.Errorf("%w: the tensor holds %v, not %v", ErrDType, t.DType(), reflect.TypeFor[T]())
	}
	return &Dense[T]{a: *t.array()}, nil
}

// Tensor returns a view of d with a run-time dtype, or nil if T has no [DType].
func (d *Dense[T]) Tensor() *Tensor {
	if dtypeOf[T]() == 0 || !d.array().Valid() {
		return nil
	}
	// T may have been registered since d was made.
	return (*Tensor)(d.a.With(uint32(dtypeOf[T]()), d.a.ReadOnly()))
}

func (d *Dense[T]) array() *strided.Array {
	if d == nil {
		return &unset
	}
	return &d.a
}

func asDense[T any](a *strided.Array, err error) (*Dense[T], error) {
	if err != nil {
		return nil, err
	}
	return &Dense[T]{a: *a}, nil
}

// Shape returns a copy of the size of each axis.
func (d *Dense[T]) Shape() []int { return slices.Clone(d.array().Shape()) }

// Strides returns a copy of the step of each axis in memory, in elements.
// A view's strides may be negative or 0.
func (d *Dense[T]) Strides() []int { return slices.Clone(d.array().Strides()) }

// Rank returns the number of axes.
func (d *Dense[T]) Rank() int { return len(d.array().Shape()) }

// Dim returns the size of an axis, or 0 if there is no such axis.
func (d *Dense[T]) Dim(axis int) int { return dim(d.array(), axis) }

// Len returns the number of elements, which is 1 for a scalar.
func (d *Dense[T]) Len() int { return d.array().Len() }

// At returns the element at index, which has one position for each axis.
func (d *Dense[T]) At(index ...int) (T, error) {
	p, err := d.array().Element(index, sizeOf[T]())
	if err != nil {
		var zero T
		return zero, err
	}
	return *(*T)(p), nil
}

// Set stores v at index.
func (d *Dense[T]) Set(v T, index ...int) error {
	if d.array().ReadOnly() {
		return ErrReadOnly
	}
	p, err := d.array().Element(index, sizeOf[T]())
	if err != nil {
		return err
	}
	*(*T)(p) = v
	return nil
}

// All yields each index with its element, in column-major order. Each index is a
// slice of its own.
func (d *Dense[T]) All() iter.Seq2[[]int, T] { return all(d.array(), d.load) }

// Values yields the elements in column-major order.
func (d *Dense[T]) Values() iter.Seq[T] { return values(d.array(), d.load) }

func (d *Dense[T]) load(offset int) T { return *strided.At[T](d.a.Data(), offset) }

// ColMajor returns the elements with the first index varying fastest.
//
// The slice is d's own memory if d is writable and compact in that order, as
// every newly allocated tensor is. Otherwise it is a copy, or nil if the copy
// would not fit in memory, which [Dense.Clone] reports as an error.
func (d *Dense[T]) ColMajor() []T { return flatten[T](d.array()) }

// RowMajor returns the elements with the last index varying fastest.
// It shares or copies as [Dense.ColMajor] does.
func (d *Dense[T]) RowMajor() []T { return flatten[T](d.array().Transposed()) }

func flatten[T any](a *strided.Array) []T {
	if a.ReadOnly() || !a.IsColMajor() {
		var err error
		if a, err = cloneOf[T](a); err != nil {
			return nil
		}
	}
	return elements[T](a)
}

// elements returns the memory of a compact array.
func elements[T any](a *strided.Array) []T { return unsafe.Slice((*T)(a.Data()), a.Len()) }

// Clone returns a compact, column-major, writable copy. Elements are copied by
// assignment, so those that hold pointers still share what they point to.
func (d *Dense[T]) Clone() (*Dense[T], error) { return asDense[T](cloneOf[T](d.array())) }

func cloneOf[T any](a *strided.Array) (*strided.Array, error) {
	if !a.Valid() {
		return nil, ErrNil
	}
	d, err := NewDense[T](a.Shape()...)
	if err != nil {
		return nil, err
	}
	strided.Gather(elements[T](&d.a), a)
	return &d.a, nil
}
