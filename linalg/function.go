package linalg

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/transform"
	"github.com/tfx/tfx/tensor"
)

// HermitianFunc returns f(a) = V·diag(f(λ))·Vᴴ, where λ and V are as [Eigh] finds them.
// f takes one real eigenvalue as a traced scalar, and returns a real or complex scalar.
//
// The first derivative, with respect to a and to what f captures, is exact at degenerate
// eigenvalues too, and in a compiled program.
func HermitianFunc(a *graph.Value, f func(eigenvalue *graph.Value) *graph.Value) *graph.Value {
	const name = "hermitian_func"
	values, vectors := Eigh(a)
	if f == nil || values.Err() != nil {
		return graph.Fail(name, errors.New("the function is nil"), a, values)
	}
	// A batch keeps each eigenvalue from the others, as the derivative rule needs.
	each := func(values ...value) ([]value, error) {
		return transform.BatchAll(func(x ...value) ([]value, error) {
			y := f(x[0])
			if y.Err() != nil || y.Rank() != 0 {
				return nil, graph.Fail(name, fmt.Errorf("%w: the function must return a scalar", tensor.ErrShape), y).Err()
			}
			return []value{y.Cast(tensor.Promote(y.DType(), x[0].DType()))}, nil
		}, values, []bool{true}, nil)
	}
	sources, images, err := transform.Track(each, []value{values}, []bool{true})
	if err != nil {
		return graph.Fail(name, err)
	}
	if transform.IsTracked(a) {
		ones := transform.ZerosLike(values).Add(graph.Scalar(1))
		// With no forward mode for f, the rules of Eigh serve.
		if slopes, err := transform.Push(transform.Forward, sources, []value{ones}, images); err == nil {
			return graph.Apply(hermitianFunc{}, a, vectors, values, images[0], transform.OrZeros(slopes, images)[0])
		}
	}
	return compose(vectors, images[0])
}

// compose returns V·diag(d)·Vᴴ.
func compose(v, d value) value {
	scaled := v.Mul(d)
	return timesAdjoint(scaled, v.Cast(scaled.DType()))
}

// hermitianFunc takes a, V, λ, f(λ) and f′(λ).
type hermitianFunc struct{}

func (hermitianFunc) Name() string { return "hermitian_func" }

func (hermitianFunc) Attrs() []graph.Attr { return nil }

func (hermitianFunc) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 5 {
		return nil, transform.ErrInputs
	}
	a, err := inferSquare(in[:1], 1)
	a.dtype = tensor.Promote(a.dtype, in[3].DType)
	return []graph.Meta{a.like(a.rows, a.rows)}, err
}

func (hermitianFunc) Expand(_ context.Context, in []value) ([]value, error) {
	return []value{compose(in[1], in[3])}, nil
}

// JVP is the formula of Daleckii and Krein: in the eigenbasis, each element of the tangent
// is multiplied by the divided difference of f between two eigenvalues.
func (hermitianFunc) JVP(in, out, tangents []value) ([]value, error) {
	v, dtype := in[1].Cast(out[0].DType()), out[0].DType()
	inner := transform.OrZeros(tangents[3:4], in[3:4])[0].EmbedDiag(0, 1).Cast(dtype)
	if da := tangents[0]; da != nil {
		p := adjointTimes(v, times(hermitianPart(da).Cast(dtype), v))
		p = p.Sub(p.ExtractDiag(0, 1).EmbedDiag(0, 1))
		inner = inner.Add(p.Mul(dividedDifferences(in[2], in[3], in[4])))
	}
	return []value{timesAdjoint(times(v, inner), v)}, nil
}

// dividedDifferences returns (yⱼ − yᵢ)/(xⱼ − xᵢ), or the mean slope where that is more accurate.
func dividedDifferences(x, y, slope value) value {
	eps := epsilon(x.DType())
	gap, rise, mean := x.Sub(asColumn(x)), y.Sub(asColumn(y)), slope.Add(asColumn(slope)).Scale(0.5)
	// The mean is good where the slope hardly changes across a small gap, or where the
	// rise cannot tell the two apart.
	steady := slope.Sub(asColumn(slope)).Abs().LessEqual(mean.Abs().Scale(math.Cbrt(eps)))
	small := gap.Abs().LessEqual(x.Abs().Pad(0, 0, 1).MaxAxes(0).Maximum(graph.Scalar(1)).Scale(math.Cbrt(eps)))
	rounding := y.Abs().Add(asColumn(y.Abs())).Scale(4 * eps)
	useMean := rise.Sub(mean.Mul(gap)).Abs().LessEqual(rounding).Maximum(steady.Minimum(small))
	useMean = useMean.Maximum(gap.Abs().LessEqual(x.Abs().Scale(math.Sqrt(eps))))
	return useMean.Select(mean, rise.Div(useMean.Select(graph.Scalar(1), gap)))
}

func (op hermitianFunc) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}
