package tensor

import (
	"fmt"
	"unsafe"

	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/internal/base/strided"
)

// Cast returns a compact column-major copy of t with the given element type.
//
// Like NumPy's astype, it may lose information. Complex numbers lose their
// imaginary part, int64 wraps into int32, and anything but zero is true.
// Floats become integers by rounding towards zero; on every platform, NaN gives
// 0 and a value out of range gives the nearest integer in range. A user-defined
// type casts only to itself.
func (t *Tensor) Cast(dtype DType) (*Tensor, error) { return asTensor(cast(t.array(), dtype)) }

func cast(src *strided.Array, dtype DType) (*strided.Array, error) {
	if !src.Valid() {
		return nil, ErrNil
	}
	if err := src.On(nil); err != nil {
		return nil, err
	}
	from := DType(src.DType())
	if from != dtype && (from.IsUserDefined() || dtype.IsUserDefined()) {
		return nil, fmt.Errorf("%w: there is no cast from %v to %v", ErrDType, from, dtype)
	}
	dst, err := allocate(dtype, src.Shape())
	if err != nil {
		return nil, err
	}
	if from == dtype {
		dtype.info().Gather(dst.Data(), src)
		return dst, nil
	}
	convert, dstSize, srcSize := elem.Cast(uint32(dtype), uint32(from)), dtype.Size(), from.Size()
	src.Runs(func(to, from, step, n int) {
		convert(unsafe.Add(dst.Data(), to*dstSize), unsafe.Add(src.Data(), from*srcSize), step, n)
	})
	return dst, nil
}
