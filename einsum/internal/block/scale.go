package block

import (
	"context"
	"math"
	"runtime"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/strided"
	"github.com/tfx/tfx/tensor"
)

// None is the magnitude of elements that are all zero, infinite or NaN, as are
// their products with anything. Any exponent suits them, and one this low never
// drowns the other terms of a sum. Millions of it add up without overflow.
const None = -1 << 40

// InRange reports whether tensors of the given magnitude can be contracted with
// each other, with most of the dtype's range to spare for their smaller elements.
func InRange(magnitude int64, dtype tensor.DType) bool {
	window := int64(64)
	if dtype.Real() == tensor.Float32 {
		window = 8
	}
	return -window <= magnitude && magnitude <= window
}

// Balance rescales b if it is not in range. On a device, it waits to find that out.
func (b *Block) Balance() error {
	switch m, err := b.magnitude(); {
	case err != nil:
		return err
	case m == None:
		b.Exponent = None
	case !InRange(m, b.DType):
		return b.setExponent(b.Exponent + m)
	}
	return nil
}

// Magnitude returns the least m for which the finite real and imaginary parts of
// a floating-point tensor are all below 2^m, or None.
func Magnitude(t *tensor.Tensor) (int64, error) {
	if r, ok := remoteOf(t); ok {
		defer runtime.KeepAlive(t)
		return r.magnitude()
	}
	m := int64(None)
	Runs(t, func(_ int, b Block) { m = max(m, b.hostMagnitude()) })
	return m, nil
}

// Ldexp multiplies a floating-point tensor by 2^n, in place.
func Ldexp(t *tensor.Tensor, n int64) error {
	if r, ok := remoteOf(t); ok {
		defer runtime.KeepAlive(t)
		return r.ldexp(clamp(n))
	}
	if n != 0 {
		Runs(t, func(_ int, b Block) { b.hostLdexp(clamp(n)) })
	}
	return nil
}

func clamp(exponent int64) int {
	const pastAnyRange = 1 << 12
	return int(min(max(exponent, -pastAnyRange), pastAnyRange))
}

// Runs covers t with blocks, each with the column-major position of its first element.
func Runs(t *tensor.Tensor, visit func(position int, b Block)) {
	a, dtype := (*strided.Array)(t), t.DType()
	a.Runs(func(position, from, step, n int) {
		length := 1
		if step == 1 {
			length, n = n, 1
		}
		for i := range n {
			visit(position+i, Block{Data: unsafe.Add(a.Data(), (from+i*step)*dtype.Size()), Len: length, DType: dtype})
		}
	})
}

func (b *Block) magnitude() (int64, error) {
	if b.Memory != nil {
		return b.remote().magnitude()
	}
	return b.hostMagnitude(), nil
}

func (b *Block) hostMagnitude() int64 {
	var top float64
	if b.DType.Real() == tensor.Float32 {
		top = float64(math.Float32frombits(largest(view[uint32](b), 1<<23)))
	} else {
		top = math.Float64frombits(largest(view[uint64](b), 1<<52))
	}
	if top == 0 {
		return None
	}
	_, m := math.Frexp(top)
	return int64(m)
}

// largest returns the greatest finite absolute value, as bits, or 0. The exponent
// field counts in steps of unit. Adding one wraps infinities and NaNs round to
// below all finite numbers, which saves a branch.
func largest[T uint32 | uint64](bits []T, unit T) T {
	unit <<= 1
	top, other := unit, unit
	for ; len(bits) >= 2; bits = bits[2:] {
		top, other = max(top, bits[0]<<1+unit), max(other, bits[1]<<1+unit)
	}
	for _, x := range bits {
		top = max(top, x<<1+unit)
	}
	return (max(top, other) - unit) >> 1
}

// setExponent rescales the elements so that b keeps its value.
func (b *Block) setExponent(exponent int64) error {
	n := clamp(b.Exponent - exponent)
	if b.Exponent = exponent; b.Memory != nil {
		return b.remote().ldexp(n)
	}
	b.hostLdexp(n)
	return nil
}

func (b *Block) hostLdexp(n int) {
	switch {
	case n == 0:
	case b.DType.Real() == tensor.Float32:
		ldexp(view[float32](b), n)
	default:
		ldexp(view[float64](b), n)
	}
}

func ldexp[T float32 | float64](values []T, n int) {
	// A factor of 0 or Inf would make NaNs.
	if factor := T(math.Ldexp(1, n)); factor != 0 && !math.IsInf(float64(factor), 0) {
		for i := range values {
			values[i] *= factor
		}
		return
	}
	for i, x := range values {
		values[i] = T(math.Ldexp(float64(x), n))
	}
}

// Balancer is a device.Kernel that balances its result in place. It adds the
// exponent that it takes out to its operand, an int64 on the host.
type Balancer struct {
	Len    int
	DType  tensor.DType
	Device device.Memory // or nil for the host
}

// Run implements device.Kernel.
func (k Balancer) Run(_ context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	b := Block{Data: dst, Len: k.Len, DType: k.DType, Memory: k.Device}
	err := b.Balance()
	*(*int64)(operands[0]) += b.Exponent
	return err
}

// Memory implements device.Kernel.
func (Balancer) Memory() (held, workspace int) { return 0, 0 }
