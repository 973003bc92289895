package factor

import (
	"fmt"
	"math"
	"math/cmplx"
	"unsafe"

	"github.com/tfx/tfx/device"
)

var errNoSchurForm = fmt.Errorf("%w: the QR iteration did not converge", device.ErrIllConditioned)

// schur is a similarity A = ZHZᴴ, in which H is Hessenberg. Francis's QR iteration makes it
// triangular, but that a real H keeps a 2×2 block for each pair of complex eigenvalues. Complex
// matrices take two shifts at a time as real ones do, so one algorithm serves both.
type schur[T double] struct {
	*solver[T, float64]
	h, z    matrix[T]
	scratch []T // for a cache line and a column
}

// schurOf destroys the padded matrix a, whose norm must be near 1.
func schurOf[T double](s *solver[T, float64], a matrix[T]) schur[T] {
	f := schur[T]{s, a, newMatrix[T](s.work, a.rows, a.rows), uninit[T](s.work, 8+a.rows)}
	setIdentity(f.z)
	s.apply(s.newHessenberg(a.rows).reduce(a), f.z, true)
	if !f.converge() {
		fail(errNoSchurForm)
	}
	return f
}

func setIdentity[T scalar](a matrix[T]) {
	for j := range a.cols {
		clear(a.col(j))
		*a.at(j, j) = 1
	}
}

// patience is how many sweeps may pass without a deflation, and exceptional how often among
// those the shifts are arbitrary.
const patience, exceptional = 400, 10

// doubleShift finishes the Schur form with one bulge at a time, and reports whether it converged.
func (f *schur[T]) doubleShift() bool {
	for hi, stalled := f.h.rows, 0; hi > 0; {
		lo := f.activeStart(hi)
		if hi-lo <= 2 {
			f.settle(lo, hi)
			hi, stalled = lo, 0
			continue
		}
		if stalled++; stalled > patience {
			return false
		}
		shifts := f.pairAt(hi - 2)
		if stalled%exceptional == 0 {
			shifts = f.arbitraryShifts([]int{lo + 2, hi - 1}[stalled/exceptional%2])
		} else if !isComplex[T, float64]() && imag(shifts[0]) == 0 {
			// Two real shifts can balance each other for ever.
			shifts[0] = shifts[1]
		}
		f.sweep(lo, hi, shifts)
	}
	return true
}

// sweep chases one bulge through rows lo to hi.
func (f *schur[T]) sweep(lo, hi int, shifts [2]complex128) {
	var r reflection[T]
	for k := lo; k < hi-1; k++ {
		if k == lo {
			r.introduce(f.h, k, shifts)
		} else {
			r.chase(f.h, k, hi)
		}
		f.transform(&r, k, k, min(k+4, hi))
	}
}

// transform applies r at row and column k, to the columns from j0 on and the rows before i1.
func (f *schur[T]) transform(r *reflection[T], k, j0, i1 int) {
	r.left(f.h, k, j0, f.h.cols)
	f.right(r, f.h, k, 0, i1)
	f.right(r, f.z, k, 0, f.z.rows)
}

// right is r.right, by the vector kernels if the columns are long enough to repay them.
func (f *schur[T]) right(r *reflection[T], a matrix[T], k, i0, i1 int) {
	const leastBytes = 192
	size := int(unsafe.Sizeof(r.tau))
	if (i1-i0)*size < leastBytes || r.tau == 0 {
		r.right(a, k, i0, i1)
		return
	}
	weights, sum, x := f.scratch[:8], f.scratch[8:][:i1-i0], a.data[k*a.stride:][i0:i1]
	weights[0], weights[1], weights[2], weights[3], weights[4] = r.v1, r.v2, -r.tau, -r.tau*conj(r.v1), -r.tau*conj(r.v2)
	copy(sum, x)
	f.columns.Combine((*byte)(pointer(a.data[(k+1)*a.stride+i0:])), a.stride*size, len(x)*size, r.rows-1, nil, nil, pointer(weights), pointer(sum))
	f.columns.Outer((*byte)(pointer(x)), a.stride*size, len(x)*size, r.rows, pointer(sum), nil, pointer(weights[2:]), nil)
}

