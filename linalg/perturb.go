package linalg

import "github.com/tfx/tfx/graph"

// power is how much of the spectrum a factor has absorbed.
type power int

const (
	bare power = iota
	root
	whole
)

// perturbation is the first-order change of A = U·S·Vᴴ, a singular value decomposition or,
// with V = U, a Hermitian eigendecomposition.
//
// With P = Uᴴ·dA·V, the bases turn by dU = U·Ωu and dV = V·Ωv, where P = Ωu·S + dS − S·Ωv.
// Making dS diagonal takes a rotation by the Hermitian part of P over the gap between two
// values. Where there is no gap, the bases are not turned, and dS keeps that element.
// Separate tangents of U, s and V have to drop it; factors that absorb S do not.
type perturbation struct {
	u, s, vh, da value
	hermitian    bool
	kept         value // the leading part of s for which tangents are wanted
	noise        value

	daV, p, even, odd     value
	gap, sum              value // of each pair of values
	turned, positive      value // whether the gap and the sum are large enough to divide by
	turnU, turnV, changeS value // Ωu, Ωv and dS
}

// perturb takes u, s and vh, or only u and s for an eigendecomposition. If kept is not nil,
// its values count as degenerate within the given relative distance, since to tell them
// apart would magnify rounding errors.
func perturb(factors []value, da, kept value, degeneracy float64) *perturbation {
	u, s := factors[0], factors[1]
	p := &perturbation{u: u, s: s, da: da, hermitian: len(factors) == 2, kept: s, noise: noiseOf(s)}
	if p.hermitian {
		p.vh = adjoint(u)
	} else {
		p.vh = factors[2]
	}
	p.daV = timesAdjoint(da, p.vh)
	p.p = adjointTimes(u, p.daV)

	least := p.noise
	if kept != nil {
		size := kept.StopGradient().Abs().PadSym(0, graph.Size(0), s.Dim(0).Sub(kept.Dim(0)))
		p.kept, least = kept, least.Add(size.Minimum(asColumn(size)).Scale(degeneracy))
	}
	p.even, p.gap = hermitianPart(p.p), s.Sub(asColumn(s))
	p.turned = p.gap.Abs().Greater(least)
	p.turnU = p.even.Mul(reciprocal(p.gap, p.turned))
	p.turnV, p.changeS = p.turnU, p.even.Mul(unless(p.turned, s))
	if !p.hermitian {
		p.odd, p.sum = p.p.Sub(p.even), s.Add(asColumn(s))
		p.positive = p.sum.Greater(p.noise)
		turn := p.odd.Mul(reciprocal(p.sum, p.positive))
		p.turnU, p.turnV, p.changeS = p.turnU.Add(turn), p.turnV.Sub(turn), p.changeS.Add(p.odd.Mul(unless(p.positive, s)))
	}
	return p
}

// factors returns the tangents of the factors that perturb was given.
func (p *perturbation) factors() []value {
	if p.hermitian {
		return []value{p.left(bare), p.spectrum()}
	}
	return []value{p.left(bare), p.spectrum(), p.right(bare)}
}

// unless returns 0 where mask is true and 1 elsewhere, in the dtype of like.
func unless(mask, like value) value { return graph.Scalar(1).Sub(mask.Cast(like.DType())) }

func (p *perturbation) spectrum() value { return p.p.ExtractDiag(0, 1).Real() }

// left returns the tangent of the kept columns of U·f(S).
func (p *perturbation) left(f power) value {
	r, weight := p.kept.Dim(0), absorbed(p.kept, f, false)
	inner := leading(p.turnU, 1, r)
	if f != bare {
		change := p.change(f, false).PadSym(0, graph.Size(0), p.s.Dim(0).Sub(r))
		inner = inner.Mul(weight).Add(change)
	}
	tangent := times(p.u, inner)
	if outside := p.outsideU(); outside != nil {
		return tangent.Add(outside.Mul(p.overSpectrum(f)))
	}
	return tangent
}

// outsideU returns the part of the kept columns of dA·V that U does not span, or nil if U is square.
func (p *perturbation) outsideU() value {
	if r := p.kept.Dim(0); !p.hermitian && !p.u.Dim(0).Equal(p.u.Dim(1)) {
		return leading(p.daV, 1, r).Sub(times(p.u, leading(p.p, 1, r)))
	}
	return nil
}

// outsideV is outsideU for the kept rows of Uᴴ·dA.
func (p *perturbation) outsideV() value {
	if r := p.kept.Dim(0); !p.hermitian && !p.vh.Dim(0).Equal(p.vh.Dim(1)) {
		return adjointTimes(leading(p.u, 1, r), p.da).Sub(times(leading(p.p, 0, r), p.vh))
	}
	return nil
}

// right returns the tangent of the kept rows of f(S)·Vᴴ.
func (p *perturbation) right(f power) value {
	r, weight := p.kept.Dim(0), absorbed(p.kept, f, p.hermitian)
	inner := leading(p.turnV, 0, r).Neg()
	if f != bare {
		change := p.change(f, p.hermitian).PadSym(1, graph.Size(0), p.s.Dim(0).Sub(r))
		inner = inner.Mul(asColumn(weight)).Add(change)
	}
	tangent := times(inner, p.vh)
	if outside := p.outsideV(); outside != nil {
		return tangent.Add(outside.Mul(asColumn(p.overSpectrum(f))))
	}
	return tangent
}

// absorbed returns f(s). The root is that of the magnitude, and keeps the sign if signed.
func absorbed(s value, f power, signed bool) value {
	if f != root {
		return s
	}
	// Selecting keeps the derivative finite at zero.
	size := s.Abs()
	size = size.Greater(graph.Scalar(0)).Select(orOne(size).Sqrt(), size)
	if signed {
		return size.Mul(s.Sign())
	}
	return size
}

// change returns the tangent of the kept block of f(S).
func (p *perturbation) change(f power, signed bool) value {
	r := p.kept.Dim(0)
	block := leading(leading(p.changeS, 0, r), 1, r)
	if f == whole {
		return block
	}
	roots := absorbed(p.kept, root, false)
	sum := roots.Add(asColumn(roots))
	slope := reciprocal(sum, sum.Greater(p.noise.Sqrt()))
	if !signed {
		slope = slope.Mul(p.kept.Add(asColumn(p.kept)).Sign())
	}
	return block.Mul(slope)
}

// overSpectrum returns f(s)/s, which weighs the part of dA outside the span of U or V.
func (p *perturbation) overSpectrum(f power) value {
	if f == whole {
		return graph.Scalar(1).Cast(p.s.DType()).BroadcastInDimSym(p.kept.Dims(), nil)
	}
	return reciprocal(absorbed(p.kept, f, false), p.kept.Greater(p.noise))
}
