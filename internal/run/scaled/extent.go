package scaled

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/tensor"
)

// Format is the limits of a floating-point dtype.
type Format struct {
	// Lowest and Highest are the magnitudes of the least and the greatest normal numbers.
	Lowest, Highest int64
	// Tiny is the least normal number, and Epsilon the relative error of one rounding.
	Tiny, Epsilon float64
	// window is how far from 0 a magnitude may be before a tensor is rescaled. The
	// exponents in checkpoints depend on it.
	window int64
}

var (
	singleFormat = Format{Lowest: -125, Highest: 128, Tiny: 0x1p-126, Epsilon: 0x1p-24, window: 8}
	doubleFormat = Format{Lowest: -1021, Highest: 1024, Tiny: 0x1p-1022, Epsilon: 0x1p-53, window: 64}
)

// FormatOf returns the limits of a real or complex dtype.
func FormatOf(dtype tensor.DType) *Format {
	if dtype == tensor.Float32 || dtype == tensor.Complex64 {
		return &singleFormat
	}
	return &doubleFormat
}

// Extent is the greatest and the least absolute value of the real and imaginary parts of
// some elements, leaving out 0, infinities and NaN. If none is left, they are 0 and +Inf.
type Extent struct{ Top, Bottom float64 }

var noExtent = Extent{0, math.Inf(1)}

func (e Extent) union(f Extent) Extent { return Extent{max(e.Top, f.Top), min(e.Bottom, f.Bottom)} }

// magnitude returns the least m for which x is below 2^m, or None.
func magnitude(x float64) int64 {
	if x == 0 || x > math.MaxFloat64 {
		return None
	}
	_, m := math.Frexp(x)
	return int64(m)
}

// ExtentOf returns the extent of a floating-point tensor, or one that holds any elements of
// an integer or bool one. On a device, it waits.
func ExtentOf(t *tensor.Tensor) (Extent, error) {
	switch dtype := t.DType(); {
	case dtype == tensor.Bool:
		return Extent{1, 1}, nil
	case !dtype.Real().IsFloat():
		return Extent{math.Ldexp(1, 8*dtype.Size()-1), 1}, nil
	}
	if r, ok := remoteOf(t); ok {
		defer runtime.KeepAlive(t)
		return r.extent()
	}
	if a := layout(t); a.IsColMajor() || a.IsRowMajor() {
		return (&Block{Data: a.Data(), Len: a.Len(), DType: t.DType()}).hostExtent(), nil
	}
	all := noExtent
	eachBlock(t, func(_ int, b Block) { all = all.union(b.hostExtent()) })
	return all, nil
}

// ExtentInParts is ExtentOf for a tensor that may be so large that the context should be heeded meanwhile.
func ExtentInParts(ctx context.Context, t *tensor.Tensor) (Extent, error) {
	if err := ctx.Err(); err != nil {
		return noExtent, err
	}
	if t.Len() <= maxPart {
		return ExtentOf(t)
	}
	// Cutting the slowest axis leaves the parts as compact as the whole.
	axis, strides := -1, layout(t).Strides()
	for i, stride := range strides {
		if t.Dim(i) > 1 && (axis < 0 || ints.Abs(stride) > ints.Abs(strides[axis])) {
			axis = i
		}
	}
	all, ends := noExtent, [...]int{0, t.Dim(axis) / 2, t.Dim(axis)}
	for i := range 2 {
		half, err := t.Slice(axis, ends[i], ends[i+1], 1)
		if err != nil {
			return noExtent, err
		}
		e, err := ExtentInParts(ctx, half)
		if err != nil {
			return noExtent, err
		}
		all = all.union(e)
	}
	return all, nil
}

// maxPart is the elements that are looked at in some tens of milliseconds.
const maxPart = 1 << 24

// elementsPerThread is the least that is worth another thread's look.
const elementsPerThread = 1 << 15

// Extent returns that of b's elements, found on up to the given number of the host's threads.
// On a device, it waits.
func (b *Block) Extent(threads int) (Extent, error) {
	if b.Memory != nil {
		return b.remote().extent()
	}
	n := min(threads, b.Len/elementsPerThread)
	if n <= 1 {
		return b.hostExtent(), nil
	}
	whole, extents, all := *b, make([]Extent, n), noExtent
	pool.Run(pool.Func(func(i int) {
		from, to := whole.Len*i/n, whole.Len*(i+1)/n
		extents[i] = (&Block{Data: unsafe.Add(whole.Data, from*whole.DType.Size()), Len: to - from, DType: whole.DType}).hostExtent()
	}), n, n)
	for _, e := range extents {
		all = all.union(e)
	}
	return all, nil
}

