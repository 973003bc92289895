package bench

import (
	"fmt"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// expressions are functions of a square matrix. elementwise_peers.py has the same.
var expressions = []struct {
	name string
	f    func(x *graph.Value) *graph.Value
}{
	{"analytic", func(x *graph.Value) *graph.Value { return x.Exp().Mul(x.Tanh()).Add(x).Sum() }},
	{"polynomial", func(x *graph.Value) *graph.Value { return x.Mul(x).Add(x).Sum() }},
	{"waves", func(x *graph.Value) *graph.Value { return x.Sin().Mul(x.Cos()).Sum() }},
	{"logsumexp", func(x *graph.Value) *graph.Value { return x.Exp().SumAxes(0).Log() }},
	{"rowmax", func(x *graph.Value) *graph.Value { return x.MaxAxes(1) }},
	{"centered", func(x *graph.Value) *graph.Value { return x.Sub(x.Max()).Exp() }},
}

// BenchmarkElementwise reports the best time of each expression, compiled and eager.
func BenchmarkElementwise(b *testing.B) {
	for _, e := range expressions {
		for _, dtype := range []tensor.DType{tensor.Float64, tensor.Float32} {
			for _, side := range []int{2, 128, 2048} {
				t := random(b, dtype, side, side)
				bound := must(engine.New(engine.Options{}).Bind(b.Context(), must(engine.Compile(e.f(graph.Data(t))))))
				run := func(mode string, call func()) {
					b.Run(fmt.Sprint(e.name, "/", dtype, "/", side*side, "/", mode), func(b *testing.B) {
						b.ReportMetric(takeTurns(b, []func(){call})[0], "ns/op")
					})
				}
				run("compiled", func() { must(bound.Run(b.Context())) })
				run("eager", func() { must(e.f(graph.Eager(nil, t)).Tensor()) })
			}
		}
	}
}
