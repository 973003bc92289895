package cpu

import (
	"unsafe"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// mayLoseNaN reports whether one operand has a zero and the other an Inf or NaN. Their
// product is NaN, but a BLAS may skip it. The larger is read only if the smaller has either.
func (l *lowered) mayLoseNaN(a, b unsafe.Pointer) bool {
	small := func() (bool, bool) { return l.specials(a, &l.A, l.M, l.K) }
	large := func() (bool, bool) { return l.specials(b, &l.B, l.K, l.N) }
	if l.M > l.N {
		small, large = large, small
	}
	zero, nonFinite := small()
	if !zero && !nonFinite {
		return false
	}
	otherZero, otherNonFinite := large()
	return zero && otherNonFinite || nonFinite && otherZero
}

// specials reports what a batch of matrices has among its real and imaginary parts.
func (l *lowered) specials(p unsafe.Pointer, m *dotgeneral.Matrix, rows, cols int) (zero, nonFinite bool) {
	if m.Trans {
		rows, cols = cols, rows
	}
	scan, size := specials[float64], l.dtype.Size()
	if l.dtype.Real() == tensor.Float32 {
		scan = specials[float32]
	}
	for h := range l.Batch {
		for col := range cols {
			z, n := scan(unsafe.Add(p, (h*m.Stride+col*m.LD)*size), rows*size)
			zero, nonFinite = zero || z, nonFinite || n
		}
	}
	return zero, nonFinite
}

func specials[T float32 | float64](p unsafe.Pointer, bytes int) (zero, nonFinite bool) {
	for _, x := range unsafe.Slice((*T)(p), bytes/int(unsafe.Sizeof(T(0)))) {
		if x == 0 {
			zero = true
		} else if x*0 != 0 {
			nonFinite = true
		}
	}
	return zero, nonFinite
}
