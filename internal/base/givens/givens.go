// Package givens solves the small least-squares problem of GMRES.
package givens

import (
	"math"
	"math/cmplx"
	"slices"
)

// Fit minimizes ‖H·y − β·e₁‖ for a Hessenberg matrix H, which rotations keep triangular as it grows.
type Fit struct {
	columns   [][]complex128
	rhs       []complex128
	rotations [][2]complex128
}

// New returns the problem with no columns.
func New(beta complex128) *Fit { return &Fit{rhs: []complex128{beta}} }

// Len returns the number of columns.
func (f *Fit) Len() int { return len(f.columns) }

// Add takes over a column of Len() + 2 elements. It reports false, and adds nothing, unless the
// column's distance from the span of the others is over noise.
func (f *Fit) Add(column []complex128, noise float64) bool {
	rotate := func(g [2]complex128, x []complex128) {
		x[0], x[1] = cmplx.Conj(g[0])*x[0]+cmplx.Conj(g[1])*x[1], g[0]*x[1]-g[1]*x[0]
	}
	for i, g := range f.rotations {
		rotate(g, column[i:])
	}
	j := len(f.columns)
	pivot := complex(math.Hypot(cmplx.Abs(column[j]), cmplx.Abs(column[j+1])), 0)
	if !(real(pivot) > noise) {
		return false
	}
	g := [2]complex128{column[j] / pivot, column[j+1] / pivot}
	column[j] = pivot
	f.columns, f.rotations, f.rhs = append(f.columns, column), append(f.rotations, g), append(f.rhs, 0)
	rotate(g, f.rhs[j:])
	return true
}

// Residual returns the least norm.
func (f *Fit) Residual() float64 { return cmplx.Abs(f.rhs[len(f.columns)]) }

// Solution returns y.
func (f *Fit) Solution() []complex128 {
	y := slices.Clone(f.rhs[:len(f.columns)])
	for j, column := range slices.Backward(f.columns) {
		y[j] /= column[j]
		for i, x := range column[:j] {
			y[i] -= x * y[j]
		}
	}
	return y
}
