package tensor

import "github.com/tfx/tfx/internal/base/strided"

// Transpose returns the view whose axis i is t's axis axes[i].
func (t *Tensor) Transpose(axes ...int) (*Tensor, error) {
	return asTensor(t.array().Transpose(axes))
}

// Slice returns the view of positions start, start+step, ... along axis, up to
// but not including stop.
//
// Positions do not wrap round and are not clamped. On an axis of size n, a
// positive step needs 0 <= start <= stop <= n, and a negative step needs
// n > start >= stop >= -1, so Slice(axis, n-1, -1, -1) reverses the axis.
func (t *Tensor) Slice(axis, start, stop, step int) (*Tensor, error) {
	return asTensor(t.array().Slice(axis, start, stop, step, t.DType().Size()))
}

// Index returns the view at position i of axis, which it drops.
func (t *Tensor) Index(axis, i int) (*Tensor, error) {
	return asTensor(t.array().Index(axis, i, t.DType().Size()))
}

// ExtractDiag returns the view of the elements whose positions on axes a and b,
// which must have the same size, are equal. It keeps axis a and drops axis b.
func (t *Tensor) ExtractDiag(a, b int) (*Tensor, error) {
	return asTensor(t.array().ExtractDiag(a, b))
}

// Broadcast returns a view of the given shape that repeats t. As in NumPy,
// t's axes are matched with the last ones of shape, and those of size 1 stretch.
// The view, and all views of it, refuse writes.
func (t *Tensor) Broadcast(shape ...int) (*Tensor, error) {
	return asTensor(t.array().Broadcast(shape, t.DType().Size()))
}

// Reshape keeps the column-major order of the elements, like NumPy's
// order="F" and unlike its default, and gives them a new shape. One size may
// be -1, to be inferred. The result is a view whenever strides can describe
// it, as they always can if t is compact and column-major, and otherwise a copy.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	return asTensor(t.array().Reshape(shape, t.DType().Size(), func(a *strided.Array) (*strided.Array, error) {
		return cast(a, t.DType())
	}))
}

// Transpose is the typed form of [Tensor.Transpose].
func (d *Dense[T]) Transpose(axes ...int) (*Dense[T], error) {
	return asDense[T](d.array().Transpose(axes))
}

// Slice is the typed form of [Tensor.Slice].
func (d *Dense[T]) Slice(axis, start, stop, step int) (*Dense[T], error) {
	return asDense[T](d.array().Slice(axis, start, stop, step, sizeOf[T]()))
}

// Index is the typed form of [Tensor.Index].
func (d *Dense[T]) Index(axis, i int) (*Dense[T], error) {
	return asDense[T](d.array().Index(axis, i, sizeOf[T]()))
}

// ExtractDiag is the typed form of [Tensor.ExtractDiag].
func (d *Dense[T]) ExtractDiag(a, b int) (*Dense[T], error) {
	return asDense[T](d.array().ExtractDiag(a, b))
}

// Broadcast is the typed form of [Tensor.Broadcast].
func (d *Dense[T]) Broadcast(shape ...int) (*Dense[T], error) {
	return asDense[T](d.array().Broadcast(shape, sizeOf[T]()))
}

// Reshape keeps the column-major order of the elements. It is the typed form
// of [Tensor.Reshape].
func (d *Dense[T]) Reshape(shape ...int) (*Dense[T], error) {
	return asDense[T](d.array().Reshape(shape, sizeOf[T](), cloneOf[T]))
}
