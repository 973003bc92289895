// Package lower turns operations on tensors of known sizes and strides into
// straight-line code: prepared kernels, and a plan for their memory. Einsum
// plans, eager operations and compiled graphs all run as such code.
package lower

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Op is an operation that can be lowered.
type Op interface {
	// Lower returns the outputs, which have the given dtypes and shapes.
	Lower(b *Builder, in []Array, out []tensor.Spec) []Array
}

// Keyed is an Op that can identify itself faster than by its attributes.
type Keyed interface {
	// AppendKey appends what tells the op from others of its name. No key may begin with another.
	AppendKey(key []byte) []byte
}

// ErrExpand is how an Op that can also expand says that on these shapes it must.
var ErrExpand = errors.New("the operation must be expanded")

// Elementwise is an operation that can be part of an Expr.
type Elementwise interface {
	// Fuses reports whether it may share a kernel, given the dtype of its result.
	Fuses(out tensor.DType) bool
	Emit(e *Expr, in []Ref) Ref
}

// Reduction is an operation that can end an Expr.
type Reduction interface {
	Finish(e *Expr, in Ref) Array
}

// Identity is an operation that a program can leave out, as its output is its input.
type Identity interface{ Transparent() }

// Measurer is an operation that reads only the shapes of its later inputs.
type Measurer interface {
	// DataInputs returns how many of the first inputs' elements it reads.
	DataInputs() int
}

// DataInputs returns how many of its n inputs' elements op reads.
func DataInputs(op any, n int) int {
	if m, ok := op.(Measurer); ok {
		return m.DataInputs()
	}
	return n
}

// Array is a view of a buffer that will exist when the code runs. Its slices
// are shared, and never change.
type Array struct {
	DType          tensor.DType
	Shape, Strides []int
	buffer         int // an index of Builder.buffers
	offset         int // in elements
}

// View returns another view of a's buffer, which starts offset elements after a.
func (a Array) View(shape, strides []int, offset int) Array {
	// An empty view must not point outside its allocation.
	if !slices.Contains(shape, 0) {
		a.offset += offset
	}
	a.Shape, a.Strides = shape, strides
	return a
}

// Slice returns the view of n positions along axis: start, start+step, and so on.
func (a Array) Slice(axis, start, n, step int) Array {
	shape, strides := slices.Clone(a.Shape), slices.Clone(a.Strides)
	if shape[axis] = n; n > 1 {
		strides[axis] *= step
	}
	return a.View(shape, strides, start*a.Strides[axis])
}

// Diagonal returns the view in which axis keep moves axis drop along with it.
func (a Array) Diagonal(keep, drop int) Array {
	strides := slices.Clone(a.Strides)
	strides[keep] += strides[drop]
	return a.View(slices.Delete(slices.Clone(a.Shape), drop, drop+1), slices.Delete(strides, drop, drop+1), 0)
}

// Broadcast returns the view of the given shape whose axis axes[i] is a's axis i.
// If axes is nil, a's axes are the last ones.
func (a Array) Broadcast(shape, axes []int) Array {
	strides := make([]int, len(shape))
	for i, size := range a.Shape {
		axis := len(shape) - len(a.Shape) + i
		if axes != nil {
			axis = axes[i]
		}
		if size != 1 {
			strides[axis] = a.Strides[i]
		}
	}
	return a.View(shape, strides, 0)
}

var errNeedsCopy = errors.New("no strides describe the result")

// Reshape returns a's elements, in column-major order, in a shape that has as
// many. It copies them only if it must.
func (b *Builder) Reshape(a Array, shape []int) Array {
	view, err := a.layout().Reshape(shape, a.DType.Size(), func(*strided.Array) (*strided.Array, error) { return nil, errNeedsCopy })
	if err != nil {
		return b.Clone(a).View(shape, strided.ColMajor(shape), 0)
	}
	return a.View(shape, view.Strides(), 0)
}

func (a Array) layout() *strided.Array {
	return strided.New(nowhere, uint32(a.DType), a.Shape, a.Strides)
}

// Spec returns the dtype and shape.
func (a Array) Spec() tensor.Spec { return tensor.Spec{DType: a.DType, Shape: a.Shape} }

// AppendKey appends what code may assume about a tensor that is passed to it.
func AppendKey(key []byte, t *tensor.Tensor) []byte {
	a := (*strided.Array)(t)
	return AppendInts(AppendSpec(key, tensor.DType(a.DType()), a.Shape()), a.Strides()...)
}

// AppendSpec appends a dtype and a shape to a cache key.
func AppendSpec(key []byte, dtype tensor.DType, shape []int) []byte {
	return AppendInts(AppendInts(key, int(dtype), len(shape)), shape...)
}

// AppendDevice appends the name of a back end's device, if it has one, so that code for
// the host and for each device can be cached side by side.
func AppendDevice(key []byte, backend device.Backend) []byte {
	if m := MemoryOf(backend); m != nil {
		return append(append(key, 0), m.String()...)
	}
	return key
}

// AppendInts appends numbers to a cache key.
func AppendInts(key []byte, values ...int) []byte {
	for _, v := range values {
		key = binary.AppendUvarint(key, uint64(v))
	}
	return key
}
