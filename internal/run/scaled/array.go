// Package scaled is arithmetic on tensors that carry a power of two, so that nothing
// overflows or underflows. It also has the sum of slices, scaled or not.
//
// A tensor has one exponent for as long as its elements are close enough in magnitude, and
// the back end's kernels then work on it. Past that, single precision becomes double, and
// past the range of double precision each element has its own exponent, on the host.
package scaled

import (
	"io"
	"math"
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// Array stands for the elements of Tensor, each times 2^Exponent.
type Array struct {
	Tensor   *tensor.Tensor
	Exponent int64
	// Exponents, if not nil, has an int64 for each element, which adds to Exponent. The
	// array is then spread: it is on the host, in double precision.
	Exponents *tensor.Tensor
	// Semiring is that in which terms are added to the array.
	Semiring dotgeneral.Semiring
}

func layout(t *tensor.Tensor) *strided.Array { return (*strided.Array)(t) }

// Reshaped returns another view that starts where t does.
func Reshaped(t *tensor.Tensor, shape, strides []int) *tensor.Tensor {
	return (*tensor.Tensor)(layout(t).At(0, layout(t).DType(), shape, strides))
}

// double returns the dtype of double precision that is real or complex like dtype.
func double(dtype tensor.DType) tensor.DType { return tensor.Promote(dtype, tensor.Float64) }

// newSpread returns a compact column-major array with arbitrary contents.
func newSpread(dtype tensor.DType, shape []int) (a Array, err error) {
	if a.Tensor, err = lower.Empty(nil, double(dtype), shape); err == nil {
		a.Exponents, err = lower.Empty(nil, tensor.Int64, shape)
	}
	return a, err
}

func elements[T any](t *tensor.Tensor) []T { return unsafe.Slice((*T)(layout(t).Data()), t.Len()) }

func cellsOf[T mantissa](a Array) cells[T] {
	if a.Exponents == nil {
		return cells[T]{layout(a.Tensor).Data(), unsafe.Pointer(new(int64))}
	}
	return cells[T]{layout(a.Tensor).Data(), layout(a.Exponents).Data()}
}

// SpreadZeros returns a spread array of zeros, which is compact and column-major.
func SpreadZeros(dtype tensor.DType, shape []int) (a Array, err error) {
	if a, err = newSpread(dtype, shape); err != nil {
		return a, err
	}
	clear(Bytes(a.Tensor))
	exponents := elements[int64](a.Exponents)
	for i := range exponents {
		exponents[i] = None
	}
	return a, nil
}

// view returns the array whose tensors are the given view of a's.
func (a Array) view(of View) Array {
	if a.Tensor = of(a.Tensor); a.Exponents != nil {
		a.Exponents = of(a.Exponents)
	}
	return a
}

// addSpread adds a host array of the same dtype and shape, in place, to a view of one from SpreadZeros.
func (a Array) addSpread(term Array) {
	if a.Tensor.DType().IsComplex() {
		addElements[complex128](a, term)
	} else {
		addElements[float64](a, term)
	}
}

func addElements[T mantissa](sum, term Array) {
	var exponentStrides []int
	if term.Exponents != nil {
		exponentStrides = layout(term.Exponents).Strides()
	}
	to, from := cellsOf[T](sum), cellsOf[T](term)
	axes := loops(layout(sum.Tensor).Shape(), layout(term.Tensor).Strides(), exponentStrides, layout(sum.Tensor).Strides())
	eachRun(1, axes, func(base offset, table []offset) {
		for _, o := range table {
			m, e := to.mantissa(base.c+o.c), to.exponent(base.c+o.c)
			n, f := normal(*from.mantissa(base.a + o.a), *from.exponent(base.b + o.b)+term.Exponent)
			if *m == 0 {
				*m, *e = *m+n, f // so that 0 and -0 give 0
			} else {
				*m, *e = plus(*m, *e, n, f)
			}
		}
	})
}

// Span returns that of the elements of an array from SpreadZeros.
func (a Array) Span() Span {
	s := NoSpan
	for _, e := range elements[int64](a.Exponents) {
		s = s.with(e)
	}
	return s
}

// Gather returns the elements of a compact column-major spread array, divided by 2^exponent.
func (a Array) Gather(exponent int64) (*tensor.Tensor, error) {
	t, err := lower.Empty(nil, a.Tensor.DType(), layout(a.Tensor).Shape())
	if err != nil {
		return nil, err
	}
	if t.DType().IsComplex() {
		gather[complex128](t, a, exponent)
	} else {
		gather[float64](t, a, exponent)
	}
	return t, nil
}

func gather[T mantissa](dst *tensor.Tensor, a Array, exponent int64) {
	to, exponents := elements[T](dst), elements[int64](a.Exponents)
	for i, m := range elements[T](a.Tensor) {
		to[i] = ldexp(m, exponents[i]+a.Exponent-exponent)
	}
}

// Bytes returns the memory of a compact tensor on the host.
func Bytes(t *tensor.Tensor) []byte {
	return unsafe.Slice((*byte)(layout(t).Data()), t.Len()*t.DType().Size())
}

// FromBytes is the reverse of Bytes, for memory that is aligned for the dtype. The error is
// io.ErrUnexpectedEOF if the length is wrong.
func FromBytes(b []byte, spec tensor.Spec) (*tensor.Tensor, error) {
	if float64(len(b)) != hostmem.Bytes(spec.Shape, spec.DType.Size()) {
		return nil, io.ErrUnexpectedEOF
	}
	if len(b) == 0 {
		return tensor.Zeros(spec.DType, spec.Shape...)
	}
	return (*tensor.Tensor)(strided.New(unsafe.Pointer(&b[0]), uint32(spec.DType), spec.Shape, strided.ColMajor(spec.Shape))), nil
}

// A number is a mantissa and an exponent. It is normal if the larger part of its mantissa is
// in [0.5, 1), or else the mantissa is 0 or not finite and the exponent is None.
type mantissa interface{ float64 | complex128 }

// blank is above None plus any exponent of a number, and below all such exponents.
const blank = None / 2

// The tests of a mantissa's size below are decided by the compiler.

// largerPart returns the bits of the larger of the absolute real and imaginary parts.
func largerPart[T mantissa](m T) uint64 {
	if unsafe.Sizeof(m) == 8 {
		return *(*uint64)(unsafe.Pointer(&m)) << 1 >> 1
	}
	parts := (*[2]uint64)(unsafe.Pointer(&m))
	return max(parts[0]<<1, parts[1]<<1) >> 1
}

// times multiplies each part by a real factor.
func times[T mantissa](m T, factor float64) T {
	*(*float64)(unsafe.Pointer(&m)) *= factor
	if unsafe.Sizeof(m) > 8 {
		*(*float64)(unsafe.Add(unsafe.Pointer(&m), 8)) *= factor
	}
	return m
}

// power returns 2^n for n up to 1023, or 0 if that is not a normal float64.
func power(n int64) float64 { return math.Float64frombits(uint64(max(n+1023, 0)) << 52) }

// ldexp returns m times 2^n, for any m and n.
func ldexp[T mantissa](m T, n int64) T {
	if -1022 <= n && n <= 1023 {
		return times(m, power(n))
	}
	const pastAnyRange = 1 << 12
	parts := unsafe.Slice((*float64)(unsafe.Pointer(&m)), unsafe.Sizeof(m)/8)
	for i, x := range parts {
		parts[i] = math.Ldexp(x, int(min(max(n, -pastAnyRange), pastAnyRange)))
	}
	return m
}

// normal returns the normal form of m times 2^e.
func normal[T mantissa](m T, e int64) (T, int64) {
	part := largerPart(m)
	switch shift := int64(part>>52) - 1022; {
	case -1022 < shift && shift <= 1022:
		return times(m, power(-shift)), e + shift
	case part == 0 || part>>52 == 0x7ff:
		return m, None
	}
	_, shift := math.Frexp(math.Float64frombits(part))
	return ldexp(m, -int64(shift)), e + int64(shift)
}

// plus adds two normal numbers.
func plus[T mantissa](m T, e int64, n T, f int64) (T, int64) {
	top := max(e, f)
	return normal(ldexp(m, e-top)+ldexp(n, f-top), top)
}

// cells is the memory of numbers, by their offsets from the first.
type cells[T mantissa] struct{ mantissas, exponents unsafe.Pointer }

func (c cells[T]) mantissa(i int) *T {
	return (*T)(unsafe.Add(c.mantissas, i*int(unsafe.Sizeof(*new(T)))))
}

func (c cells[T]) exponent(i int) *int64 { return (*int64)(unsafe.Add(c.exponents, 8*i)) }
