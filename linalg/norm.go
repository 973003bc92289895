package linalg

import (
	"context"
	"math"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Norm returns the Frobenius norm of a tensor of any rank, as a real scalar. It overflows
// or underflows only if the result does, and is NaN if an element is. At zero its
// derivative is zero.
func Norm(v *graph.Value) *graph.Value {
	if v.Rank() != 2 && !v.IsTraced() {
		v = v.Reshape(-1, 1)
	} else if v.Rank() != 2 {
		count := graph.Size(1)
		for _, n := range v.Dims() {
			count = count.Mul(n)
		}
		v = v.ReshapeSym(count, graph.Size(1))
	}
	return graph.Apply(norm{}, v)
}

type norm struct{}

func (norm) Name() string { return "norm" }

func (norm) Attrs() []graph.Attr { return nil }

func (norm) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferMatrices(in, 1)
	return []graph.Meta{a.realLike()}, err
}

func (op norm) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if _, onDevice := backend.(device.Memory); !onDevice {
		if factorizer, ok := backend.(device.Factorizer); ok && in[0].Rank() == 2 {
			return normOfOne(ctx, factorizer, in[0])
		}
		return factorize(ctx, backend, op, device.Norm, in)
	}
	size := graph.Eager(backend, in[0]).Abs()
	if in[0].Len() == 0 {
		zero, err := size.SumAxes(0, 1).Tensor()
		return []*tensor.Tensor{zero}, err
	}
	largest := size.MaxAxes(0, 1)
	unit := largest.Less(graph.Scalar(math.Inf(1))).Select(orOne(largest), graph.Scalar(1))
	size = size.Div(unit)
	result, err := size.Mul(size).SumAxes(0, 1).Sqrt().Mul(unit).Tensor()
	return []*tensor.Tensor{result}, err
}

// normOfOne is factorize for one matrix, without the setup of a batch, which takes longer than a small norm.
func normOfOne(ctx context.Context, factorizer device.Factorizer, t *tensor.Tensor) ([]*tensor.Tensor, error) {
	t, err := compact(t)
	if err != nil {
		return nil, err
	}
	result, err := lower.Empty(nil, t.DType().Real(), nil)
	if err != nil {
		return nil, err
	}
	f, pointers := device.Factorization{Kind: device.Norm, DType: t.DType(), M: t.Dim(0), N: t.Dim(1)}, []unsafe.Pointer{address(result), address(t)}
	return []*tensor.Tensor{result}, factorizer.Factorize(ctx, f, pointers[:1], pointers[1:])
}

// Definition implements transform.Defined. It scales by the largest modulus, since
// squares may be out of range.
func (norm) Definition() transform.Definition {
	return func(in ...value) ([]value, error) {
		moduli := in[0].Abs().Pad(0, 0, 1).Pad(1, 0, 1)
		largest := moduli.MaxAxes(0, 1)
		scale := largest.Less(graph.Scalar(math.Inf(1))).Select(orOne(largest), graph.Scalar(1))
		scaled := moduli.Div(scale)
		return []value{scaled.Mul(scaled).SumAxes(0, 1).Sqrt().Mul(scale)}, nil
	}
}

func (norm) JVP(in, out, tangents []value) ([]value, error) {
	direction := in[0].Div(orOne(out[0]))
	return []value{tangents[0].Mul(conjugate(direction)).SumAxes(0, 1).Real()}, nil
}

func (op norm) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }
