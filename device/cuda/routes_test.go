package cuda

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cuda/internal/plan"
	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/testing/reach"
	"github.com/tfx/tfx/tensor"
)

// contraction returns the Problem of an expression on compact column-major tensors,
// and the lengths of A, B and C.
func contraction(a, b, c string, sizes map[rune]int) (p dotgeneral.Problem, lengths [3]int) {
	axes := map[rune]*dotgeneral.Axis{}
	var order []*dotgeneral.Axis
	for t, labels := range []string{a, b, c} {
		lengths[t] = 1
		for _, label := range labels {
			if axes[label] == nil {
				axes[label] = &dotgeneral.Axis{Size: sizes[label]}
				order = append(order, axes[label])
			}
			x := axes[label]
			*[]*int{&x.A, &x.B, &x.C}[t] += lengths[t]
			lengths[t] *= x.Size
		}
	}
	for _, x := range order {
		if x.C == 0 {
			p.Summed = append(p.Summed, *x)
		} else {
			p.Kept = append(p.Kept, *x)
		}
	}
	return p, lengths
}

func dot(p dotgeneral.Problem, dtype tensor.DType) operation {
	return func(b device.Backend) (device.Kernel, error) { return b.Dot(p, dtype, dtype, dtype) }
}

// whole returns small integers, on which any order of summation is exact.
func whole(tb testing.TB, dtype tensor.DType, n int) *tensor.Tensor {
	values := make([]complex128, n)
	for i := range values {
		values[i] = complex(float64((i*i+n)%11-5), float64(i%7-3))
	}
	return vector(tb, dtype, values)
}

// These shapes span several tiles, panels and chunks, which the conformance suite's
// rarely do.
func TestRoutes(t *testing.T) {
	b := open(t, Options{})
	sizes := map[rune]int{'i': 70, 'j': 67, 'k': 19, 'l': 3, 'm': 401, 'n': 5, 'o': 9001}
	for _, r := range "abcdefgh" {
		sizes[r] = 3
	}
	for _, labels := range [][3]string{
		{"ik", "kj", "ij"}, {"ki", "jk", "ji"}, {"mkl", "knl", "nml"}, {"nkm", "lk", "nlm"}, {"lo", "on", "ln"},
		{"iln", "j", "jnil"}, {"nmk", "", "kmn"}, {"abcdefgh", "ca", "hbfadgce"}, {"iik", "kn", "ni"},
	} {
		p, n := contraction(labels[0], labels[1], labels[2], sizes)
		for _, route := range []plan.Route{plan.Direct, plan.Tiled, plan.BLAS} {
			for dtype, wide := range map[tensor.DType]bool{f64: false, tensor.Complex64: true} {
				// With one processor, a block takes several tiles.
				b.planner, p.ConjB = plan.Planner{Processors: 1 + 99*boolInt(wide), Route: route, Wide: wide}, wide
				t.Run(fmt.Sprint(labels, route, dtype), func(t *testing.T) {
					compare(t, b, dot(p, dtype), anyZero, dtype, n[2], whole(t, dtype, n[0]), whole(t, dtype, n[1]))
				})
			}
		}
	}
}

func TestProductsInPieces(t *testing.T) {
	b := open(t, Options{})
	sizes := map[rune]int{'i': 70, 'j': 67, 'k': 41, 'l': 3}
	for _, labels := range [][3]string{
		{"ik", "kj", "ij"}, {"ki", "kj", "ij"}, {"ik", "jk", "ij"}, {"ki", "jk", "ji"}, {"kil", "jlk", "ijl"}, {"lik", "kjl", "lij"},
	} {
		p, n := contraction(labels[0], labels[1], labels[2], sizes)
		for dtype, span := range map[tensor.DType]int{f64: 900, tensor.Complex64: 2500} {
			b.planner.Route, b.planner.Span, p.ConjA = plan.BLAS, span, true
			t.Run(fmt.Sprint(labels, dtype), func(t *testing.T) {
				compare(t, b, dot(p, dtype), anyZero, dtype, n[2], whole(t, dtype, n[0]), whole(t, dtype, n[1]))
			})
		}
	}
}

