// Package block adds up the results of slices, and keeps floating-point tensors
// in range by moving powers of two into an exponent.
package block

import (
	"cmp"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/tensor"
)

// Block stands for Len compact elements, each times 2^Exponent.
type Block struct {
	Data     unsafe.Pointer
	Len      int
	DType    tensor.DType
	Exponent int64
	Memory   device.Memory // or nil if Data is on the host
}

// Add adds other, whose elements it may change, to b. Only floating-point blocks
// may have different exponents, and they must then be in range.
func (b *Block) Add(other *Block) error {
	if b.Exponent != other.Exponent {
		// The larger may be well below 1. This keeps every element that would be left if it were not.
		exponent := max(b.Exponent, other.Exponent)
		if lower := min(b.Exponent, other.Exponent); lower > None/2 {
			exponent = max(lower, exponent-FormatOf(b.DType).window)
		}
		if err := cmp.Or(b.SetExponent(exponent), other.SetExponent(exponent)); err != nil {
			return err
		}
	}
	if b.Memory != nil {
		return b.remote().add(other.Data)
	}
	switch b.DType {
	case tensor.Float32, tensor.Complex64:
		add(view[float32](b), view[float32](other))
	case tensor.Float64, tensor.Complex128:
		add(view[float64](b), view[float64](other))
	case tensor.Int32:
		add(view[int32](b), view[int32](other))
	case tensor.Int64:
		add(view[int64](b), view[int64](other))
	case tensor.Bool:
		sum := view[bool](b)
		for i, x := range view[bool](other) {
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

// view returns the memory of b as a slice, in which a complex number is two reals.
func view[T any](b *Block) []T {
	n := b.Len
	if b.DType.IsComplex() {
		n *= 2
	}
	return unsafe.Slice((*T)(b.Data), n)
}

func add[T int32 | int64 | float32 | float64](sum, terms []T) {
	sum = sum[:len(terms)]
	for i, x := range terms {
		sum[i] += x
	}
}
