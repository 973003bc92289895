package peps

import (
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
)

// A cut truncates a ray. It is the decomposition L·R ≈ U·S·Vᴴ of the quadrants on its two sides,
// from which come the projectors R·V·S^(-1/2)·σ and σᴴ·S^(-1/2)·Uᴴ·L.
//
// A matrix on the ray has its rows on that index, and its columns on the primed one.
type cut struct {
	ray       network.Index
	u, s, vh  *network.Tensor
	discarded float64
	// gauge is the unitary σ. It turns states only within a multiplet.
	gauge *network.Tensor
	// drift estimates the change of gauge on this ray since the step before, and tends to the identity.
	drift *network.Tensor
}

// newCut keeps the old index of the ray, if that fits.
func newCut(left, right *network.Tensor, t linalg.Truncation, old network.Index) cut {
	f := left.Mul(right).SVD(t, except(left, right.Indices()...)...)
	c := cut{ray: old, discarded: number(f.Discarded)}
	if f.Bond.Dim() != old.Dim() || f.Bond.Space() != old.Space() {
		c.ray = f.Bond.WithLevel(old.Level())
	}
	c.u, c.s, c.vh = f.Left.Replace(f.Bond, c.ray), f.Spectrum.Replace(f.Bond, c.ray), f.Right.Replace(f.Bond, c.ray)
	c.gauge = network.Identity(f.Left.Stored().DType(), c.ray, c.ray.Prime())
	c.drift = c.gauge
	return c
}

func (c *cut) uh() *network.Tensor { return adjoint(c.u, except(c.u, c.ray)...) }

func (c *cut) v() *network.Tensor { return adjoint(c.vh, c.ray) }

// product multiplies matrices on the ray.
func (c *cut) product(a, b *network.Tensor) *network.Tensor {
	inner := c.ray.Similar()
	return a.Replace(c.ray.Prime(), inner).Mul(b.Replace(c.ray, inner))
}

// dagger returns the adjoint of a matrix on the ray.
func (c *cut) dagger(m *network.Tensor) *network.Tensor {
	return renamed(m.Conj(), c.ray, c.ray.Prime(), c.ray.Prime(), c.ray)
}

// onRows returns m·t, and onColumns t·m, for a matrix on the ray.
func (c *cut) onRows(m, t *network.Tensor) *network.Tensor { return m.Mul(t.Prime(c.ray)) }

func (c *cut) onColumns(t, m *network.Tensor) *network.Tensor {
	return t.Mul(m).Replace(c.ray.Prime(), c.ray)
}

// align chooses the gauge that brings U nearest to that of the step before, given the drift of the
// ray among U's rows.
//
// The change of gauge between two steps is the fixed point of the mixed transfer matrix of their
// isometries (Francuz, Schuch and Vanhecke). Each step of CTMRG is one of the power method for it.
// The drift is what a unitary cannot take up: without it, a wrong sign could uphold itself.
func (c *cut) align(old cut, drift *network.Tensor) {
	if old.u == nil || len(c.u.Common(old.u)) != len(c.u.Indices()) {
		return
	}
	outer := c.u.Common(drift)
	if len(outer) != 1 {
		return // The ray among the rows is new.
	}
	before := drift.Mul(old.onColumns(old.u, old.gauge).Prime(outer[0], c.ray))
	labels := c.multiplets()
	overlap := weighted(c.uh().Mul(before), labels, labels.Prime(), func(a, b *graph.Value) *graph.Value { return a.Equal(b).Cast(a.DType()) })
	if !(norm(overlap) > 0) {
		return
	}
	c.gauge = polar(overlap, c.ray)
	c.drift = normalized(c.product(c.dagger(c.gauge), overlap))
}

// multiplets returns the number of each state's multiplet.
func (c *cut) multiplets() *network.Tensor {
	values, _ := graph.RowMajor[float64](c.s.Value())
	labels := make([]float64, len(values))
	for k := 1; k < len(values); k++ {
		if labels[k] = labels[k-1]; math.Abs(values[k-1]-values[k]) > degeneracy*values[k-1] {
			labels[k]++
		}
	}
	return network.FromRowMajor(labels, c.ray)
}

