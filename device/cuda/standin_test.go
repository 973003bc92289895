package cuda

import (
	"errors"
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/device/cuda/internal/standin"
	"github.com/tfx/tfx/dotgeneral"
)

// The other tests mean something only if the stand-in objects to these mistakes.
func TestStandInCatches(t *testing.T) {
	standin.Need(t)
	// Each gets two buffers of 16 float64.
	type mistake func(t *testing.T, b *Backend, x, y unsafe.Pointer) error
	copying := func(n, offset int) mistake {
		return func(t *testing.T, b *Backend, x, y unsafe.Pointer) error {
			execute(t, b, func(b device.Backend) (device.Kernel, error) {
				return b.Sum([]dotgeneral.Axis{{Size: n, A: 1, C: 1}}, nil, f64, f64)
			}, unsafe.Add(y, offset), x)
			return b.Synchronize()
		}
	}
	multiplying := func(spoil func(*dotgeneral.GEMM)) mistake {
		return func(_ *testing.T, b *Backend, x, y unsafe.Pointer) error {
			square := dotgeneral.Matrix{LD: 2, Stride: 4}
			g := &dotgeneral.GEMM{M: 2, N: 2, K: 2, Batch: 4, A: square, B: square, C: square}
			spoil(g)
			return b.do(func() error { return b.blas.GEMM(f64, g, 1, 0, addressOf(y), addressOf(x), addressOf(x)) })
		}
	}
	launching := func(body string, threads int) mistake {
		return func(t *testing.T, b *Backend, _, _ unsafe.Pointer) error {
			image, err := b.compiler.Compile("constexpr int THREADS = 32; struct Parameters { long unused; };\n" +
				`extern "C" __global__ void tfx(Parameters) {` + body + "}")
			must(t, err)
			return b.do(func() error {
				f, err := b.driver.Load(image, plan.Entry)
				must(t, err)
				return errors.Join(b.driver.Launch(f, 1, threads, []uint64{0}), b.wait())
			})
		}
	}
	for name, c := range map[string]struct {
		mistake
		want string // in the error, if there is to be one
	}{
		"no mistake in a copy":     {copying(16, 0), ""},
		"no mistake in a product":  {multiplying(func(*dotgeneral.GEMM) {}), ""},
		"no mistake in a launch":   {launching("__syncthreads();", 32), ""},
		"a write past the end":     {copying(16, 8), "ILLEGAL_ADDRESS"},
		"a write before the start": {copying(1, -8), "ILLEGAL_ADDRESS"},
		"a misaligned write":       {copying(1, 4), "ILLEGAL_ADDRESS"},
		"a short leading dimension": {
			multiplying(func(g *dotgeneral.GEMM) { g.B.LD = 1 }), "INVALID_VALUE"},
		"a product past the end": {multiplying(func(g *dotgeneral.GEMM) { g.A.Stride = 5 }), "EXECUTION_FAILED"},
		"results that overlap":   {multiplying(func(g *dotgeneral.GEMM) { g.C.Stride = 3 }), "EXECUTION_FAILED"},
		"a matrix that spans 2^31 elements": {func(t *testing.T, b *Backend, x, y unsafe.Pointer) error {
			wide, err := b.Alloc(8 << 31)
			must(t, err)
			g := &dotgeneral.GEMM{M: 1, N: 1, K: 2, Batch: 1, A: dotgeneral.Matrix{LD: 1 << 30}, B: dotgeneral.Matrix{LD: 2}, C: dotgeneral.Matrix{LD: 1}}
			return b.do(func() error { return b.blas.GEMM(f64, g, 1, 0, addressOf(y), addressOf(wide), addressOf(x)) })
		}, "EXECUTION_FAILED"},
		"too many threads":    {launching("", 33), "INVALID_VALUE"},
		"a divergent barrier": {launching("if (threadIdx.x < 7) __syncthreads();", 32), "LAUNCH_FAILED"},
		"a long upload": {func(_ *testing.T, b *Backend, x, _ unsafe.Pointer) error {
			return b.Upload(x, make([]byte, 129))
		}, "INVALID_VALUE"},
		"no current context": {func(_ *testing.T, b *Backend, _, _ unsafe.Pointer) error {
			_, err := b.driver.Alloc(8)
			return err
		}, "INVALID_CONTEXT"},
		"another GPU's memory": {func(t *testing.T, _ *Backend, x, y unsafe.Pointer) error {
			other, err := Open(Options{Device: 1})
			must(t, err)
			return errors.Join(copying(1, 0)(t, other, x, y), other.Close())
		}, "ILLEGAL_ADDRESS"},
		"a free before the work is done": {func(t *testing.T, b *Backend, x, y unsafe.Pointer) error {
			must(t, errors.Join(b.Upload(x, []byte{1}), b.Free(x)))
			return b.do(func() error { return errors.Join(b.free(b.pool.drain()), b.wait()) })
		}, "ILLEGAL_ADDRESS"},
		"leaked memory": {func(_ *testing.T, b *Backend, x, _ unsafe.Pointer) error {
			delete(b.pool.lent, addressOf(x))
			return b.Close()
		}, "ILLEGAL_STATE"},
		"a leaked handle": {func(_ *testing.T, b *Backend, _, _ unsafe.Pointer) error {
			b.blas = nil
			return b.Close()
		}, "ILLEGAL_STATE"},
	} {
		t.Run(name, func(t *testing.T) {
			violations := standin.Expect(t)
			b, err := Open(Options{})
			must(t, err)
			b.pool.exact = true
			x, errX := b.Alloc(128)
			y, errY := b.Alloc(128)
			must(t, errors.Join(errX, errY))
			if err = c.mistake(t, b, x, y); c.want == "" {
				must(t, errors.Join(err, b.Close()))
			} else if _ = b.Close(); err == nil || !strings.Contains(err.Error(), c.want) || violations() != 1 {
				t.Errorf("got error %v and %d violations, want %s and 1", err, violations(), c.want)
			}
		})
	}
}

func TestStandInHidesMemoryFromTheHost(t *testing.T) {
	standin.Need(t)
	p := allocate(t, open(t, Options{}), 8)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	t.Errorf("the host read %d", *(*byte)(p))
}
