package linalg

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Solve returns the x for which a·x = b, where a is square and b is a vector or a matrix.
// Their dtypes are promoted. It uses Gaussian elimination with partial pivoting. If a is
// badly scaled or ill-conditioned, it rescales the rows and columns and refines x.
//
// It fails with [ErrSingular] if a is singular to working precision even after rescaling,
// or if x overflows.
func Solve(a, b *graph.Value) *graph.Value { return applyToSystem(solve{checked: true}, 1, a, b) }

// applyToSystem returns the first of the n outputs of op, on a matrix and its right-hand sides.
func applyToSystem(op graph.Op, n int, a, b value) value {
	if a.Rank() != 2 || b.Rank() != 1 && b.Rank() != 2 {
		return graph.Fail(op.Name(), fmt.Errorf("%w: it takes a matrix, and a vector or a matrix; use ad.Vmap for a batch", tensor.ErrShape), a, b)
	}
	if dtype := tensor.Promote(a.DType(), b.DType()); dtype.Valid() && a.DType() != b.DType() {
		a, b = a.Convert(dtype), b.Convert(dtype)
	}
	if b.Rank() == 2 {
		return applyAll(op, n, a, b)[0]
	}
	x := applyAll(op, n, a, asColumn(b))[0]
	return x.ReshapeSym(x.Dim(0))
}

// unifyRows checks that b is a right-hand side for a, and returns their number of rows.
func (a matrices) unifyRows(b graph.Meta) (graph.Extent, error) {
	n, fits := a.rows.Unify(b.Extents[0])
	if b.DType != a.dtype {
		return n, fmt.Errorf("%w: the dtypes differ", tensor.ErrDType)
	}
	if !fits || b.Rank() != 2+len(a.batch) {
		return n, fmt.Errorf("%w: the matrix has %v rows, but the right-hand side %v", tensor.ErrShape, a.rows, b.Extents[0])
	}
	return n, nil
}

// solve is plain elimination unless it is checked. That suits a triangular matrix, and a
// rule that has its own way with small pivots. The rules of a checked solve are checked too:
// the estimate of the condition costs little beside the elimination, and says when to refine.
type solve struct{ checked bool }

func (solve) Name() string { return "solve" }

func (op solve) Attrs() []graph.Attr { return []graph.Attr{{Name: "checked", Value: op.checked}} }

func (solve) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferSquare(in, 2)
	if err != nil {
		return nil, err
	}
	n, err := a.unifyRows(in[1])
	return []graph.Meta{a.like(n, in[1].Extents[1])}, err
}

func (op solve) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorizeAs(ctx, backend, op, device.Factorization{Kind: device.Solve, Unchecked: !op.checked}, in)
}

func (op solve) JVP(in, out, tangents []value) ([]value, error) {
	change := tangents[1]
	if tangents[0] != nil {
		change = opkit.Plus(change, times(tangents[0], out[0]).Neg())
	}
	return graph.ApplyAll(op, in[0], change)
}

func (op solve) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	return transposeSecond(op, in, cotangents, linear)
}

var errNotLinear = errors.New("it is not linear in its matrix")

// transposeSecond is the Transpose of an op that is linear in its second input, and whose
// adjoint is the same op of the adjoint of its first.
func transposeSecond(op graph.Op, in, cotangents []value, linear []bool) ([]value, error) {
	if linear[0] {
		return nil, errNotLinear
	}
	return []value{nil, graph.Apply(op, adjoint(in[0]), cotangents[0])}, nil
}

func (op solve) Batch(in []value, batched []bool) ([]value, error) {
	if batched[0] || in[0].Rank() > 2 {
		return transform.ApplyToBatch(op, in, batched)
	}
	// One elimination serves all the right-hand sides.
	b := in[1]
	return []value{graph.Apply(op, in[0], b.ReshapeSym(b.Dim(0), b.Dim(1).Mul(b.Dim(2)))).ReshapeSym(b.Dims()...)}, nil
}
