package einsum_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/tensor"
)

var gpu = devicesim.New("sim:0", 1<<26)

func TestDeviceAgainstNaiveLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for i := range 500 {
		p := randomProblem(rng, 100<<(i%6))
		opts, want := randomSlicing(rng, p), p.naive()
		opts.Backend = gpu
		plan, operands := p.plan(t, opts), must(gpu.Twins(p.operands...))
		got, err := plan.Run(t.Context(), operands...)
		into := must(gpu.Twins(randomView(rng, p.dtype, p.shape(), false)))[0]
		if err = errors.Join(err, plan.RunInto(t.Context(), into, operands...)); err != nil {
			t.Fatalf("case %d: %v", i, err)
		}
		if got, into := must(device.Download(got)), must(device.Download(into)); !equal(got, want) || !equal(into, want) {
			t.Fatalf("case %d on %v:\n%v\ngot  %v\ninto %v\nwant %v", i, einsum.Specs(operands...), plan, got, into, want)
		}
	}
}

func TestDeviceScalesAgainstNaiveLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for i := range trials(500) {
		p := randomProblem(rng, 100<<(i%5))
		if reach[p.dtype.Real()] == 0 {
			continue
		}
		want := p.naive()
		shift := p.scatterExponents(rng)
		opts := randomSlicing(rng, p)
		opts.Backend = gpu
		got, exponent, err := p.plan(t, opts).RunScaled(t.Context(), must(gpu.Twins(p.operands...))...)
		if err != nil {
			t.Fatalf("case %d: %v", i, err)
		}
		if got = must(device.Download(got)); !equal(ldexp(got, exponent-shift), want) {
			t.Fatalf("case %d: got %v times 2^%d, want %v times 2^%d", i, got, exponent, want, shift)
		}
	}
}

func TestDeviceScalingKeepsWhatIsNotFinite(t *testing.T) {
	x := must(tensor.FromColMajor([]float64{math.NaN(), math.Inf(-1), 0x1p900}, 3))
	p := problem{inputs: [][]int{{0}, {0}, {0}}, output: []int{0}, operands: []*tensor.Tensor{x, x, x}}
	for _, sliced := range [][]int{nil, {0}} {
		got, exponent, err := p.plan(t, einsum.Options{Sliced: sliced, Backend: gpu}).RunScaled(t.Context(), must(gpu.Twins(x, x, x))...)
		v := must(tensor.As[float64](must(device.Download(must(got, err))))).ColMajor()
		if !math.IsNaN(v[0]) || !math.IsInf(v[1], -1) || v[2] != 0.5 || exponent != 2701 {
			t.Errorf("slicing %v gave %v times 2^%d", sliced, v, exponent)
		}
	}
}

// Any path for a tetrahedron has an intermediate of n³ elements, which this device cannot hold.
func TestEinsumsSliceToFitTheDevice(t *testing.T) {
	const expr, n = "ab,ac,ad,bc,bd,cd->", 100
	small := devicesim.New("sim:1", 8*n*n*n)
	host := must(tensor.Random(tensor.Float64, 1, n, n))
	x := must(device.Upload(small, host))
	f := func(x *graph.Value) *graph.Value { return einsum.Apply(expr, slices.Repeat([]*graph.Value{x}, 6)...) }
	want := must(f(graph.Eager(nil, host)).Tensor())

	input := graph.SymbolicInput(tensor.Float64, 2)
	gradient := ad.Grad(f)(graph.Eager(nil, x))
	for how, got := range map[string]*tensor.Tensor{
		"Contract": must(einsum.Contract(expr, x, x, x, x, x, x)),
		"eager":    must(f(graph.Eager(nil, x)).Tensor()),
		"program":  must(engine.New(engine.Options{Backend: small}).Run(t.Context(), must(engine.Compile(f(input))), engine.Bind(input, x)))[0],
		// By Euler's theorem, as f is homogeneous of degree 6.
		"gradient": must(gradient.Mul(graph.Eager(nil, x)).Sum().Scale(1.0 / 6).Tensor()),
	} {
		if off := relativeError(must(device.Download(got)), want); !(off < 1e-9) {
			t.Errorf("%s is off by %g", how, off)
		}
	}
}

// wasteful is a device whose products work in several times the memory of their results.
type wasteful struct{ *devicesim.Device }

type wastefulKernel struct {
	device.Kernel
	memory device.Memory
	bytes  int
}

func (w wasteful) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := w.Device.Dot(p, dst, a, b)
	return wastefulKernel{k, w, 5 * dst.Size() * dotgeneral.Count(p.Kept)}, err
}

func (k wastefulKernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	workspace, err := strided.Allocate(k.memory, k.bytes)
	if err != nil {
		return err
	}
	return errors.Join(k.Kernel.Run(ctx, dst, operands), workspace.Free())
}

func TestSlicingLeavesRoomForWorkspace(t *testing.T) {
	const expr, n = "ab,ac,ad,bc,bd,cd->", 40
	host := must(tensor.Random(tensor.Float64, 1, n, n))
	x := must(device.Upload(wasteful{devicesim.New("sim:1", 3*8*n*n*n)}, host))
	got := must(device.Download(must(einsum.Contract(expr, x, x, x, x, x, x))))
	if off := relativeError(got, must(einsum.Contract(expr, host, host, host, host, host, host))); !(off < 1e-9) {
		t.Errorf("the result is off by %g", off)
	}
}

func TestNilOperandBesideOneOnADevice(t *testing.T) {
	if _, err := einsum.Contract(",", must(device.Upload(gpu, tensor.Scalar(1.0))), nil); !errors.Is(err, einsum.ErrOperand) {
		t.Errorf("got error %v", err)
	}
}
