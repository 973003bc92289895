package bench

import (
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// BenchmarkJit times one call on tensors so small that the overhead is all of it: eagerly,
// under Jit, and as a program that is compiled once.
func BenchmarkJit(b *testing.B) {
	type value = *graph.Value
	type function = func(...value) ([]value, error)
	plain := func(f func(x, y value) value) function {
		return func(in ...value) ([]value, error) { z := f(in[0], in[1]); return []value{z}, z.Err() }
	}
	withGradients := func(f func(x, y value) value) function {
		both := ad.ValueAndGrad(f)
		return func(in ...value) ([]value, error) {
			loss, grads, err := both(in...)
			return append(grads, loss), err
		}
	}
	rate := 0.5
	chain := func(x, y value) value {
		for range 33 {
			x = x.Mul(y).Sin().Scale(rate)
		}
		return x.Sum()
	}
	scan := func(x, y value) value {
		carry, _, err := control.ScanN(10, func(carry, _ []value) (_, _ []value) {
			return []value{carry[0].Mul(y).Sin().Scale(rate)}, nil
		}, []value{x}, nil)
		if err != nil {
			return graph.Fail("scan", err)
		}
		return carry[0].Sum()
	}
	for _, c := range []struct {
		name string
		f    function
	}{
		{"2 ops", plain(func(x, y value) value { return x.Mul(y).Sum() })},
		{"100 ops", plain(chain)},
		{"100 ops, a new number", plain(func(x, y value) value { rate += 1e-9; return chain(x, y) })},
		{"100 ops, gradient", withGradients(chain)},
		{"einsum, gradient", withGradients(func(x, y value) value { return einsum.Apply("ij,jk,ki", x, y, y) })},
		{"100 products, gradient", withGradients(func(x, y value) value {
			for range 100 {
				x = x.MatMul(y)
			}
			return x.Sum()
		})},
		{"scan, gradient", withGradients(scan)},
	} {
		x, y := random(b, tensor.Float64, 4, 4), random(b, tensor.Float64, 4, 4)
		call := func(f function) func(*testing.B) {
			return func(b *testing.B) {
				for x, y := graph.Eager(nil, x), graph.Eager(nil, y); b.Loop(); {
					if _, err := f(x, y); err != nil {
						b.Fatal(err)
					}
				}
			}
		}
		b.Run(c.name+"/eager", call(c.f))
		b.Run(c.name+"/Jit", call(ad.Jit(c.f)))
		b.Run(c.name+"/Compile", func(b *testing.B) {
			p, q := graph.Input(tensor.Float64, 4, 4), graph.Input(tensor.Float64, 4, 4)
			outputs, err := c.f(p, q)
			if err != nil {
				b.Fatal(err)
			}
			program, err := engine.Compile(outputs...)
			if err != nil {
				b.Fatal(err)
			}
			for e := engine.New(engine.Options{}); b.Loop(); {
				if _, err := e.Run(b.Context(), program, engine.Bind(p, x), engine.Bind(q, y)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
