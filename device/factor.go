package device

import (
	"context"
	"errors"
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

// Factorizer is a [Backend] that also does dense linear algebra, in the host's memory.
// Package linalg needs one.
type Factorizer interface {
	// Factorize computes the results that f.Kind lists from its operands, which it
	// leaves unchanged. All are compact and column-major, and none overlap. If ctx is
	// cancelled, it soon returns its error and leaves the results partly written.
	// For a kind or a dtype that it lacks, its error matches [errors.ErrUnsupported];
	// later versions may add kinds.
	Factorize(ctx context.Context, f Factorization, results, operands []unsafe.Pointer) error
}

// Factorization is a task for a [Factorizer].
type Factorization struct {
	Kind FactorKind
	// DType is floating-point or complex. Operands and results have it, except that
	// those called real have its real dtype.
	DType tensor.DType
	M, N  int
	// K is a third size, for the kinds that name it.
	K int
	// Unchecked lets a Solve skip its checks of the condition, and fail only on a zero
	// pivot or an overflow.
	Unchecked bool

	_ struct{} // so that literals name their fields, and more can be added
}

// FactorKind says what a [Factorization] computes. Below, k is the lesser of M and N.
type FactorKind int

// The kinds. All but Norm fail with [ErrNotFinite] on NaN or infinity.
const (
	// SVD takes A (M×N) and gives U (M×k), real s (k, descending) and Vᴴ (k×N).
	SVD FactorKind = iota
	// QR takes A (M×N) and gives Q (M×k) and R (k×N), whose diagonal is real and not negative.
	QR
	// Eigh takes A (M×M) and gives the eigenvectors (M×M) and the real eigenvalues
	// (M, ascending) of (A + Aᴴ)/2.
	Eigh
	// EighByMagnitude is like Eigh, in order of descending magnitude.
	EighByMagnitude
	// Solve takes A (M×M) and B (M×N), and gives A⁻¹B. It fails with [ErrSingular] if A is
	// singular to working precision, however its rows and columns are scaled.
	Solve
	// MatrixExp takes A (M×M) and gives its exponential, or fails with [ErrIllConditioned].
	MatrixExp
	// Norm takes A (M×N) and gives its real Frobenius norm.
	Norm
	// ExtendQR takes Q (M×N), whose columns are orthonormal, and w (M). It gives q (M)
	// and r (N+1) such that w = [Q q]r, where q is a unit vector orthogonal to Q. If w
	// lies in the span of Q, then q and the last of r are zero.
	ExtendQR
	// Eig takes A (M×M) and gives its right eigenvectors (M×M) and its eigenvalues (M, by descending
	// magnitude), both complex. Each vector has the norm 1, and its largest element is real and
	// positive. If A is real, each value above the real axis is followed by its conjugate.
	Eig
	// LeadingSVD takes A (M×N) and gives the first K ≤ k of the singular triplets, as U (M×K),
	// real s (K) and Vᴴ (K×N), and then the real Frobenius norm of what they leave of A.
	LeadingSVD
	// Cholesky takes A (M×M) and gives the lower triangular L (M×M), whose diagonal is positive,
	// such that LLᴴ = (A + Aᴴ)/2. If there is none, it fails with [ErrNotPositive].
	Cholesky
	// LogDet takes A (M×M) and gives the sign or phase of its determinant, and the real
	// logarithm of its modulus. For a determinant of zero, they are 0 and −Inf.
	LogDet
	// LeastSquares takes A (M×K) and B (M×N). It gives the X (K×N) of least norm among those that
	// minimize ‖AX − B‖, and the rank of A as an int64. It fails with [ErrIllConditioned] if it cannot tell the rank.
	LeastSquares
)

// Errors of a [Factorizer].
var (
	ErrNotFinite      = errors.New("the input holds NaN or an infinity, or its norm overflows")
	ErrSingular       = errors.New("the matrix is singular")
	ErrNotPositive    = errors.New("the matrix is not positive definite")
	ErrIllConditioned = errors.New("the result is too sensitive to rounding errors")
)
