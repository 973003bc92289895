package cpu_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// batchProduct multiplies two batches of column-major matrices, or of their transposes.
type batchProduct struct {
	batch, m, n, k int
	transA, transB bool
}

func (p batchProduct) problem() dotgeneral.Problem {
	am, ak, bk, bn := 1, p.m, 1, p.k
	if p.transA {
		am, ak = p.k, 1
	}
	if p.transB {
		bk, bn = p.n, 1
	}
	return dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: p.m, A: am, C: 1}, {Size: p.n, B: bn, C: p.m}, {Size: p.batch, A: p.m * p.k, B: p.k * p.n, C: p.m * p.n}},
		Summed: []dotgeneral.Axis{{Size: p.k, A: ak, B: bk}},
	}
}

// checkProduct compares a back end with plain loops, on elements whose sums are exact.
func checkProduct[T float32 | float64](t *testing.T, b *cpu.Backend, dtype tensor.DType, p batchProduct, element func(operand int) float64) {
	t.Helper()
	x, y, got := make([]T, p.batch*p.m*p.k), make([]T, p.batch*p.k*p.n), make([]T, p.batch*p.m*p.n)
	for operand, data := range [][]T{x, y} {
		for i := range data {
			data[i] = T(element(operand))
		}
	}
	kernel, err := b.Dot(p.problem(), dtype, dtype, dtype)
	if err == nil {
		err = kernel.Run(t.Context(), unsafe.Pointer(&got[0]), []unsafe.Pointer{unsafe.Pointer(&x[0]), unsafe.Pointer(&y[0])})
	}
	if err != nil {
		t.Fatal(err)
	}
	kept, summed := p.problem().Kept, p.problem().Summed[0]
	for at, g := range got {
		i, j, h := at%p.m, at/p.m%p.n, at/p.m/p.n
		var want T
		for l := range p.k {
			want += x[i*kept[0].A+h*kept[2].A+l*summed.A] * y[j*kept[1].B+h*kept[2].B+l*summed.B]
		}
		if g != want && !(math.IsNaN(float64(g)) && math.IsNaN(float64(want))) {
			t.Fatalf("%+v in %v: element %d is %v, want %v", p, dtype, at, g, want)
		}
	}
}

func TestBLASKeepsNaN(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	values := []float64{1, 0, math.NaN(), math.Inf(1)}
	for _, impl := range []cpu.BLAS{gonum.Implementation{}, countingBLAS{calls: new(int)}} {
		b := backend(t, cpu.Options{BLAS: impl})
		for range 1000 {
			p := batchProduct{1 + rng.IntN(2), 1 + rng.IntN(4), 1 + rng.IntN(4), 1 + rng.IntN(3), rng.IntN(2) == 0, rng.IntN(2) == 0}
			rare := [2]float64{values[rng.IntN(4)], values[rng.IntN(4)]}
			element := func(operand int) float64 { return []float64{rare[operand], 1, 2, -3}[rng.IntN(4)] }
			checkProduct[float32](t, b, tensor.Float32, p, element)
			checkProduct[float64](t, b, tensor.Float64, p, element)
		}
	}
}

func TestGonumKeepsToItsThreads(t *testing.T) {
	// Otherwise the collector may start goroutines.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	started := func() uint64 {
		s := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
		metrics.Read(s)
		return s[0].Value.Uint64()
	}
	rng := rand.New(rand.NewPCG(7, 8))
	for threads := 1; threads <= 3; threads += 2 {
		b, before := backend(t, cpu.Options{BLAS: gonum.Implementation{}, Threads: threads}), started()
		for i := range 4 {
			checkProduct[float64](t, b, tensor.Float64, batchProduct{2, 201, 131, 133, i%2 == 0, i < 2}, func(int) float64 { return float64(rng.IntN(9)) })
		}
		// Gonum by itself would start 96. A timer starts one each second, so a slow machine sees several.
		if n := started() - before; n > 48 {
			t.Errorf("%d goroutines were started for %d threads", n, threads)
		}
	}
}
