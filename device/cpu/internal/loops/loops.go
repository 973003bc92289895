// Package loops applies each device.Func to runs of adjacent elements, in
// generated assembly where there is some and otherwise in Go.
package loops

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/tensor"
)

// Loop computes n elements of dst from those of up to three arguments. dst may
// be an argument of the same dtype, but must not otherwise overlap one.
type Loop func(dst, a, b, c unsafe.Pointer, n int) error

type table map[device.Func]Loop

var byDType = map[tensor.DType]table{
	tensor.Bool:       boolLoops(),
	tensor.Int32:      integerLoops[int32](),
	tensor.Int64:      integerLoops[int64](),
	tensor.Float32:    floatLoops[float32](),
	tensor.Float64:    floatLoops[float64](),
	tensor.Complex64:  complexLoops[complex64, float32](),
	tensor.Complex128: complexLoops[complex128, float64](),
}

type (
	integer interface{ uint8 | int32 | int64 }
	float   interface{ float32 | float64 }
	ordered interface{ integer | float }
	number  interface {
		ordered | complex64 | complex128
	}
)

func numberLoops[T number]() table {
	return table{
		device.Add: add[T], device.Sub: sub[T], device.Mul: mul[T], device.Div: div[T], device.Neg: neg[T],
		device.Equal: equal[T], device.NotEqual: notEqual[T], device.Select: choose[T], repeat: fill[T],
	}
}

func orderedLoops[T ordered]() table {
	t := numberLoops[T]()
	t[device.Max], t[device.Min], t[device.Less], t[device.LessEqual] = larger[T], smaller[T], less[T], lessEqual[T]
	t[device.Sign] = unary(func(x T) T {
		switch {
		case x > 0:
			return 1
		case x < 0:
			return T(0) - 1
		}
		return x + 0 // a zero loses its sign, and NaN stays NaN
	})
	return t
}

func boolLoops() table {
	t := orderedLoops[uint8]()
	t[device.Add] = t[device.Max]
	return t
}

func integerLoops[T int32 | int64]() table {
	t := orderedLoops[T]()
	t[device.Abs], t[device.Pow] = unary(func(x T) T { return max(x, -x) }), integerPow[T]
	return t
}

func floatLoops[T float]() table {
	t := orderedLoops[T]()
	for f, of := range map[device.Func]func(float64) float64{
		device.Exp: exp, device.Expm1: expm1, device.Log: log, device.Log1p: math.Log1p,
		device.Sin: sin, device.Cos: cos, device.Tanh: math.Tanh,
	} {
		t[f] = widened[T](of)
	}
	t[device.Abs] = unary(func(x T) T { return T(math.Abs(float64(x))) })
	t[device.Sqrt] = unary(func(x T) T { return T(math.Sqrt(float64(x))) })
	t[device.Rsqrt] = unary(func(x T) T { return T(1 / math.Sqrt(float64(x))) })
	t[device.Pow] = binary(func(x, y T) T {
		if y == 2 {
			return x * x
		}
		return T(pow(float64(x), float64(y)))
	})
	return t
}

func views[D, S any](dst, a, b unsafe.Pointer, n int) (z []D, x, y []S) {
	return unsafe.Slice((*D)(dst), n), unsafe.Slice((*S)(a), n), unsafe.Slice((*S)(b), n)
}

func unary[D, S any](f func(S) D) Loop {
	return func(dst, a, _, _ unsafe.Pointer, n int) error {
		z, x, _ := views[D, S](dst, a, a, n)
		for i := range z {
			z[i] = f(x[i])
		}
		return nil
	}
}

// widened computes in double precision.
func widened[T float](f func(float64) float64) Loop {
	return func(dst, a, _, _ unsafe.Pointer, n int) error {
		z, x, _ := views[T, T](dst, a, a, n)
		for i := range z {
			z[i] = T(f(float64(x[i])))
		}
		return nil
	}
}

func binary[T any](f func(x, y T) T) Loop {
	return func(dst, a, b, _ unsafe.Pointer, n int) error {
		z, x, y := views[T, T](dst, a, b, n)
		for i := range z {
			z[i] = f(x[i], y[i])
		}
		return nil
	}
}
