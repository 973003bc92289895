package linalg

import (
	"context"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Expm returns the exponential of a square matrix, by balancing, scaling and squaring.
// The matrix may be badly scaled or stiff, and the diagonal of a triangular one is exact.
// It fails with [ErrIllConditioned] if rounding errors would change the result by over a
// millionth in double precision, to which it turns when single precision is not enough.
func Expm(a *graph.Value) *graph.Value { return applyToMatrix(expm{}, 1, a)[0] }

type expm struct{}

func (expm) Name() string { return "expm" }

func (expm) Attrs() []graph.Attr { return nil }

func (expm) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferSquare(in, 1)
	return []graph.Meta{a.like(a.rows, a.rows)}, err
}

func (op expm) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return factorize(ctx, backend, op, device.MatrixExp, in)
}

func (expm) JVP(in, _, tangents []value) ([]value, error) {
	return graph.ApplyAll(frechet{}, in[0], tangents[0])
}

func (op expm) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }

// frechet takes A and E, and gives the derivative of the exponential at A along E. That is
// the upper right block of the exponential of [A E; 0 A].
type frechet struct{}

func (frechet) Name() string { return "expm_frechet" }

func (frechet) Attrs() []graph.Attr { return nil }

func (frechet) Infer(in []graph.Meta) ([]graph.Meta, error) {
	a, err := inferSquare(in, 2)
	return []graph.Meta{a.like(a.rows, a.rows)}, err
}

func (frechet) Expand(_ context.Context, in []value) ([]value, error) {
	// A large E would add squarings, and a small one might underflow.
	size := orOne(graph.Apply(norm{}, in[1]))
	return []value{upperRight(graph.Apply(expm{}, triangle(in[0], in[1].Div(size))), in[0].Dim(0)).Mul(size)}, nil
}

// triangle returns [a e; 0 a], where a nil e is zero.
func triangle(a, e value) value {
	n, none := a.Dim(0), graph.Size(0)
	top := a.PadSym(1, none, n)
	if e != nil {
		top = graph.Concatenate(1, a, e)
	}
	return graph.Concatenate(0, top, a.PadSym(1, n, none))
}

func upperRight(a value, n graph.Dim) value { return leading(a, 0, n).SliceSym(1, n, n.Add(n), 1) }

func (op frechet) JVP(in, _, tangents []value) ([]value, error) {
	var sum value
	if tangents[0] != nil {
		sum = upperRight(graph.Apply(op, triangle(in[0], in[1]), triangle(tangents[0], nil)), in[0].Dim(0))
	}
	if tangents[1] != nil {
		sum = opkit.Plus(sum, graph.Apply(op, in[0], tangents[1]))
	}
	return []value{sum}, nil
}

func (op frechet) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	return transposeSecond(op, in, cotangents, linear)
}

func (op frechet) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}
