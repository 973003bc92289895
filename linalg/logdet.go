package linalg

import (
	"context"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// LogDet returns the determinant of a square matrix as sign·exp(logAbs), which cannot overflow.
// sign has the dtype of a, and is ±1 or a phase. logAbs is real. If elimination shows that a is
// singular, they are 0 and −Inf.
//
// The derivative fails with [ErrSingular] if a is singular to working precision.
func LogDet(a *graph.Value) (sign, logAbs *graph.Value) {
	out := applyToMatrix(logDet{}, 2, a)
	return out[0], out[1]
}

type logDet struct{}

func (logDet) Name() string { return "log_det" }

func (logDet) Attrs() []graph.Attr { return nil }

func (logDet) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferSquare(in, 1)
	return []graph.Meta{a.like(), a.realLike()}, err
}

func (op logDet) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorize(ctx, backend, op, device.LogDet, in)
}

func (logDet) JVP(in, out, tangents []value) ([]value, error) {
	a := in[0]
	inverse := graph.Apply(solve{checked: true}, adjoint(a), identities(a))
	trace := tangents[0].Mul(conjugate(inverse)).SumAxes(0, 1)
	if !a.DType().IsComplex() {
		return []value{nil, trace}, nil
	}
	return []value{trace.Imag().ScaleComplex(1i).Mul(out[0]), trace.Real()}, nil
}

func (op logDet) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }
