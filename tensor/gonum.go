package tensor

import (
	"fmt"
	"reflect"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/cblas128"
	"gonum.org/v1/gonum/mat"

	"github.com/tfx/tfx/internal/base/strided"
)

// FromMatrix returns m as a float64 tensor of rank 2. It is a view if m is a
// [mat.Dense], a [mat.VecDense] or a transpose of one, and otherwise a copy.
func FromMatrix(m mat.Matrix) (*Tensor, error) {
	if isNil(m) {
		return nil, ErrNil
	}
	switch m := m.(type) {
	case *mat.Dense:
		raw := m.RawMatrix()
		return viewRaw(raw.Data, raw.Rows, raw.Cols, raw.Stride)
	case *mat.VecDense:
		raw := m.RawVector()
		return viewRaw(raw.Data, raw.N, 1, raw.Inc)
	case mat.Untransposer:
		return transposed(FromMatrix(m.Untranspose()))
	}
	rows, cols := m.Dims()
	return tabulate(rows, cols, m.At)
}

// FromCMatrix returns m as a complex128 tensor of rank 2. It is a view if m is
// a [mat.CDense] or its plain transpose, and otherwise a copy.
func FromCMatrix(m mat.CMatrix) (*Tensor, error) {
	if isNil(m) {
		return nil, ErrNil
	}
	switch m := m.(type) {
	case *mat.CDense:
		raw := m.RawCMatrix()
		return viewRaw(raw.Data, raw.Rows, raw.Cols, raw.Stride)
	case mat.CTranspose:
		return transposed(FromCMatrix(m.CMatrix))
	case mat.ConjTranspose:
		if isNil(m.CMatrix) {
			return nil, ErrNil
		}
	}
	rows, cols := m.Dims()
	return tabulate(rows, cols, m.At)
}

// FromVector returns v as a float64 tensor of rank 1. It is a view if v is a
// [mat.VecDense] or its transpose, and otherwise a copy.
func FromVector(v mat.Vector) (*Tensor, error) {
	t, err := FromMatrix(v)
	if err != nil {
		return nil, err
	}
	return t.Reshape(t.Len())
}

// Matrix returns a float64 tensor of rank 2 as a [mat.Dense] or the transpose
// of one. The result shares t's memory if t is writable and has either its rows
// or its columns contiguous and in rising order; otherwise it is a copy.
// An empty tensor is an error, as gonum has no empty shapes.
func (t *Tensor) Matrix() (mat.Matrix, error) {
	raw, flipped, err := rowsOf[float64](t, 2)
	if err != nil {
		return nil, err
	}
	m := new(mat.Dense)
	m.SetRawMatrix(blas64.General{Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride, Data: raw.Data})
	if flipped {
		return m.T(), nil
	}
	return m, nil
}

// CMatrix returns a complex128 tensor of rank 2 as a [mat.CDense] or the
// transpose of one. It shares or copies as [Tensor.Matrix] does.
func (t *Tensor) CMatrix() (mat.CMatrix, error) {
	raw, flipped, err := rowsOf[complex128](t, 2)
	if err != nil {
		return nil, err
	}
	m := new(mat.CDense)
	m.SetRawCMatrix(cblas128.General{Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride, Data: raw.Data})
	if flipped {
		return m.T(), nil
	}
	return m, nil
}

// Vector returns a non-empty float64 tensor of rank 1 as a [mat.VecDense].
// The result shares t's memory if t is writable and its stride is positive;
// otherwise it is a copy.
func (t *Tensor) Vector() (*mat.VecDense, error) {
	raw, _, err := rowsOf[float64](t, 1)
	if err != nil {
		return nil, err
	}
	v := new(mat.VecDense)
	v.SetRawVector(blas64.Vector{N: raw.Rows, Inc: raw.Stride, Data: raw.Data})
	return v, nil
}

// general is gonum's row-major storage, for either element type.
type general[T any] struct {
	Rows, Cols int
	Data       []T
	Stride     int
}

// rowsOf returns t, or its transpose if flipped, in gonum's storage.
// A vector becomes one column.
func rowsOf[T Element](t *Tensor, rank int) (raw general[T], flipped bool, err error) {
	if _, err := As[T](t); err != nil {
		return raw, false, err
	}
	if t.Rank() != rank || t.Len() == 0 {
		return raw, false, fmt.Errorf("%w: gonum needs a non-empty tensor of rank %d, not %v", ErrShape, rank, t.Spec())
	}
	if rank == 1 {
		if t, err = t.Reshape(t.Len(), 1); err != nil {
			return raw, false, err
		}
	}
	if raw, ok := sharedRows[T](t.array()); ok {
		return raw, false, nil
	}
	if raw, ok := sharedRows[T](t.array().Transposed()); ok {
		return raw, true, nil
	}
	packed, err := cloneOf[T](t.array().Transposed())
	if err != nil {
		return raw, false, err
	}
	return general[T]{Rows: t.Dim(0), Cols: t.Dim(1), Data: elements[T](packed), Stride: t.Dim(1)}, false, nil
}

// sharedRows describes a matrix's own memory to gonum, if that can be done.
func sharedRows[T any](a *strided.Array) (general[T], bool) {
	rows, cols, stride := a.Shape()[0], a.Shape()[1], a.Strides()[0]
	if rows == 1 {
		stride = cols
	}
	if a.ReadOnly() || stride < cols || cols > 1 && a.Strides()[1] != 1 {
		return general[T]{}, false
	}
	data := unsafe.Slice((*T)(a.Data()), (rows-1)*stride+cols)
	return general[T]{Rows: rows, Cols: cols, Data: data, Stride: stride}, true
}

// viewRaw checks the layout first, since gonum's SetRaw methods do not.
func viewRaw[T Element](data []T, rows, cols, stride int) (*Tensor, error) {
	if rows <= 0 || cols <= 0 {
		return Zeros(dtypeOf[T](), rows, cols)
	}
	if stride < cols || cols > len(data) || rows-1 > (len(data)-cols)/stride {
		return nil, fmt.Errorf("%w: %d elements do not hold a %d×%d matrix of stride %d", ErrShape, len(data), rows, cols, stride)
	}
	return (*Tensor)(strided.New(unsafe.Pointer(&data[0]), uint32(dtypeOf[T]()), []int{rows, cols}, []int{stride, 1})), nil
}

func tabulate[T Element](rows, cols int, at func(i, j int) T) (*Tensor, error) {
	a, err := allocate(dtypeOf[T](), []int{rows, cols})
	if err != nil {
		return nil, err
	}
	out := elements[T](a)
	for k := range out {
		out[k] = at(k%rows, k/rows)
	}
	return (*Tensor)(a), nil
}

func transposed(t *Tensor, err error) (*Tensor, error) {
	if err != nil {
		return nil, err
	}
	return t.Transpose(1, 0)
}

func isNil(m any) bool {
	v := reflect.ValueOf(m)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
