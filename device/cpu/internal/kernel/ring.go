package kernel

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

type integer interface{ int32 | int64 }

// ring is a semiring on T, one number at a time.
type ring[T number] struct {
	zero T
	add  func(x, y T) T
	// dot returns start plus the sum of the products at the offsets in depth.
	dot func(start T, a, b unsafe.Pointer, depth []Entry) T
}

// anyRing is a ring of any element type.
type anyRing interface {
	block(blk *Block, a, b, c unsafe.Pointer, add bool)
	finisher(add bool) ConvertFunc
}

// ringOf returns a semiring other than the ordinary one, on a dtype that it takes.
func ringOf(s dotgeneral.Semiring, dtype tensor.DType) anyRing {
	switch dtype {
	case tensor.Int32:
		return integerRing[int32](s)
	case tensor.Int64:
		return integerRing[int64](s)
	case tensor.Float32:
		return floatRing[float32](s)
	}
	return floatRing[float64](s)
}

func (r *ring[T]) block(blk *Block, a, b, c unsafe.Pointer, add bool) {
	for _, h := range blk.Batch {
		for _, j := range blk.Cols {
			for _, i := range blk.Rows {
				out, start := at[T](c, h.C+i.C+j.C), r.zero
				if add {
					start = *out
				}
				*out = r.dot(start, unsafe.Add(a, h.A+i.A), unsafe.Add(b, h.B+j.B), blk.Depth)
			}
		}
	}
}

func greater[T number](x, y T) T { return max(x, y) }
func lesser[T number](x, y T) T  { return min(x, y) }

func floatRing[T float](s dotgeneral.Semiring) *ring[T] {
	switch s {
	case dotgeneral.MaxPlus:
		return &ring[T]{T(math.Inf(-1)), greater[T], maxPlus[T]}
	case dotgeneral.MinPlus:
		return &ring[T]{T(math.Inf(1)), lesser[T], minPlus[T]}
	case dotgeneral.MaxTimes:
		return &ring[T]{0, greater[T], maxTimes[T]}
	}
	return &ring[T]{T(math.Inf(-1)), logAddExp[T], LogSumExp[T]}
}

// In these loops a comparison passes over the NaN that comes of zero times an infinity.

func maxPlus[T float](sum T, a, b unsafe.Pointer, depth []Entry) T {
	for p := range depth {
		x, y := *at[T](a, depth[p].A), *at[T](b, depth[p].B)
		switch t := x + y; {
		case t <= sum:
		case t > sum:
			sum = t
		case x != x || y != y:
			return t
		}
	}
	return sum
}

func minPlus[T float](sum T, a, b unsafe.Pointer, depth []Entry) T {
	for p := range depth {
		x, y := *at[T](a, depth[p].A), *at[T](b, depth[p].B)
		switch t := x + y; {
		case t >= sum:
		case t < sum:
			sum = t
		case x != x || y != y:
			return t
		}
	}
	return sum
}

func maxTimes[T float](sum T, a, b unsafe.Pointer, depth []Entry) T {
	sum = max(sum, 0)
	for p := range depth {
		x, y := *at[T](a, depth[p].A), *at[T](b, depth[p].B)
		if valid := x >= 0 && y >= 0; !valid {
			return T(math.NaN())
		}
		if t := x * y; t > sum {
			sum = t
		}
	}
	return sum
}

// Negligible is the logarithm of a share that the terms of one call cannot together raise to a rounding error.
const Negligible = -46

// LogSumExp returns the logarithm of exp(start) plus the sum of exp(x+y), for the x and y at the offsets in depth.
func LogSumExp[T float](start T, a, b unsafe.Pointer, depth []Entry) T {
	top := maxPlus(start, a, b, depth)
	if top-top != 0 {
		return top
	}
	// The greatest term is left out of the sum, so that a small rest is not rounded away.
	rest, found := 0.0, false
	include := func(t T) {
		if t == top && !found {
			found = true
		} else if d := float64(t) - float64(top); d > Negligible {
			rest += math.Exp(d)
		}
	}
	include(start)
	for p := range depth {
		include(*at[T](a, depth[p].A) + *at[T](b, depth[p].B))
	}
	if rest == 0 {
		return top
	}
	return T(float64(top) + math.Log1p(rest))
}

func logAddExp[T float](x, y T) T {
	top := max(x, y)
	if top-top != 0 {
		return top
	}
	return T(float64(top) + math.Log1p(math.Exp(float64(min(x, y))-float64(top))))
}

// Least returns the least number of an integer type. Its complement is the greatest.
func Least[T integer]() T { return T(-1) << (8*unsafe.Sizeof(T(0)) - 1) }

func integerRing[T integer](s dotgeneral.Semiring) *ring[T] {
	switch least := Least[T](); s {
	case dotgeneral.MaxPlus:
		return &ring[T]{least, greater[T], func(sum T, a, b unsafe.Pointer, depth []Entry) T {
			for p := range depth {
				sum = max(sum, saturated(*at[T](a, depth[p].A), *at[T](b, depth[p].B), least))
			}
			return sum
		}}
	case dotgeneral.MinPlus:
		return &ring[T]{^least, lesser[T], func(sum T, a, b unsafe.Pointer, depth []Entry) T {
			for p := range depth {
				sum = min(sum, saturated(*at[T](a, depth[p].A), *at[T](b, depth[p].B), ^least))
			}
			return sum
		}}
	}
	m := uint64(s.Modulus())
	add := func(x, y T) T { return T((Residue(x, m) + Residue(y, m)) % m) }
	return &ring[T]{0, add, func(start T, a, b unsafe.Pointer, depth []Entry) T {
		// The sum has 128 bits, and its upper half stays below m.
		high, low := uint64(0), Residue(start, m)
		for p := range depth {
			hi, lo := bits.Mul64(Residue(*at[T](a, depth[p].A), m), Residue(*at[T](b, depth[p].B), m))
			var carry uint64
			low, carry = bits.Add64(low, lo, 0)
			high += hi + carry
			high = min(high, high-m)
		}
		_, rest := bits.Div64(high, low, m)
		return T(rest)
	}}
}

// saturated returns x+y, where zero and its complement are the infinities.
func saturated[T integer](x, y, zero T) T {
	switch sum := x + y; {
	case x == zero || y == zero:
		return zero
	case x == ^zero || y == ^zero:
		return ^zero
	case (sum^x)&(sum^y) >= 0:
		return sum
	case (x ^ zero) >= 0:
		return zero
	}
	return ^zero
}

// Residue returns x modulo m, from 0 to m-1.
func Residue[T integer](x T, m uint64) uint64 {
	if uint64(x) < m {
		return uint64(x)
	}
	r := int64(x) % int64(m)
	return uint64(r + r>>63&int64(m))
}
