package suite

import (
	"context"
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// plan returns the plan for the operands, which must be inputs, that slices the given labels.
func (b *builder) plan(expr, sliced string, operands ...value) *einsum.Plan {
	var specs []tensor.Spec
	for _, v := range operands {
		for _, binding := range b.bindings {
			if binding.Input == v {
				specs = append(specs, binding.Tensor.Spec())
			}
		}
	}
	var opts einsum.Options
	for _, label := range sliced {
		opts.Sliced = append(opts.Sliced, int(label))
	}
	return must(einsum.NewPlan(context.Background(), must(einsum.Parse(expr)), specs, opts))
}

func einsumCases() []Case {
	const chain = "ij,jk,kl->li"
	matrices := func(b *builder, dtype tensor.DType) []value {
		return []value{b.random(dtype, 2, 3), b.random(dtype, 3, 4), b.random(dtype, 4, 5)}
	}
	return []Case{
		each("einsum", normwise, DTypes, func(b *builder, dtype tensor.DType) {
			b.symbolic = true
			m := matrices(b, dtype)
			b.output(einsum.Apply(chain, m...), b.plan(chain, "jl", m...).Apply(m...))
			b.symbolic = false
			b.output(einsum.Apply("...ii,i...->i...i", b.random(dtype, 2, 3, 3), b.random(tensor.Int32, 3, 1)), einsum.Apply("ij,j->i", b.random(dtype, 2, 0), b.random(dtype, 0)))
		}),
		each("einsum derivatives", normwise, inexact[1:3], func(b *builder, dtype tensor.DType) {
			m := matrices(b, dtype)
			b.derivatives(einsum.Apply(chain, m...), m...)
			b.derivatives(b.plan(chain, "ik", m...).Apply(m...), m...)
			b.output(ad.Vmap(b.plan(chain, "k", m...).Apply, []int{ad.Unbatched, 1, ad.Unbatched}, 0)(m[0], b.random(dtype, 3, 2, 4), m[2]))
		}),
		each("scaled einsum", normwise, inexact, func(b *builder, dtype tensor.DType) {
			m := matrices(b, dtype)
			huge := math.Ldexp(1, 10*dtype.Real().Size()+70)
			for _, sliced := range []string{"", "jki"} {
				b.output(b.plan(chain, sliced, m...).ApplyScaled(m[0].Scale(huge), m[1].Scale(huge), m[2].Scale(huge)))
			}
		}),
		{"scaled einsum with zeros", normwise, func(b *builder) {
			// The first slice is zero, beside factors far above those of the second.
			x, y := b.input(vector(tensor.Float64, 0, 1e-150)), b.input(vector(tensor.Float64, 1, 1e-150))
			for _, expr := range []string{"i,i,i->", "i,i,i->i"} {
				b.output(b.plan(expr, "i", x, y, y).ApplyScaled(x, y, y))
			}
			one, none := b.input(tensor.Scalar(1.0)), b.random(tensor.Float64, 0)
			b.output(b.plan("i->", "", x).ApplyScaled(x.Scale(0)))
			b.output(b.plan("i->", "", none).ApplyScaled(none))
			for _, x := range []float64{1, 0.5, 0.25, 8, math.Nextafter(8, 0), math.Nextafter(0.125, 0), math.Inf(1)} {
				b.output(b.plan("->", "", one).ApplyScaled(one.Mul(graph.Scalar(x))))
			}
		}},
		{"scaled einsum whose small elements count", normwise, func(b *builder) {
			x, y := b.input(vector(tensor.Float64, 1, 1e-200)), b.input(vector(tensor.Float64, 2e-200, 1))
			for _, sliced := range []string{"", "i"} {
				mantissa, exponent := b.plan("i,i,i,i->", sliced, x, x, y, y).ApplyScaled(x, x, y, y)
				b.output(mantissa, exponent)
				b.derivatives(mantissa, x, y)
			}
		}},
		{"gradient of a scaled einsum", normwise, func(b *builder) {
			m := matrices(b, tensor.Float64)
			mantissa, _ := b.plan(chain, "j", m...).ApplyScaled(m...)
			b.derivatives(mantissa, m...)
		}},
	}
}
