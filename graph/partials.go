package graph

import (
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
)

// partial returns what the tangent t of input i adds to that of y, the output of
// an elementwise op on x, or nil if it adds nothing.
type partial func(x []*Value, y *Value, i int, t *Value) *Value

// adjoint returns the cotangent of input i, in which an op is linear, from that
// of its output.
type adjoint func(x []*Value, i int, ct *Value) *Value

// JVP implements Differentiable.
func (op *elementwise) JVP(in, out, tangents []*Value) ([]*Value, error) {
	var sum *Value
	for i, t := range tangents {
		if t != nil && op.partial != nil {
			sum = plus(sum, op.partial(in, out[0], i, t))
		}
	}
	return only(sum, 1)
}

// IsPiecewiseConstant implements PiecewiseConstant.
func (op *elementwise) IsPiecewiseConstant() bool { return op.partial == nil }

// Transpose implements Linear.
func (op *elementwise) Transpose(in, cotangents []*Value, linear []bool) ([]*Value, error) {
	if op.adjoint == nil || op == opMul && linear[0] && linear[1] || op == opDiv && linear[1] {
		return nil, errNonlinear
	}
	all := make([]*Value, len(in))
	for i := range in {
		if linear[i] {
			all[i] = op.adjoint(in, i, cotangents[0])
		}
	}
	return all, nil
}

// Batch implements Batchable. Shapes line up on the right, where the batch axis is.
func (op *elementwise) Batch(in []*Value, batched []bool) ([]*Value, error) {
	in = slices.Clone(in)
	for i, v := range in {
		if !batched[i] && v.Rank() > 0 {
			in[i] = v.BroadcastInDimSym(append(v.Dims(), Size(1)), ints.Range(v.Rank()))
		}
	}
	return ApplyAll(op, in...)
}

// The rules refer to the table that holds them, so they join it here.
func init() {
	zero, one := Scalar(0), Scalar(1)
	// fixed is for an op whose derivative and adjoint are the same function.
	fixed := func(op *elementwise, f adjoint) {
		op.adjoint, op.partial = f, func(x []*Value, _ *Value, i int, t *Value) *Value { return f(x, i, t) }
	}
	fixed(opAdd, func(_ []*Value, _ int, t *Value) *Value { return t })
	fixed(opNeg, func(_ []*Value, _ int, t *Value) *Value { return t.Neg() })
	fixed(opConj, func(_ []*Value, _ int, t *Value) *Value { return conjugate(t) })
	fixed(opReal, func(_ []*Value, _ int, t *Value) *Value { return t.Cast(t.DType().Real()) })
	fixed(opSub, func(_ []*Value, i int, t *Value) *Value {
		if i == 1 {
			return t.Neg()
		}
		return t
	})
	fixed(opSelect, func(x []*Value, i int, t *Value) *Value {
		if i == 1 {
			return x[0].Select(t, zero)
		}
		return x[0].Select(zero, t)
	})

	opImag.partial = func(_ []*Value, _ *Value, _ int, t *Value) *Value { return t.Imag() }
	opImag.adjoint = func(_ []*Value, _ int, ct *Value) *Value { return ct.ScaleComplex(1i) }
	opMul.partial = func(x []*Value, _ *Value, i int, t *Value) *Value { return t.Mul(x[1-i]) }
	opMul.adjoint = func(x []*Value, i int, ct *Value) *Value { return ct.Mul(conjugate(x[1-i])) }
	opDiv.partial = func(x []*Value, y *Value, i int, t *Value) *Value {
		if i == 1 {
			return t.Mul(y.Div(x[1]).Neg())
		}
		return t.Div(x[1])
	}
	opDiv.adjoint = func(x []*Value, _ int, ct *Value) *Value { return ct.Div(conjugate(x[1])) }

	// analytic is for a function of one argument with the derivative f.
	analytic := func(op *elementwise, f func(x, y *Value) *Value) {
		op.partial = func(x []*Value, y *Value, _ int, t *Value) *Value { return t.Mul(f(x[0], y)) }
	}
	analytic(opExp, func(_, y *Value) *Value { return y })
	analytic(opExpm1, func(x, _ *Value) *Value { return x.Exp() })
	analytic(opSin, func(x, _ *Value) *Value { return x.Cos() })
	analytic(opCos, func(x, _ *Value) *Value { return x.Sin().Neg() })
	analytic(opTanh, func(x, y *Value) *Value { return opTanhSlope.apply(x, y) })
	analytic(opRsqrt, func(x, y *Value) *Value { return y.Scale(-0.5).Div(x) })
	opLog.partial = func(x []*Value, _ *Value, _ int, t *Value) *Value { return t.Div(x[0]) }
	opLog1p.partial = func(x []*Value, _ *Value, _ int, t *Value) *Value { return t.Div(x[0].Add(one)) }
	opSqrt.partial = func(_ []*Value, y *Value, _ int, t *Value) *Value { return t.Div(y.Add(y)) }

	opTanhSlope.partial = func(x []*Value, y *Value, i int, t *Value) *Value {
		if i == 1 {
			return nil // it follows from the first
		}
		return t.Mul(y.Mul(x[1].Scale(-2)))
	}

	opPow.partial, opAbs.partial, opSign.partial, opClamp.partial = powPartial, absPartial, signPartial, clampPartial
	opMaximum.partial, opMinimum.partial = extremePartial, extremePartial
}

