package network

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

// blockMatrix is a symmetric tensor that is stored with the rows of a factorization, or has failed.
type blockMatrix struct {
	*Tensor
	op string
}

func (t *Tensor) blockMatrix(op string, rows []Index) blockMatrix {
	return blockMatrix{t.arranged(op, slices.Concat(rows, except(t.indices, rows)), len(rows)), op}
}

// blockOperator is blockMatrix for indices that pair up. If it acts, the matrices are those of
// the product with a tensor on the right.
func (t *Tensor) blockOperator(op string, rows, cols []Index, acts bool) blockMatrix {
	m := blockMatrix{t.arranged(op, slices.Concat(rows, cols), len(rows)), op}
	if m.Err() != nil {
		return m
	}
	if err := m.checkOperator(rows, cols); err != nil {
		m.Tensor = fail(op, err, m.value)
	} else if acts {
		m.Tensor = m.twistColumnKets()
	}
	return m
}

func (m blockMatrix) checkOperator(rows, cols []Index) error {
	if len(rows) != len(cols) {
		return fmt.Errorf("%w: the indices %v do not pair up with %v", tensor.ErrShape, rows, cols)
	}
	for k, row := range rows {
		if row.space != cols[k].space {
			return errSectors(row, cols[k])
		}
		if a, b := m.Leg(row), m.Leg(cols[k]); a.In == b.In {
			return fmt.Errorf("%w: the partners %v and %v must have opposite directions", ErrSymmetry, a, b)
		}
	}
	if s := m.structure; s.Total != (abelian.Charge{}) {
		return fmt.Errorf("%w: the total charge is %s, not zero", ErrSymmetry, s.Group.Format(s.Total))
	}
	return nil
}

func (t *Tensor) twistColumnKets() *Tensor {
	if t.Err() != nil {
		return t
	}
	return t.Twist(indicesOf(slices.DeleteFunc(t.Legs()[t.structure.Split:], func(l Leg) bool { return l.In }))...)
}

func (m blockMatrix) mapped(f func(*graph.Value) *graph.Value) *Tensor {
	if m.Err() != nil {
		return m.Tensor
	}
	return ofBlocks(m.blocks().MapMatrices(f), m.indices)
}

func (m blockMatrix) truncated(factorize func([]*graph.Value, linalg.Truncation) ([]linalg.Factors, *graph.Value), t linalg.Truncation) Factors {
	if m.Err() != nil {
		return failedFactors(m.Tensor)
	}
	matrices := m.blocks().Matrices()
	if len(matrices) == 0 {
		// An empty matrix still has its dtype, and its truncation checked.
		_, discarded := factorize([]*graph.Value{m.value.Reshape(0, 0)}, t)
		return m.factors(nil, discarded, false)
	}
	parts, discarded := factorize(matrices, t)
	return m.factors(parts, discarded, t.Absorb == linalg.AbsorbLeft)
}

func (m blockMatrix) triangular(factorize func(*graph.Value) (left, right *graph.Value), chargeLeft bool) (left, right *Tensor) {
	f := m.each(func(a *graph.Value) (f linalg.Factors) {
		f.Left, f.Right = factorize(a)
		return f
	}, chargeLeft)
	return f.Left, f.Right
}

// each factorizes the matrices one by one.
func (m blockMatrix) each(factorize func(*graph.Value) linalg.Factors, chargeLeft bool) Factors {
	if m.Err() != nil {
		return failedFactors(m.Tensor)
	}
	return m.factors(lists.Map(m.blocks().Matrices(), factorize), m.value, chargeLeft)
}

func (m blockMatrix) logDet() (sign, logAbs *graph.Value) {
	if m.Err() != nil {
		return m.value, m.value
	}
	sign, logAbs = linalg.LogDet(m.value.Slice(0, 0, 0, 1).Reshape(0, 0))
	for _, a := range m.blocks().Matrices() {
		s, l := linalg.LogDet(a)
		sign, logAbs = sign.Mul(s), logAbs.Add(l)
	}
	return sign, logAbs
}

// blockLeastSquares multiplies b by the pseudo-inverse of t, whose adjoint has the blocks of t.
func (t *Tensor) blockLeastSquares(op string, rows []Index, b *Tensor) *Tensor {
	if t.orFailed().Err() != nil || b.orFailed().Err() != nil || !t.IsSymmetric() || !b.IsSymmetric() {
		return fail(op, fmt.Errorf("%w: only one of the tensors is symmetric", ErrSymmetry), t.orFailed().value, b.orFailed().value)
	}
	adjoint := t.blockMatrix(op, rows).mapped(func(a *graph.Value) *graph.Value {
		shape, _ := a.Shape()
		one, err := tensor.Identity(a.DType(), slices.Min(shape))
		switch {
		case err != nil:
			return graph.Fail(op, err, a)
		case shape[0] < shape[1]:
			return linalg.LeastSquares(a, graph.Eager(a.Backend(), one)).Transpose(1, 0).Conj()
		}
		return linalg.LeastSquares(a.Transpose(1, 0).Conj(), graph.Eager(a.Backend(), one))
	})
	bras := slices.DeleteFunc(slices.Clone(rows), func(i Index) bool { return !t.Leg(i).In })
	return adjoint.twistColumnKets().Conj().Mul(b.Twist(bras...))
}

func (m blockMatrix) factors(parts []linalg.Factors, discarded *graph.Value, chargeLeft bool) Factors {
	if discarded.Err() != nil {
		return failedFactors(&Tensor{value: discarded})
	}
	joined, err := m.blocks().Join(parts, chargeLeft)
	if err != nil {
		return failedFactors(fail(m.op, err))
	}
	f := Factors{Bond: NewSymmetricIndex((*symmetry.Space)(joined.Right.Legs[0].Space), "bond"), Discarded: discarded}
	rows, cols := m.indices[:m.structure.Split], m.indices[m.structure.Split:]
	f.Left, f.Right = ofBlocks(joined.Left, append(slices.Clip(rows), f.Bond)), ofBlocks(joined.Right, append([]Index{f.Bond}, cols...))
	if joined.Spectrum != nil {
		f.Spectrum = named(m.op, joined.Spectrum, []Index{f.Bond})
	}
	return f
}

func failedFactors(t *Tensor) Factors {
	return Factors{Left: t, Spectrum: t, Right: t, Discarded: t.value}
}
