package network

import (
	"context"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
)

// An Operator is a linear map whose result has the indices of its argument, in any order. It must
// keep the directions and the total charge of a symmetric one.
type Operator func(*Tensor) *Tensor

// on returns the operator on the values of tensors that have the indices of t.
func (a Operator) on(t *Tensor) linalg.Operator {
	if a == nil {
		return nil
	}
	return func(v *graph.Value) *graph.Value { return a(t.with(v)).storedAs("operator", t) }
}

// Eigenpairs is what [Lanczos] has found. Its fields are those of [linalg.Eigenpairs].
type Eigenpairs struct {
	Values    []float64
	Vectors   []*Tensor
	Residuals []float64
	Converged bool
	Products  int

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Lanczos finds extreme eigenpairs of a Hermitian operator, as [linalg.Lanczos] does.
func Lanczos(ctx context.Context, a Operator, start *Tensor, opts linalg.LanczosOptions) (Eigenpairs, error) {
	start = start.orFailed()
	found, err := linalg.Lanczos(ctx, a.on(start), start.value, opts)
	pairs := Eigenpairs{Values: found.Values, Residuals: found.Residuals, Converged: found.Converged, Products: found.Products}
	for _, v := range found.Vectors {
		pairs.Vectors = append(pairs.Vectors, start.with(v))
	}
	return pairs, err
}

// ExpmMultiply returns exp(t·A)·v, as [linalg.ExpmMultiply] does.
func ExpmMultiply(ctx context.Context, a Operator, t complex128, v *Tensor, opts linalg.ExpmOptions) (*Tensor, error) {
	v = v.orFailed()
	result, err := linalg.ExpmMultiply(ctx, a.on(v), t, v.value, opts)
	if err != nil {
		return nil, err
	}
	return v.with(result), nil
}

// GMRES returns x with Ax = b, as [linalg.GMRES] does. It starts from guess, which may be nil,
// and which takes the place of the option Start.
func GMRES(ctx context.Context, a Operator, b, guess *Tensor, opts linalg.GMRESOptions) (*Tensor, error) {
	b = b.orFailed()
	if guess != nil {
		opts.Start = guess.storedAs("guess", b)
	}
	x, err := linalg.GMRES(ctx, a.on(b), b.value, opts)
	if err != nil {
		return nil, err
	}
	return b.with(x), nil
}
