package cpu_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

func compactProduct(m, n, k int) dotgeneral.Problem {
	return dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m}},
		Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
	}
}

func contract[T any](t *testing.T, b device.Backend, p dotgeneral.Problem, dtype tensor.DType, c, x, y []T) {
	t.Helper()
	k, err := device.Dot(b, p, dtype, dtype, dtype)
	if err == nil {
		err = k.Run(t.Context(), unsafe.Pointer(&c[0]), []unsafe.Pointer{unsafe.Pointer(&x[0]), unsafe.Pointer(&y[0])})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// These shapes have several boxes on each side, or a depth that threads share.
func TestSemiringsInManyBoxes(t *testing.T) {
	rng, names := rand.New(rand.NewPCG(1, 2)), cpu.SupportedKernels()
	shapes, rounds := [][3]int{{13, 11, 700}, {1, 1, 40000}, {270, 14, 60}, {40, 300, 9}, {3, 2, 9000}}, 2
	if testing.Short() {
		shapes, rounds = shapes[:2], 1
	}
	for range rounds {
		for _, a := range trial.Algebras {
			for _, s := range shapes {
				b := backend(t, cpu.Options{Kernels: names[rng.IntN(len(names))], Threads: 1 + rng.IntN(5)})
				c := trial.Case{Problem: compactProduct(s[0], s[1], s[2])}.In(rng, a)
				k, err := c.Prepare(b)
				if err == nil {
					err = trial.CheckSemiring(t, rng, c, k)
				}
				if err != nil {
					t.Fatalf("%s on %d threads: %v", b.Kernels(), b.Threads(), err)
				}
			}
		}
	}
}

// Every digit is as large as it can be, at each width of modulus, so a sum that could round would.
func TestModularProductsAreExact(t *testing.T) {
	const m, n, k = 12, 12, 256
	rng := rand.New(rand.NewPCG(3, 4))
	for width := 2; width <= 63; width++ {
		for _, p := range []int64{math.MaxInt64 >> (63 - width), 1 << (width - 1)} {
			draw := func(count int) []int64 {
				values := make([]int64, count)
				for i := range values {
					values[i] = p/2 - 1<<rng.IntN(width-1) - rng.Int64N(2)
				}
				return values
			}
			rows, cols, c := draw(m), draw(n), make([]int64, m*n)
			problem := compactProduct(m, n, k)
			problem.Semiring, problem.Kept[1].B, problem.Summed[0] = dotgeneral.Modulo(p), 1, dotgeneral.Axis{Size: k}
			contract(t, cpu.Default().Serial(), problem, tensor.Int64, c, rows, cols)
			for i, got := range c {
				want := big.NewInt(k)
				if want.Mod(want.Mul(want.Mul(want, big.NewInt(rows[i%m])), big.NewInt(cols[i/m])), big.NewInt(p)); got != want.Int64() {
					t.Fatalf("%d times %d times %d modulo %d: got %d, want %v", k, rows[i%m], cols[i/m], p, got, want)
				}
			}
		}
	}
}

// The greatest element of each row meets the least of each column.
func TestLogSumExpKeepsItsRange(t *testing.T) {
	const m, n = 9, 9
	for _, k := range []int{2, 100} {
		for _, gap := range []float64{10, 200, 340, 800, 1e300} {
			a, b, c := make([]float64, m*k), make([]float64, k*n), make([]float64, m*n)
			for i := range m {
				a[i], b[i*k] = gap, -gap
			}
			p := compactProduct(m, n, k)
			p.Semiring = dotgeneral.LogSumExp
			contract(t, cpu.Default(), p, tensor.Float64, c, a, b)
			if want := math.Log(float64(k)); slices.ContainsFunc(c, func(v float64) bool { return !(math.Abs(v-want) < 4e-15) }) {
				t.Errorf("%d terms with a gap of %g: got %v, want %v", k, gap, c[0], want)
			}
		}
	}
}

func TestRealFactorsKeepInfinitiesApart(t *testing.T) {
	inf := math.Inf(1)
	for _, beta := range []complex128{1, 2} {
		c := []complex128{complex(inf, 1)}
		contract(t, cpu.Default(), dotgeneral.Problem{Alpha: new(-1 + 0i), Beta: beta}, tensor.Complex128, c, []complex128{1i}, []complex128{3})
		if want := complex(inf, real(beta)-3); c[0] != want {
			t.Errorf("with beta %v: got %v, want %v", beta, c[0], want)
		}
	}
}

func TestKernelsAreShared(t *testing.T) {
	const f64 = tensor.Float64
	var kernels []device.Kernel
	for _, threads := range []int{2, 2, 3} {
		k, err := backend(t, cpu.Options{Threads: threads}).Dot(compactProduct(200, 201, 202), f64, f64, f64)
		if err != nil {
			t.Fatal(err)
		}
		kernels = append(kernels, k)
	}
	if kernels[0] != kernels[1] || kernels[0] == kernels[2] {
		t.Errorf("got %p and %p on 2 threads, and %p on 3", kernels[0], kernels[1], kernels[2])
	}
}

// count is a user-defined scalar. A product waits at its gate, if it has one.
type count struct {
	n    int
	gate func()
}

var countType = sync.OnceValues(func() (tensor.DType, error) {
	return tensor.Register(tensor.Semiring[count]{
		Identity: "cpu_test.count", One: count{n: 1},
		Add: func(x, y count) count { return count{n: x.n + y.n} },
		Mul: func(x, y count) count {
			if x.gate != nil {
				x.gate()
			}
			return count{n: x.n * y.n}
		},
	})
})

func TestUserScalarsOnThreads(t *testing.T) {
	dtype, err := countType()
	if err != nil {
		t.Fatal(err)
	}
	b := backend(t, cpu.Options{Threads: 4})
	for _, s := range [][3]int{{30, 20, 10}, {2, 1, 5000}, {3, 2, 0}} {
		m, n, k := s[0], s[1], s[2]
		x, y, c := make([]count, m*k+1), make([]count, k*n+1), slices.Repeat([]count{{n: 5}}, m*n)
		for _, operand := range [][]count{x, y} {
			for i := range operand {
				operand[i].n = i % 7
			}
		}
		p := compactProduct(m, n, k)
		p.Beta = 1
		contract(t, b, p, dtype, c, x, y)
		for i, got := range c {
			want := 5
			for p := range k {
				want += x[i%m+p*m].n * y[p+i/m*k].n
			}
			if got.n != want {
				t.Fatalf("%v: element %d is %d, want %d", s, i, got.n, want)
			}
		}
	}

	// The first product waits for the last, which only another thread can take.
	x, met := make([]count, 8192), make(chan struct{})
	x[0].gate = func() { <-met }
	x[len(x)-1].gate = func() { close(met); panic("from Mul") }
	defer func() {
		if cause := recover(); cause != "from Mul" {
			t.Errorf("recovered %v", cause)
		}
	}()
	contract(t, b, compactProduct(1, 1, len(x)), dtype, make([]count, 1), x, x)
}
