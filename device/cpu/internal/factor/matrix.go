package factor

import (
	"unsafe"

	"github.com/tfx/tfx/internal/base/scratch"
)

type (
	float  interface{ float32 | float64 }
	scalar interface {
		float | complex64 | complex128
	}
)

func sizeOf[T any]() int {
	var x T
	return int(unsafe.Sizeof(x))
}

// Go has no real and imag for type parameters. These compile to as little.

func isComplex[T scalar, R float]() bool {
	return unsafe.Sizeof(T(0)) != unsafe.Sizeof(R(0))
}

func realPart[T scalar, R float](x T) float64 { return float64(*(*R)(unsafe.Pointer(&x))) }

func fromReal[T scalar, R float](x float64) (z T) {
	*(*R)(unsafe.Pointer(&z)) = R(x)
	return z
}

func asComplex[T scalar, R float](x T) complex128 {
	if isComplex[T, R]() {
		p := (*[2]R)(unsafe.Pointer(&x))
		return complex(float64(p[0]), float64(p[1]))
	}
	return complex(realPart[T, R](x), 0)
}

// narrowed drops the imaginary part if T is real.
func narrowed[T scalar, R float](z complex128) T {
	p := [2]R{R(real(z)), R(imag(z))}
	return *(*T)(unsafe.Pointer(&p))
}

func storeConjugate[T scalar, R float](to, from *T) {
	if unsafe.Sizeof(*to) == unsafe.Sizeof(R(0)) {
		*to = *from
		return
	}
	x, y := (*[2]R)(unsafe.Pointer(from)), (*[2]R)(unsafe.Pointer(to))
	y[0], y[1] = x[0], -x[1]
}

// parts returns the real numbers that x is made of.
func parts[T scalar, R float](x []T) []R {
	return unsafe.Slice((*R)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*int(unsafe.Sizeof(T(0))/unsafe.Sizeof(R(0))))
}

// matrix is a column-major view.
type matrix[T scalar] struct {
	data               []T
	rows, cols, stride int
}

func compact[T scalar](p unsafe.Pointer, rows, cols int) matrix[T] {
	return matrix[T]{unsafe.Slice((*T)(p), rows*cols), rows, cols, rows}
}

func column[T scalar](x []T) matrix[T] { return matrix[T]{x, len(x), 1, len(x)} }

// newCompact returns zeros with no padding, so that its data are its elements.
func newCompact[T scalar](w *work, rows, cols int) matrix[T] {
	return matrix[T]{zeros[T](w, rows*cols), rows, cols, rows}
}

// lineStart and lineEnd round a position down and up to a cache line. Vectors are
// padded with zeros to those bounds, so that the kernels load whole, aligned lines.
func lineStart[T scalar](i int) int { return i &^ (scratch.Align/int(unsafe.Sizeof(T(0))) - 1) }

func lineEnd[T scalar](i int) int {
	return lineStart[T](i + scratch.Align/int(unsafe.Sizeof(T(0))) - 1)
}

// newMatrix returns zeros, with room for lineEnd(rows) rows.
func newMatrix[T scalar](w *work, rows, cols int) matrix[T] {
	a := uninitMatrix[T](w, rows, cols)
	clear(a.data)
	return a
}

func uninitMatrix[T scalar](w *work, rows, cols int) matrix[T] {
	stride := lineEnd[T](rows)
	if stride*sizeOf[T]()%(8*scratch.Align) == 0 {
		// The elements of a row would compete for a few sets of the cache.
		stride = lineEnd[T](stride + 1)
	}
	return matrix[T]{uninit[T](w, stride*cols), rows, cols, stride}
}

func (a matrix[T]) at(i, j int) *T { return &a.data[i+j*a.stride] }

func (a matrix[T]) col(j int) []T { return a.data[j*a.stride:][:a.rows] }

// slice returns rows i0 to i1 of columns j0 to j1.
func (a matrix[T]) slice(i0, i1, j0, j1 int) matrix[T] {
	return matrix[T]{a.data[min(i0+j0*a.stride, len(a.data)):], i1 - i0, j1 - j0, a.stride}
}

// lines returns columns j0 to j1 of a padded matrix, from the line that holds row i to
// the end of the padding.
func (a matrix[T]) lines(i, j0, j1 int) matrix[T] {
	return a.slice(lineStart[T](i), lineEnd[T](a.rows), j0, j1)
}

// tail is lines for column j alone.
func (a matrix[T]) tail(i, j int) []T {
	return a.data[j*a.stride:][lineStart[T](i):lineEnd[T](a.rows)]
}

func (a matrix[T]) copyFrom(b matrix[T]) {
	for j := range b.cols {
		copy(a.col(j), b.col(j))
	}
}

// adjoint sets a to bᴴ.
func (s *solver[T, R]) adjoint(a, b matrix[T]) {
	const tile = 8
	for j0 := 0; j0 < b.cols; j0 += tile {
		width := min(tile, b.cols-j0)
		for i := range b.rows {
			from, to := b.data[i+j0*b.stride:], a.data[j0+i*a.stride:][:width]
			for j := range to {
				storeConjugate[T, R](&to[j], &from[j*b.stride])
			}
		}
	}
}

// conjugateRow returns the conjugates of the first n elements of row i of a, in x.
func conjugateRow[T scalar, R float](x []T, a matrix[T], i, n int) []T {
	x = x[:n]
	for j := range x {
		storeConjugate[T, R](&x[j], &a.data[i+j*a.stride])
	}
	return x
}

// widen sets the first rows of each column j of a, which must be zero, to column order[j] of b.
func widen[T scalar, R float](a matrix[T], b matrix[float64], order []int) {
	step := sizeOf[T]() / sizeOf[R]()
	for j, from := range order {
		to := parts[T, R](a.col(j))
		for i, x := range b.col(from) {
			to[i*step] = R(x)
		}
	}
}
