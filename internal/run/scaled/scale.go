package scaled

import (
	"context"
	"math"
	"runtime"
	"unsafe"

	"github.com/tfx/tfx/device"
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
		eachBlock(t, func(_ int, b Block) { _ = b.setExponent(-n) }) // which cannot fail on the host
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
	switch b.Exponent = exponent; {
	case n == 0:
	case b.Memory != nil:
		return b.remote().ldexp(n)
	case b.DType.Real() == tensor.Float32:
		scaleParts(parts[float32](b), n)
	default:
		scaleParts(parts[float64](b), n)
	}
	return nil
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

// Scale is what is known of a tensor whose elements share one exponent.
type Scale struct {
	Exponent int64
	Extent
	// Doubt bounds the error that underflow has caused in any element, in units of the
	// dtype's least normal number. It is 0 if nothing can have underflowed.
	Doubt float64
}

// Unit is the scale of the number 1.
var Unit = Scale{Extent: Extent{1, 1}}

// Shifted returns the scale of the same tensor after its elements have been divided by 2^n.
func (s Scale) Shifted(n int64, dtype tensor.DType) Scale {
	by := -clamp(n)
	s = Scale{s.Exponent + n, Extent{math.Ldexp(s.Top, by), math.Ldexp(s.Bottom, by)}, s.Doubt}
	if s.Doubt != 0 || n > 0 && s.Bottom < FormatOf(dtype).Tiny {
		s.Doubt = math.Ldexp(s.Doubt, by) + 2
	}
	return s
}

// Trusts reports whether underflow has changed no element of b by more than a rounding.
// If that takes a look at them, a block on a device is downloaded.
func (s Scale) Trusts(b Block) (bool, error) {
	f := FormatOf(b.DType)
	least := s.Doubt * (f.Tiny / f.Epsilon)
	if s.Doubt == 0 || !(least <= s.Top) {
		return s.Doubt == 0, nil
	}
	if b.Memory != nil {
		host := make([]byte, max(b.Len*b.DType.Size(), 16)) // aligned for any dtype
		if err := b.Memory.Download(host[:b.Len*b.DType.Size()], b.Data); err != nil {
			return false, err
		}
		b.Data = unsafe.Pointer(&host[0])
	}
	if b.DType.Real() == tensor.Float32 {
		return allReach(parts[float32](&b), b.Len, least), nil
	}
	return allReach(parts[float64](&b), b.Len, least), nil
}

// allReach reports whether each of n real or complex elements has a part as large as least.
func allReach[T float32 | float64](parts []T, n int, least float64) bool {
	for step := len(parts) / n; len(parts) > 0; parts = parts[step:] {
		if !(max(math.Abs(float64(parts[0])), math.Abs(float64(parts[step-1]))) >= least) {
			return false
		}
	}
	return true
}

// Balancer is a device.Kernel that follows a step of a contraction, and rescales its result
// in place if that is not in range. Its operands are Scales on the host: the result's, which
// it sets, and those of the step's two inputs.
type Balancer struct {
	Len     int
	Terms   float64 // of the sum in each element
	DType   tensor.DType
	Threads int
	Device  device.Memory // or nil for the host
}

// Run implements device.Kernel.
func (k Balancer) Run(_ context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	x, y, f := (*Scale)(operands[1]), (*Scale)(operands[2]), FormatOf(k.DType)
	b := Block{Data: dst, Len: k.Len, DType: k.DType, Memory: k.Device}
	extent, err := b.Extent(k.Threads)
	s := Scale{Exponent: x.Exponent + y.Exponent, Extent: extent}
	if x.Doubt != 0 || y.Doubt != 0 || x.Bottom*y.Bottom < f.Tiny {
		// Each term has the errors of its factors, and may itself underflow.
		s.Doubt = k.Terms * (x.Doubt*(y.Top+y.Doubt*f.Tiny) + y.Doubt*x.Top + 2)
		if k.DType.IsComplex() {
			s.Doubt *= math.Sqrt2 // which is how much a modulus can exceed its parts
		}
	}
	if m := magnitude(s.Top); m == None {
		s.Exponent = None
	} else if !InRange(m, k.DType) {
		s, err = s.Shifted(m, k.DType), b.setExponent(m)
	}
	*(*Scale)(operands[0]) = s
	return err
}

// Memory implements device.Kernel.
func (Balancer) Memory() (held, workspace int) { return 0, 0 }
