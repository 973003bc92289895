package device_test

import (
	"errors"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// unable refuses every task.
type unable struct{}

func (unable) Dot(dotgeneral.Problem, tensor.DType, tensor.DType, tensor.DType) (device.Kernel, error) {
	return nil, errors.ErrUnsupported
}

func (unable) Sum(_, _ []dotgeneral.Axis, _, _ tensor.DType) (device.Kernel, error) {
	return nil, errors.ErrUnsupported
}

func (unable) Map(device.Map) (device.Kernel, error) { return nil, errors.ErrUnsupported }

func (unable) Rates(dotgeneral.Problem, tensor.DType) pathopt.Rates { return pathopt.Rates{} }

func TestUnsupportedReachesTheCaller(t *testing.T) {
	m, err := tensor.Identity(tensor.Float64, 2)
	if err != nil {
		t.Fatal(err)
	}
	x, failure := graph.Eager(unable{}, m), func(_ any, err error) error { return err }
	bind := func(v *graph.Value) error {
		p, err := engine.Compile(v)
		if err != nil {
			t.Fatal(err)
		}
		return failure(engine.New(engine.Options{Backend: unable{}}).Bind(t.Context(), p))
	}
	plan := func(text string, operands ...*tensor.Tensor) error {
		expr, err := einsum.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		p, err := einsum.NewPlan(t.Context(), expr, einsum.Specs(operands...), einsum.Options{Backend: unable{}})
		if err != nil {
			return err
		}
		return failure(p.Run(t.Context(), operands...))
	}
	for what, err := range map[string]error{
		"an eager function": x.Exp().Err(),
		"an eager product":  x.MatMul(x).Err(),
		"a jitted function": ad.Jit((*graph.Value).Exp)(x).Err(),
		"binding a program": bind(graph.Data(m).Exp()),
		"a planned product": plan("ij,jk", m, m),
		"a planned sum":     plan("ij->", m),
		"an unknown kind":   cpu.Default().Factorize(t.Context(), device.Factorization{Kind: -1, DType: tensor.Float64}, nil, nil),
	} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