// projectors returns the tensors to put on what is to the left of the ray, and on what is to its right.
func (c *cut) projectors(left, right *network.Tensor) (onLeft, onRight *network.Tensor) {
	scale := c.s.Map((*graph.Value).Rsqrt)
	return right.Mul(c.onColumns(c.v().Weight(scale), c.gauge)), c.onRows(c.dagger(c.gauge), c.uh().Weight(scale)).Mul(left)
}

// varying is like projectors, for the quadrants that c was made from, and has their first derivative.
//
// U and V turn only out of the spaces that they span, and against each other so that S stays Hermitian.
// So nothing is divided by a gap between values that are kept, and multiplets need no care.
func (c *cut) varying(left, right *network.Tensor) (onLeft, onRight *network.Tensor) {
	ray, uh, v := c.ray, c.uh(), c.v()
	rv, ul := right.Mul(v), uh.Mul(left)
	dmv, udm := variation(left.Mul(rv)), variation(ul.Mul(right))
	ds := uh.Mul(dmv.Prime(ray))
	dmv, udm = dmv.Sub(c.onColumns(c.u, ds)), udm.Sub(c.onRows(ds, c.vh))

	// The other singular vectors, with values t, solve dU·S = dM·V + M·dV and S·dVᴴ = Uᴴ·dM + dUᴴ·M.
	m := constant(left).Mul(constant(right))
	rest := m.Sub(c.u.Weight(c.s).Mul(c.vh)).SVD(linalg.Truncation{}, except(c.u, ray)...)
	restUh, restV := adjoint(rest.Left, except(rest.Left, rest.Bond)...), adjoint(rest.Right, rest.Bond)
	a, b := restUh.Mul(dmv), udm.Mul(restV).Conj()
	mix := func(same, other *network.Tensor) *network.Tensor {
		ratio := func(s, t *graph.Value) *graph.Value { return t.Div(s.Mul(s).Sub(t.Mul(t))) }
		return weighted(same.Weight(rest.Spectrum).Add(other.Weight(c.s)), c.s, rest.Spectrum, ratio)
	}
	inverse := c.s.Map(func(s *graph.Value) *graph.Value { return reciprocal(s.Mul(s.Sqrt())) })
	du := dmv.Add(rest.Left.Mul(mix(a, b))).Weight(inverse)          // dU·S^(-1/2)
	dvh := udm.Add(mix(b, a).Conj().Mul(rest.Right)).Weight(inverse) // S^(-1/2)·dVᴴ

	// With Ω for the turn, these are (1 - Ω)·S^(-1/2) and S^(-1/2)·(1 - Ω).
	scale := c.s.Map((*graph.Value).Rsqrt)
	even, odd := ds.Add(c.dagger(ds)).Scale(0.5), ds.Sub(c.dagger(ds)).Scale(0.5)
	turn := weighted(odd, c.s, c.s.Prime(), func(s, t *graph.Value) *graph.Value { return reciprocal(s.Add(t)) })
	root := network.Identity(ds.Stored().DType(), ray, ray.Prime()).Weight(scale).Sub(weighted(even, scale, scale.Prime(), func(x, y *graph.Value) *graph.Value {
		return x.Mul(x).Mul(y).Mul(y).Div(x.Add(y))
	}))
	// dU and dV are outside the spaces that are kept, but their rounding errors are not, and L and R are large there.
	left, right = constant(left).Sub(c.u.Mul(constant(ul))), constant(right).Sub(constant(rv).Mul(c.vh))
	onLeft = c.onColumns(rv, root.Sub(turn.Weight(scale.Prime()))).Add(right.Mul(adjoint(dvh, ray)))
	onRight = c.onRows(root.Sub(turn.Weight(scale)), ul).Add(adjoint(du, except(du, ray)...).Mul(left))
	return c.onColumns(onLeft, c.gauge), c.onRows(c.dagger(c.gauge), onRight)
}
