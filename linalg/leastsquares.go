package linalg

import (
	"context"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// LeastSquares returns the x that minimizes the norm of a·x − b, where a is any matrix and b is a
// vector or a matrix. Their dtypes are promoted. If many do, because a is wide or its rank is not
// full, it returns the one of least norm.
//
// A singular value that is a rounding error beside the greatest counts as zero, but no row or
// column is dropped for its units. It fails with [ErrIllConditioned] if the rank is not full and
// depends on those units, and with [ErrSingular] if x overflows.
func LeastSquares(a, b *graph.Value) *graph.Value { return applyToSystem(leastSquares{}, 2, a, b) }

// leastSquares takes A and B, and gives A⁺B and the rank of A.
type leastSquares struct{}

func (leastSquares) Name() string { return "least_squares" }

func (leastSquares) Attrs() []graph.Attr { return nil }

func (leastSquares) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferMatrices(in, 2)
	if err == nil {
		_, err = a.unifyRows(in[1])
	}
	if err != nil {
		return nil, err
	}
	return []graph.Meta{a.like(a.cols, in[1].Extents[1]), {DType: tensor.Int64, Extents: a.batch}}, nil
}

func (op leastSquares) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorizeAs(ctx, backend, op, device.Factorization{Kind: device.LeastSquares, K: in[0].Dim(1)}, in)
}

// pseudoSolve returns A⁺B.
func pseudoSolve(a, b value) value { return applyAll(leastSquares{}, 2, a, b)[0] }

// deficient returns 1 where the rank is less than the extent of an axis of a, and 0 elsewhere.
func deficient(rank, a value, axis int) value {
	return rank.Less(a.ShapeOf(axis)).Cast(a.DType().Real())
}

// JVP is the formula of Golub and Pereyra, for a constant rank. The residual and the null space
// are left out where they are zero, since bad scales would magnify their rounding errors.
func (leastSquares) JVP(in, out, tangents []value) ([]value, error) {
	a, x, da, change := in[0], out[0], tangents[0], tangents[1]
	if da == nil {
		return []value{pseudoSolve(a, change), nil}, nil
	}
	residual := in[1].Sub(times(a, x)).Mul(deficient(out[1], a, 0))
	free := adjointTimes(da, pseudoSolve(adjoint(a), x.Mul(deficient(out[1], a, 1))))
	change = opkit.Plus(change, pseudoSolve(adjoint(a), adjointTimes(da, residual)).Sub(times(da, x)).Sub(times(a, free)))
	return []value{pseudoSolve(a, change).Add(free), nil}, nil
}

// Probe implements transform.Prober. The solution jumps where the rank rises, which it does if the
// tangent joins the null spaces on the two sides.
func (op leastSquares) Probe(in, out, tangents []value) ([]value, error) {
	found, err := op.JVP(in, out, tangents)
	a, da := in[0], tangents[0]
	if err != nil || da == nil {
		return found, err
	}
	outside := func(a, b value) value { return b.Sub(times(a, pseudoSolve(a, b))) }
	rising := outside(adjoint(a), adjoint(outside(a, da.Mul(deficient(out[1], a, 0).Mul(deficient(out[1], a, 1))))))
	scale := greatest(a.StopGradient())
	return []value{found[0].Add(meter{da, scale}.doubt([]part{{rising, scale.Scale(0)}}).SumAxes(0)), nil}, nil
}

// Regular implements transform.Fragile.
func (leastSquares) Regular(in, out []value) bool {
	ranks, err := read[int64](out[1], tensor.Int64)
	full, _ := in[0].Dim(0).Min(in[0].Dim(1)).Int()
	return err == nil && !slices.ContainsFunc(ranks, func(rank int64) bool { return rank < int64(full) })
}

func (op leastSquares) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	if linear[0] {
		return nil, errNotLinear
	}
	return []value{nil, pseudoSolve(adjoint(in[0]), cotangents[0])}, nil
}

func (op leastSquares) Batch(in []value, batched []bool) ([]value, error) {
	if batched[0] || in[0].Rank() > 2 {
		return transform.ApplyToBatch(op, in, batched)
	}
	// One factorization serves all the right-hand sides.
	b := in[1]
	out := applyAll(op, 2, in[0], b.ReshapeSym(b.Dim(0), b.Dim(1).Mul(b.Dim(2))))
	return []value{out[0].ReshapeSym(in[0].Dim(1), b.Dim(1), b.Dim(2)), out[1].BroadcastInDimSym(b.Dims()[2:], nil)}, nil
}
