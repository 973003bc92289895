package factor

import (
	"math"
	"math/rand/v2"
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

// tolerated is the largest relative error that a checked result may have.
const tolerated = 1e-6

func isSingle[R float]() bool { return sizeOf[R]() == 4 }

// precision returns the distance from 1 to the next number.
func precision[R float]() float64 {
	if isSingle[R]() {
		return 0x1p-23
	}
	return 0x1p-52
}

// magnitude returns the larger modulus of the parts of x, which is within √2 of its own.
func magnitude[T scalar, R float](x *T) float64 {
	size := math.Abs(float64(*(*R)(unsafe.Pointer(x))))
	if isComplex[T, R]() {
		return max(size, math.Abs(float64((*[2]R)(unsafe.Pointer(x))[1])))
	}
	return size
}

// exponent returns the least e for which x < 2^e, if x is positive.
func exponent(x float64) int {
	_, e := math.Frexp(x)
	return e
}

// shift multiplies x by 2^e, which need not be in range.
func shift[T scalar, R float](x *T, e int) {
	p := parts[T, R](unsafe.Slice(x, 1))
	for i := range p {
		if -1022 <= e && e <= 1023 {
			p[i] = R(float64(p[i]) * math.Float64frombits(uint64(1023+e)<<52))
		} else {
			p[i] = R(math.Ldexp(float64(p[i]), e))
		}
	}
}

// convert sets the elements of to to those of from, in another precision.
func convert[T scalar, R float, U scalar, S float](to matrix[T], from matrix[U]) {
	for j := range from.cols {
		y := parts[T, R](to.col(j))
		for i, x := range parts[U, S](from.col(j)) {
			y[i] = R(x)
		}
	}
}

// doubleOf returns a solver for the double-precision counterpart W of s's elements.
func doubleOf[W, T scalar, R float](s *solver[T, R]) *solver[W, float64] {
	return newSolver[W, float64](s.work, tensor.Promote(s.dtype, tensor.Float64))
}

// widened returns a compact copy of a in double precision.
func widened[W, T scalar, R float](s *solver[T, R], a matrix[T]) matrix[W] {
	wide := newCompact[W](s.work, a.rows, a.cols)
	convert[W, float64, T, R](wide, a)
	return wide
}

// noise is a sequence that has no structure for a matrix to share, and is the same in every call.
type noise struct{ rand.PCG }

// next returns a number between −1 and 1.
func (n *noise) next() float64 { return float64(int64(n.Uint64())) * 0x1p-63 }
