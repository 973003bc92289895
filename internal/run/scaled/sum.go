package scaled

import (
	"cmp"
	"io"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/tensor"
)

// Block stands for Len compact elements, each times 2^Exponent.
type Block struct {
	Data     unsafe.Pointer
	Len      int
	DType    tensor.DType
	Exponent int64
	Scaled   bool                // if not, Exponent stays 0
	Memory   device.Memory       // or nil if Data is on the host
	Semiring dotgeneral.Semiring // in which terms are added to it
}

// merge is the scaled sum, whether of workers, ranks or shards. It gives b an exponent that also
// suits a term with the given one, has add add that term, and brings b back in range. Both must be
// in range to begin with.
func (b *Block) merge(exponent int64, add func() error) error {
	if !b.Scaled {
		return add()
	}
	// The larger may be well below 1. This keeps every element that would be left if it were not.
	common := max(b.Exponent, exponent)
	if lower := min(b.Exponent, exponent); lower > None/2 {
		common = max(lower, common-FormatOf(b.DType).window)
	}
	return cmp.Or(b.setExponent(common), add(), b.balance())
}

// Add adds a term of the same length, which it may change, to b.
func (b *Block) Add(term *Block) error {
	return b.merge(term.Exponent, func() error { return cmp.Or(term.setExponent(b.Exponent), b.accumulate(term)) })
}

// View selects a part of a tensor.
type View func(*tensor.Tensor) *tensor.Tensor

// All is the view of all of a tensor.
func All(t *tensor.Tensor) *tensor.Tensor { return t }

// block returns the elements of a compact array on the host.
func (a Array) block(scaled bool) *Block {
	return &Block{Data: layout(a.Tensor).Data(), Len: a.Tensor.Len(), DType: a.Tensor.DType(), Exponent: a.Exponent, Scaled: scaled, Semiring: a.Semiring}
}

// Add adds a term, which it may change, to a view of a compact column-major array. Both are on the host.
func (a *Array) Add(view View, term Array, scaled bool) (err error) {
	if dtype := a.Tensor.DType(); term.Tensor.DType() != dtype {
		term.Tensor, err = term.Tensor.Cast(dtype)
	}
	if err == nil && a.Exponents != nil {
		a.view(view).addSpread(term)
		return nil
	}
	if err == nil && !layout(term.Tensor).IsColMajor() {
		term.Tensor, err = term.Tensor.Clone()
	}
	if err != nil {
		return err
	}
	sum, part := a.block(scaled), term.block(scaled)
	err = cmp.Or(part.balance(), sum.merge(part.Exponent, func() error {
		return cmp.Or(part.setExponent(sum.Exponent), addTo(a.Semiring, view(a.Tensor), term.Tensor))
	}))
	a.Exponent = sum.Exponent
	return err
}

// AddFrom is Add for a whole term that is in range, whose elements it reads a few at a time.
// The array must not be spread.
func (a *Array) AddFrom(r io.Reader, exponent int64, scaled bool) error {
	sum, rest := a.block(scaled), Bytes(a.Tensor)
	buffer := make([]byte, max(min(len(rest), 1<<18), 16)) // aligned for any dtype
	err := sum.merge(exponent, func() (err error) {
		for n := 0; len(rest) > 0 && err == nil; rest = rest[n:] {
			n, err = io.ReadFull(r, buffer[:min(len(rest), len(buffer))])
			term := Block{Data: unsafe.Pointer(&buffer[0]), Len: n / sum.DType.Size(), DType: sum.DType, Exponent: exponent}
			piece := Block{Data: unsafe.Pointer(&rest[0]), Len: term.Len, DType: sum.DType, Semiring: a.Semiring}
			err = cmp.Or(err, term.setExponent(sum.Exponent), piece.accumulate(&term))
		}
		return err
	})
	a.Exponent = sum.Exponent
	return err
}

// Normalize rescales the parts of a sum, which have the given exponents, to the one at which the
// largest element of all is in [0.5, 1). It returns that, or None if any would do.
func Normalize(part func(i int) *tensor.Tensor, exponents ...int64) (top int64, err error) {
	top = None
	for i, exponent := range exponents {
		extent, err := ExtentOf(part(i))
		if top = max(top, extent.Span(exponent).Top); err != nil {
			return 0, err
		}
	}
	for i := 0; i < len(exponents) && err == nil; i++ {
		err = Ldexp(part(i), exponents[i]-top)
	}
	return top, err
}

// addTo adds a compact column-major tensor to a view of the same dtype and shape, on the host.
func addTo(s dotgeneral.Semiring, sum, term *tensor.Tensor) (err error) {
	data, size := layout(term).Data(), term.DType().Size()
	eachBlock(sum, func(position int, b Block) {
		b.Semiring = s
		err = cmp.Or(err, b.accumulate(&Block{Data: unsafe.Add(data, position*size), Len: b.Len, DType: b.DType}))
	})
	return err
}

// accumulate adds the elements of other to those of b, whatever their exponents.
func (b *Block) accumulate(other *Block) error {
	if b.Semiring != dotgeneral.Ordinary {
		return b.accumulateIn(other)
	}
	if b.Memory != nil {
		return b.remote().add(other.Data)
	}
	switch b.DType {
	case tensor.Float32, tensor.Complex64:
		addParts(parts[float32](b), parts[float32](other))
	case tensor.Float64, tensor.Complex128:
		addParts(parts[float64](b), parts[float64](other))
	case tensor.Int32:
		addParts(parts[int32](b), parts[int32](other))
	case tensor.Int64:
		addParts(parts[int64](b), parts[int64](other))
	case tensor.Bool:
		sum := parts[bool](b)
		for i, x := range parts[bool](other) {
			sum[i] = sum[i] || x
		}
	default:
		t := elem.Lookup(uint32(b.DType))
		for offset := 0; offset < b.Len*t.Size; offset += t.Size {
			sum := unsafe.Add(b.Data, offset)
			t.Ring.Sum(sum, sum, unsafe.Add(other.Data, offset))
		}
	}
	return nil
}

// parts returns the memory of b as a slice, in which a complex number is two reals.
func parts[T any](b *Block) []T {
	n := b.Len
	if b.DType.IsComplex() {
		n *= 2
	}
	return unsafe.Slice((*T)(b.Data), n)
}

func addParts[T int32 | int64 | float32 | float64](sum, terms []T) {
	sum = sum[:len(terms)]
	for i, x := range terms {
		sum[i] += x
	}
}
