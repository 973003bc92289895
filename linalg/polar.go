package linalg

import (
	"context"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Polar returns the polar decomposition a = u·p of an m×n matrix. u is m×n, and is the nearest
// matrix to a whose columns are orthonormal, or whose rows are if m < n. It is unique if a has
// full rank. p is n×n, and is the positive semidefinite square root of aᴴ·a.
//
// At full rank, the derivatives of every order are exact at degenerate singular values too.
func Polar(a *graph.Value) (u, p *graph.Value) {
	factors := applyToMatrix(svd{spectralRules{constant: true}}, 3, a)
	if factors[0].Err() != nil {
		return factors[0], factors[0]
	}
	u = graph.Apply(polar{}, append([]value{a}, factors...)...)
	half := adjointTimes(u, a).Scale(0.5)
	return u, half.Add(adjoint(half))
}

// polar takes a matrix and its constant u, s and vh, and gives u·vh.
type polar struct{}

func (polar) Name() string { return "polar" }

func (polar) Attrs() []graph.Attr { return nil }

func (polar) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 4 {
		return nil, opkit.ErrInputs
	}
	_, err := inferMatrices(in[:1], 1)
	return in[:1], err
}

func (polar) Expand(_ context.Context, in []value) ([]value, error) {
	return []value{times(in[1], in[3])}, nil
}

func (op polar) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

func (polar) JVP(in, out, tangents []value) ([]value, error) {
	q, da := out[0], tangents[0]
	if da == nil {
		return []value{nil}, nil
	}
	return graph.ApplyAll(sylvester{}, slices.Concat([]value{da.Sub(times(q, adjointTimes(da, q))), q}, in)...)
}

// Probe implements transform.Prober. The factor jumps where a singular value rises from zero.
func (op polar) Probe(in, out, tangents []value) ([]value, error) {
	found, err := op.JVP(in, out, tangents)
	if err != nil || found[0] == nil {
		return found, err
	}
	p := perturb(in[1:], tangents[0], in[2].Dim(0), 0)
	m := p.meter()
	doubt := m.doubt([]part{{p.odd, m.slack(p.sum, p.positive)}, {p.even, p.positive.Select(unlimited(), p.sum.Scale(0))}})
	return []value{found[0].Add(doubt.Add(p.outsideDoubt(m, bare, bare)).SumAxes(0))}, nil
}

// Regular implements transform.Fragile.
func (polar) Regular(in, _ []value) bool {
	s := in[2].StopGradient()
	least := s.Pad(0, 0, 1).MaxAxes(0).Scale(math.Sqrt(epsilon(s.DType())))
	large, err := read[bool](s.Greater(least), tensor.Bool)
	return err == nil && !slices.Contains(large, false)
}

// sylvester takes B, the polar factor Q of A, and the inputs of polar. It gives the X for which
// A·Qᴴ·X + X·Qᴴ·A = B. That divides by sums of singular values, and never by their gaps.
type sylvester struct{}

func (sylvester) Name() string { return "polar_sylvester" }

func (sylvester) Attrs() []graph.Attr { return nil }

func (sylvester) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 6 {
		return nil, opkit.ErrInputs
	}
	_, err := inferMatrices(in[:3], 3)
	return in[2:3], err
}

func (sylvester) Expand(_ context.Context, in []value) ([]value, error) {
	b, u, s, vh := in[0], in[3], in[4], in[5]
	noise, sum := noiseOf(s), s.Add(asColumn(s))
	over := reciprocal(s, s.Greater(noise))
	bv := timesAdjoint(b, vh)
	inside := adjointTimes(u, bv)
	left := times(u, inside.Mul(reciprocal(sum, sum.Greater(noise))))
	if !u.Dim(0).Equal(u.Dim(1)) {
		left = left.Add(bv.Sub(times(u, inside)).Mul(over))
	}
	x := times(left, vh)
	if !vh.Dim(0).Equal(vh.Dim(1)) {
		x = x.Add(times(u.Mul(over), adjointTimes(u, b).Sub(times(inside, vh))))
	}
	return []value{x}, nil
}

func (op sylvester) JVP(in, out, tangents []value) ([]value, error) {
	x, q, a, change := out[0], in[1], in[2], tangents[0]
	for _, pair := range [][2]value{{tangents[1], a}, {q, tangents[2]}} {
		if q, a := pair[0], pair[1]; q != nil && a != nil {
			change = opkit.Plus(change, times(a, adjointTimes(q, x)).Add(times(x, adjointTimes(q, a))).Neg())
		}
	}
	return reapply(op, change, in)
}

func (op sylvester) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	return transposeFirst(op, in, cotangents, linear)
}

func (op sylvester) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}
