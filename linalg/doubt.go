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

// The rules of the factorizations divide parts of a tangent by gaps, and leave out the terms
// whose gap is zero. They are right if those parts are zero too, as under a symmetry, and if
// no quotient is so large as to swamp the result with its rounding errors. A doubt is 0 for
// each column of which that holds, and NaN for the others; a probe adds it to the tangents.

// A part is some of a tangent, and how large each element may be, relative to the whole.
type part struct{ elements, slack value }

// meter measures the parts of the tangent of a matrix.
type meter struct {
	tangent value
	scale   value // the matrix's greatest value
}

// doubt returns the doubt of each column of the parts, which have as many columns each.
func (m meter) doubt(parts []part) value {
	in := []value{m.tangent, m.scale}
	for _, p := range parts {
		in = append(in, p.elements, p.slack.BroadcastInDimSym(p.elements.Dims(), axesFrom(p.elements.Rank()-p.slack.Rank(), p.elements)))
	}
	return graph.Apply(excess{}, in...)
}

// slack returns that of a part which is divided by gap where used is true. At 1, it loses half
// the digits. Elsewhere the part is left out, so it may turn the vectors only slowly.
func (m meter) slack(gap, used value) value {
	rate := used.Select(graph.Scalar(8/math.Sqrt(epsilon(gap.DType()))), graph.Scalar(16.0)).Cast(gap.DType())
	return gap.Abs().Div(orOne(m.scale)).Mul(rate)
}

// unlimited is a slack that nothing exceeds.
func unlimited() value { return graph.Scalar(math.MaxFloat32) }

// excess is the op behind doubt. To a transform it is a linear function that is zero.
type excess struct {
	// nested says that the parts are of a higher derivative, which is more easily swamped.
	nested bool
}

func (excess) Name() string { return "excess" }

func (op excess) Attrs() []graph.Attr { return []graph.Attr{{Name: "nested", Value: op.nested}} }

func (excess) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) < 4 || len(in)%2 != 0 {
		return nil, opkit.ErrInputs
	}
	first, err := inferMatrices(in[2:3], 1)
	return []graph.Meta{first.realLike(first.cols)}, err
}

func (op excess) Expand(_ context.Context, in []value) ([]value, error) {
	size, scale := greatest(in[0]), in[1]
	floor, unit := scale.Scale(1.0/128), size.Add(scale)
	if op.nested {
		floor, unit = scale, unit.Scale(1.0/64)
	}
	// A smaller part is negligible, and no small step along it would open a gap.
	negligible := size.Add(floor).Scale(64 * math.Pow(epsilon(scale.DType()), 2.0/3))
	count := graph.Scalar(0)
	for pair := range slices.Chunk(in[2:], 2) {
		count = count.Add(pair[0].Abs().Greater(negligible.Add(unit.Mul(pair[1]))).SumAxes(0))
	}
	return []value{count.Greater(graph.Scalar(0)).Select(graph.Scalar(math.NaN()), graph.Scalar(0.0)).Cast(scale.DType())}, nil
}

func (excess) JVP(_, _, _ []value) ([]value, error) { return []value{nil}, nil }

// Probe implements transform.Prober. It measures the tangents of the parts in their place.
func (excess) Probe(in, _, tangents []value) ([]value, error) {
	next := opkit.OrZeros(tangents, in)
	for i := 1; i < len(in); i += 2 {
		next[i] = in[i]
	}
	return graph.ApplyAll(excess{nested: true}, next...)
}

// Regular implements transform.Fragile.
func (excess) Regular(_, _ []value) bool { return false }

func (op excess) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

// greatest returns the greatest magnitude in each of a batch of matrices, or 0.
func greatest(a value) value { return a.Abs().Pad(0, 0, 1).MaxAxes(0).Pad(0, 0, 1).MaxAxes(0) }

func (p *perturbation) meter() meter {
	return meter{p.da, p.noise.Scale(1 / (32 * epsilon(p.s.DType())))}
}

// mixing returns the parts that mix each kept column with the others. It takes the tangent of all the values.
func (p *perturbation) mixing(m meter, ds value) []part {
	kept := leading(ds, 0, p.kept.Dim(0))
	parts := []part{
		{p.even.Sub(p.padded(kept.EmbedDiag(0, 1))), m.slack(p.gap, p.turned)},
		// Values that are equal and move apart swap places.
		{kept.Sub(asColumn(ds)), p.gap.Abs().Greater(p.noise).Select(unlimited(), p.gap.Scale(0))},
	}
	if p.hermitian {
		return parts
	}
	return append(parts, part{p.odd, m.slack(p.sum, p.positive)})
}

// outsideDoubt returns the doubt of each kept column that comes from dividing by its value,
// for factors that have absorbed the given powers.
func (p *perturbation) outsideDoubt(m meter, left, right power) value {
	if p.beyond != nil {
		return m.doubt(p.beyond.parts(m, p.kept))
	}
	var parts []part
	for i, outside := range []value{p.outsideU(), p.outsideV()} {
		if outside != nil && []power{left, right}[i] != whole {
			parts = append(parts, part{outside, m.slack(p.kept, p.kept.Greater(p.noise))})
		}
	}
	if parts == nil {
		return opkit.ZerosLike(p.kept)
	}
	return m.doubt(parts)
}

// separated reports whether the first n values of each of a batch of eager spectra are far
// from all the others, and if asked from zero, so that there can be no doubt.
func separated(s value, n int, fromZero bool) bool {
	values, err := read[float64](s, tensor.Float64)
	k, _ := s.Dim(0).Int()
	for ; len(values) > 0; values = values[k:] {
		least := math.Sqrt(epsilon(s.DType())) * max(math.Abs(values[0]), math.Abs(values[k-1]))
		for i, x := range values[:n] {
			if fromZero && math.Abs(x) <= least {
				return false
			}
			for _, y := range values[i+1 : k] {
				if math.Abs(x-y) <= least {
					return false
				}
			}
		}
	}
	return err == nil
}
