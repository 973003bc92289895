package mps

import (
	"cmp"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Operator is a square matrix on one site, by rows. Operators on different sites commute, so
// fermions need their Jordan-Wigner strings written out.
type Operator [][]complex128

// SiteOperator is an operator on a given site.
type SiteOperator struct {
	site int
	op   Operator
}

// On returns a copy of op on the given site.
func (op Operator) On(site int) SiteOperator { return SiteOperator{site, op.scaled(1)} }

// SpinOperators are the components of a spin, and its ladder operators. State 0 has the
// highest Z.
type SpinOperators struct {
	X, Y, Z, Plus, Minus Operator

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Spin returns the operators on a site of the given size: 2 for spin 1/2, 3 for spin 1.
// Unless that is from 1 to 1024 they are nil, which whatever takes operators refuses.
func Spin(dim int) SpinOperators {
	if dim < 1 || dim > maxSpinDim {
		return SpinOperators{}
	}
	ops, s := SpinOperators{X: zero(dim), Y: zero(dim), Z: zero(dim), Plus: zero(dim), Minus: zero(dim)}, float64(dim-1)/2
	for k := range dim {
		m := s - float64(k)
		if ops.Z[k][k] = complex(m, 0); k > 0 {
			x := complex(math.Sqrt(s*(s+1)-m*(m+1)), 0)
			ops.Plus[k-1][k], ops.X[k-1][k], ops.Y[k-1][k] = x, x/2, -1i*x/2
			ops.Minus[k][k-1], ops.X[k][k-1], ops.Y[k][k-1] = x, x/2, 1i*x/2
		}
	}
	return ops
}

func zero(dim int) Operator {
	op := make(Operator, dim)
	for i := range op {
		op[i] = make([]complex128, dim)
	}
	return op
}

func identity(dim int) Operator {
	op := zero(dim)
	for i := range op {
		op[i][i] = 1
	}
	return op
}

func (op Operator) scaled(factor complex128) Operator {
	scaled := make(Operator, len(op))
	for i, row := range op {
		scaled[i] = make([]complex128, len(row))
		for j, x := range row {
			scaled[i][j] = factor * x
		}
	}
	return scaled
}

func (op Operator) times(other Operator) Operator {
	product := zero(len(op))
	for i, row := range op {
		for k, x := range row {
			if x == 0 {
				continue
			}
			for j, y := range other[k] {
				product[i][j] += x * y
			}
		}
	}
	return product
}

func (op Operator) any(f func(complex128) bool) bool {
	return slices.ContainsFunc(op, func(row []complex128) bool { return slices.ContainsFunc(row, f) })
}

func isComplex(x complex128) bool { return imag(x) != 0 }

func isBad(x complex128) bool { return cmplx.IsNaN(x) || cmplx.IsInf(x) }

// tensor returns the matrix, as float64 if it is real.
func (op Operator) tensor(row, column network.Index) *network.Tensor {
	t := network.FromRowMajor(slices.Concat(op...), row, column)
	if op.any(isComplex) {
		return t
	}
	return t.Map((*graph.Value).Real)
}

func (op Operator) check(dim int) error {
	ragged := slices.IndexFunc(op, func(row []complex128) bool { return len(row) != dim })
	switch {
	case len(op) == 0:
		return fmt.Errorf("%w: it is empty; Spin makes sizes from 1 to %d", tensor.ErrShape, maxSpinDim)
	case len(op) != dim || ragged >= 0:
		return fmt.Errorf("%w: it must be %d×%[2]d, but has %d rows and one of length %d", tensor.ErrShape, dim, len(op), len(op[max(ragged, 0)]))
	case op.any(isBad):
		return linalg.ErrNotFinite
	}
	return nil
}

// combine checks a product, and returns it with one factor on each of its sites, in order.
func combine(sites []network.Index, factors []SiteOperator) (product []SiteOperator, err error) {
	for _, f := range slices.SortedStableFunc(slices.Values(factors), func(f, g SiteOperator) int { return cmp.Compare(f.site, g.site) }) {
		if f.site < 0 || f.site >= len(sites) {
			return nil, fmt.Errorf("mps: %w: an operator is on site %d, but the sites are 0 to %d", tensor.ErrIndex, f.site, len(sites)-1)
		}
		if err := f.op.check(sites[f.site].Dim()); err != nil {
			return nil, fmt.Errorf("mps: an operator on site %d: %w", f.site, err)
		}
		if n := len(product); n > 0 && product[n-1].site == f.site {
			product[n-1].op = product[n-1].op.times(f.op)
		} else {
			product = append(product, f)
		}
	}
	return product, nil
}
