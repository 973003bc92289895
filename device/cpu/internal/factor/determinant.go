package factor

import (
	"math"
	"math/cmplx"
)

// determinant is a product that neither overflows nor underflows.
type determinant struct {
	mantissa complex128
	exponent int
}

func (d *determinant) multiply(z complex128) {
	const low, high = 0x1p-200, 0x1p200
	if size := abs1(z); size < low || size > high {
		e := exponent(size)
		shift[complex128, float64](&z, -e)
		d.exponent += e
	}
	d.mantissa *= z
	if size := abs1(d.mantissa); size < low || size > high {
		e := exponent(size)
		shift[complex128, float64](&d.mantissa, -e)
		d.exponent += e
	}
}

// logDet returns the sign or phase of the determinant of A, and the logarithm of its modulus.
func (s *solver[T, R]) logDet(a matrix[T]) (sign T, logarithm R) {
	const moderate = 30
	d, even := determinant{mantissa: 1}, a.rows == 0
	if norm := s.finiteNorm(a.data); !even && max(exponent(norm), -exponent(norm)) < moderate {
		d, even = s.pivotProduct(a, norm)
	}
	// The scales of the rows decide the pivots, so uneven ones may have been the wrong ones.
	if !even {
		n := a.rows
		by, scaled := s.fitted(a), newCompact[T](s.work, n, n)
		if !fitMatching[T, R](s.work, by, a) {
			return 0, R(math.Inf(-1))
		}
		rescale[T, R](scaled, a, by)
		d, _ = s.pivotProduct(scaled, s.norm(scaled.data))
		for i := range n {
			d.exponent -= by.rows[i] + by.cols[i]
		}
	}
	size := cmplx.Abs(d.mantissa)
	if size > 0 {
		sign = narrowed[T, R](complex(real(d.mantissa)/size, imag(d.mantissa)/size))
	}
	return sign, R(math.Log(size) + math.Ln2*float64(d.exponent))
}

// pivotProduct returns the determinant of A, which has the given norm, and whether no pivot is small beside that.
func (s *solver[T, R]) pivotProduct(a matrix[T], norm float64) (d determinant, even bool) {
	n, f := a.rows, s.eliminate(a, 0)
	d.mantissa = 1
	if f.stable(norm) {
		if f.deficient {
			return determinant{}, false
		}
		for k, p := range f.pivots {
			if p != k {
				d.mantissa = -d.mantissa
			}
		}
	} else {
		b := newMatrix[T](s.work, n, n)
		b.copyFrom(a)
		for _, tau := range s.triangularize(f.lu, b).tau {
			if z := asComplex[T, R](tau); z != 0 {
				d.multiply(-z / cmplx.Conj(z))
			}
		}
	}
	least := norm
	for k := range n {
		d.multiply(asComplex[T, R](*f.lu.at(k, k)))
		least = min(least, magnitude[T, R](f.lu.at(k, k)))
	}
	return d, least*float64(n)*(1<<evenSpread) > norm
}
