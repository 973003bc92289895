package factor

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/ints"
)

// cholesky sets L to the factor of (A + Aᴴ)/2. Its accuracy does not depend on the scales of the rows.
func (s *solver[T, R]) cholesky(l, a matrix[T]) {
	n, root := a.rows, 1.0
	// A large matrix is left as it is, since nothing overflows, and its small elements stay in range.
	if norm := s.finiteNorm(a.data); norm < 0x1p-8 {
		root = unitScale[R](math.Sqrt(norm)) / 2
		root = min(root, math.Sqrt(unitScale[R](math.SmallestNonzeroFloat64)))
	}
	b := uninitMatrix[T](s.work, n, n)
	s.eachIfWorth(ints.CeilDiv(n, panelWidth), 8*n*n*sizeOf[T](), func(_, i int) {
		lowerHermitian[T](b, a, i*panelWidth, min((i+1)*panelWidth, n), R(root*root/2))
	})
	s.choleskyColumns(b, 0, n, uninit[T](s.work, panelWidth))
	for j := range n {
		x := l.data[j*n:][:n]
		clear(x[:j])
		copy(x[j:], b.data[j*b.stride+j:])
	}
	if root != 1 {
		s.scale(l.data, l.data, 1/root)
	}
}

// lowerHermitian sets columns j0 to j1 of the padded B to those of A + Aᴴ times a factor, from row j0 on.
func lowerHermitian[T scalar, R float](b, a matrix[T], j0, j1 int, factor R) {
	const tile = 64
	n, width := a.rows, sizeOf[T]()/sizeOf[R]()
	from, to := parts[T, R](a.data), parts[T, R](b.data)
	for j := j0; j < j1; j++ {
		clear(b.data[j*b.stride:][n:b.stride])
	}
	for i0 := j0; i0 < n; i0 += tile {
		for j := j0; j < j1; j++ {
			x := from[(i0+j*n)*width : (min(i0+tile, n)+j*n)*width]
			y, mirror := to[(i0+j*b.stride)*width:][:len(x)], (j+i0*n)*width
			for i := 0; i < len(x); i, mirror = i+width, mirror+n*width {
				if y[i] = factor*x[i] + factor*from[mirror]; isComplex[T, R]() {
					y[i+1] = factor*x[i+1] - factor*from[mirror+1]
				}
			}
		}
	}
}

// choleskyColumns finishes columns j0 to j1, which lack only their updates by each other. It leaves
// arbitrary numbers above the diagonal.
func (s *solver[T, R]) choleskyColumns(a matrix[T], j0, j1 int, weights []T) {
	const strip = 6 * panelWidth
	n := a.rows
	if j1-j0 > panelWidth {
		middle := j0 + ints.CeilDiv(j1-j0, 2*panelWidth)*panelWidth
		s.choleskyColumns(a, j0, middle, weights)
		update := func(seat, i int) {
			i0, i1 := max(middle, n-(i+1)*strip), n-i*strip
			end := min(i1, j1)
			s.multiplyAt(seat, a.slice(i0, i1, middle, end), a.slice(i0, i1, j0, middle), a.slice(middle, end, j0, middle), subtract|adjointB)
		}
		s.eachIfWorth(ints.CeilDiv(n-middle, strip), (n-middle)*(j1-middle)*(middle-j0)*sizeOf[T](), update)
		s.choleskyColumns(a, middle, j1, weights)
		return
	}
	for j := j0; j < j1; j++ {
		rest, first := a.lines(j, j0, j), j-lineStart[T](j)
		x := a.data[j*a.stride+j-first:][:rest.rows]
		for i := range j - j0 {
			w := -a.data[j+(j0+i)*a.stride]
			storeConjugate[T, R](&weights[i], &w)
		}
		s.combine(x, rest, weights)
		pivot := realPart[T, R](x[first])
		if !(pivot > 0) {
			fail(fmt.Errorf("%w in its first %d rows and columns", device.ErrNotPositive, j+1))
		}
		root := math.Sqrt(pivot)
		s.scale(x, x, 1/root)
		x[first] = fromReal[T, R](root)
	}
}
