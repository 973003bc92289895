package bench

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

var scale = flag.Float64("scale", 1, "a factor on the sizes of the BenchmarkScale benchmarks")

// processorTime returns what all threads spend during f, which other processes hardly change.
func processorTime(f func()) time.Duration {
	var before, after syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	f()
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

// phase times a part of a job.
type phase func(name string, f func())

// atTwoSizes runs a job at a tenth of its size and then at all of it. It reports the
// processor time of each phase, and the peak memory of the whole.
func atTwoSizes(b *testing.B, name string, size int, job func(b *testing.B, n int, timed phase)) {
	for _, share := range []float64{0.1, 1} {
		n := int(*scale * share * float64(size))
		b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(peakMiB(b, func() error {
					job(b, n, func(name string, f func()) {
						b.ReportMetric(processorTime(f).Seconds(), name+"-s")
					})
					return nil
				}), "peak-MiB")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func expect(b *testing.B, what string, t *tensor.Tensor, want float64) {
	if got := must(t.At(make([]int, t.Rank())...)).(float64); !(math.Abs(got-want) <= 1e-6*math.Abs(want)) {
		b.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// networks give the labels of tensor i of n.
var networks = []struct {
	name   string
	labels func(i, n int) []int
}{
	{"ring", func(i, n int) []int { return []int{i, (i + 1) % n} }},
	{"tree", func(i, _ int) []int { return []int{i, 2*i + 1, 2*i + 2} }},
	{"strip", func(i, _ int) []int { return []int{2 * i, 2*i + 1, 2*i + 2, 2*i + 9} }},
	{"star", func(i, _ int) []int { return []int{0, i + 1} }},
	{"same", func(int, int) []int { return []int{0} }},
	{"apart", func(i, _ int) []int { return []int{i} }},
}

// BenchmarkScaleOperands contracts 5,000 and 50,000 operands. Each is constant, at a value
// that cancels the labels it is the first to have, so that the result is 1.
func BenchmarkScaleOperands(b *testing.B) {
	for _, net := range networks {
		atTwoSizes(b, net.name, 50_000, func(b *testing.B, n int, timed phase) {
			ctx, seen := b.Context(), map[int]bool{}
			inputs, operands := make([][]int, n), make([]*tensor.Tensor, n)
			for i := range n {
				known := len(seen)
				for _, label := range net.labels(i, n) {
					inputs[i], seen[label] = append(inputs[i], label), true
				}
				shape := slices.Repeat([]int{2}, len(inputs[i]))
				operands[i] = full(math.Ldexp(1, known-len(seen)), shape...)
			}
			var plan *einsum.Plan
			expr := must(einsum.FromLabels(inputs, nil))
			timed("contract", func() { expect(b, "the result", must(expr.Contract(operands...)), 1) })
			timed("plan", func() { plan = must(einsum.NewPlan(ctx, expr, einsum.Specs(operands...), einsum.Options{})) })
			timed("reload", func() {
				var file bytes.Buffer
				must(0, einsum.WritePlan(&file, plan))
				plan = must(einsum.NewPlan(ctx, expr, einsum.Specs(operands...), einsum.Options{Saved: must(einsum.ReadPlan(&file))}))
			})
			timed("run", func() { expect(b, "the result", must(plan.Run(ctx, operands...)), 1) })
			timed("grad", func() {
				values := make([]*graph.Value, n)
				for i, t := range operands {
					values[i] = graph.Eager(nil, t)
				}
				_, grads, err := ad.ValueAndGrad(plan.Apply)(values...)
				must(0, err)
				expect(b, "a gradient times its operand", must(grads[n/2].Mul(values[n/2]).Sum().Tensor()), 1)
			})
		})
	}
}

// BenchmarkScaleFile reads a .npy of 0.4 GiB and of 4 GiB, multiplies it by a small matrix
// and writes a result of the same size. It needs 8 GiB of memory and of disk.
func BenchmarkScaleFile(b *testing.B) {
	const columns = 16
	atTwoSizes(b, "MiB", 4096, func(b *testing.B, n int, timed phase) {
		dir := must(os.MkdirTemp(b.TempDir(), ""))
		in, out := filepath.Join(dir, "in.npy"), filepath.Join(dir, "out.npy")
		must(0, npy.Save(b.Context(), in, must(tensor.Scalar(0.5).Broadcast(n<<20/8/columns, columns))))
		var x *tensor.Tensor
		timed("read", func() { x = must(npy.Load(in)) })
		timed("contract", func() {
			x = must(einsum.Contract("ij,jk->ik", x, must(tensor.Scalar(1.0).Broadcast(columns, columns))))
		})
		timed("write", func() { must(0, npy.Save(b.Context(), out, x)) })
		expect(b, "the last row", must(x.Index(0, x.Dim(0)-1)), columns/2)
		must(0, os.RemoveAll(dir))
	})
}

// graphs make n nodes from a vector x, and give what the sum of the result and its derivative
// are at 0. In a wide one, every intermediate is alive at once.
var graphs = []struct {
	name  string
	build func(x *graph.Value, n int) (y *graph.Value, slope float64)
}{
	{"chain", func(x *graph.Value, n int) (*graph.Value, float64) {
		y := x
		for range n / 2 {
			y = y.Sin().Add(x)
		}
		return y, float64(n/2 + 1)
	}},
	{"products", func(x *graph.Value, n int) (*graph.Value, float64) {
		y, identity := x, graph.Data(must(tensor.Identity(tensor.Float64, 2)))
		for range n / 2 {
			y = einsum.Apply("ij,j->i", identity, y).Tanh()
		}
		return y, 1
	}},
	{"wide", func(x *graph.Value, n int) (*graph.Value, float64) {
		terms := []*graph.Value{x}
		for i := range n / 2 {
			terms = append(terms, terms[i].Sin())
		}
		y := x
		for _, term := range slices.Backward(terms) {
			y = y.Add(term)
		}
		return y, float64(n/2 + 2)
	}},
}

// BenchmarkScaleGraph traces, compiles, binds and runs graphs of 100,000 and of a million
// nodes, and then does all that for their gradients.
func BenchmarkScaleGraph(b *testing.B) {
	for _, g := range graphs {
		atTwoSizes(b, g.name, 1e6, func(b *testing.B, n int, timed phase) {
			const small = 1e-15 // so that the functions are linear
			ctx, x := b.Context(), graph.SymbolicData(must(tensor.FromColMajor([]float64{small, small}, 2)))
			var (
				y       *graph.Value
				slope   float64
				program *engine.Program
				bound   *engine.Bound
			)
			timed("trace", func() { y, slope = g.build(x, n) })
			timed("compile", func() { program = must(engine.Compile(y)) })
			timed("bind", func() { bound = must(engine.New(engine.Options{}).Bind(ctx, program)) })
			timed("run", func() { expect(b, "the value", must(bound.Run(ctx))[0], slope*small) })
			program, bound = nil, nil
			runtime.GC()
			timed("grad", func() {
				expect(b, "the gradient", must(engine.New(engine.Options{}).Run(ctx, must(engine.Compile(ad.GradOf(y.Sum(), x)))))[0], slope)
			})
		})
	}
}
