package linalg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// LanczosOptions configure [Lanczos]. The zero value asks for the lowest eigenpair.
type LanczosOptions struct {
	// Count is how many eigenpairs to find. The default is 1.
	Count int
	// Highest asks for the highest eigenvalues in place of the lowest.
	Highest bool
	// Vectors is the size to which the Krylov space grows before a restart. It must be more
	// than Count, and at most 4096. The default is 2·Count + 18.
	Vectors int
	// MaxProducts is the most times that the operator is applied. The default is 10,000.
	// With MaxProducts equal to Vectors there is no restart, as is usual in DMRG.
	MaxProducts int
	// Tolerance is the residual ‖Av − λv‖ at which a pair has converged, relative to the
	// norm of A as far as it has been seen. The default is 1e-12, or 1e-5 in single precision.
	Tolerance float64

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Eigenpairs is what [Lanczos] has found, the most extreme first.
type Eigenpairs struct {
	Values []float64
	// Vectors are orthonormal, and have the shape and dtype of the start.
	Vectors []*graph.Value
	// Residuals are the norms of Av − λv.
	Residuals []float64
	// Converged reports whether all met the tolerance. If not, they are the best that
	// MaxProducts allowed.
	Converged bool
	// Products is how many times the operator was applied.
	Products int

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// Lanczos finds extreme eigenpairs of a Hermitian operator, starting from an eager value of
// any shape that is not zero. It keeps its basis orthogonal, and restarts from the best
// half of it. Running out of products is not an error: see [Eigenpairs].Converged.
//
// It can find only eigenvectors that start overlaps, so it stays in start's symmetry
// sector, and may find a degenerate eigenvalue only once. It has no derivative, but that of
// an eigenvalue is the derivative of ⟨v, Av⟩ with v held fixed.
func Lanczos(ctx context.Context, a Operator, start *graph.Value, opts LanczosOptions) (Eigenpairs, error) {
	pairs, err := lanczos(ctx, a, start, opts)
	if err != nil {
		return Eigenpairs{}, fmt.Errorf("linalg: Lanczos: %w", err)
	}
	return pairs, nil
}

// lanczosRun is the state of a call.
type lanczosRun struct {
	*krylov
	LanczosOptions
	// projected has the upper triangle of the operator in the basis, or of its negative if
	// the highest values are wanted. coupling leads from its last vector to the newest.
	projected [][]float64
	coupling  float64
	scale     float64 // the largest element of projected so far
}

func lanczos(ctx context.Context, a Operator, start value, opts LanczosOptions) (Eigenpairs, error) {
	opts.Count = cmp.Or(opts.Count, 1)
	opts.Vectors, opts.MaxProducts = cmp.Or(opts.Vectors, min(2*opts.Count+18, maxVectors)), cmp.Or(opts.MaxProducts, 10_000)
	if opts.Count < 0 || opts.Count >= opts.Vectors && opts.Vectors > 1 || opts.Count > opts.MaxProducts && opts.MaxProducts > 0 {
		return Eigenpairs{}, fmt.Errorf("cannot find %d eigenpairs with %d vectors and %d products", opts.Count, opts.Vectors, opts.MaxProducts)
	}
	if err := checkKrylovOptions(opts.Vectors, opts.MaxProducts, opts.Tolerance); err != nil {
		return Eigenpairs{}, err
	}
	k, err := newKrylov(a, start, opts.Vectors+1)
	if err != nil {
		return Eigenpairs{}, err
	}
	defer k.free()
	if opts.Count > k.length {
		return Eigenpairs{}, fmt.Errorf("%w: a space of dimension %d does not have %d eigenpairs", tensor.ErrShape, k.length, opts.Count)
	}
	if _, err := k.extend(ctx, start); err != nil {
		return Eigenpairs{}, err
	} else if k.newest == nil {
		return Eigenpairs{}, errors.New("the start is zero")
	}
	opts.Tolerance = k.tolerance(opts.Tolerance)
	r := &lanczosRun{krylov: k, LanczosOptions: opts}
	for {
		if err := r.expand(ctx); err != nil {
			return Eigenpairs{}, err
		}
		// Eigh takes the Hermitian part, so it needs only one triangle, doubled.
		n := len(r.projected)
		values, vectors := Eigh(small(r.projected, n))
		pairs, err := r.assess(values, vectors)
		if err != nil {
			return Eigenpairs{}, err
		}
		if pairs.Converged || r.products == r.MaxProducts {
			return r.finish(pairs, vectors)
		}
		if err := r.restart(values, vectors); err != nil {
			return Eigenpairs{}, err
		}
	}
}

// expand grows the basis until it is full, or holds the pairs that are wanted.
func (r *lanczosRun) expand(ctx context.Context) error {
	for len(r.projected) < r.Vectors && r.products < r.MaxProducts {
		coefficients, err := r.grow(ctx)
		if err != nil {
			return err
		}
		if err := r.record(coefficients); err != nil {
			return err
		}
		if r.coupling <= r.Tolerance*r.scale && len(r.projected) >= r.Count {
			break
		}
		// The basis spans an invariant space that is too small, so go on from anywhere else.
		for seed := uint64(r.products); r.newest == nil; seed += 1 << 32 {
			t, err := tensor.Random(r.spec.DType, seed, r.spec.Shape...)
			if err == nil {
				_, err = r.extend(ctx, graph.Eager(r.backend, t))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// record adds a column to the projected operator.
func (r *lanczosRun) record(coefficients []complex128) error {
	j, sign := len(r.projected), 1.0
	if r.Highest {
		sign = -1
	}
	column := make([]float64, j+1)
	for i := range column {
		column[i] = 2 * sign * real(coefficients[i])
	}
	column[j] /= 2
	previous := r.coupling
	r.projected, r.coupling = append(r.projected, column), real(coefficients[j+1])
	r.scale = max(r.scale, math.Abs(column[j]), r.coupling)

	skew := math.Abs(imag(coefficients[j]))
	if j > 0 && previous > 0 {
		skew = max(skew, cmplx.Abs(coefficients[j-1]-complex(previous, 0)))
	}
	// After only two products, the scale may still be no more than their rounding errors.
	if j > 1 && skew > 0.01*r.scale {
		return errors.New("the operator is not Hermitian")
	}
	return nil
}

// assess returns the best pairs in the basis, without their vectors.
func (r *lanczosRun) assess(values, vectors value) (Eigenpairs, error) {
	n := len(r.projected)
	pairs := Eigenpairs{Converged: true, Products: r.products}
	all, err := read[float64](values, tensor.Float64)
	if err != nil {
		return pairs, err
	}
	weights, err := read[float64](vectors, tensor.Float64)
	if err != nil {
		return pairs, err
	}
	r.scale = max(r.scale, -all[0], all[n-1])
	for i, value := range all[:r.Count] {
		if r.Highest {
			value = -value
		}
		residual := r.coupling * math.Abs(weights[(i+1)*n-1])
		pairs.Values, pairs.Residuals = append(pairs.Values, value), append(pairs.Residuals, residual)
		pairs.Converged = pairs.Converged && residual <= r.Tolerance*r.scale
	}
	return pairs, nil
}

func (r *lanczosRun) finish(pairs Eigenpairs, vectors value) (Eigenpairs, error) {
	for i := range r.Count {
		v, err := r.vector(vectors.Slice(1, i, i+1, 1))
		if err != nil {
			return Eigenpairs{}, err
		}
		pairs.Vectors = append(pairs.Vectors, v)
	}
	return pairs, nil
}

// restart shrinks the basis to the best Ritz vectors and the newest vector (Wu and Simon's
// thick restart).
func (r *lanczosRun) restart(values, vectors value) error {
	keep := (r.Count + len(r.projected)) / 2
	ritz, err := constant(r.combine(vectors.Slice(1, 0, keep, 1)))
	if err != nil {
		return err
	}
	diagonal, err := read[float64](values, tensor.Float64)
	if err != nil {
		return err
	}
	r.size, r.projected, r.coupling = 0, r.projected[:keep], 0
	r.push(ritz)
	r.push(r.newest)
	for j, column := range r.projected {
		clear(column)
		column[j] = diagonal[j]
	}
	return nil
}