// activeStart returns the first row of the unreduced block that ends at hi.
func (f *schur[T]) activeStart(hi int) int {
	lo := hi - 1
	for lo > 0 && !f.deflate(lo, hi) {
		lo--
	}
	return lo
}

// deflate clears the subdiagonal element of row k if it is negligible, by the criterion
// of Ahues and Tisseur, which spares the small eigenvalues of a graded matrix.
func (f *schur[T]) deflate(k, hi int) bool {
	const eps = 0x1p-52
	h := f.h
	if below := abs1(*h.at(k, k-1)); below > negligible {
		a, d := *h.at(k-1, k-1), *h.at(k, k)
		near := abs1(a) + abs1(d)
		if near == 0 && k >= 2 {
			near = abs1(*h.at(k-1, k-2))
		}
		if near == 0 && k+1 < hi {
			near = abs1(*h.at(k+1, k))
		}
		if below > eps*near || below*abs1(*h.at(k-1, k)) > max(negligible*negligible, eps*abs1(d)*abs1(a-d)) {
			return false
		}
	}
	*h.at(k, k-1) = 0
	return true
}

// arbitraryShifts returns a conjugate pair of about the size of the elements around row k.
func (f *schur[T]) arbitraryShifts(k int) [2]complex128 {
	size := abs1(*f.h.at(k, k-1)) + abs1(*f.h.at(k-1, k-2))
	center := toComplex(*f.h.at(k, k)) + complex(0.75*size, 0)
	return [2]complex128{center + complex(0, 0.66*size), center - complex(0, 0.66*size)}
}

// pairAt returns the eigenvalues of the 2×2 block at row k. The second is the nearer to its
// last element. Of a conjugate pair, the first is above the real axis.
func (f *schur[T]) pairAt(k int) [2]complex128 {
	values, _ := f.solvePair(k)
	return values
}

// solvePair is pairAt. It also returns the first value less the block's last element, which
// with the subdiagonal element makes its eigenvector.
func (f *schur[T]) solvePair(k int) (values [2]complex128, offset complex128) {
	a, b, c, d := toComplex(*f.h.at(k, k)), toComplex(*f.h.at(k, k+1)), toComplex(*f.h.at(k+1, k)), toComplex(*f.h.at(k+1, k+1))
	p, product := (a-d)*0.5, b*c
	var root complex128
	if square := p*p + product; isComplex[T, float64]() {
		root = cmplx.Sqrt(square)
	} else if real(square) >= 0 {
		root = complex(math.Sqrt(real(square)), 0)
	} else {
		offset = complex(real(p), math.Sqrt(-real(square)))
		return [2]complex128{d + offset, cmplx.Conj(d + offset)}, offset
	}
	if real(p)*real(root)+imag(p)*imag(root) < 0 {
		root = -root
	}
	if offset = p + root; abs1(offset) < negligible {
		return [2]complex128{a, d}, 0
	}
	change := product * inverse(offset)
	return [2]complex128{a + change, d - change}, offset
}

// settle makes a block of one or two rows triangular, if the dtype allows.
func (f *schur[T]) settle(lo, hi int) {
	if hi-lo < 2 {
		return
	}
	values, offset := f.solvePair(lo)
	if !isComplex[T, float64]() && imag(offset) != 0 {
		return
	}
	var r reflection[T]
	r.aimAlong(2, fromComplex[T](offset), *f.h.at(lo+1, lo), 0)
	f.transform(&r, lo, lo, hi)
	*f.h.at(lo, lo), *f.h.at(lo+1, lo), *f.h.at(lo+1, lo+1) = fromComplex[T](values[0]), 0, fromComplex[T](values[1])
}

// blockStart returns the first row of the diagonal block of a Schur form that holds row k.
func (f *schur[T]) blockStart(k int) int {
	if k > 0 && *f.h.at(k, k-1) != 0 {
		return k - 1
	}
	return k
}

// eigenvalues stores those of the first rows of a Schur form.
func (f *schur[T]) eigenvalues(values []complex128) {
	for hi := len(values); hi > 0; {
		lo := f.blockStart(hi - 1)
		if values[lo] = toComplex(*f.h.at(lo, lo)); hi-lo == 2 {
			*(*[2]complex128)(values[lo:]) = f.pairAt(lo)
		}
		hi = lo
	}
}
