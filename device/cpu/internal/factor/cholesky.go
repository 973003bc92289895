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
	if norm := s.finiteNorm(a.data); norm < 1 {
		root = unitScale[R](math.Sqrt(norm)) / 2
		root = min(root, math.Sqrt(unitScale[R](math.SmallestNonzeroFloat64)))
	}
	b, half := uninitMatrix[T](s.work, n, n), root*root/2
	for j0 := 0; j0 < n; j0 += panelWidth {
		j1 := min(j0+panelWidth, n)
		clear(b.data[j0*b.stride : j1*b.stride])
		s.adjoint(b.slice(j0, n, j0, j1), a.slice(j0, j1, j0, n))
		for j := j0; j < j1; j++ {
			x := b.col(j)[j0:]
			s.scale(x, x, half)
			s.addScaled(x, fromReal[T, R](half), a.col(j)[j0:])
		}
	}
	s.choleskyColumns(b, 0, n, uninit[T](s.work, panelWidth))
	for j := range n {
		clear(l.col(j)[:j])
		s.scale(l.col(j)[j:], b.col(j)[j:], 1/root)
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
		x, first := a.tail(j, j), j-lineStart[T](j)
		for i := range j - j0 {
			weights[i] = -*a.at(j, j0+i)
			storeConjugate[T, R](&weights[i], &weights[i])
		}
		s.combine(x, a.lines(j, j0, j), weights)
		pivot := realPart[T, R](x[first])
		if !(pivot > 0) {
			fail(fmt.Errorf("%w in its first %d rows and columns", device.ErrNotPositive, j+1))
		}
		root := math.Sqrt(pivot)
		s.scale(x, x, 1/root)
		x[first] = fromReal[T, R](root)
	}
}