func (b *Block) hostExtent() (e Extent) {
	if b.DType == tensor.Float32 || b.DType == tensor.Complex64 {
		top, bottom := extremes(parts[uint32](b), 1<<23)
		e = Extent{float64(math.Float32frombits(top)), float64(math.Float32frombits(bottom))}
	} else {
		top, bottom := extremes(parts[uint64](b), 1<<52)
		e = Extent{math.Float64frombits(top), math.Float64frombits(bottom)}
	}
	if e.Top == 0 {
		return noExtent
	}
	return e
}

// extremes returns the greatest finite absolute value or 0, and the least that is not 0, as
// bits. The exponent field counts in steps of unit. Adding one wraps infinities and NaNs round
// to below all finite numbers, as taking 1 away wraps 0 to above them, which saves branches.
func extremes[T uint32 | uint64](bits []T, unit T) (top, bottom T) {
	unit <<= 1
	top, bottom = unit, ^T(0)
	i := 0
	for ; i+4 <= len(bits); i += 4 {
		four := (*[4]T)(bits[i : i+4])
		w, x, y, z := four[0]<<1, four[1]<<1, four[2]<<1, four[3]<<1
		top = max(top, max(max(w+unit, x+unit), max(y+unit, z+unit)))
		bottom = min(bottom, min(min(w-1, x-1), min(y-1, z-1)))
	}
	for _, x := range bits[i:] {
		top, bottom = max(top, x<<1+unit), min(bottom, x<<1-1)
	}
	return (top - unit) >> 1, (bottom + 1) >> 1
}

// Span is the greatest and the least of some magnitudes.
type Span struct {
	Top    int64 `json:"top"`
	Bottom int64 `json:"bottom"`
}

// NoSpan is the span of no magnitudes.
var NoSpan = Span{None, -None}

// Span returns the magnitudes of the extent's ends, times 2^exponent.
func (e Extent) Span(exponent int64) Span {
	if e.Top == 0 {
		return NoSpan
	}
	return Span{magnitude(e.Top) + exponent, magnitude(e.Bottom) + exponent}
}

// Empty reports whether s has no magnitudes.
func (s Span) Empty() bool { return s.Top < None/2 }

// Union returns the span of the magnitudes of both.
func (s Span) Union(t Span) Span { return Span{max(s.Top, t.Top), min(s.Bottom, t.Bottom)} }

// with returns the span that also has magnitude m, unless that is None.
func (s Span) with(m int64) Span {
	if m < None/2 {
		return s
	}
	return s.Union(Span{m, m})
}

// fits reports whether all of s is in the normal numbers, with 2^exponent taken out.
func (s Span) fits(dtype tensor.DType, exponent int64) bool {
	f := FormatOf(dtype)
	return s.Empty() || f.Lowest <= s.Bottom-exponent && s.Top-exponent < f.Highest
}

// middle returns the exponent that leaves as much room above s as below.
func (s Span) middle() int64 {
	if s.Empty() {
		return 0
	}
	return (s.Top + s.Bottom) >> 1
}

// CheckSum takes s as the span of the elements of all terms of a sum that had one exponent,
// and has ended with the given magnitude. The elements that were dropped beside the largest
// would be lost in a normalized sum too, unless the largest have cancelled.
func (s Span) CheckSum(sum *tensor.Tensor, magnitude int64) error {
	f := FormatOf(sum.DType())
	if sum.Len() < 2 || s.Empty() || s.Bottom-s.Top >= f.Lowest || magnitude-s.Top > int64(math.Ilogb(f.Epsilon)) {
		return nil
	}
	advice := "slice fewer of the summed labels"
	if f == &singleFormat {
		advice = "use double precision, or " + advice
	}
	return fmt.Errorf("einsum: the largest elements of the slices cancel, and others are 2^%d times smaller, too small to have been added beside them; %s", s.Top-s.Bottom, advice)
}

// Underflows takes s as for CheckSum, and reports whether the normalized sum, which is on the
// host, has an element that may have been lost beside the largest.
func (s Span) Underflows(sum *tensor.Tensor, exponent int64) bool {
	f := FormatOf(sum.DType())
	if s.Empty() || s.Bottom-exponent >= f.Lowest {
		return false
	}
	var tiny, normal bool
	eachBlock(sum, func(_ int, b Block) {
		for i := 0; i < b.Len && (!tiny || !normal); i++ {
			element := Block{Data: unsafe.Add(b.Data, i*b.DType.Size()), Len: 1, DType: b.DType}
			isTiny := element.hostExtent().Top < f.Tiny
			tiny, normal = tiny || isTiny, normal || !isTiny
		}
	})
	return tiny && normal
}
