package linalg

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// A truncation that keeps few values finds only the leading singular triplets. Such partial factors
// are u, s and vh, followed by the norm of the remainder A − U·S·Vᴴ. They have more values than
// are kept, which show where a multiplet ends.

func isPartial[T any](factors []T) bool { return len(factors) == 4 }

// spectrumOf returns the values of some factors. Those of a remainder count as one more, of the same weight.
func spectrumOf(factors []value) value {
	if !isPartial(factors) {
		return factors[1]
	}
	return withRest(factors[1], factors[3])
}

func withRest(s, rest value) value {
	if rest.Err() != nil {
		return rest
	}
	return graph.Concatenate(0, s, rest.ReshapeSym(append([]graph.Dim{graph.Size(1)}, rest.Dims()...)...))
}

// singularFactors returns constant factors of a, which have more than the given number of
// values or else all. With 0 they have all.
func singularFactors(a value, most int) []value {
	// The margin hastens the derivative. The other figures are where the search begins to pay.
	const margin, leastOrder, leastRatio = 2, 160, 6
	if shape, concrete := a.Shape(); concrete && len(shape) == 2 {
		if k := slices.Min(shape); k >= leastOrder && 0 < most && most <= k/leastRatio {
			return applyAll(leadingSVD{most + margin}, 4, a)
		}
	}
	return applyToMatrix(svd{spectralRules{constant: true}}, 3, a)
}

// leadingSVD gives partial factors with count values, as constants.
type leadingSVD struct{ count int }

func (leadingSVD) Name() string { return "svd_leading" }

func (op leadingSVD) Attrs() []graph.Attr { return []graph.Attr{{Name: "count", Value: op.count}} }

func (op leadingSVD) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferMatrices(in, 1)
	if err != nil {
		return nil, err
	}
	if bound, known := a.lesser().Bound(); known {
		if k, fixed := bound.Int(); fixed && k < op.count {
			return nil, fmt.Errorf("%w: the matrix has fewer than %d singular values", tensor.ErrShape, op.count)
		}
	}
	k := graph.Exactly(graph.Size(op.count))
	return []graph.Meta{a.like(a.rows, k), a.realLike(k), a.like(k, a.cols), a.realLike()}, nil
}

func (op leadingSVD) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorizeAs(ctx, backend, op, device.Factorization{Kind: device.LeadingSVD, K: op.count}, in)
}

func (leadingSVD) IsPiecewiseConstant() bool { return true }

func (op leadingSVD) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }

// remainderOf returns A − U·S·Vᴴ.
func remainderOf(a value, factors []value) value {
	return a.Sub(times(factors[0].Mul(factors[1]), factors[2]))
}

// completed returns the whole decomposition that begins with the given partial factors, as constants.
func completed(a value, factors []value) []value {
	u, s, vh := factors[0].StopGradient(), factors[1].StopGradient(), factors[2].StopGradient()
	// Raising the known values keeps their vectors from mixing with the others.
	whole := applyAll(svd{spectralRules{constant: true}}, 3, a.StopGradient().Add(times(u.Mul(orOne(s.MaxAxes(0))), vh)))
	join := func(axis int, known, all value) value {
		return graph.Concatenate(axis, known, all.SliceSym(axis, s.Dim(0), whole[1].Dim(0), 1))
	}
	return []value{join(1, u, whole[0]), join(0, s, whole[1]), join(0, vh, whole[2])}
}

// varyingPart is [varying] for partial factors, without the norm. Only a higher derivative needs
// its rules, which find the whole decomposition.
type varyingPart struct{}

func (varyingPart) Name() string { return "varying_partial_factors" }

func (varyingPart) Attrs() []graph.Attr { return nil }

func (varyingPart) Infer(in []graph.Meta) ([]graph.Meta, error) { return varying{}.Infer(in) }

func (varyingPart) Expand(_ context.Context, in []value) ([]value, error) { return in[1:], nil }

func (op varyingPart) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

func (varyingPart) JVP(in, _, tangents []value) ([]value, error) {
	return throughWhole(spectralRules{}.JVP, in, tangents)
}

// Probe implements transform.Prober.
func (varyingPart) Probe(in, _, tangents []value) ([]value, error) {
	return throughWhole(spectralRules{}.Probe, in, tangents)
}

// Regular implements transform.Fragile. The last value may be equal to one that is not known.
func (varyingPart) Regular(_, _ []value) bool { return false }

// throughWhole applies a rule of the whole decomposition, and returns the tangents of the partial one.
func throughWhole(rule func(in, out, tangents []value) ([]value, error), in, tangents []value) ([]value, error) {
	if tangents[0] == nil {
		return make([]value, 3), nil
	}
	found, err := rule(in, vary(in[0], completed(in[0], in[1:])), tangents)
	if err != nil {
		return nil, err
	}
	count := in[2].Dim(0)
	return []value{leading(found[0], 1, count), leading(found[1], 0, count), leading(found[2], 0, count)}, nil
}

// beyond is how the kept vectors of partial factors turn towards those of the remainder R. With
// Z = [dU; dV] outside the spans of U and V, that is Z·S − [0 R; Rᴴ 0]·Z = [dA·V; dAᴴ·U] outside them.
type beyond struct{ remainder, drive, turn value }

// perturbPart is perturb for the constant partial factors of a.
func perturbPart(a value, factors []value, da value, r graph.Dim, degeneracy float64) *perturbation {
	known := factors[:3]
	if opkit.IsTracked(a) {
		known = applyAll(varyingPart{}, 3, append([]value{a}, known...)...)
	}
	p := perturb(known, da, r, degeneracy)
	b := &beyond{remainder: remainderOf(a, known), drive: graph.Concatenate(0, p.outsideU(), p.outsideV())}
	b.turn = graph.Apply(resolvent{}, b.drive, b.remainder, p.kept, factors[1])
	p.beyond = b
	return p
}

// restChange returns the tangent of the norm of the remainder.
func (b *beyond) restChange(da value) value {
	found, _ := norm{}.JVP([]value{b.remainder}, []value{graph.Apply(norm{}, b.remainder)}, []value{da})
	return found[0]
}

// parts returns those of a probe: what was divided by a gap, and what was left out for lack of one.
func (b *beyond) parts(m meter, kept value) []part {
	omitted := b.drive.Sub(shifted(b.turn, b.remainder, kept))
	return []part{{b.turn.Mul(m.scale), m.slack(m.scale, graph.Scalar(true))}, {omitted, m.scale.Scale(0)}}
}
