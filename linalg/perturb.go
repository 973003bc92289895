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

	// These have only the kept columns.
	daV, daU              value // dA·V and dAᴴ·U
	p, ph                 value // P and Pᴴ
	even, odd             value // their mean, and half their difference
	gap, sum              value // of each pair of values
	turned, positive      value // whether the gap and the sum are large enough to divide by
	turnU, turnV, changeS value // Ωu, Ωv and dS

	beyond *beyond // only for partial factors
}

// perturb takes u, s and vh, or only u and s for an eigendecomposition, and keeps r values.
// Those count as degenerate within the given relative distance, since to tell them apart
// would magnify rounding errors.
func perturb(factors []value, da value, r graph.Dim, degeneracy float64) *perturbation {
	u, s := factors[0], factors[1]
	p := &perturbation{u: u, s: s, da: da, hermitian: len(factors) == 2, kept: leading(s, 0, r), noise: noiseOf(s)}
	if p.hermitian {
		p.da = hermitianPart(da)
		p.daV = times(p.da, leading(u, 1, r))
		p.even = adjointTimes(u, p.daV)
	} else {
		p.vh = factors[2]
		p.daV = timesAdjoint(da, leading(p.vh, 0, r))
		if p.p = adjointTimes(u, p.daV); !p.keepsAll() || !p.vh.Dim(0).Equal(p.vh.Dim(1)) {
			p.daU = adjointTimes(da, leading(u, 1, r))
		}
		if p.ph = adjoint(p.p); !p.keepsAll() {
			p.ph = times(p.vh, p.daU)
		}
		// In this order, the transpose makes what it divides by the gaps exactly Hermitian.
		p.even = p.p.Add(p.ph).Scale(0.5)
		p.odd = p.p.Sub(p.even)
	}

	least := p.noise
	if degeneracy > 0 {
		size := p.kept.StopGradient().Abs()
		least = least.Add(size.Minimum(asColumn(p.padded(size))).Scale(degeneracy))
	}
	p.gap = p.kept.Sub(asColumn(s))
	p.turned = p.gap.Abs().Greater(least)
	p.turnU = p.even.Mul(reciprocal(p.gap, p.turned))
	// This takes away nothing. Its transpose cancels the terms of a cotangent before they are
	// divided by a small gap, after which they would swamp the others.
	p.turnU = p.turnU.Sub(p.padded(hermitianPart(leading(p.turnU, 0, r))))
	p.turnV, p.changeS = p.turnU, p.even.Mul(unless(p.turned, s))
	if !p.hermitian {
		p.sum = p.kept.Add(asColumn(s))
		p.positive = p.sum.Greater(p.noise)
		turn := p.odd.Mul(reciprocal(p.sum, p.positive))
		p.turnU, p.turnV, p.changeS = p.turnU.Add(turn), p.turnV.Sub(turn), p.changeS.Add(p.odd.Mul(unless(p.positive, s)))
	}
	p.changeS = leading(p.changeS, 0, r)
	return p
}

func (p *perturbation) keepsAll() bool { return p.kept.Dim(0).Equal(p.s.Dim(0)) }

// padded gives v, which has a row for each kept value, zeros for the others.
func (p *perturbation) padded(v value) value {
	return v.PadSym(0, graph.Size(0), p.s.Dim(0).Sub(p.kept.Dim(0)))
}

// unless returns 0 where mask is true and 1 elsewhere, in the dtype of like.
func unless(mask, like value) value { return graph.Scalar(1).Sub(mask.Cast(like.DType())) }

// factors returns the tangents of those that perturb was given, if it keeps them whole.
func (p *perturbation) factors() []value {
	if p.hermitian {
		return []value{p.left(bare), p.keptSpectrum()}
	}
	return []value{p.left(bare), p.keptSpectrum(), p.right(bare)}
}

func (p *perturbation) keptSpectrum() value {
	return leading(p.even, 0, p.kept.Dim(0)).ExtractDiag(0, 1).Real()
}

// spectrum returns the tangent of all the values.
func (p *perturbation) spectrum() value {
	switch {
	case p.keepsAll():
		return p.keptSpectrum()
	case p.hermitian:
		return times(p.da, p.u).Mul(conjugate(p.u)).SumAxes(0).Real()
	}
	return timesAdjoint(p.da, p.vh).Mul(conjugate(p.u)).SumAxes(0).Real()
}

// left returns the tangent of the kept columns of U·f(S).
func (p *perturbation) left(f power) value {
	inner := p.absorbing(p.turnU, f)
	if f != bare {
		inner = inner.Add(p.padded(p.change(f, false)))
	}
	tangent := times(p.u, inner)
	if p.beyond != nil {
		turn, _ := halves(p.beyond.turn, p.da)
		return tangent.Add(p.absorbing(turn, f))
	}
	if outside := p.outsideU(); outside != nil {
		return tangent.Add(outside.Mul(p.overSpectrum(f)))
	}
	return tangent
}

// right returns the tangent of the kept rows of f(S)·Vᴴ.
func (p *perturbation) right(f power) value {
	inner := p.turnV
	if f != bare {
		inner = inner.Mul(absorbed(p.kept, f, p.hermitian)).Add(p.padded(adjoint(p.change(f, p.hermitian))))
	}
	if p.hermitian {
		return adjoint(times(p.u, inner))
	}
	tangent := adjointTimes(inner, p.vh)
	if p.beyond != nil {
		_, turn := halves(p.beyond.turn, p.da)
		return tangent.Add(adjoint(p.absorbing(turn, f)))
	}
	if outside := p.outsideV(); outside != nil {
		return tangent.Add(adjoint(outside.Mul(p.overSpectrum(f))))
	}
	return tangent
}

// absorbing returns the kept columns times f(S).
func (p *perturbation) absorbing(columns value, f power) value {
	if f == bare {
		return columns
	}
	return columns.Mul(absorbed(p.kept, f, false))
}

// outsideU returns the part of the kept columns of dA·V that U does not span, or nil if U is square.
func (p *perturbation) outsideU() value {
	if p.hermitian || p.u.Dim(0).Equal(p.u.Dim(1)) {
		return nil
	}
	return p.daV.Sub(times(p.u, p.p))
}

// outsideV is outsideU for dAᴴ·U and V.
func (p *perturbation) outsideV() value {
	if p.hermitian || p.vh.Dim(0).Equal(p.vh.Dim(1)) {
		return nil
	}
	return p.daU.Sub(adjointTimes(p.vh, p.ph))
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
	if f == whole {
		return p.changeS
	}
	roots := absorbed(p.kept, root, false)
	sum := roots.Add(asColumn(roots))
	slope := reciprocal(sum, sum.Greater(p.noise.Sqrt()))
	if !signed {
		slope = slope.Mul(p.kept.Add(asColumn(p.kept)).Sign())
	}
	return p.changeS.Mul(slope)
}

// overSpectrum returns f(s)/s, which weighs the part of dA outside the span of U or V.
func (p *perturbation) overSpectrum(f power) value {
	if f == whole {
		return graph.Scalar(1).Cast(p.s.DType()).BroadcastInDimSym(p.kept.Dims(), nil)
	}
	return reciprocal(absorbed(p.kept, f, false), p.kept.Greater(p.noise))
}
