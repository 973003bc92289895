package linalg

import (
	"context"
	"errors"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// resolvent takes B, the remainder R of partial factors, their kept values S, and all their values.
// It gives the Z for which Z·S − [0 R; Rᴴ 0]·Z = B, without the terms whose gap is zero.
type resolvent struct{}

func (resolvent) Name() string { return "remainder_resolvent" }

func (resolvent) Attrs() []graph.Attr { return nil }

func (resolvent) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 4 {
		return nil, opkit.ErrInputs
	}
	_, err := inferMatrices(in[:2], 2)
	return in[:1], err
}

// halves returns the rows of z that go with those of r, and the rows that go with its columns.
func halves(z, r value) (x, y value) {
	return leading(z, 0, r.Dim(0)), z.SliceSym(0, r.Dim(0), z.Dim(0), 1)
}

// crossed returns [0 R; Rᴴ 0]·Z.
func crossed(z, r value) value {
	x, y := halves(z, r)
	return graph.Concatenate(0, times(r, y), adjointTimes(r, x))
}

// shifted is the inverse of resolvent.
func shifted(z, r, s value) value { return z.Mul(s).Sub(crossed(z, r)) }

func (resolvent) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	eager := func(i int) value { return graph.Eager(backend, in[i]).WithContext(ctx) }
	b, r, s, all := eager(0), eager(1), eager(2), eager(3)
	z, noise := b, noiseOf(all)
	if in[0].Len() > 0 {
		// No value of R is over the last that is known.
		apart, err := read[bool](s.Sub(all.MinAxes(0)).Greater(noise.Scale(2)), tensor.Bool)
		if z = nil; err == nil && !slices.Contains(apart, false) {
			z = resolveByGradients(b, r, s)
		}
		if z == nil {
			z = resolveByVectors(b, r, s, noise)
		}
	}
	t, err := z.Tensor()
	return []*tensor.Tensor{t}, err
}

// resolveByGradients eliminates the upper half of Z, and solves (1 − RᴴR/s²)·y = c for each column by
// conjugate gradients. It returns nil once that has cost about half as much as decomposing R.
func resolveByGradients(b, r, s value) value {
	upper, lower := halves(b, r)
	c := lower.Add(adjointTimes(r, upper.Div(s)))
	unit := orOne(c.Abs().MaxAxes(0))
	dot := func(x, y value) value { return conjugate(x).Mul(y).SumAxes(0).Real() }
	residual := c.Div(unit)
	y, direction, square, active := opkit.ZerosLike(c), residual, dot(residual, residual), s
	tolerance := graph.Scalar(16 * epsilon(s.DType()) * epsilon(s.DType()))
	var done []value
	order, _ := r.Dim(0).Min(r.Dim(1)).Int()
	for budget := 4 * order; budget > 0; {
		// The columns of the greatest values converge first, and are set aside.
		count, _ := active.Dim(0).Int()
		converged, err := read[bool](square.LessEqual(tolerance).Reshape(count, -1).MinAxes(1), tensor.Bool)
		if err != nil {
			return nil
		}
		first := slices.Index(converged, false)
		if first < 0 {
			y = graph.Concatenate(1, append(done, y)...).Mul(unit).Div(s)
			return graph.Concatenate(0, upper.Add(times(r, y)).Div(s), y)
		}
		if first > 0 {
			done = append(done, y.Slice(1, 0, first, 1))
			y, direction, residual = y.Slice(1, first, count, 1), direction.Slice(1, first, count, 1), residual.Slice(1, first, count, 1)
			square, active = square.Slice(0, first, count, 1), active.Slice(0, first, count, 1)
		}
		image := direction.Sub(adjointTimes(r, times(r, direction).Div(active)).Div(active))
		step := square.Div(orOne(dot(direction, image)))
		y, residual = y.Add(direction.Mul(step)), residual.Sub(image.Mul(step))
		next := dot(residual, residual)
		direction, square = residual.Add(direction.Mul(next.Div(orOne(square)))), next
		// A thin product is bound by reading R.
		budget -= max(count-first, 8)
	}
	return nil
}

// resolveByVectors works in the singular vectors of R.
func resolveByVectors(b, r, s, noise value) value {
	factors := applyAll(svd{}, 3, r)
	u, t, v := factors[0], asColumn(factors[1]), adjoint(factors[2])
	upper, lower := halves(b, r)
	p, q := adjointTimes(u, upper), adjointTimes(v, lower)
	over := func(x value) value { return reciprocal(x, x.Abs().Greater(noise)) }
	even, odd := p.Add(q).Mul(over(s.Sub(t))).Scale(0.5), p.Sub(q).Mul(over(s.Add(t))).Scale(0.5)
	return graph.Concatenate(0,
		times(u, even.Add(odd)).Add(upper.Sub(times(u, p)).Mul(over(s))),
		times(v, even.Sub(odd)).Add(lower.Sub(times(v, q)).Mul(over(s))))
}

func (op resolvent) JVP(in, out, tangents []value) ([]value, error) {
	z, change := out[0], tangents[0]
	if dr := tangents[1]; dr != nil {
		change = opkit.Plus(change, crossed(z, dr))
	}
	if ds := tangents[2]; ds != nil {
		change = opkit.Plus(change, z.Mul(ds).Neg())
	}
	return reapply(op, change, in)
}

// reapply is the op with another first input, in which it is linear, and which may be nil.
func reapply(op graph.Op, first value, in []value) ([]value, error) {
	if first == nil {
		return []value{nil}, nil
	}
	return graph.ApplyAll(op, append([]value{first}, in[1:]...)...)
}

// transposeFirst is the Transpose of an op that is linear in its first input, and is its own adjoint.
func transposeFirst(op graph.Op, in, cotangents []value, linear []bool) ([]value, error) {
	if slices.Contains(linear[1:], true) {
		return nil, errors.New("it is linear only in its right-hand side")
	}
	found, err := reapply(op, cotangents[0], in)
	return append(found, make([]value, len(in)-1)...), err
}

func (op resolvent) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	return transposeFirst(op, in, cotangents, linear)
}

func (op resolvent) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}
