package linalg

import (
	"context"
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/transform"
	"github.com/tfx/tfx/tensor"
)

// The rules of the factorizations divide parts of a tangent by gaps, and leave out the terms
// whose gap is zero. They are right if those parts are zero too, as under a symmetry, and if
// no quotient is so large as to swamp the result with its rounding errors. A doubt is 0 for
// each column of which that holds, and NaN for the others; a probe adds it to the tangents.

// doubtOf returns the doubt of each column of part, which is a part of the tangent da of a
// matrix whose greatest value is scale. The slack is how large each element may be, relatively.
func doubtOf(part, slack, da, scale value) value {
	slack = slack.BroadcastInDimSym(part.Dims(), axesFrom(part.Rank()-slack.Rank(), part))
	return graph.Apply(excess{}, part, da, slack, scale.StopGradient())
}

// slackOf returns the slack of a part that is divided by gap. At 1, it loses half the digits.
func slackOf(gap, scale value) value {
	return gap.Abs().Div(orOne(scale)).Scale(8 / math.Sqrt(epsilon(gap.DType())))
}

// excess is the op behind doubtOf. To a transform it is a linear function that is zero.
type excess struct {
	// nested says that the part is a higher derivative, of which da's need not give the size.
	nested bool
}

func (excess) Name() string { return "excess" }

func (op excess) Attrs() []graph.Attr { return []graph.Attr{{Name: "nested", Value: op.nested}} }

func (excess) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 4 {
		return nil, transform.ErrInputs
	}
	part, err := inferMatrices(in[:1], 1)
	return []graph.Meta{part.realLike(part.cols)}, err
}

func (op excess) Expand(_ context.Context, in []value) ([]value, error) {
	part, da, slack, scale := in[0], in[1], in[2], in[3]
	size := da.Abs().Pad(0, 0, 1).Pad(1, 0, 1).MaxAxes(0, 1)
	// A smaller part is negligible, and no small step along it would open a gap.
	negligible := 64 * math.Pow(epsilon(scale.DType()), 2.0/3)
	floor := scale.Scale(1.0 / 128)
	if op.nested {
		floor, slack = scale, slack.Scale(1.0/64)
	}
	allowed := size.Add(floor).Scale(negligible).Add(size.Add(scale).Mul(slack))
	doubts := part.Abs().Greater(allowed).Select(graph.Scalar(math.NaN()), graph.Scalar(0.0)).Cast(scale.DType())
	return []value{doubts.SumAxes(0)}, nil
}

func (excess) JVP(_, _, _ []value) ([]value, error) { return []value{nil}, nil }

// Probe implements transform.Prober.
func (excess) Probe(in, _, tangents []value) ([]value, error) {
	return graph.ApplyAll(excess{nested: true}, append(transform.OrZeros(tangents[:2], in), in[2:]...)...)
}

// Regular implements transform.Fragile.
func (excess) Regular(_, _ []value) bool { return false }

func (op excess) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

func (p *perturbation) scale() value { return p.noise.Scale(1 / (32 * epsilon(p.s.DType()))) }

// slack is slackOf where the gap is used, and elsewhere allows only what turns the vectors slowly.
func (p *perturbation) slack(gap, used value) value {
	return used.Select(slackOf(gap, p.scale()), gap.Abs().Div(orOne(p.scale())).Scale(16))
}

// pairDoubt returns the doubt of each kept column that comes from its mixing with the others.
// It passes over the pairs that exempt marks, if that is not nil, unless they are turned.
func (p *perturbation) pairDoubt(exempt value) value {
	r, unlimited := p.kept.Dim(0), graph.Scalar(math.MaxFloat32)
	doubt := func(part, slack, used value) value {
		if exempt != nil {
			slack = used.Select(slack, exempt.Select(unlimited, slack))
		}
		return doubtOf(leading(part, 1, r), leading(slack, 1, r), p.da, p.scale())
	}
	ds := p.spectrum()
	total := doubt(p.even.Sub(ds.EmbedDiag(0, 1)), p.slack(p.gap, p.turned), p.turned)
	// Values that are equal and move apart swap places.
	total = total.Add(doubt(ds.Sub(asColumn(ds)), p.gap.Abs().Greater(p.noise).Select(unlimited, p.gap.Scale(0)), p.turned))
	if !p.hermitian {
		total = total.Add(doubt(p.odd, p.slack(p.sum, p.positive), p.positive))
	}
	return total
}

// outsideDoubt returns the doubt of each kept column that comes from dividing by its value,
// for factors that have absorbed the given powers.
func (p *perturbation) outsideDoubt(left, right power) value {
	total, slack := transform.ZerosLike(p.kept), p.slack(p.kept, p.kept.Greater(p.noise))
	if outside := p.outsideU(); outside != nil && left != whole {
		total = total.Add(doubtOf(outside, slack, p.da, p.scale()))
	}
	if outside := p.outsideV(); outside != nil && right != whole {
		total = total.Add(doubtOf(adjoint(outside), slack, p.da, p.scale()))
	}
	return total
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
