package linalg

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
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
	if opkit.IsTracked(a) {
		ones := opkit.ZerosLike(values).Add(graph.Scalar(1))
		// With no forward mode for f, the rules of Eigh serve.
		if slopes, err := transform.Push(transform.Forward, sources, []value{ones}, images); err == nil {
			slope := opkit.OrZeros(slopes, images)[0]
			return graph.Apply(hermitianFunc{}, a, vectors, values, images[0], slope, bendOf(each, values.StopGradient(), slope.StopGradient()))
		}
	}
	return compose(vectors, images[0])
}

// bendOf returns how far the slope of f is from a straight line, between each pair of x. That
// tells whether their gap is small for f, whatever the units.
func bendOf(f transform.Func, x, slope value) value {
	// The golden section is unlikely to be a whole number of periods of f.
	inside := func(v value) value { return v.Add(asColumn(v).Sub(v).Scale(2 - math.Phi)) }
	n, points := x.Dim(0), inside(x)
	sources, images, err := transform.Track(f, []value{points.ReshapeSym(n.Mul(n))}, []bool{true})
	if err != nil {
		return graph.Fail(hermitianFunc{}.Name(), err)
	}
	slopes, err := transform.Push(transform.Forward, sources, []value{opkit.ZerosLike(sources[0]).Add(graph.Scalar(1))}, images)
	if err != nil {
		return graph.Fail(hermitianFunc{}.Name(), err)
	}
	bend := opkit.OrZeros(slopes, images)[0].StopGradient().ReshapeSym(n, n).Sub(inside(slope)).Abs()
	return bend.Maximum(adjoint(bend))
}

// compose returns V·diag(d)·Vᴴ.
func compose(v, d value) value {
	scaled := v.Mul(d)
	return timesAdjoint(scaled, v.Cast(scaled.DType()))
}

// hermitianFunc takes a, V, λ, f(λ), f′(λ) and the result of bendOf.
type hermitianFunc struct{}

func (hermitianFunc) Name() string { return "hermitian_func" }

func (hermitianFunc) Attrs() []graph.Attr { return nil }

func (hermitianFunc) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 6 {
		return nil, opkit.ErrInputs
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
	inner := opkit.OrZeros(tangents[3:4], in[3:4])[0].EmbedDiag(0, 1).Cast(dtype)
	if da := tangents[0]; da != nil {
		p := adjointTimes(v, times(hermitianPart(da).Cast(dtype), v))
		p = p.Sub(p.ExtractDiag(0, 1).EmbedDiag(0, 1))
		inner = inner.Add(p.Mul(dividedDifferences(in[2], in[3], in[4], in[5])))
	}
	return []value{timesAdjoint(times(v, inner), v)}, nil
}

// dividedDifferences returns (yⱼ − yᵢ)/(xⱼ − xᵢ), or the mean slope where that is more accurate.
func dividedDifferences(x, y, slope, bend value) value {
	eps := epsilon(x.DType())
	gap, rise, mean := x.Sub(asColumn(x)), y.Sub(asColumn(y)), slope.Add(asColumn(slope)).Scale(0.5)
	// The mean is good where the rise cannot tell the two apart.
	miss := rise.Sub(mean.Mul(gap)).Abs()
	useMean := miss.LessEqual(y.Abs().Add(asColumn(y.Abs())).Scale(4 * eps))
	// Rounding within f, as in exp(x) − 1, can spoil the rise by more. That is the cause if the
	// bend is not, and if the values are close, or the slope is steady and f has no step.
	near := gap.Abs().LessEqual(x.Abs().Scale(math.Sqrt(eps)))
	steady := slope.Sub(asColumn(slope)).Abs().Maximum(bend).LessEqual(mean.Abs().Scale(math.Cbrt(eps)))
	unit := x.Abs().Pad(0, 0, 1).MaxAxes(0).Maximum(graph.Scalar(1))
	steady = steady.Minimum(gap.Abs().LessEqual(unit.Scale(math.Cbrt(eps)))).Minimum(miss.LessEqual(mean.Abs().Mul(unit).Scale(math.Sqrt(eps))))
	bent := bend.Mul(gap.Abs()).Scale(16).Greater(miss)
	useMean = useMean.Maximum(near.Maximum(steady).Greater(bent))
	return useMean.Select(mean, rise.Div(useMean.Select(graph.Scalar(1), gap)))
}

func (op hermitianFunc) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}
