package graph_test

import (
	"context"
	"errors"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// interrupting is a back end whose products end a context as they begin.
type interrupting struct {
	*cpu.Backend
	cancel context.CancelFunc
}

type interruptingKernel struct {
	device.Kernel
	cancel context.CancelFunc
}

func (b *interrupting) Dot(p dotgeneral.Problem, dst, x, y tensor.DType) (device.Kernel, error) {
	k, err := b.Backend.Dot(p, dst, x, y)
	return interruptingKernel{k, b.cancel}, err
}

func (k interruptingKernel) Run(ctx context.Context, _ unsafe.Pointer, _ []unsafe.Pointer) error {
	k.cancel()
	return ctx.Err()
}

func TestContextsReachRunningKernels(t *testing.T) {
	square := func(x value) value { return x.MatMul(x) }
	for name, f := range map[string]func(value) value{
		"product":  square,
		"einsum":   func(x value) value { return einsum.Apply("ij,jk,kl->il", x, x, x) },
		"result":   func(x value) value { return square(graph.Scalar(2).Mul(x).Transpose(1, 0).StopGradient()) },
		"jit":      ad.Jit(square),
		"gradient": ad.Grad(func(x value) value { return square(x).Sum() }),
	} {
		ctx, cancel := context.WithCancel(t.Context())
		x := graph.Eager(&interrupting{cpu.Default(), cancel}, must(tensor.Random(tensor.Float64, 1, 3, 3)))
		if err := f(x.WithContext(ctx)).Err(); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func TestValuesOutliveTheirContexts(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	x := graph.FromRowMajor([]float64{1, 2, 3, 4}, 2, 2)
	y := x.WithContext(ctx).Scale(2)
	total := y.Sum()
	cancel()
	for i, v := range []value{y.Neg(), x.Add(y), y.Index(0, 1), y.Reshape(4), linalg.Norm(y)} {
		if !errors.Is(v.Err(), context.Canceled) {
			t.Errorf("operation %d: error %v", i, v.Err())
		}
	}
	for i, v := range []value{total, x.Sum().Scale(2), y.WithContext(context.Background()).Sum()} {
		if got, err := graph.Item[complex128](v); got != 20 {
			t.Errorf("value %d is %v, error %v", i, got, err)
		}
	}
}

func TestWithContextKeepsHistoryAndWeakness(t *testing.T) {
	slope := ad.Grad(func(x value) value { return x.WithContext(t.Context()).Mul(x).Sum() })(graph.FromRowMajor([]float64{3}, 1))
	if got, err := graph.Item[float64](slope.Sum()); got != 6 {
		t.Errorf("the derivative is %v, error %v", got, err)
	}
	if v := graph.FromRowMajor([]float32{3}, 1).Mul(graph.Scalar(2.0).WithContext(t.Context())); v.DType() != tensor.Float32 || v.Context() != t.Context() {
		t.Errorf("the product is %v, with the context %v", v.DType(), v.Context())
	}
}
