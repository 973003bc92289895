package tensor

import (
	"fmt"

	"github.com/tfx/tfx/internal/base/elem"
)

// DType identifies the element type of a [Tensor].
type DType uint32

// The built-in element types. [Register] makes more. The zero DType is not valid.
const (
	Bool       DType = elem.Bool
	Int32      DType = elem.Int32
	Int64      DType = elem.Int64
	Float32    DType = elem.Float32
	Float64    DType = elem.Float64
	Complex64  DType = elem.Complex64
	Complex128 DType = elem.Complex128
)

func (d DType) info() *elem.Type { return elem.Lookup(uint32(d)) }

// Valid reports whether d is a built-in or registered element type.
func (d DType) Valid() bool { return d.info() != nil }

// IsUserDefined reports whether d comes from [Register].
func (d DType) IsUserDefined() bool { return d > Complex128 && d.Valid() }

// Real returns the type of the parts of a complex type, and any other unchanged.
func (d DType) Real() DType {
	switch d {
	case Complex64:
		return Float32
	case Complex128:
		return Float64
	}
	return d
}

// IsInteger reports whether d is Int32 or Int64.
func (d DType) IsInteger() bool { return d == Int32 || d == Int64 }

// IsFloat reports whether d is Float32 or Float64.
func (d DType) IsFloat() bool { return d == Float32 || d == Float64 }

// IsComplex reports whether d is Complex64 or Complex128.
func (d DType) IsComplex() bool { return d == Complex64 || d == Complex128 }

// Size returns the size of one element in bytes, or 0 if d is not valid.
func (d DType) Size() int {
	if !d.Valid() {
		return 0
	}
	return d.info().Size
}

// String returns the name that Go and NumPy give the type, or the identity of a
// user-defined one.
func (d DType) String() string {
	if !d.Valid() {
		return fmt.Sprintf("DType(%d)", uint32(d))
	}
	return d.info().Name
}

// Promote returns the type in which values of types a and b are combined,
// following NumPy: an integer with any floating type gives double precision.
// It returns the zero DType if either is not valid, or if a user-defined type
// meets any other.
func Promote(a, b DType) DType {
	lo, hi := min(a, b), max(a, b)
	switch {
	case !lo.Valid() || !hi.Valid() || lo != hi && hi.IsUserDefined():
		return 0
	case lo == hi || lo == Bool || lo == Float32:
		return hi
	case hi == Float32:
		return Float64
	case hi == Complex64:
		return Complex128
	}
	return hi
}
