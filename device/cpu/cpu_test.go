package cpu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/devicetest"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

func backend(t *testing.T, opts cpu.Options) *cpu.Backend {
	b, err := cpu.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestConformance(t *testing.T) {
	for _, name := range cpu.SupportedKernels() {
		for _, threads := range []int{1, 5} {
			if testing.Short() && threads > 1 && name != cpu.Default().Kernels() {
				continue
			}
			t.Run(fmt.Sprint(name, "/", threads), func(t *testing.T) {
				t.Parallel()
				devicetest.TestBackend(t, backend(t, cpu.Options{Kernels: name, Threads: threads}))
			})
		}
	}
}

func TestBLAS(t *testing.T) {
	b := backend(t, cpu.Options{BLAS: gonum.Implementation{}})
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		c := trial.Random(rng, trial.DTypes[3+i%4], 40<<(i%7), 2)
		k, err := c.Prepare(b)
		if err != nil {
			t.Fatal(err)
		}
		f := trial.NewFixture(t, rng, c)
		if err := f.Check(t, k); err != nil {
			t.Fatal(err)
		}
		f.Free()
	}
}

type countingBLAS struct {
	gonum.Implementation
	calls *int
}

func (c countingBLAS) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, dst []float64, ldc int) {
	*c.calls++
	c.Implementation.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, dst, ldc)
}

func TestBLASIsCalledOnceForEachBatchEntry(t *testing.T) {
	var calls int
	c := trial.Case{A: tensor.Float64, B: tensor.Float64, C: tensor.Float64, Problem: dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: 2, A: 1, C: 1}, {Size: 4, B: 3, C: 2}, {Size: 5, A: 6, B: 12, C: 8}},
		Summed: []dotgeneral.Axis{{Size: 3, A: 2, B: 1}},
	}}
	k, err := c.Prepare(backend(t, cpu.Options{BLAS: countingBLAS{calls: &calls}}))
	if err != nil {
		t.Fatal(err)
	}
	f := trial.NewFixture(t, rand.New(rand.NewPCG(1, 2)), c)
	defer f.Free()
	if err := f.Check(t, k); err != nil || calls != 5 {
		t.Errorf("got %d calls and error %v, want 5 and none", calls, err)
	}
}

func TestWorkspaceIsBounded(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for i := range 600 {
		b := backend(t, cpu.Options{Threads: []int{1, 2, 64, 4096}[i%4]})
		c := trial.Random(rng, trial.DTypes[i%7], 1<<(24+i%20), 1+min(i%5, 1))
		k, err := c.Prepare(b)
		if err != nil {
			t.Fatal(err)
		}
		if held, workspace := k.Memory(); held > 12<<20 || workspace > 48<<20 {
			t.Errorf("%+v on %d threads holds %d bytes and works in %d", c, b.Threads(), held, workspace)
		}
	}
}

func TestSumKeepsInfinitiesApart(t *testing.T) {
	inf := math.Inf(1)
	for src, data := range map[tensor.DType][]float64{tensor.Complex128: {inf, 0, 2, 0}, tensor.Float64: {inf, 2}} {
		k, err := cpu.Default().Sum(nil, []dotgeneral.Axis{{Size: 2, A: 1}}, tensor.Complex128, src)
		if err != nil {
			t.Fatal(err)
		}
		got := 7 + 7i
		if err := k.Run(t.Context(), unsafe.Pointer(&got), []unsafe.Pointer{unsafe.Pointer(&data[0])}); err != nil || got != complex(inf, 0) {
			t.Errorf("from %v: got %v and error %v", src, got, err)
		}
	}
}

func TestLongFloat32SumIsAccurate(t *testing.T) {
	const n = 1 << 22
	data := slices.Repeat([]float32{0.1}, n)
	for _, name := range cpu.SupportedKernels() {
		k, err := backend(t, cpu.Options{Kernels: name}).Sum(nil, []dotgeneral.Axis{{Size: n, A: 1}}, tensor.Float32, tensor.Float32)
		if err != nil {
			t.Fatal(err)
		}
		var got float32
		if err := k.Run(t.Context(), unsafe.Pointer(&got), []unsafe.Pointer{unsafe.Pointer(&data[0])}); err != nil {
			t.Fatal(err)
		}
		// One running sum would be out by 4%.
		if math.Abs(float64(got)/(0.1*n)-1) > 1e-4 {
			t.Errorf("%s: got %v, want %v", name, got, 0.1*n)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, opts := range []cpu.Options{{Threads: -1}, {Threads: 1 << 20}, {Kernels: "mmx"}} {
		if _, err := cpu.New(opts); err == nil {
			t.Errorf("%+v: no error", opts)
		}
	}
	if _, err := new(cpu.Backend).Sum(nil, nil, tensor.Bool, tensor.Bool); err == nil {
		t.Error("the zero Backend gave no error")
	}
}
