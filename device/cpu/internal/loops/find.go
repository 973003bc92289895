package loops

import (
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/tensor"
)

// repeat is the function of the loops that Repeat returns.
const repeat device.Func = 0

type signature struct {
	f        device.Func
	dst, arg tensor.DType
}

// partialLoop is a Loop that stops at the first element that is too hard for
// it, and returns how many are left. Its arguments have one dtype.
type partialLoop func(dst, a, b, c unsafe.Pointer, n int) (left int)

// assembly is the vectorized loops of one instruction set.
type assembly struct {
	whole   map[signature]Loop
	partial map[signature]partialLoop
}

// Find returns the loop for a valid term whose last argument has the given
// built-in dtype.
func Find(set *kernel.Set, f device.Func, dst, arg tensor.DType) Loop {
	s := signature{f, dst, arg}
	if loop := native[set.Name].find(s); loop != nil {
		return loop
	}
	return s.portable()
}

// Repeat returns a loop that fills dst with the one element of its argument.
func Repeat(set *kernel.Set, dtype tensor.DType) Loop {
	switch dtype.Size() {
	case 4:
		dtype = tensor.Float32
	case 8:
		dtype = tensor.Float64
	}
	return Find(set, repeat, dtype, dtype)
}

// Cycles estimates the processor cycles that the loop from Find takes per element.
func Cycles(set *kernel.Set, f device.Func, dst, arg tensor.DType) float64 {
	cycles := 1.0
	switch {
	case f == device.Pow || device.Exp <= f && f <= device.Tanh:
		cycles = 16
	case f == device.Div || f == device.Sqrt || f == device.Rsqrt || f == device.Abs && arg.IsComplex():
		cycles = 4
	}
	if native[set.Name].find(signature{f, dst, arg}) != nil {
		return cycles * float64(arg.Size()) / 32
	}
	return 2 * cycles
}

func (s signature) portable() Loop {
	if s.f != device.Cast {
		return byDType[s.arg][s.f]
	}
	cast := elem.Cast(uint32(s.dst), uint32(s.arg))
	return func(dst, a, _, _ unsafe.Pointer, n int) error {
		cast(dst, a, 1, n)
		return nil
	}
}

// find returns nil if there is no such loop.
func (a assembly) find(s signature) Loop {
	if loop := a.partial[s]; loop != nil {
		return s.complete(loop)
	}
	if !s.arg.IsComplex() || s.f != device.Add && s.f != device.Sub && s.f != device.Neg {
		return a.whole[s]
	}
	parts := a.whole[signature{s.f, s.dst.Real(), s.arg.Real()}]
	if parts == nil {
		return nil
	}
	return func(dst, a, b, c unsafe.Pointer, n int) error { return parts(dst, a, b, c, 2*n) }
}

// complete gives the elements that a partial loop stops at to the portable one.
func (s signature) complete(fast partialLoop) Loop {
	slow, dstBytes, argBytes := s.portable(), s.dst.Size(), s.arg.Size()
	return func(dst, a, b, _ unsafe.Pointer, n int) error {
		for left := fast(dst, a, b, nil, n); left > 0; {
			at := func(p unsafe.Pointer, bytes int) unsafe.Pointer { return unsafe.Add(p, (n-left)*bytes) }
			if err := slow(at(dst, dstBytes), at(a, argBytes), at(b, argBytes), nil, 1); err != nil {
				return err
			}
			if left--; left > 0 {
				left = fast(at(dst, dstBytes), at(a, argBytes), at(b, argBytes), nil, left)
			}
		}
		return nil
	}
}
