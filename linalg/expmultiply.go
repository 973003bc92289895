package linalg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/transform"
	"github.com/tfx/tfx/tensor"
)

// ErrNotConverged is matched by the error of an [ExpmMultiply] that runs out of products.
var ErrNotConverged = errors.New("not converged")

var errOverflow = errors.New("the result overflows")

// ExpmOptions configure [ExpmMultiply]. The zero value gives the defaults.
type ExpmOptions struct {
	// Vectors is the largest size of the Krylov space, from 2 to 4096. The default is 30.
	Vectors int
	// MaxProducts is the most times that the operator is applied. The default is 100,000.
	MaxProducts int
	// Tolerance bounds the estimated error, relative to the norm of the result. The default
	// is 1e-12, or 1e-5 in single precision.
	Tolerance float64

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

// ExpmMultiply returns exp(t·A)·v for an eager v of any shape, which becomes complex if t
// is. The operator need not be Hermitian. It uses Arnoldi's method, in as many steps of
// time as the tolerance needs, and has no derivative.
func ExpmMultiply(ctx context.Context, a Operator, t complex128, v *graph.Value, opts ExpmOptions) (*graph.Value, error) {
	v, err := expmMultiply(ctx, a, t, v, opts)
	if err != nil {
		return nil, fmt.Errorf("linalg: ExpmMultiply: %w", err)
	}
	return v, nil
}

func expmMultiply(ctx context.Context, a Operator, t complex128, v value, opts ExpmOptions) (value, error) {
	if err := checkKrylovOptions(opts.Vectors, opts.MaxProducts, opts.Tolerance); err != nil {
		return nil, err
	}
	if cmplx.IsNaN(t) || cmplx.IsInf(t) {
		return nil, fmt.Errorf("t is %v: %w", t, ErrNotFinite)
	}
	if imag(t) != 0 && transform.IsInexact(v.DType()) {
		v = v.Convert(tensor.Promote(v.DType(), tensor.Complex64))
	}
	opts.Vectors, opts.MaxProducts = cmp.Or(opts.Vectors, 30), cmp.Or(opts.MaxProducts, 100_000)
	k, err := newKrylov(a, v, opts.Vectors+1)
	if err != nil {
		return nil, err
	}
	defer k.free()
	opts.Tolerance = k.tolerance(opts.Tolerance)
	for left := 1.0; left > 0 && t != 0; {
		var covered float64
		if v, covered, err = k.advance(ctx, v, t, left, opts); left < 1 && errors.Is(err, ErrNotFinite) {
			return nil, errOverflow
		} else if err != nil {
			return nil, err
		}
		left -= covered
	}
	size, err := read[float64](Norm(v), tensor.Float64)
	if err == nil && t != 0 && !(size[0] <= math.MaxFloat64) {
		err = errOverflow
	}
	return v, err
}

// advance returns exp(f·t·A)·v and f, for as large a fraction f up to left as one Krylov space allows.
func (k *krylov) advance(ctx context.Context, v value, t complex128, left float64, opts ExpmOptions) (value, float64, error) {
	k.size = 0
	start, err := k.extend(ctx, v)
	if err != nil || k.newest == nil {
		return v, left, err
	}
	// leak is the first term of the series of the error, which is cheap to follow.
	var hessenberg [][]complex128
	for leak, fraction := 1.0, left; ; {
		n := len(hessenberg)
		if k.newest != nil && n < opts.Vectors {
			if k.products == opts.MaxProducts {
				return nil, 0, fmt.Errorf("%w after %d products, at %.3g of t", ErrNotConverged, k.products, 1-left)
			}
			column, err := k.grow(ctx)
			if err != nil {
				return nil, 0, err
			}
			hessenberg, n = append(hessenberg, column), n+1
			if leak *= cmplx.Abs(t*column[n]) * left / float64(n); leak > opts.Tolerance*left && n < opts.Vectors && n%8 != 0 {
				continue
			}
		}
		// With one more row and an empty column, the last weight estimates the error.
		weights := Expm(small(append(hessenberg[:n:n], nil), n+1).ScaleComplex(t*complex(fraction, 0))).Slice(1, 0, 1, 1)
		w, err := read[complex128](weights, tensor.Complex128)
		if err != nil {
			return nil, 0, err
		}
		var size float64
		for _, x := range w[:n] {
			size = math.Hypot(size, cmplx.Abs(x))
		}
		switch finite := size <= math.MaxFloat64; {
		case finite && cmplx.Abs(w[n]) <= opts.Tolerance*fraction*size:
			v, err := k.vector(weights.Slice(0, 0, n, 1).ScaleComplex(start[0]))
			return v, fraction, err
		case k.newest == nil:
			return nil, 0, errOverflow
		case n < opts.Vectors:
		case left-fraction == left:
			return nil, 0, fmt.Errorf("%w: the steps of time have shrunk to nothing", ErrNotConverged)
		default:
			fraction *= 0.7
		}
	}
}
