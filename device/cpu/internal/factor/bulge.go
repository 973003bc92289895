package factor

import (
	"math"
	"unsafe"
)

// double is the element types of the general eigenproblem, which widens the others.
type double interface{ float64 | complex128 }

func toComplex[T double](x T) complex128 {
	if unsafe.Sizeof(x) == 8 {
		return complex(*(*float64)(unsafe.Pointer(&x)), 0)
	}
	return *(*complex128)(unsafe.Pointer(&x))
}

// fromComplex drops the imaginary part if T is real.
func fromComplex[T double](z complex128) T { return *(*T)(unsafe.Pointer(&z)) }

func conj[T double](x T) T {
	if unsafe.Sizeof(x) == 8 {
		return x
	}
	z := *(*complex128)(unsafe.Pointer(&x))
	z = complex(real(z), -imag(z))
	return *(*T)(unsafe.Pointer(&z))
}

// abs1 returns the sum of the moduli of the parts, which is within √2 of the modulus.
func abs1[T double](x T) float64 {
	if unsafe.Sizeof(x) == 8 {
		return math.Abs(*(*float64)(unsafe.Pointer(&x)))
	}
	z := *(*complex128)(unsafe.Pointer(&x))
	return math.Abs(real(z)) + math.Abs(imag(z))
}

func squared[T double](x T) float64 {
	if unsafe.Sizeof(x) == 8 {
		r := *(*float64)(unsafe.Pointer(&x))
		return r * r
	}
	z := *(*complex128)(unsafe.Pointer(&x))
	return real(z)*real(z) + imag(z)*imag(z)
}

// inverse returns 1/x, for an x whose square is in range. Go's complex division is slow.
func inverse[T double](x T) T {
	if unsafe.Sizeof(x) == 8 {
		return 1 / x
	}
	z := *(*complex128)(unsafe.Pointer(&x))
	r := 1 / (real(z)*real(z) + imag(z)*imag(z))
	z = complex(real(z)*r, -imag(z)*r)
	return *(*T)(unsafe.Pointer(&z))
}

// negligible is the size under which an element of a matrix with a norm near 1 counts as
// zero. Its square is in range.
const negligible = 0x1p-460

// reflection is I − τvvᴴ, where v is (1, v1, v2), or (1, v1) if it has two rows.
type reflection[T double] struct {
	tau, v1, v2 T
	rows        int
}

// aim makes r the reflection whose adjoint takes (x0, x1, x2) to (β, 0, 0), and returns β.
// With two rows, x2 must be 0.
func (r *reflection[T]) aim(rows int, x0, x1, x2 T) T {
	sum := squared(x0) + squared(x1) + squared(x2)
	if x1 == 0 && x2 == 0 || sum < leastSquare[float64]() {
		*r = reflection[T]{rows: rows}
		return x0
	}
	norm := -math.Copysign(math.Sqrt(sum), real(toComplex(x0)))
	beta := fromComplex[T](complex(norm, 0))
	factor := inverse(x0 - beta)
	*r = reflection[T]{(beta - x0) * fromComplex[T](complex(1/norm, 0)), x1 * factor, x2 * factor, rows}
	return beta
}

// aimAlong is aim for a vector of any size, of which only the direction matters.
func (r *reflection[T]) aimAlong(rows int, x0, x1, x2 T) {
	unit := fromComplex[T](complex(unitScale[float64](abs1(x0)+abs1(x1)+abs1(x2)), 0))
	r.aim(rows, x0*unit, x1*unit, x2*unit)
}

// left multiplies the rows from k on, in columns j0 to j1 of a, by the adjoint.
func (r *reflection[T]) left(a matrix[T], k, j0, j1 int) {
	if r.tau == 0 || j0 >= j1 {
		return
	}
	t0, c1, c2 := conj(r.tau), conj(r.v1), conj(r.v2)
	t1, t2 := t0*r.v1, t0*r.v2
	rows := a.data[k+j0*a.stride : k+(j1-1)*a.stride+r.rows]
	first, step := pointer(rows), a.stride*int(unsafe.Sizeof(t0))
	end := (j1 - j0) * step
	if r.rows == 2 {
		for at := 0; at < end; at += step {
			x := (*[2]T)(unsafe.Add(first, at))
			sum := x[0] + c1*x[1]
			x[0], x[1] = x[0]-sum*t0, x[1]-sum*t1
		}
		return
	}
	for at := 0; at < end; at += step {
		x := (*[3]T)(unsafe.Add(first, at))
		sum := x[0] + c1*x[1] + c2*x[2]
		x[0], x[1], x[2] = x[0]-sum*t0, x[1]-sum*t1, x[2]-sum*t2
	}
}

// right multiplies the columns from k on, in rows i0 to i1 of a, by the reflection.
func (r *reflection[T]) right(a matrix[T], k, i0, i1 int) {
	if r.tau == 0 || i0 >= i1 {
		return
	}
	t0, v1, v2 := r.tau, r.v1, r.v2
	t1, t2 := t0*conj(v1), t0*conj(v2)
	x0 := a.data[k*a.stride:][i0:i1]
	x1 := a.data[(k+1)*a.stride+i0:][:len(x0)]
	if r.rows == 2 {
		for i := range x0 {
			sum := x0[i] + v1*x1[i]
			x0[i], x1[i] = x0[i]-sum*t0, x1[i]-sum*t1
		}
		return
	}
	x2 := a.data[(k+2)*a.stride+i0:][:len(x0)]
	for i := range x0 {
		sum := x0[i] + v1*x1[i] + v2*x2[i]
		x0[i], x1[i], x2[i] = x0[i]-sum*t0, x1[i]-sum*t1, x2[i]-sum*t2
	}
}

// introduce aims r along the first column of (H − s₀)(H − s₁), where H is h from row and
// column k on. If T is real, the shifts must be real or conjugate.
func (r *reflection[T]) introduce(h matrix[T], k int, shifts [2]complex128) {
	corner := toComplex(*h.at(k, k))
	d0, d1 := corner-shifts[0], corner-shifts[1]
	unit := 1 / (abs1(d1) + abs1(*h.at(k+1, k)) + negligible)
	below := *h.at(k+1, k) * fromComplex[T](complex(unit, 0))
	r.aimAlong(3, below**h.at(k, k+1)+fromComplex[T](d0*(d1*complex(unit, 0))),
		below*fromComplex[T](d0+toComplex(*h.at(k+1, k+1))-shifts[1]), below**h.at(k+2, k+1))
}

// chase aims r at the bulge in column k − 1 of h, whose active rows end at hi, and clears that bulge.
func (r *reflection[T]) chase(h matrix[T], k, hi int) {
	x := h.col(k - 1)[k:]
	if k+2 < hi {
		x[0], x[1], x[2] = r.aim(3, x[0], x[1], x[2]), 0, 0
	} else {
		x[0], x[1] = r.aim(2, x[0], x[1], 0), 0
	}
}
