// Package factor is the dense linear algebra of the CPU back end.
//
// Householder reflections reduce a matrix to a real tridiagonal or bidiagonal one, a
// panel at a time, so that half of the work is in matrix products. Divide and conquer
// then solves that in float64, whatever the dtype. Matrices are first scaled by a
// power of two to a norm near 1, so little else guards against overflow.
//
// Any other square matrix is balanced and reduced to Hessenberg form, from which the QR
// iteration finds its Schur form in double precision.
//
// Linear systems and exponentials take a short path while an estimate of their error
// allows it, and are otherwise rescaled, and refined or checked.
package factor

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/tensor"
)

// counts has the numbers of results and operands of each kind.
var counts = map[device.FactorKind][2]int{
	device.SVD: {3, 1}, device.QR: {2, 1}, device.Eigh: {2, 1}, device.EighByMagnitude: {2, 1},
	device.Solve: {1, 2}, device.MatrixExp: {1, 1}, device.Norm: {1, 1}, device.ExtendQR: {2, 2},
	device.Eig: {2, 1}, device.LeadingSVD: {4, 1}, device.Cholesky: {1, 1}, device.LogDet: {2, 1}, device.LeastSquares: {2, 2},
}

// Run is device.Factorizer's Factorize.
func Run(ctx context.Context, set *kernel.Set, threads int, f device.Factorization, results, operands []unsafe.Pointer) (err error) {
	if want, known := counts[f.Kind]; !known {
		return fmt.Errorf("cpu: %w: there is no factorization of kind %d", errors.ErrUnsupported, f.Kind)
	} else if want != [2]int{len(results), len(operands)} {
		return fmt.Errorf("cpu: no factorization of kind %d has %d results and %d operands", f.Kind, len(results), len(operands))
	}
	w := newWork(ctx, set, threads)
	defer w.finish(&err)
	w.poll()
	switch f.DType {
	case tensor.Float32:
		newSolver[float32, float32](w, f.DType).run(f, results, operands)
	case tensor.Float64:
		newSolver[float64, float64](w, f.DType).run(f, results, operands)
	case tensor.Complex64:
		newSolver[complex64, float32](w, f.DType).run(f, results, operands)
	case tensor.Complex128:
		newSolver[complex128, float64](w, f.DType).run(f, results, operands)
	default:
		return fmt.Errorf("%w: cannot factorize a matrix of %v", tensor.ErrDType, f.DType)
	}
	return ctx.Err()
}

// solver has the algorithms for elements of type T, whose parts have type R.
type solver[T scalar, R float] struct {
	*work
	dtype   tensor.DType
	tiles   *kernel.Family
	columns *kernel.Columns
	one     [1]T // a scalar that a kernel reads or writes
}

func newSolver[T scalar, R float](w *work, dtype tensor.DType) *solver[T, R] {
	return &solver[T, R]{work: w, dtype: dtype, tiles: w.set.Family(dtype), columns: w.set.Columns(dtype)}
}

// alone returns a solver for a task that runs at the given seat. It can compute, but not allocate.
func (s *solver[T, R]) alone(seat int) *solver[T, R] {
	return newSolver[T, R](&work{ctx: s.ctx, set: s.set, threads: 1, seats: s.seats[seat : seat+1]}, s.dtype)
}

func (s *solver[T, R]) run(f device.Factorization, results, operands []unsafe.Pointer) {
	m, n, k := f.M, f.N, min(f.M, f.N)
	switch f.Kind {
	case device.SVD:
		if k > 0 {
			s.svd(compact[T](results[0], m, k), unsafe.Slice((*R)(results[1]), k), compact[T](results[2], k, n), compact[T](operands[0], m, n))
		}
	case device.QR:
		if k > 0 {
			s.qr(compact[T](results[0], m, k), compact[T](results[1], k, n), compact[T](operands[0], m, n))
		}
	case device.Eigh, device.EighByMagnitude:
		if m > 0 {
			s.eigh(compact[T](results[0], m, m), unsafe.Slice((*R)(results[1]), m), compact[T](operands[0], m, m), f.Kind == device.EighByMagnitude)
		}
	case device.Solve:
		if k > 0 {
			s.solve(compact[T](results[0], m, n), compact[T](operands[0], m, m), compact[T](operands[1], m, n), f.Unchecked)
		}
	case device.MatrixExp:
		if m > 0 {
			s.exp(compact[T](results[0], m, m), compact[T](operands[0], m, m))
		}
	case device.Eig:
		if m > 0 {
			s.eig(results[0], results[1], compact[T](operands[0], m, m))
		}
	case device.LeadingSVD:
		*(*R)(results[3]) = R(s.leadingSVD(compact[T](results[0], m, f.K), unsafe.Slice((*R)(results[1]), f.K), compact[T](results[2], f.K, n), compact[T](operands[0], m, n)))
	case device.Cholesky:
		if m > 0 {
			s.cholesky(compact[T](results[0], m, m), compact[T](operands[0], m, m))
		}
	case device.LogDet:
		*(*T)(results[0]), *(*R)(results[1]) = s.logDet(compact[T](operands[0], m, m))
	case device.LeastSquares:
		*(*int64)(results[1]) = int64(s.leastSquares(compact[T](results[0], f.K, n), compact[T](operands[0], m, f.K), compact[T](operands[1], m, n)))
	case device.Norm:
		*(*R)(results[0]) = R(s.norm(unsafe.Slice((*T)(operands[0]), m*n)))
	case device.ExtendQR:
		s.extendQR(unsafe.Slice((*T)(results[0]), m), unsafe.Slice((*T)(results[1]), n+1), compact[T](operands[0], m, n), unsafe.Slice((*T)(operands[1]), m))
	}
}
