package cuda

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/device/cuda/internal/standin"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

type largeCase struct {
	a, b, c string
	sizes   []int // of the labels from i on
}

var large = []largeCase{
	{"ik", "kj", "ij", []int{64, 64, 64}},
	{"ik", "kj", "ij", []int{256, 256, 256}},
	{"ik", "kj", "ij", []int{1024, 1024, 1024}},
	{"ik", "kj", "ij", []int{1 << 21, 4, 4}},
	{"ki", "kj", "ij", []int{1 << 19, 16, 16}},
	{"ik", "kj", "ij", []int{16, 16, 1 << 16}},
	{"ik", "k", "i", []int{4096, 1, 4096}},
	{"ikl", "kjl", "ijl", []int{12, 12, 12, 1 << 14}},
	{"lik", "lkj", "lij", []int{4, 4, 4, 1 << 18}},
	{"ikl", "kj", "ijl", []int{400, 24, 24, 400}},
	{"iklm", "jk", "mjli", []int{48, 48, 48, 48, 48}},
	{"kilm", "jk", "ljmi", []int{20, 20, 20, 100, 100}},
	{"ij", "", "ji", []int{4000, 4000}},
	{"ijklmnop", "", "nkpiljom", []int{8, 6, 8, 9, 8, 7, 8, 8}},
}

// problem halves the longest axis until there are at most so many multiplications.
func (c largeCase) problem(work int) (dotgeneral.Problem, [3]int) {
	lengths := slices.Clone(c.sizes)
	for {
		sizes := map[rune]int{}
		for i, size := range lengths {
			sizes['i'+rune(i)] = size
		}
		p, n := contraction(c.a, c.b, c.c, sizes)
		if dotgeneral.Count(p.Kept)*dotgeneral.Count(p.Summed) <= work {
			return p, n
		}
		lengths[slices.Index(lengths, slices.Max(lengths))] /= 2
	}
}

// On a GPU these take many waves of blocks. The stand-in gets them cut down.
func TestLarge(t *testing.T) {
	b, work := open(t, Options{}), 1<<26
	if standin.Active() {
		work = 1 << 15
	}
	for _, c := range large {
		p, n := c.problem(work)
		x, y := whole(t, f64, n[0]), whole(t, f64, n[1])
		want := compute(t, cpu.Default(), dot(p, f64), f64, n[2], x, y)
		for _, b.planner.Route = range []plan.Route{plan.Direct, plan.Tiled, plan.BLAS} {
			if got := compute(t, b, dot(p, f64), f64, n[2], x, y); !slices.Equal(floats(got), floats(want)) {
				t.Errorf("%v is wrong by route %d", c, b.planner.Route)
			}
		}
	}
}

func floats(t *tensor.Tensor) []float64 {
	return unsafe.Slice((*float64)((*strided.Array)(t).Data()), t.Len())
}

// BenchmarkRoutes times each way to compute some contractions, beside the one that the
// estimates choose. If "fastest" is not, the rates in internal/plan/cost.go need work.
func BenchmarkRoutes(b *testing.B) {
	gpu := open(b, Options{})
	for _, c := range large {
		p, lengths := c.problem(math.MaxInt)
		var tensors [3]*tensor.Tensor
		var at [3]unsafe.Pointer
		for t, n := range lengths {
			tensors[t] = checked(b)(device.Upload(gpu, checked(b)(tensor.Random(f64, 1, n))))
			at[t] = (*strided.Array)(tensors[t]).Address()
		}
		for route, name := range []string{plan.Fastest: "fastest", plan.Direct: "direct", plan.Tiled: "tiled", plan.BLAS: "blas"} {
			b.Run(fmt.Sprintf("%s,%s->%s%v/%s", c.a, c.b, c.c, c.sizes, name), func(b *testing.B) {
				gpu.planner.Route = plan.Route(route)
				k, err := gpu.Dot(p, f64, f64, f64)
				must(b, err)
				must(b, k.Run(b.Context(), at[2], at[:2]))
				must(b, gpu.Synchronize())
				b.SetBytes(int64(8 * (lengths[0] + lengths[1] + lengths[2])))
				b.ResetTimer()
				for range b.N {
					must(b, k.Run(b.Context(), at[2], at[:2]))
				}
				must(b, gpu.Synchronize())
			})
		}
		for _, t := range tensors {
			must(b, t.Free())
		}
	}
}
