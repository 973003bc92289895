package scaled

import (
	"math"
	"runtime"
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

// None is the magnitude of elements that are all zero, infinite or NaN, as are
// their products with anything. Any exponent suits them, and one this low never
// drowns the other terms of a sum. Millions of it add up without overflow.
const None = -1 << 40

// InRange reports whether tensors of the given magnitude can be contracted with
// each other, with most of the dtype's range to spare for their smaller elements.
func InRange(magnitude int64, dtype tensor.DType) bool {
	window := FormatOf(dtype).window
	return -window <= magnitude && magnitude <= window
}

// balance rescales a scaled block if it is not in range. On a device, it waits to find that out.
func (b *Block) balance() error {
	if !b.Scaled {
		return nil
	}
	extent, err := b.Extent(1)
	switch m := magnitude(extent.Top); {
	case err != nil:
		return err
	case m == None:
		b.Exponent = None
	case !InRange(m, b.DType):
		return b.setExponent(b.Exponent + m)
	}
	return nil
}

// Ldexp multiplies a floating-point tensor by 2^n, in place.
func Ldexp(t *tensor.Tensor, n int64) error {
	if r, ok := remoteOf(t); ok {
		defer runtime.KeepAlive(t)
		return r.ldexp(clamp(n))
	}
	if n != 0 {
		eachBlock(t, func(_ int, b Block) { b.hostLdexp(clamp(n)) })
	}
	return nil
}

func clamp(exponent int64) int {
	const pastAnyRange = 1 << 12
	return int(min(max(exponent, -pastAnyRange), pastAnyRange))
}

// eachBlock covers t with blocks, each with the column-major position of its first element.
func eachBlock(t *tensor.Tensor, visit func(position int, b Block)) {
	a, dtype := layout(t), t.DType()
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

// setExponent rescales the elements so that b keeps its value.
func (b *Block) setExponent(exponent int64) error {
	n := clamp(b.Exponent - exponent)
	if b.Exponent = exponent; n != 0 && b.Memory != nil {
		return b.remote().ldexp(n)
	}
	b.hostLdexp(n)
	return nil
}

func (b *Block) hostLdexp(n int) {
	switch {
	case n == 0:
	case b.DType.Real() == tensor.Float32:
		scaleParts(parts[float32](b), n)
	default:
		scaleParts(parts[float64](b), n)
	}
}

func scaleParts[T float32 | float64](values []T, n int) {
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
