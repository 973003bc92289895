package tensor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
)

// FromColMajor returns a view of data in which the first index varies fastest.
// The length of data must be the product of the sizes; no sizes make a scalar.
func FromColMajor[T Element](data []T, shape ...int) (*Tensor, error) {
	return asTensor(wrap(data, shape, strided.ColMajor))
}

// FromRowMajor returns a view of data in which the last index varies fastest,
// as in C and NumPy. The length of data must be the product of the sizes.
func FromRowMajor[T Element](data []T, shape ...int) (*Tensor, error) {
	return asTensor(wrap(data, shape, strided.RowMajor))
}

// Scalar returns a tensor of rank 0 that holds v.
func Scalar[T Element](v T) *Tensor {
	return (*Tensor)(strided.New(unsafe.Pointer(&v), uint32(dtypeOf[T]()), nil, nil))
}

// Zeros returns a column-major tensor of zeros.
func Zeros(dtype DType, shape ...int) (*Tensor, error) {
	a, err := allocate(dtype, shape)
	if err != nil {
		return nil, err
	}
	if ring := dtype.info().Ring; ring != nil {
		for i := range a.Len() {
			ring.Set(unsafe.Add(a.Data(), i*dtype.Size()), false)
		}
		return (*Tensor)(a), nil
	}
	// Clearing maps the pages now, so that the next check of memory counts them.
	clear(unsafe.Slice((*byte)(a.Data()), a.Len()*dtype.Size()))
	return (*Tensor)(a), nil
}

// Identity returns the n×n identity matrix.
func Identity(dtype DType, n int) (*Tensor, error) {
	t, err := Zeros(dtype, n, n)
	if err != nil {
		return nil, err
	}
	for i := range n {
		p := unsafe.Add(t.array().Data(), i*(n+1)*dtype.Size())
		if ring := dtype.info().Ring; ring != nil {
			ring.Set(p, true)
		} else {
			elem.Cast(uint32(dtype), elem.Bool)(p, unsafe.Pointer(new(true)), 0, 1)
		}
	}
	return t, nil
}

// Random returns a column-major tensor of uniform pseudo-random elements:
// in (-1, 1) for floats and for both parts of complex numbers, from -9 to 9 for
// integers, and true half of the time for bool. The same arguments give the
// same elements on every platform.
func Random(dtype DType, seed uint64, shape ...int) (*Tensor, error) {
	if dtype.IsUserDefined() {
		return nil, fmt.Errorf("%w: %v has no random values", ErrDType, dtype)
	}
	a, err := allocate(dtype, shape)
	if err != nil {
		return nil, err
	}
	src := rand.NewPCG(seed, 0)
	n := a.Len()
	if dtype.IsComplex() {
		n *= 2
	}
	switch dtype {
	case Bool:
		out := elements[bool](a)
		for i := range out {
			out[i] = src.Uint64()>>63 == 1
		}
	case Int32:
		fillDigits(elements[int32](a), src)
	case Int64:
		fillDigits(elements[int64](a), src)
	case Float32, Complex64:
		fillUniform(unsafe.Slice((*float32)(a.Data()), n), src, 24)
	case Float64, Complex128:
		fillUniform(unsafe.Slice((*float64)(a.Data()), n), src, 53)
	}
	return (*Tensor)(a), nil
}

func fillDigits[T int32 | int64](out []T, src *rand.PCG) {
	for i := range out {
		out[i] = T(src.Uint64()%19) - 9
	}
}

// fillUniform draws odd multiples of 2^-precision. T holds them exactly, so
// none rounds to 1 or -1.
func fillUniform[T float32 | float64](out []T, src *rand.PCG, precision uint) {
	scale := 1 / T(int64(1)<<precision)
	for i := range out {
		out[i] = T(int64(src.Uint64())>>(63-precision)|1) * scale
	}
}

func wrap[T any](data []T, shape []int, order func([]int) []int) (*strided.Array, error) {
	n, err := strided.Count(shape, sizeOf[T]())
	if err != nil {
		return nil, err
	}
	if n != len(data) {
		return nil, fmt.Errorf("%w: %v has %d elements, but the data has %d", ErrShape, shape, n, len(data))
	}
	return strided.New(unsafe.Pointer(unsafe.SliceData(data)), uint32(dtypeOf[T]()), slices.Clone(shape), order(shape)), nil
}

// reserve returns the number of elements in shape, if they fit in memory.
func reserve(shape []int, elemSize int) (int, error) {
	n, err := strided.Count(shape, elemSize)
	if err != nil {
		return 0, err
	}
	if err := hostmem.Check(float64(n * elemSize)); err != nil {
		return 0, fmt.Errorf("tensor: shape %v: %w", shape, err)
	}
	return n, nil
}

// allocate returns a column-major array with arbitrary contents.
func allocate(dtype DType, shape []int) (*strided.Array, error) {
	if !dtype.Valid() {
		return nil, fmt.Errorf("%w: %v", ErrDType, dtype)
	}
	n, err := reserve(shape, dtype.Size())
	if err != nil {
		return nil, err
	}
	var data unsafe.Pointer
	if dtype.IsUserDefined() {
		data = dtype.info().Make(n)
	} else {
		data = hostmem.Uninit(n * dtype.Size())
	}
	return strided.New(data, uint32(dtype), slices.Clone(shape), strided.ColMajor(shape)), nil
}
