package linalg

import (
	"context"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// QR returns the factorization a = q·r of an m×n matrix. With k = min(m, n), q is m×k with
// orthonormal columns, and r is k×n and upper triangular. The diagonal of r is real and
// not negative, which makes both unique if the first k columns of a are independent.
func QR(a *graph.Value) (q, r *graph.Value) {
	out := applyToMatrix(qr{}, 2, a)
	return out[0], out[1]
}

// LQ returns the factorization a = l·q of a matrix, where l is lower triangular and q has
// orthonormal rows. It is the transpose of the [QR] factorization of the transpose.
func LQ(a *graph.Value) (l, q *graph.Value) {
	if a.Rank() != 2 {
		failed := graph.Fail("lq", errNotMatrix, a)
		return failed, failed
	}
	q, r := QR(a.Transpose(1, 0))
	return r.Transpose(1, 0), q.Transpose(1, 0)
}

type qr struct{}

func (qr) Name() string { return "qr" }

func (qr) Attrs() []graph.Attr { return nil }

func (qr) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferMatrices(in, 1)
	k := a.lesser()
	return []graph.Meta{a.like(a.rows, k), a.like(k, a.cols)}, err
}

func (op qr) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorize(ctx, backend, op, device.QR, in)
}

func (qr) JVP(_, out, tangents []value) ([]value, error) {
	return perturbQR(out[0], out[1], tangents[0], false), nil
}

// Probe implements transform.Prober.
func (qr) Probe(_, out, tangents []value) ([]value, error) {
	return perturbQR(out[0], out[1], tangents[0], true), nil
}

// Regular implements transform.Fragile.
func (qr) Regular(_, out []value) bool {
	square := leading(out[1].StopGradient(), 1, out[1].Dim(0))
	least := greatest(square).Scale(math.Sqrt(epsilon(square.DType())))
	clear, err := read[bool](square.ExtractDiag(0, 1).Real().Greater(least), tensor.Bool)
	return err == nil && !slices.Contains(clear, false)
}

// perturbQR returns the tangents of q and r. It splits C = Qᴴ·dA·R⁻¹, over the first k columns,
// into the skew-Hermitian Ω = Qᴴ·dQ and an upper triangle with a real diagonal.
func perturbQR(q, r, da value, probing bool) []value {
	k := r.Dim(0)
	square := leading(r, 1, k)
	offset := graph.Apply(offsets{}, square)
	diagonal := offset.Equal(graph.Scalar(0))

	// A column that depends on those before it has no pivot, and its direction in Q is
	// arbitrary. Any pivot then serves, and one as large as the others keeps the result finite.
	sizes := square.StopGradient().Abs().Pad(0, 0, 1).MaxAxes(0)
	largest := sizes.Pad(0, 0, 1).MaxAxes(0)
	missing := square.ExtractDiag(0, 1).Real().LessEqual(sizes.Scale(32 * epsilon(r.DType())))
	pivots := missing.Select(orOne(largest), graph.Scalar(0))
	inverse := graph.Apply(solve{}, square.Add(pivots.EmbedDiag(0, 1)), diagonal.Cast(r.DType()))

	x := times(leading(da, 1, k), inverse)
	c := adjointTimes(q, x)
	lower := lowerHalf(c, offset)
	turn := lower.Sub(adjoint(lower))
	dq, dr := times(q, turn.Sub(c)).Add(x), adjointTimes(q, da).Sub(times(turn, r))
	if !probing {
		return []value{dq, dr}
	}
	// This is how fast each column leaves the span of those before it.
	pivot := square.ExtractDiag(0, 1).Real()
	leaving := x.Sub(times(q, c.Mul(offset.Less(graph.Scalar(0)).Cast(r.DType().Real())))).Mul(pivot.Add(pivots))
	m := meter{da, largest}
	doubt := m.doubt([]part{{leaving, m.slack(pivot, missing.Equal(graph.Scalar(false)))}}).SumAxes(0)
	return []value{dq.Add(doubt), dr.Add(doubt)}
}

func (op qr) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }
