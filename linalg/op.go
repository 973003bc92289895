package linalg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// The ops of this package take matrices on their first two axes. Any other axes are
// batches, which only ad.Vmap adds.

type value = *graph.Value

var (
	// ErrNotFinite is matched by the error for NaN or an infinity in the input.
	ErrNotFinite = device.ErrNotFinite
	// ErrSingular is matched by the error for solving with a matrix that is singular to
	// working precision.
	ErrSingular = device.ErrSingular
	// ErrIllConditioned is matched by the error for a result that rounding errors would spoil.
	ErrIllConditioned = device.ErrIllConditioned
	// ErrNotPositive is matched by the error for the Cholesky factor of a matrix that is not positive definite.
	ErrNotPositive = device.ErrNotPositive
)

// applyToMatrix returns the n outputs of op on the matrix a, or n failures.
func applyToMatrix(op graph.Op, n int, a value) []value {
	if a.Rank() != 2 {
		return slices.Repeat([]value{graph.Fail(op.Name(), errNotMatrix, a)}, n)
	}
	return applyAll(op, n, a)
}

var errNotMatrix = fmt.Errorf("%w: it takes a matrix; reshape the tensor, or use ad.Vmap for a batch", tensor.ErrShape)

func applyAll(op graph.Op, n int, in ...value) []value {
	out, err := graph.ApplyAll(op, in...)
	if err != nil {
		return slices.Repeat([]value{graph.Fail(op.Name(), err, in...)}, n)
	}
	return out
}

// matrices is what is known of a batch of matrices.
type matrices struct {
	dtype      tensor.DType
	rows, cols graph.Extent
	batch      []graph.Extent
}

// inferMatrices checks that there are count batches of matrices, and describes the first.
func inferMatrices(in []graph.Meta, count int) (matrices, error) {
	if len(in) != count {
		return matrices{}, fmt.Errorf("it cannot take %d inputs", len(in))
	}
	for _, m := range in {
		if !opkit.IsInexact(m.DType) {
			return matrices{}, fmt.Errorf("%w: it takes floating-point or complex values; cast the %v one", tensor.ErrDType, m.DType)
		}
		if m.Rank() < 2 {
			return matrices{}, errNotMatrix
		}
	}
	return matrices{in[0].DType, in[0].Extents[0], in[0].Extents[1], in[0].Extents[2:]}, nil
}

// inferSquare is inferMatrices for square ones.
func inferSquare(in []graph.Meta, count int) (matrices, error) {
	a, err := inferMatrices(in, count)
	if err != nil {
		return a, err
	}
	n, square := a.rows.Unify(a.cols)
	if a.rows, a.cols = n, n; !square {
		return a, fmt.Errorf("%w: the matrix is not square", tensor.ErrShape)
	}
	return a, nil
}

// like returns a batch like a of tensors with the given extents.
func (a matrices) like(extents ...graph.Extent) graph.Meta {
	return graph.Meta{DType: a.dtype, Extents: append(extents, a.batch...)}
}

func (a matrices) realLike(extents ...graph.Extent) graph.Meta {
	a.dtype = a.dtype.Real()
	return a.like(extents...)
}

// lesser returns the lesser of the numbers of rows and columns.
func (a matrices) lesser() graph.Extent {
	m, exactRows := a.rows.Exact()
	n, exactCols := a.cols.Exact()
	if exactRows && exactCols {
		return graph.Exactly(m.Min(n))
	}
	m, boundedRows := a.rows.Bound()
	n, boundedCols := a.cols.Bound()
	switch {
	case boundedRows && boundedCols:
		return graph.AtMost(m.Min(n))
	case boundedRows:
		return graph.AtMost(m)
	case boundedCols:
		return graph.AtMost(n)
	}
	return graph.Extent{}
}

func factorizerOf(backend device.Backend) (device.Factorizer, error) {
	if m, ok := backend.(device.Memory); ok {
		return nil, fmt.Errorf("%w: %v does no factorizations; call device.Download, and factorize on the host", errors.ErrUnsupported, m)
	}
	if f, ok := backend.(device.Factorizer); ok {
		return f, nil
	}
	return nil, fmt.Errorf("%w: the back end, a %T, does no linear algebra", errors.ErrUnsupported, backend)
}

// factorize evaluates op by running a factorization on each of a batch. The last input
// has the factorization's sizes.
func factorize(ctx context.Context, backend device.Backend, op graph.Op, kind device.FactorKind, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorizeAs(ctx, backend, op, device.Factorization{Kind: kind}, in)
}

// factorizeAs is factorize for a task with options. It fills in the dtype and the sizes.
func factorizeAs(ctx context.Context, backend device.Backend, op graph.Op, f device.Factorization, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	factorizer, err := factorizerOf(backend)
	if err != nil {
		return nil, err
	}
	known, err := op.Infer(lists.Map(in, func(t *tensor.Tensor) graph.Meta { return graph.MetaOf(t.Spec()) }))
	if err != nil {
		return nil, err
	}
	all := make([]*tensor.Tensor, len(known)+len(in))
	for i, m := range known {
		spec, err := m.Concrete()
		if err == nil {
			all[i], err = lower.Empty(nil, spec.DType, spec.Shape)
		}
		if err != nil {
			return nil, err
		}
	}
	for i, t := range in {
		if all[len(known)+i], err = compact(t); err != nil {
			return nil, err
		}
	}
	last, count := in[len(in)-1], 1
	for _, n := range last.Shape()[2:] {
		count *= n
	}
	f.DType, f.M, f.N = last.DType(), last.Dim(0), last.Dim(1)
	pointers := make([]unsafe.Pointer, len(all))
	for h := 0; h < count && slices.ContainsFunc(all[:len(known)], func(t *tensor.Tensor) bool { return t.Len() > 0 }); h++ {
		for i, t := range all {
			pointers[i] = unsafe.Add(address(t), t.Len()/count*h*t.DType().Size())
		}
		if err := factorizer.Factorize(ctx, f, pointers[:len(known)], pointers[len(known):]); err != nil {
			return nil, err
		}
	}
	return all[:len(known):len(known)], nil
}

func address(t *tensor.Tensor) unsafe.Pointer { return (*strided.Array)(t).Data() }

func compact(t *tensor.Tensor) (*tensor.Tensor, error) {
	if (*strided.Array)(t).IsColMajor() {
		return t, nil
	}
	return t.Clone()
}

// elements returns a copy of t's, in column-major order and the dtype of T.
func elements[T any](t *tensor.Tensor, dtype tensor.DType) ([]T, error) {
	t, err := t.Cast(dtype)
	if err != nil {
		return nil, err
	}
	typed, err := tensor.As[T](t)
	if err != nil {
		return nil, err
	}
	return typed.ColMajor(), nil
}

// read is elements for an eager value.
func read[T any](v value, dtype tensor.DType) ([]T, error) {
	t, err := v.Tensor()
	if err != nil {
		return nil, err
	}
	return elements[T](t, dtype)
}
