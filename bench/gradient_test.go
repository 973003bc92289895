package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// fastest returns the least time of a call, after one to warm up, over 3 calls and 1 s or more.
func fastest(b *testing.B, call func() error) time.Duration {
	least := time.Duration(1<<63 - 1)
	for i, start := 0, time.Now(); i < 4 || time.Since(start) < time.Second; i++ {
		before := time.Now()
		if err := call(); err != nil {
			b.Fatal(err)
		}
		if took := time.Since(before); i > 0 {
			least = min(least, took)
		}
	}
	return least
}

// BenchmarkGradient times the sum of each float64 network that has a path, and that
// with its gradient for every operand. gradient_peers.py does the same for other libraries.
func BenchmarkGradient(b *testing.B) {
	text, err := os.ReadFile(*caseFile)
	if err != nil {
		b.Fatal(err)
	}
	for lines := json.NewDecoder(bytes.NewReader(text)); lines.More(); {
		var c struct {
			Name   string
			Expr   string `json:"format_string"`
			Shapes [][]int
			Path   pathopt.Path
		}
		if err := lines.Decode(&c); err != nil {
			b.Fatal(err)
		}
		if c.Path != nil {
			b.Run(c.Name, func(b *testing.B) { benchmarkGradient(b, c.Expr, c.Shapes, c.Path) })
		}
	}
}

func benchmarkGradient(b *testing.B, text string, shapes [][]int, path pathopt.Path) {
	var tensors []*tensor.Tensor
	var operands []*graph.Value
	for _, shape := range shapes {
		t := random(b, tensor.Float64, shape...)
		tensors, operands = append(tensors, t), append(operands, graph.Eager(nil, t))
	}
	expr, err := einsum.Parse(text)
	if err != nil {
		b.Fatal(err)
	}
	plan, err := einsum.NewPlan(b.Context(), expr, einsum.Specs(tensors...), einsum.Options{Path: path})
	if err != nil {
		b.Fatal(err)
	}
	loss := func(operands ...*graph.Value) *graph.Value { return plan.Apply(operands...).Sum() }
	value, both, eager := ad.Jit(loss), ad.Jit(ad.ValueAndGrad(loss)), ad.ValueAndGrad(loss)
	for b.Loop() {
		alone := fastest(b, func() error { return value(operands...).Err() })
		together := fastest(b, func() error { _, _, err := both(operands...); return err })
		unjitted := fastest(b, func() error { _, _, err := eager(operands...); return err })
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1e3*alone.Seconds(), "value-ms")
		b.ReportMetric(1e3*together.Seconds(), "both-ms")
		b.ReportMetric(together.Seconds()/alone.Seconds(), "ratio")
		b.ReportMetric(1e3*unjitted.Seconds(), "eager-both-ms")
	}
}

// BenchmarkIndexGradient reports the time for each call of Index, which should not grow with their number.
func BenchmarkIndexGradient(b *testing.B) {
	for _, n := range []int{600, 6000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			x := graph.Eager(nil, random(b, tensor.Float64, n, 16, 16))
			gradient := ad.Grad(func(x *graph.Value) *graph.Value {
				total := graph.Scalar(0)
				for i := range n {
					total = total.Add(x.Index(0, i).Sin().Sum())
				}
				return total
			})
			for b.Loop() {
				if err := gradient(x).Err(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(n*b.N), "ns/index")
		})
	}
}

// BenchmarkNewVariables reports the time of a step that makes a variable, which should not grow with their number.
func BenchmarkNewVariables(b *testing.B) {
	for _, n := range []int{1000, 20000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				tape, start := new(ad.Tape), graph.Eager(nil, random(b, tensor.Float64, 4))
				for range n {
					x := tape.Variable(start)
					if err := tape.Backward(x.Value().Sin().Sum()); err != nil {
						b.Fatal(err)
					}
					start = x.Value().Sub(x.Grad().Scale(0.01))
					tape.ClearGrads()
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(n*b.N), "ns/step")
		})
	}
}
