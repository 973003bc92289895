package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

var caseFile = flag.String("cases", "cases.jsonl", "the cases of BenchmarkBoundEinsum and BenchmarkGradient, as for tfx bench run")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// BenchmarkBoundEinsum times a bound program of one einsum, traced with symbolic
// and with concrete shapes, against the bare plan. The three take turns, and each
// reports its best time. "allowed" is how far a program is on the way from the
// plan's time to 5% and 1 µs more.
func BenchmarkBoundEinsum(b *testing.B) {
	file := must(os.Open(*caseFile))
	defer func() { _ = file.Close() }()
	for cases := json.NewDecoder(bufio.NewReader(file)); cases.More(); {
		var c struct {
			Name, DType string
			Expr        string `json:"format_string"`
			Shapes      [][]int
		}
		if err := cases.Decode(&c); err != nil {
			b.Fatal(err)
		}
		b.Run(c.Name, func(b *testing.B) {
			ctx, expr := b.Context(), must(einsum.Parse(c.Expr))
			var operands []*tensor.Tensor
			for _, shape := range c.Shapes {
				operands = append(operands, random(b, must(tensor.ParseDType(cmp.Or(c.DType, "float64"))), shape...))
			}
			plan := must(einsum.NewPlan(ctx, expr, einsum.Specs(operands...), einsum.Options{}))
			calls := []func(){func() { must(plan.Run(ctx, operands...)) }}
			for _, leaf := range []func(*tensor.Tensor) *graph.Value{graph.SymbolicData, graph.Data} {
				var leaves []*graph.Value
				for _, t := range operands {
					leaves = append(leaves, leaf(t))
				}
				bound := must(engine.New(engine.Options{}).Bind(ctx, must(engine.Compile(expr.Apply(leaves...)))))
				calls = append(calls, func() { must(bound.Run(ctx)) })
			}
			best := takeTurns(b, calls)
			b.ReportMetric(best[0], "ns/op")
			for i, name := range []string{"symbolic", "concrete"} {
				b.ReportMetric(best[i+1]/best[0], name+"/plan")
				b.ReportMetric((best[i+1]-best[0])/(0.05*best[0]+1000), name+"-allowed")
			}
		})
	}
}

// takeTurns returns the least time of each call in nanoseconds.
func takeTurns(b *testing.B, calls []func()) []float64 {
	best, batch := make([]float64, len(calls)), 1
	for i := range best {
		best[i] = math.Inf(1)
	}
	for b.Loop() {
		for i, call := range calls {
			start := time.Now()
			for range batch {
				call()
			}
			if took := time.Since(start); took < 100*time.Microsecond {
				batch *= 2
			} else {
				best[i] = min(best[i], float64(took)/float64(batch))
			}
		}
	}
	return best
}

// layers returns a program of 4n nodes on one vector and two square matrices.
func layers(n int) (p *engine.Program, bind func(b *testing.B, size int) []engine.Binding) {
	x, u, w := graph.SymbolicInput(tensor.Float64, 1), graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2)
	v := x
	for range n {
		v = einsum.Apply("ij,jk,k->i", u, w, v).Tanh().Mul(x).Add(v)
	}
	return must(engine.Compile(v)), func(b *testing.B, size int) []engine.Binding {
		m := random(b, tensor.Float64, size, size)
		return []engine.Binding{engine.Bind(x, random(b, tensor.Float64, size)), engine.Bind(u, m), engine.Bind(w, m)}
	}
}

// BenchmarkRebind binds a program to two sets of shapes in turn.
func BenchmarkRebind(b *testing.B) {
	for _, n := range []int{1, 25, 2500} {
		b.Run(fmt.Sprint(4*n, " nodes"), func(b *testing.B) {
			p, bind := layers(n)
			e, bindings := engine.New(engine.Options{}), [][]engine.Binding{bind(b, 4), bind(b, 9)}
			for _, set := range bindings {
				must(e.Bind(b.Context(), p, set...))
			}
			for i := 0; b.Loop(); i++ {
				must(e.Bind(b.Context(), p, bindings[i%2]...))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*4*n), "ns/node")
		})
	}
}

// BenchmarkSteadyRun shows that what a run allocates does not grow with the
// program, on one thread or several.
func BenchmarkSteadyRun(b *testing.B) {
	for _, size := range []int{8, 512} {
		for _, n := range []int{1, 250} {
			b.Run(fmt.Sprint("size ", size, "/", 4*n, " nodes"), func(b *testing.B) {
				p, bind := layers(n)
				bound := must(engine.New(engine.Options{}).Bind(b.Context(), p, bind(b, size)...))
				must(bound.Run(b.Context()))
				b.ReportAllocs()
				for b.Loop() {
					must(bound.Run(b.Context()))
				}
			})
		}
	}
}

// BenchmarkDeepGraph traces, compiles, binds and runs a chain.
func BenchmarkDeepGraph(b *testing.B) {
	for _, n := range []int{1e4, 1e5, 1e6} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				x := graph.SymbolicData(random(b, tensor.Float64, 2))
				v := x
				for range n / 2 {
					v = v.Sin().Add(x)
				}
				must(engine.New(engine.Options{}).Run(b.Context(), must(engine.Compile(v))))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/node")
		})
	}
}