func TestPermutations(t *testing.T) {
	b := open(t, Options{})
	rng := rand.New(rand.NewPCG(3, 4))
	for i := range 12 {
		labels, sizes, n := []rune{}, map[rune]int{}, 1
		for top := 2 << (i / 2); n < 20_000; n *= sizes[labels[len(labels)-1]] {
			label := 'a' + rune(len(labels))
			labels, sizes[label] = append(labels, label), 2+rng.IntN(min(top, 100_000/n))
		}
		from := string(labels)
		rng.Shuffle(len(labels), reflect.Swapper(labels))
		p, _ := contraction(from, "", string(labels), sizes)
		dtype := []tensor.DType{f64, tensor.Complex128}[i%2]
		b.planner = plan.Planner{Processors: 1, Route: plan.Tiled, Wide: i%4 == 3}
		permute := func(b device.Backend) (device.Kernel, error) { return b.Sum(p.Kept, nil, dtype, dtype) }
		compare(t, b, permute, 0, dtype, n, checked(t)(tensor.Random(dtype, 1, n)))
	}
}

func TestIntegersWrap(t *testing.T) {
	b := open(t, Options{})
	p, n := contraction("ik", "kj", "ij", map[rune]int{'i': 5, 'j': 5, 'k': 5})
	for _, b.planner.Route = range []plan.Route{plan.Direct, plan.Tiled} {
		for _, dtype := range []tensor.DType{tensor.Int32, tensor.Int64} {
			x := vector(t, dtype, slices.Repeat(awkward(dtype), 2)[:n[0]])
			compare(t, b, dot(p, dtype), 0, dtype, n[2], x, x)
		}
	}
}

// Tiles overlap at an edge, which must not add twice.
func TestTransposedUpdateInPlace(t *testing.T) {
	b := open(t, Options{})
	b.planner.Route = plan.Tiled
	const n = 67
	k, err := b.Map(device.Map{
		Shape: []int{n, n}, Strides: []int{1, n},
		Operands: []device.Operand{{DType: f64, Strides: []int{n, 1}}, {DType: f64, Strides: []int{1, n}}},
		Terms:    []device.Term{{Func: device.Add, Args: []int{0, 1}, DType: f64}},
	})
	must(t, err)
	ones := vector(t, f64, slices.Repeat([]complex128{1}, n*n))
	x, y := checked(t)(device.Upload(b, ones)), checked(t)(device.Upload(b, ones))
	sum := (*strided.Array)(y).Address()
	must(t, k.Run(t.Context(), sum, []unsafe.Pointer{(*strided.Array)(x).Address(), sum}))
	for index, v := range checked(t)(device.Download(y)).All() {
		if v != 2.0 {
			t.Fatalf("element %v is %v", index, v)
		}
	}
	must(t, x.Free())
}

// Pieces of a product, chunks of a sum and tiles that overlap must each add to the result once.
func TestAlphaAndBeta(t *testing.T) {
	b, rng := open(t, Options{}), rand.New(rand.NewPCG(5, 6))
	sizes := map[rune]int{'i': 70, 'j': 67, 'k': 41, 'l': 3, 'o': 9001}
	for _, labels := range [][3]string{{"ik", "kj", "ij"}, {"lik", "kjl", "lij"}, {"lo", "o", "l"}, {"ij", "", "ji"}} {
		p, _ := contraction(labels[0], labels[1], labels[2], sizes)
		for _, b.planner = range []plan.Planner{{Route: plan.Direct}, {Route: plan.Tiled}, {Route: plan.BLAS}, {Route: plan.BLAS, Span: 900}} {
			for _, p.Beta = range []complex128{0, 2} {
				b.planner.Processors, p.Alpha = 100, new(-3+0i)
				c := trial.Case{Problem: p, A: f64, B: f64, C: f64}
				f := trial.NewFixture(t, rng, c)
				k, err := c.Prepare(b)
				must(t, err)
				must(t, f.Check(t, onHost{k, b, reach.Dot(p, f64, f64, f64)}))
				f.Free()
			}
		}
	}
}

// onHost runs a kernel on copies of compact tensors that are on the host.
type onHost struct {
	device.Kernel
	backend *Backend
	ranges  []reach.Range
}

func (k onHost) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) (err error) {
	at := append([]unsafe.Pointer{dst}, operands...)
	for i, r := range k.ranges {
		data := unsafe.Slice((*byte)(at[i]), r.Len)
		if at[i], err = k.backend.Alloc(r.Len); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, k.backend.Free(at[i])) }()
		if err := k.backend.Upload(at[i], data); err != nil {
			return err
		}
	}
	if err := k.Kernel.Run(ctx, at[0], at[1:]); err != nil {
		return err
	}
	return k.backend.Download(unsafe.Slice((*byte)(dst), k.ranges[0].Len), at[0])
}
