package transform

import (
	"context"
	"fmt"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// These ops put a probe in a graph, for a program to run or an outer transform to probe in turn.

// Any fixed seeds serve, so long as the probe is not a direction of a step.
const (
	probeSeed = 1 << 32
	stepSeed  = 2 << 32
)

// randomLike returns a value like each of the given ones, whose elements have
// magnitudes of about 1. None is small, so each takes part in a probe.
func randomLike(values []value, seed uint64) []value {
	random := make([]value, len(values))
	for i, v := range values {
		if v != nil {
			x := graph.Apply(uniform{seed + uint64(i)}, v.StopGradient())
			random[i] = x.Add(x.Sign()).Scale(0.5)
		}
	}
	return random
}

// uniform is the op that gives pseudo-random numbers like its input.
type uniform struct{ seed uint64 }

func (uniform) Name() string { return "uniform" }

func (op uniform) Attrs() []graph.Attr { return []graph.Attr{{Name: "seed", Value: op.seed}} }

func (uniform) Infer(in []graph.Meta) ([]graph.Meta, error) { return first(in, 1) }

func (uniform) IsPiecewiseConstant() bool { return true }

func (op uniform) Eval(_ context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	t, err := tensor.Random(in[0].DType(), op.seed, in[0].Shape()...)
	if err == nil {
		t, err = device.Upload(backend, t)
	}
	return []*tensor.Tensor{t}, err
}

// Definition implements Defined.
func (op uniform) Definition() Definition {
	return func(in ...value) ([]value, error) {
		shape, _ := in[0].Shape()
		t, err := tensor.Random(in[0].DType(), op.seed, shape...)
		return []value{graph.Eager(nil, t)}, err
	}
}

func (op uniform) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(op, in...) }

func first(in []graph.Meta, count int) ([]graph.Meta, error) {
	if len(in) != count {
		return nil, opkit.ErrInputs
	}
	return in[:1], nil
}

// taint is the op that adds a doubt, which is 0 or NaN, to a derivative. A probe of that
// derivative thus goes through the probe that vouched for it, and finds where the rules
// are right at a point but not beside it.
type taint struct{}

func (taint) Name() string { return "taint" }

func (taint) Attrs() []graph.Attr { return nil }

func (taint) Infer(in []graph.Meta) ([]graph.Meta, error) { return first(in, 2) }

func (taint) Expand(_ context.Context, in []value) ([]value, error) {
	return []value{in[0].Add(in[1].Cast(in[0].DType()))}, nil
}

func (taint) JVP(_, _, tangents []value) ([]value, error) { return tangents[:1], nil }

// Probe implements Prober.
func (op taint) Probe(in, _, tangents []value) ([]value, error) {
	return graph.ApplyAll(op, opkit.OrZeros(tangents, in)...)
}

// Regular implements Fragile.
func (taint) Regular(_, _ []value) bool { return false }

func (op taint) Batch(in []value, batched []bool) ([]value, error) {
	return ApplyToBatch(op, in, batched)
}

// require is the op that takes a doubt and an excuse, and fails if only the doubt is NaN.
// The excuse is for a NaN that has another cause. It gives 0.
type require struct{}

func (require) Name() string { return "derivative" }

func (require) Attrs() []graph.Attr { return nil }

func (require) Infer(in []graph.Meta) ([]graph.Meta, error) { return first(in, 2) }

func (require) Eval(_ context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	doubt, excuse := graph.Eager(backend, in[0]), graph.Eager(backend, in[1])
	if !isFinite([]value{excuse.Equal(graph.Scalar(0)).Select(doubt, graph.Scalar(0))}) {
		return nil, fmt.Errorf("%w: %s, which a compiled program or a loop's body cannot resolve; "+
			"take the derivative from outside it, on eager values or under ad.Jit", ErrNoDerivative, whatIsFragile)
	}
	zero, err := opkit.ZerosLike(doubt).Tensor()
	return []*tensor.Tensor{zero}, err
}

// Definition implements Defined. An exported program cannot fail, so it gives NaN.
func (require) Definition() Definition {
	return func(in ...value) ([]value, error) { return in[:1], nil }
}

func (require) JVP(_, _, _ []value) ([]value, error) { return []value{nil}, nil }

// Probe implements Prober.
func (require) Probe(_, _, tangents []value) ([]value, error) { return tangents[:1], nil }

func (op require) Batch(in []value, batched []bool) ([]value, error) {
	return ApplyToBatch(op, in, batched)
}
