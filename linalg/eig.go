package linalg

import (
	"context"
	"errors"
	"math"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Eig returns the eigenvalues and the right eigenvectors of any square matrix, so that
// a·vectors = vectors·diag(values). Both are complex, in the precision of a. The values are in
// order of descending magnitude, and where that ties, of descending real part. Each vector is a
// column of norm 1, whose largest element is real and positive. If a is real, its real values have
// real vectors, and the others come in conjugate pairs, of which the first is above the real axis.
//
// A defective matrix has too few eigenvectors, so some of the columns are then parallel. Otherwise
// the rows of the inverse of vectors are the left eigenvectors.
func Eig(a *graph.Value) (values, vectors *graph.Value) {
	out := applyToMatrix(eig{}, 2, a)
	return out[1], out[0]
}

// eig gives the vectors and then the values.
type eig struct{}

func (eig) Name() string { return "eig" }

func (eig) Attrs() []graph.Attr { return nil }

func (eig) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferSquare(in, 1)
	if err != nil {
		return nil, err
	}
	a.dtype = tensor.Promote(a.dtype, tensor.Complex64)
	return []graph.Meta{a.like(a.rows, a.rows), a.like(a.rows)}, nil
}

func (op eig) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorize(ctx, backend, op, device.Eig, in)
}

func (op eig) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }

func (eig) JVP(_, out, tangents []value) ([]value, error) {
	b := newEigenbasis(out)
	return b.tangents(b.project(tangents[0])), nil
}

// Probe implements transform.Prober. Unlike those of a Hermitian matrix, the values are in doubt
// with their vectors: a defective one moves as a root of the step.
func (eig) Probe(_, out, tangents []value) ([]value, error) {
	b, da := newEigenbasis(out), tangents[0]
	p := b.project(da)
	found := b.tangents(p)
	change := found[1]
	// Bad scales inflate the tangent of the matrix, and a defective value those of the values.
	m := meter{asColumn(change.Abs().Div(orOne(b.condition)).Minimum(greatest(da))), b.scale}
	doubt := m.doubt([]part{
		{p.Sub(change.EmbedDiag(0, 1)), m.slack(b.gap.Abs(), b.apart)},
		{change.Sub(asColumn(change)), b.apart.Select(unlimited(), b.gap.Abs().Scale(0))},
	})
	// Nearly parallel vectors may cancel in the tangent of another.
	turn, one := b.turn(p), orOne(b.scale.Scale(0))
	left := times(b.v, turn).StopGradient().Abs().SumAxes(0)
	doubt = doubt.Add(meter{opkit.ZerosLike(turn), one}.doubt([]part{{turn, left.Scale(1 / math.Sqrt(epsilon(left.DType())))}}))
	// Where the vectors are no basis, nothing that moves the matrix has a derivative by this rule.
	doubt = doubt.Add(meter{da, b.scale}.doubt([]part{{da, b.complete.Select(unlimited(), b.scale.Scale(0))}}).SumAxes(0))
	return []value{found[0].Add(doubt), change.Add(doubt)}, nil
}

// Regular implements transform.Fragile.
func (eig) Regular(_, out []value) bool {
	b := newEigenbasis([]value{out[0].StopGradient(), out[1].StopGradient()})
	least := b.condition.Mul(b.scale).Scale(math.Sqrt(epsilon(b.scale.DType())))
	// Each value is close to itself.
	crowded := b.gap.Abs().LessEqual(least).SumAxes(0).Greater(graph.Scalar(1))
	count, err := graph.Item[float64](crowded.Maximum(b.complete.Equal(graph.Scalar(false))).Sum().Cast(tensor.Float64))
	return err == nil && count == 0
}

// eigenbasis is what the derivative of A = V·Λ·W needs, where W is the inverse of V.
type eigenbasis struct {
	v, w      value
	scale     value // the greatest magnitude of a value
	condition value // of each value, whatever the scales of A's rows and columns
	complete  value // whether the vectors are far enough from dependent
	gap       value // of each pair of values
	apart     value // whether that is more than a rounding error
}

func newEigenbasis(out []value) eigenbasis {
	v, values := out[0], out[1]
	eps := epsilon(v.DType())
	b := eigenbasis{v: v, w: graph.Apply(dual{}, v), gap: values.Sub(asColumn(values))}
	b.scale = values.StopGradient().Abs().Pad(0, 0, 1).MaxAxes(0)
	b.condition = adjoint(b.w.StopGradient().Abs()).Mul(v.StopGradient().Abs()).SumAxes(0)
	worst := b.condition.Pad(0, 0, 1).MaxAxes(0)
	b.complete = worst.Greater(graph.Scalar(0)).Minimum(worst.Less(graph.Scalar(math.Pow(eps, -5.0/9) / 4)))
	b.apart = b.gap.Abs().Greater(b.condition.Minimum(asColumn(b.condition)).Mul(b.scale).Scale(32 * eps))
	return b
}

// project returns W·dA·V, whose diagonal moves the values, and whose other elements mix the vectors.
func (b eigenbasis) project(da value) value { return times(b.w, times(da.Cast(b.v.DType()), b.v)) }

// turn returns how much of each vector is added to each other.
func (b eigenbasis) turn(p value) value { return p.Mul(reciprocal(b.gap, b.apart)) }

// tangents returns those of the vectors and the values.
func (b eigenbasis) tangents(p value) []value {
	dv := times(b.v, b.turn(p))
	// Each vector keeps its norm, and its largest element stays real.
	parts := b.v.Real()
	largest := parts.Equal(parts.StopGradient().Pad(0, 0, 1).MaxAxes(0)).Cast(parts.DType())
	stretch := dv.Mul(b.v.Conj()).SumAxes(0).Real()
	phase := dv.Imag().Mul(largest).SumAxes(0).Div(orOne(parts.Mul(largest).SumAxes(0)))
	return []value{dv.Sub(b.v.Mul(phase.ScaleComplex(1i).Add(stretch))), p.ExtractDiag(0, 1)}
}

// dual is the op that gives the inverse of a matrix, or zeros if it is singular.
type dual struct{}

func (dual) Name() string { return "dual_basis" }

func (dual) Attrs() []graph.Attr { return nil }

func (dual) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferSquare(in, 1)
	return []graph.Meta{a.like(a.rows, a.rows)}, err
}

func (dual) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	a := graph.Eager(backend, in[0])
	one, err := identities(a).Tensor()
	if err != nil {
		return nil, err
	}
	out, err := factorize(ctx, backend, solve{}, device.Solve, []*tensor.Tensor{in[0], one})
	if errors.Is(err, ErrSingular) {
		// One such matrix leaves all of a batch in doubt.
		zeros, err := opkit.ZerosLike(a).Tensor()
		return []*tensor.Tensor{zeros}, err
	}
	return out, err
}

func (dual) JVP(_, out, tangents []value) ([]value, error) {
	return []value{times(out[0], times(tangents[0], out[0])).Neg()}, nil
}

func (op dual) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }
