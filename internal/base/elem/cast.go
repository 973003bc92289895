package elem

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
)

// CastFunc converts n elements of src, step elements apart, to adjacent ones of dst.
type CastFunc func(dst, src unsafe.Pointer, step, n int)

type (
	integer interface{ uint8 | int32 | int64 }
	float   interface{ float32 | float64 }
)

// Cast returns the conversion between two built-in types, as tensor.Tensor.Cast defines it.
func Cast(dst, src uint32) CastFunc {
	switch src {
	case Bool:
		return fromInteger[uint8](dst)
	case Int32:
		return fromInteger[int32](dst)
	case Int64:
		return fromInteger[int64](dst)
	case Float32:
		return fromFloat[float32](dst)
	case Float64:
		return fromFloat[float64](dst)
	case Complex64:
		return fromComplex[complex64, float32](dst)
	}
	return fromComplex[complex128, float64](dst)
}

func fromInteger[S integer](dst uint32) CastFunc {
	switch dst {
	case Int32:
		return plain[int32, S]
	case Int64:
		return plain[int64, S]
	}
	return fromReal[S](dst)
}

func fromFloat[S float](dst uint32) CastFunc {
	switch dst {
	case Int32:
		return each(func(v S) int32 { return int32(saturate(float64(v), math.MaxInt32)) })
	case Int64:
		return each(func(v S) int64 { return saturate(float64(v), math.MaxInt64) })
	}
	return fromReal[S](dst)
}

// fromReal gives the casts that treat integers and floats alike.
func fromReal[S integer | float](dst uint32) CastFunc {
	switch dst {
	case Bool:
		return each(func(v S) bool { return v != 0 })
	case Float32:
		return plain[float32, S]
	case Float64:
		return plain[float64, S]
	case Complex64:
		return each(func(v S) complex64 { return complex(float32(v), 0) })
	}
	return each(func(v S) complex128 { return complex(float64(v), 0) })
}

// fromComplex casts from S, whose parts have type Part.
func fromComplex[S complex64 | complex128, Part float](dst uint32) CastFunc {
	switch dst {
	case Bool:
		return each(func(v S) bool { return v != 0 })
	case Complex64:
		return each(func(v S) complex64 { return complex64(v) })
	case Complex128:
		return each(func(v S) complex128 { return complex128(v) })
	}
	// The real parts are every other Part in the same memory.
	part := fromFloat[Part](dst)
	return func(dst, src unsafe.Pointer, step, n int) { part(dst, src, 2*step, n) }
}

// saturate truncates v into [-limit-1, limit]. Go leaves the conversion of
// other values to the processor.
func saturate(v float64, limit int64) int64 {
	switch {
	case math.IsNaN(v):
		return 0
	case v >= float64(limit):
		return limit
	case v <= float64(-limit-1):
		return -limit - 1
	}
	return int64(v)
}

func plain[D, S integer | float](dst, src unsafe.Pointer, step, n int) {
	out := unsafe.Slice((*D)(dst), n)
	for i := range out {
		out[i] = D(*strided.At[S](src, i*step))
	}
}

func each[D, S any](f func(S) D) CastFunc {
	return func(dst, src unsafe.Pointer, step, n int) {
		out := unsafe.Slice((*D)(dst), n)
		for i := range out {
			out[i] = f(*strided.At[S](src, i*step))
		}
	}
}
