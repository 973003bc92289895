package simplify

import (
	"math"
	"math/bits"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// number is the widest type of each kind, in which all the work is done.
type number interface{ int64 | float64 | complex128 }

// A ring is the arithmetic of a semiring on one dtype.
type ring[T number] struct {
	zero, one T
	add, mul  func(x, y T) T
	admit     func(x T) (T, bool) // gives an element's normal form, if the rules hold for it

	abs   func(x T) float64 // or nil if no result leaves the range
	room  int               // magnitudes must stay between 2^-room and 2^room
	ldexp func(x T, e int) T
	field bool // whether + and * are the ordinary ones, with division
}

// epsilon is the relative error that is put down to rounding.
const epsilon = 0x1p-50

func plus[T number](x, y T) T  { return x + y }
func times[T number](x, y T) T { return x * y }

func floatRoom(d tensor.DType) int {
	if d == tensor.Float32 || d == tensor.Complex64 {
		return 100
	}
	return 900
}

func complexRing(d tensor.DType) ring[complex128] {
	return ring[complex128]{one: 1, add: plus[complex128], mul: times[complex128], room: floatRoom(d), field: true,
		admit: func(x complex128) (complex128, bool) { return x, x*0 == 0 },
		abs:   func(x complex128) float64 { return max(math.Abs(real(x)), math.Abs(imag(x))) },
		ldexp: func(x complex128, e int) complex128 { return complex(math.Ldexp(real(x), e), math.Ldexp(imag(x), e)) },
	}
}

func realRing(d tensor.DType, s dotgeneral.Semiring) ring[float64] {
	larger := func(x, y float64) float64 { return max(x, y) }
	if s == dotgeneral.Ordinary || s == dotgeneral.MaxTimes {
		r := ring[float64]{one: 1, add: plus[float64], mul: times[float64], abs: math.Abs, room: floatRoom(d), ldexp: math.Ldexp, field: s == dotgeneral.Ordinary}
		r.admit = func(x float64) (float64, bool) { return x, x*0 == 0 && (x >= 0 || s == dotgeneral.Ordinary) }
		if s == dotgeneral.MaxTimes {
			r.add = larger
		}
		return r
	}
	r := ring[float64]{zero: math.Inf(-1), add: larger, mul: plus[float64]}
	switch s {
	case dotgeneral.MinPlus:
		r.zero, r.add = math.Inf(1), func(x, y float64) float64 { return min(x, y) }
	case dotgeneral.LogSumExp:
		r.add = logAddExp
	}
	r.admit = func(x float64) (float64, bool) { return x, x*0 == 0 || x == r.zero }
	return r
}

func logAddExp(x, y float64) float64 {
	if math.IsInf(x, -1) {
		return y
	}
	return max(x, y) + math.Log1p(math.Exp(-math.Abs(x-y)))
}

func integerRing(d tensor.DType, s dotgeneral.Semiring, tensors int) ring[int64] {
	r := ring[int64]{one: 1, add: plus[int64], mul: times[int64], admit: func(x int64) (int64, bool) { return x, true }}
	width := 8 * d.Size()
	switch p := s.Modulus(); {
	case d == tensor.Bool:
		r.add = func(x, y int64) int64 { return x | y }
	case p > 0:
		r.admit = func(x int64) (int64, bool) { return x%p + p&(x%p>>63), true }
		r.add = func(x, y int64) int64 { return int64((uint64(x) + uint64(y)) % uint64(p)) }
		r.mul = func(x, y int64) int64 {
			hi, lo := bits.Mul64(uint64(x), uint64(y))
			return int64(bits.Rem64(hi, lo, uint64(p)))
		}
	case s == dotgeneral.Ordinary:
		r.abs, r.room = func(x int64) float64 { return math.Abs(float64(x)) }, width-2
	default:
		r.zero, r.one, r.add = -1<<(width-1), 0, func(x, y int64) int64 { return max(x, y) }
		if s == dotgeneral.MinPlus {
			r.zero, r.add = ^r.zero, func(x, y int64) int64 { return min(x, y) }
		}
		r.mul = func(x, y int64) int64 {
			if x == r.zero || y == r.zero {
				return r.zero
			}
			return x + y
		}
		// A product that saturates would depend on its order.
		bound := int64(1) << (width - 2) / int64(tensors)
		r.admit = func(x int64) (int64, bool) { return x, x == r.zero || -bound <= x && x <= bound }
	}
	return r
}

// span returns lo and hi such that the magnitudes other than 0 are from 2^lo to 2^hi.
func (r *ring[T]) span(data []T) (lo, hi int) {
	least, most := math.Inf(1), 0.0
	for _, x := range data {
		if x != 0 {
			a := r.abs(x)
			least, most = min(least, a), max(most, a)
		}
	}
	if most == 0 {
		return 0, 0
	}
	_, lo = math.Frexp(least)
	_, hi = math.Frexp(most)
	return lo - 1, hi
}
