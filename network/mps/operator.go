package mps

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Operator is a square matrix on one site, by rows. On sites from [Chain], those that change the
// parity of the number of fermions anticommute. All others on different sites commute.
type Operator [][]complex128

// SiteOperator is an operator on a given site.
type SiteOperator struct {
	site int
	op   Operator
	// One from a Site has its name, and the parities of that site's states.
	name, parity string
	err          error
}

// On returns a copy of op on the given site.
func (op Operator) On(site int) SiteOperator { return SiteOperator{site: site, op: op.Scale(1)} }

func (f SiteOperator) adjoint() SiteOperator {
	if f.op = f.op.Adjoint(); f.name != "" {
		f.name += "†"
	}
	return f
}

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

// Scale returns factor * op.
func (op Operator) Scale(factor complex128) Operator {
	return lists.Map(op, func(row []complex128) []complex128 {
		return lists.Map(row, func(x complex128) complex128 { return factor * x })
	})
}

// fits reports whether both are square, and of one size.
func (op Operator) fits(other Operator) bool {
	return len(other) == len(op) && !slices.ContainsFunc(slices.Concat(op, other), func(row []complex128) bool { return len(row) != len(op) })
}

// Add returns op + other. If their shapes differ it returns nil, which whatever takes operators refuses.
func (op Operator) Add(other Operator) Operator {
	if !op.fits(other) {
		return nil
	}
	sum := op.Scale(1)
	for i, row := range other {
		for j, x := range row {
			sum[i][j] += x
		}
	}
	return sum
}

// Mul is like [Operator.Add] for the matrix product.
func (op Operator) Mul(other Operator) Operator {
	if !op.fits(other) {
		return nil
	}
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

// Adjoint returns the conjugate transpose, or nil if op is not square.
func (op Operator) Adjoint() Operator {
	if !op.fits(op) {
		return nil
	}
	adjoint := zero(len(op))
	for i, row := range op {
		for j, x := range row {
			adjoint[j][i] = cmplx.Conj(x)
		}
	}
	return adjoint
}

// pivot returns the first of the largest elements, give or take rounding.
func (op Operator) pivot() (pivot complex128) {
	for _, row := range op {
		for _, x := range row {
			if x != 0 && cmplx.Abs(x) > (1+1e-9)*cmplx.Abs(pivot) {
				pivot = x
			}
		}
	}
	return pivot
}

func (op Operator) any(f func(complex128) bool) bool {
	return slices.ContainsFunc(op, func(row []complex128) bool { return slices.ContainsFunc(row, f) })
}

func isComplex(x complex128) bool { return imag(x) != 0 }

func isBad(x complex128) bool { return cmplx.IsNaN(x) || cmplx.IsInf(x) }

// tensor returns the dense matrix, as float64 if it is real.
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
		return fmt.Errorf("%w: it is empty; check its name and the sizes of its parts, which for Spin are from 1 to %d", tensor.ErrShape, maxSpinDim)
	case len(op) != dim || ragged >= 0:
		return fmt.Errorf("%w: it must be %d×%[2]d, but has %d rows and one of length %d", tensor.ErrShape, dim, len(op), len(op[max(ragged, 0)]))
	case op.any(isBad):
		return linalg.ErrNotFinite
	}
	return nil
}
