package transform

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// equation is a linear system whose unknown is several tensors, which may be in any units. A norm
// of the whole would neglect the small ones.
type equation struct {
	layout    opkit.Layout
	tolerance float64
	rough     bool // whether the norm of the whole will do
	// units has the likely size of each tensor, and spread is the least of them over the greatest.
	// They are only a hint, since a tensor may be small because it is nearly zero.
	units  []float64
	spread float64
}

// takeUnits takes them from the point at which the derivative is taken.
func (e *equation) takeUnits(point []*tensor.Tensor, transposed bool) error {
	x := make([]float64, e.layout.Len())
	if err := e.layout.Flatten(x, point); err != nil {
		return err
	}
	e.units = lists.Map(e.layout.Parts(x), norm)
	largest := slices.Max(e.units)
	e.spread = 1
	for i, size := range e.units {
		if e.units[i] = 1; size > 0 {
			e.units[i] = max(size/largest, 1e-150)
		}
		if e.spread = min(e.spread, e.units[i]); transposed {
			e.units[i] = 1 / e.units[i]
		}
	}
	return nil
}

// solve returns the best solution that it finds, and its relative residual.
func (e equation) solve(g *gmres, b []float64) (v []float64, off float64, err error) {
	if v, off, err = e.solveEach(g, b); err != nil || off <= e.tolerance || e.spread > 1e-3 {
		return v, off, err
	}
	scales := e.repeat(e.units)
	scaled := g.scaled(scales)
	other, otherOff, err := e.solveEach(scaled, floats.DivTo(make([]float64, len(b)), b, scales))
	if g.products = scaled.products; err != nil || !(otherOff < off) {
		return v, off, err
	}
	return floats.MulTo(other, other, scales), otherOff, nil
}

// solveEach solves for the whole, and then for corrections in each tensor's own scale.
func (e equation) solveEach(g *gmres, b []float64) (v []float64, off float64, err error) {
	// A correction may show that a further tensor is not zero.
	const mostCorrections = 3
	size := norm(b)
	v, residual, err := g.solve(b, e.tolerance*size)
	if err != nil || size == 0 {
		return v, 0, err
	}
	for range mostCorrections {
		scales := e.neglected(b, v, residual)
		if e.rough || scales == nil {
			break
		}
		scaled := g.scaled(scales)
		better, _, err := scaled.solve(floats.DivTo(make([]float64, len(b)), residual, scales), e.tolerance)
		if err != nil {
			return nil, 0, err
		}
		floats.Mul(better, scales)
		floats.Add(better, v)
		g.products = scaled.products
		left, err := g.residual(b, better)
		if err != nil {
			return nil, 0, err
		} else if !(norm(left) <= max(norm(residual), bearable(e.tolerance, e.layout.Epsilon())*size)) {
			break
		}
		v, residual = better, left
	}
	return v, norm(residual) / size, nil
}

// neglected returns the scale of each element if some tensor is far from its own tolerance, or else nil.
func (e equation) neglected(b, v, residual []float64) []float64 {
	noise := 1024 * e.layout.Epsilon() * e.spread * max(norm(b), norm(v))
	scales, found := lists.Map(e.layout.Parts(residual), norm), false
	for i, off := range scales {
		scale := max(norm(e.layout.Parts(b)[i]), norm(e.layout.Parts(v)[i]), off)
		scales[i], found = max(scale, noise, math.SmallestNonzeroFloat64), found || scale > noise && off > 1e3*e.tolerance*scale
	}
	if !found {
		return nil
	}
	return e.repeat(scales)
}

// repeat returns the vector in which each tensor is filled with its own number.
func (e equation) repeat(numbers []float64) []float64 {
	vector := make([]float64, e.layout.Len())
	for i, part := range e.layout.Parts(vector) {
		floats.AddConst(numbers[i], part)
	}
	return vector
}

// scaled returns the same system, with each unknown measured in its scale.
func (g *gmres) scaled(scales []float64) *gmres {
	return &gmres{products: g.products, basis: g.basis, apply: func(dst, x []float64) error {
		err := g.apply(dst, floats.MulTo(make([]float64, len(x)), x, scales))
		floats.Div(dst, scales)
		return err
	}}
}