// powPartial replaces a base of 0 by 1 where the result does not depend on the
// input, so that no derivative of any order multiplies 0 by infinity.
func powPartial(x []*Value, y *Value, i int, t *Value) *Value {
	zero, one := Scalar(0), Scalar(1)
	base, exponent := x[0].Cast(y.DType()), x[1].Cast(y.DType())
	if i == 1 {
		return t.Mul(y.Mul(base.Equal(zero).Select(one, base).Log()))
	}
	if exponent.isLiteral() {
		if n, err := Item[complex128](exponent); err == nil && (real(n) >= 0.5 || real(n) <= -1) {
			return t.Mul(exponent.Mul(base.Pow(exponent.Sub(one))))
		}
	}
	base = base.Equal(zero).Mul(exponent.Equal(zero)).Select(one, base)
	// One power less of a small base may overflow, though a small exponent times it does not.
	divides := base.Abs().Less(one).Mul(base.NotEqual(zero)).Mul(exponent.Real().Less(Scalar(0.5)))
	slope := exponent.Mul(base.Pow(divides.Select(exponent, exponent.Sub(one))))
	return t.Mul(slope.Div(divides.Select(base, one)))
}

func absPartial(x []*Value, y *Value, _ int, t *Value) *Value {
	return t.Mul(conjugate(x[0].Sign())).Cast(y.DType())
}

// signPartial turns a complex sign by the part of t across it.
func signPartial(x []*Value, y *Value, _ int, t *Value) *Value {
	if !y.DType().IsComplex() {
		return nil
	}
	modulus := x[0].Equal(Scalar(0)).Select(Scalar(1), x[0].Abs())
	return t.Mul(y.Conj()).Imag().Mul(y.Div(modulus).ScaleComplex(1i))
}

// extremePartial shares the derivative equally between tied inputs.
func extremePartial(x []*Value, y *Value, i int, t *Value) *Value {
	return x[i].Equal(y).Select(x[0].Equal(x[1]).Select(t.Scale(0.5), t), Scalar(0))
}

// clampPartial gives the derivative to the value itself on a bound.
func clampPartial(x []*Value, y *Value, i int, t *Value) *Value {
	chosen := x[i].Cast(y.DType()).Equal(y)
	for _, before := range x[:i] {
		chosen = chosen.Mul(before.Cast(y.DType()).NotEqual(y))
	}
	return chosen.Select(t, Scalar(0))
}
