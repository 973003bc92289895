package factor

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

// eig stores the eigenvectors and eigenvalues of A, which are complex and of its precision.
func (s *solver[T, R]) eig(vectors, values unsafe.Pointer, a matrix[T]) {
	s.finiteNorm(a.data)
	n := a.rows
	var v matrix[complex128]
	var w []complex128
	if isSingle[R]() {
		v, w = newCompact[complex128](s.work, n, n), uninit[complex128](s.work, n)
	} else {
		v, w = compact[complex128](vectors, n, n), unsafe.Slice((*complex128)(values), n)
	}
	if isComplex[T, R]() {
		eigenpairs(doubleOf[complex128](s), v, w, widened[complex128](s, a))
	} else {
		eigenpairs(doubleOf[float64](s), v, w, widened[float64](s, a))
	}
	if isSingle[R]() {
		convert[complex64, float32, complex128, float64](compact[complex64](vectors, n, n), v)
		convert[complex64, float32, complex128, float64](compact[complex64](values, n, 1), column(w))
	}
}

// eigenpairs balances A, which nearly always makes the results more accurate. But it can magnify
// the errors of the vectors, and rarely of the values (Watkins, 2006), so these are then checked.
func eigenpairs[T double](s *solver[T, float64], vectors matrix[complex128], values []complex128, a matrix[T]) {
	const harmless = 2
	by := balancing(s.work, a)
	eigenpairsUnder(by, s, vectors, values, a)
	if spread(by.exponents) > harmless && !mendVectors(s.work, vectors, values, a) {
		clear(by.exponents)
		eigenpairsUnder(by, s, vectors, values, a)
	}
}

func eigenpairsUnder[T double](by similarity, s *solver[T, float64], vectors matrix[complex128], values []complex128, a matrix[T]) {
	n := a.rows
	b, factor := transformed(s, a, by)
	norms, found := uninit[float64](s.work, n), uninit[complex128](s.work, n)
	for j := range norms {
		norms[j] = s.norm(b.col(j))
	}
	f := schurOf(s, b)
	f.eigenvalues(found)
	x := f.vectors(found, norms)

	order := eigenvalueOrder(s.work, found)
	complexes, y, scaled := newSolver[complex128, float64](s.work, tensor.Complex128), uninit[complex128](s.work, n), spread(by.exponents) > 0
	for to, j := range order {
		values[to] = complex(real(found[j])/factor, imag(found[j])/factor)
		if f.blockStart(j) < j {
			for i, z := range vectors.col(to - 1) {
				*vectors.at(i, to) = complex(real(z), 0-imag(z))
			}
			continue
		}
		for i, part := range x.col(j) {
			y[i] = toComplex(part)
		}
		if j+1 < n && f.blockStart(j+1) == j {
			for i, part := range x.col(j + 1) {
				y[i] = complex(real(y[i]), real(toComplex(part)))
			}
		}
		by.restore(vectors.col(to), y, scaled)
		normalize(complexes, vectors.col(to))
	}
}

// eigenvalueOrder returns the order of the values. Those whose moduli differ only by rounding, as in a
// periodic chain, go by their real parts. A conjugate pair stays together, even among equal ones.
func eigenvalueOrder(w *work, values []complex128) []int {
	n, moduli := len(values), uninit[float64](w, len(values))
	for j, z := range values {
		moduli[j] = cmplx.Abs(z)
	}
	order := sorted(w, n, func(i, j int) int { return cmp.Compare(moduli[j], moduli[i]) })
	for start, end := 0, 0; start < n; start = end {
		for least := moduli[order[start]] * (1 - 4*float64(n+4)*0x1p-52); end < n && moduli[order[end]] >= least; {
			end++
		}
		slices.SortFunc(order[start:end], func(i, j int) int {
			return cmp.Or(cmp.Compare(real(values[j]), real(values[i])), cmp.Compare(i, j))
		})
	}
	return order
}

// mendVectors replaces each vector whose residual is large beside A, by inverse iteration with
// the Schur form of A as it is. It reports whether all the residuals are then small.
func mendVectors[T double](w *work, vectors matrix[complex128], values []complex128, given matrix[T]) bool {
	// A spoilt vector may have almost nothing of the right one.
	const steps = 8
	n, s := given.rows, newSolver[complex128, float64](w, tensor.Complex128)
	a, residuals := newCompact[complex128](w, n, n), newCompact[complex128](w, n, n)
	for i, x := range given.data {
		a.data[i] = toComplex(x)
	}
	factor := unitScale[float64](s.norm(a.data))
	s.scale(a.data, a.data, factor)
	s.multiply(residuals, a, vectors, 0)
	allowed := 2 * float64(n+4) * 0x1p-52 * s.norm(a.data)
	var f schur[complex128]
	for j, value := range values {
		x, r := vectors.col(j), residuals.col(j)
		value *= complex(factor, 0)
		if !isComplex[T, float64]() && imag(value) < 0 {
			continue // It follows its conjugate.
		}
		for step := 0; ; step++ {
			if s.addScaled(r, -value, x); s.norm(r) <= allowed {
				break
			}
			if step == steps {
				return false
			}
			if s.poll(); f.solver == nil {
				b := newMatrix[complex128](w, n, n)
				b.copyFrom(a)
				f = schurOf(s, b)
			}
			s.dots(r, f.z, x)
			inverseIteration(f, r, value)
			clear(x)
			s.combine(x, f.z, r)
			if normalize(s, x); !isComplex[T, float64]() {
				keepReal(s, vectors, j, value)
			}
			clear(r)
			s.combine(r, a, x)
		}
	}
	return true
}

// keepReal makes vector j of a real matrix real if its value is, or else the next one its conjugate.
func keepReal(s *solver[complex128, float64], vectors matrix[complex128], j int, value complex128) {
	x := vectors.col(j)
	if imag(value) > 0 {
		for i, z := range x {
			*vectors.at(i, j+1) = complex(real(z), 0-imag(z))
		}
		return
	}
	for i, z := range x {
		x[i] = complex(real(z), 0)
	}
	normalize(s, x)
}

// inverseIteration sets x to a multiple of (MᴴM)⁻¹x, where M is the Schur form less the value.
// That is near the vector which M shrinks the most.
func inverseIteration(f schur[complex128], x []complex128, value complex128) {
	over := func(k int, pivot complex128) {
		if abs1(pivot) < 0x1p-60 {
			pivot = 0x1p-60
		}
		if x[k] *= inverse(pivot); abs1(x[k]) > 0x1p100 {
			f.scale(x, x, math.Ldexp(1, -exponent(abs1(x[k]))))
		}
	}
	for k := 0; k < len(x); k++ {
		if k > 0 {
			x[k] -= f.dot(f.h.col(k)[:k], x)
		}
		over(k, cmplx.Conj(*f.h.at(k, k)-value))
	}
	for k := len(x) - 1; k >= 0; k-- {
		if over(k, *f.h.at(k, k)-value); k > 0 {
			f.addScaled(x, -x[k], f.h.col(k)[:k])
		}
	}
}
