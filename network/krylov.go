package network

import (
	"context"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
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
	Values      []float64
	Eigenvalues []*graph.Value
	Vectors     []*Tensor
	Residuals   []float64
	Converged   bool
	Products    int

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Lanczos finds extreme eigenpairs of a Hermitian operator, as [linalg.Lanczos] does.
func Lanczos(ctx context.Context, a Operator, start *Tensor, opts linalg.LanczosOptions) (Eigenpairs, error) {
	start = start.orFailed()
	found, err := linalg.Lanczos(ctx, a.on(start), start.value, opts)
	return Eigenpairs{
		Values: found.Values, Eigenvalues: found.Eigenvalues, Vectors: lists.Map(found.Vectors, start.with),
		Residuals: found.Residuals, Converged: found.Converged, Products: found.Products,
	}, err
}

// GeneralEigenpairs is what [Arnoldi] has found. Its fields are those of [linalg.GeneralEigenpairs].
type GeneralEigenpairs struct {
	Values      []complex128
	Eigenvalues []*graph.Value
	Vectors     []*Tensor
	Residuals   []float64
	Products    int

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Arnoldi finds the leading eigenpairs of any operator, as [linalg.Arnoldi] does. Those of a
// symmetric start have its total charge.
func Arnoldi(ctx context.Context, a Operator, start *Tensor, opts linalg.ArnoldiOptions) (GeneralEigenpairs, error) {
	start = start.orFailed()
	found, err := linalg.Arnoldi(ctx, a.on(start), start.value, opts)
	return GeneralEigenpairs{
		Values: found.Values, Eigenvalues: found.Eigenvalues, Vectors: lists.Map(found.Vectors, start.with),
		Residuals: found.Residuals, Products: found.Products,
	}, err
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
