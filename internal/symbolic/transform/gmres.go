package transform

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/internal/base/givens"
	"github.com/tfx/tfx/internal/base/hostmem"
)

// The derivative of a complex function is linear only over the reals, so its equation is
// solved in real vectors. That is also why linalg's methods, which lie above, do not serve.

// The basis has as many vectors as fit in basisBytes, within these bounds.
const (
	basisBytes            = 32 << 20
	leastBasis, mostBasis = 30, 200
	// keptCorrections of earlier cycles join each new basis, as in Baker, Jessup and
	// Manteuffel's LGMRES, lest restarts take the same steps again and again.
	keptCorrections = 2
)

// gmres solves A·x = b by restarted GMRES.
type gmres struct {
	apply    func(dst, x []float64) error
	products int // that may still be taken
	basis    [][]float64
}

// solve returns the best x that it finds, and its residual. It stops when the norm of that is
// under target, when it no longer falls, or when the products run out.
func (g *gmres) solve(b []float64, target float64) (x, residual []float64, err error) {
	x, residual = make([]float64, len(b)), slices.Clone(b)
	var corrections [][]float64
	for size := norm(b); size > target && g.products > 1; {
		step, expected, err := g.cycle(residual, size, target, corrections)
		if err != nil {
			return nil, nil, err
		}
		next := floats.AddTo(make([]float64, len(b)), x, step)
		left, err := g.residual(b, next)
		if err != nil {
			return nil, nil, err
		}
		before := size
		if size = norm(left); size < before {
			x, residual = next, left
		}
		// If the cycle expected far more than it got, rounding errors have taken over.
		if !(size < 0.999*before) || size > before/2 && expected < size/4 {
			break
		}
		floats.Scale(1/norm(step), step)
		corrections = append([][]float64{step}, corrections[:min(len(corrections), keptCorrections-1)]...)
	}
	return x, residual, nil
}

func (g *gmres) residual(b, x []float64) ([]float64, error) {
	g.products--
	left := make([]float64, len(b))
	err := g.apply(left, x)
	return floats.SubTo(left, b, left), err
}

// vector returns one of the basis, which it makes on first use.
func (g *gmres) vector(i, n int) ([]float64, error) {
	if i == len(g.basis) {
		if err := hostmem.Check(8 * float64(n)); err != nil {
			return nil, err
		}
		g.basis = append(g.basis, make([]float64, n))
	}
	return g.basis[i], nil
}

// cycle returns the step that most reduces a residual of the given norm, within its Krylov
// space and the span of some extra vectors, and the norm that is to be expected after it.
func (g *gmres) cycle(residual []float64, size, target float64, extra [][]float64) (step []float64, expected float64, err error) {
	n := len(residual)
	krylov := min(max(basisBytes/(8*n), leastBasis), mostBasis)
	v, err := g.vector(0, n)
	if err != nil {
		return nil, 0, err
	}
	floats.ScaleTo(v, 1/size, residual)
	var directions [][]float64
	fit := givens.New(complex(size, 0))
	for j := 0; j < min(krylov+len(extra), n) && g.products > 1 && fit.Residual() > target; j++ {
		direction := g.basis[j]
		if j >= krylov {
			direction = extra[j-krylov]
		}
		if v, err = g.vector(j+1, n); err == nil {
			g.products--
			err = g.apply(v, direction)
		}
		if err != nil {
			return nil, 0, err
		}
		whole, column := norm(v), make([]complex128, j+2)
		for i, u := range g.basis[:j+1] {
			overlap := floats.Dot(u, v)
			floats.AddScaled(v, -overlap, u)
			column[i] = complex(overlap, 0)
		}
		rest := norm(v)
		if column[j+1] = complex(rest, 0); !fit.Add(column, 0x1p-50*whole) { // A is singular on this space, or not finite.
			break
		}
		if directions = append(directions, direction); rest == 0 {
			break
		}
		floats.Scale(1/rest, v)
	}
	step = make([]float64, n)
	for j, y := range fit.Solution() {
		floats.AddScaled(step, real(y), directions[j])
	}
	return step, fit.Residual(), nil
}

// norm is the Euclidean norm. It rescales, which is slow, only where squares are out of range.
func norm(x []float64) float64 {
	if square := floats.Dot(x, x); square > 1e-200 && square < 1e200 {
		return math.Sqrt(square)
	}
	return floats.Norm(x, 2)
}
