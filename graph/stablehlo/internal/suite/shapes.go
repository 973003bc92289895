package suite

import (
	"math"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// each builds a case for every dtype, on concrete and symbolic inputs in turn.
func each(name string, a accuracy, dtypes []tensor.DType, build func(*builder, tensor.DType)) Case {
	return Case{name, a, func(b *builder) {
		for i, dtype := range dtypes {
			b.symbolic = i%2 == 0
			build(b, dtype)
		}
	}}
}

// pulledBack returns the transpose of the linear f, applied to f's own result.
func pulledBack(x value, f func(value) value) value {
	y := f(x)
	return must(ad.VJPOf([]value{y}, []value{x}, []value{y}))[0]
}

func shapeCases() []Case {
	return []Case{
		each("reshape", exact, DTypes, func(b *builder, dtype tensor.DType) {
			x := b.random(dtype, 2, 3, 4)
			b.output(x.Reshape(6, 4), x.Reshape(4, 3, 2), x.Reshape(-1), x.Reshape(2, 1, 3, 4, 1), x.Transpose(2, 0, 1).Reshape(3, 8), b.random(dtype, 1, 1).Reshape())
			b.output(x.ReshapeSym(x.Dim(2), x.Dim(0).Mul(x.Dim(1))), b.random(dtype, 0, 3).Reshape(2, 0), x.StopGradient(), x.Add(x).ShapeOf(1))
		}),
		each("broadcast", exact, DTypes, func(b *builder, dtype tensor.DType) {
			x, square := b.random(dtype, 3, 1), b.random(dtype, 2, 2)
			b.output(x.BroadcastInDim([]int{2, 4, 3}, []int{2, 0}), square.BroadcastInDim([]int{2, 2}, []int{1, 0}), x.BroadcastInDim([]int{3, 0}, []int{0, 1}))
		}),
		each("slice", exact, DTypes, func(b *builder, dtype tensor.DType) {
			x := b.random(dtype, 3, 7)
			b.output(x.Slice(1, 1, 7, 2), x.Slice(1, 6, 0, -4), x.Slice(0, 2, -1, -1), x.Slice(0, 1, 1, 1), x.Slice(1, 3, 4, math.MaxInt32), x.SliceSym(1, x.Dim(0), x.Dim(1), 1))
		}),
		each("unslice", exact, inexact, func(b *builder, dtype tensor.DType) {
			x := b.random(dtype, 3, 7)
			for _, s := range [][3]int{{1, 7, 2}, {6, 0, -4}, {2, 2, 1}, {5, 4, -3}} {
				b.output(pulledBack(x, func(x value) value { return x.Slice(1, s[0], s[1], s[2]) }))
			}
		}),
		each("pad", exact, DTypes, func(b *builder, dtype tensor.DType) {
			x, none := b.random(dtype, 2, 3), b.random(dtype, 2, 0)
			b.output(x.Pad(0, 1, 2), x.PadSym(1, x.Dim(0), graph.Size(0)), none.Pad(1, 1, 1), x.PadToMatch(b.random(tensor.Bool, 5, 1), 0), x.PadToMatch(none, 1))
			b.output(graph.Concatenate(1, x, none, b.random(tensor.Int32, 2, 2), x), graph.Concatenate(0, x))
		}),
		each("indices", normwise, DTypes, func(b *builder, dtype tensor.DType) {
			x, list, lines := b.random(dtype, 2, 3, 4), b.input(vector[int32](tensor.Int32, 2, 0, 2, 1)), b.random(tensor.Float32, 2, 5, 3, 1).ArgMax(2)
			b.output(x.Gather(1, list.Reshape(2, 2)), x.GatherAlong(1, lines), x.Slice(0, 0, 1, 1).GatherAlong(1, lines), x.Gather(2, list.Slice(0, 0, 0, 1)))
			b.output(x.ScatterAdd(1, list, b.random(dtype, 4, 1)), x.Slice(0, 0, 1, 1).ScatterAddAlong(1, lines, b.random(tensor.Bool, 4)), x.ScatterAdd(2, list.Slice(0, 0, 0, 1), b.random(dtype)))
			b.output(x.CumSum(0), x.CumSum(2), b.random(dtype, 300).CumSum(0), graph.Stack(1, x, x))
			b.ifDefined(b.input(hard(dtype)).ArgMax(0))
		}),
		{"index out of range", exact, func(b *builder) {
			b.output(b.random(tensor.Float32, 3).Gather(0, b.input(vector[int64](tensor.Int64, 0, 3))))
			b.failure = tensor.ErrIndex
		}},
		{"negative index", exact, func(b *builder) {
			b.output(b.random(tensor.Float32, 3).ScatterAdd(0, b.input(vector[int64](tensor.Int64, -1)), graph.Scalar(1)))
			b.failure = tensor.ErrIndex
		}},
		each("diagonals", exact, DTypes, func(b *builder, dtype tensor.DType) {
			x, v := b.random(dtype, 3, 2, 3, 4), b.input(extreme(dtype))
			b.output(x.ExtractDiag(0, 2), x.ExtractDiag(2, 0), x.EmbedDiag(1, 0), x.EmbedDiag(1, 4), x.EmbedDiag(3, 3), b.random(dtype, 1).EmbedDiag(0, 0))
			b.output(v.EmbedDiag(0, 1), v.BroadcastInDimSym([]graph.Dim{v.Dim(0), v.Dim(0)}, []int{0}).ExtractDiag(0, 1))
		}),
		each("reductions", normwise, DTypes, func(b *builder, dtype tensor.DType) {
			x, v := b.random(dtype, 3, 2, 300), b.input(hard(dtype))
			b.output(x.SumAxes(0, 2), x.SumAxes(1), x.SumAxes(), v.Sum(), b.random(dtype, 0, 2).SumAxes(0), x.SumTo(graph.Sizes(1, 300)...))
			for _, y := range []value{x.MaxAxes(0, 1), x.MinAxes(1), v.Max(), v.Min(), column(v).MaxAxes(1), column(v).MinAxes(1)} {
				b.ifDefined(y)
			}
		}),
		each("dot_general", normwise, DTypes, func(b *builder, dtype tensor.DType) {
			x, y := b.random(dtype, 2, 3, 4, 5), b.random(dtype, 5, 6, 2, 3)
			c := dotgeneral.Config{ContractA: []int{3}, ContractB: []int{0}, BatchA: []int{1, 0}, BatchB: []int{3, 2}, ConjA: true}
			b.output(x.DotGeneral(y, c), x.DotGeneral(y.Conj(), c).Transpose(2, 0, 3, 1), x.DotGeneral(b.random(dtype, 2), dotgeneral.Config{}))
			b.output(b.random(dtype, 4, 1, 2, 3).MatMul(b.random(dtype, 5, 3, 2)), b.random(tensor.Int32, 3).MatMul(b.random(dtype, 3, 2)))
			b.output(b.random(dtype, 2, 0).MatMul(b.random(dtype, 0, 3)), b.random(dtype, 40, 256).MatMul(b.random(dtype, 256, 50)))
			v := b.input(hard(dtype))
			b.output(v.MatMul(v), v.MatMul(b.input(must(tensor.Zeros(dtype, hard(dtype).Len(), 2)))))
		}),
		each("norm", elementwise, inexact, func(b *builder, dtype tensor.DType) {
			x := b.random(dtype, 3, 4, 2)
			huge := map[tensor.DType]float64{tensor.Float32: 1e30, tensor.Float64: 1e300}[dtype.Real()]
			b.output(linalg.Norm(x), linalg.Norm(x.Scale(huge)), linalg.Norm(x.Scale(1/huge)), linalg.Norm(x.Scale(0)), linalg.Norm(b.random(dtype, 0)))
			largest := map[tensor.DType]float64{tensor.Float32: math.MaxFloat32, tensor.Float64: math.MaxFloat64}[dtype.Real()]
			top := b.input(vector(dtype, 0.6*largest, 0.7*largest))
			b.output(linalg.Norm(top), top.Real().Div(top.Abs().Max()))
			b.output(linalg.Norm(b.input(hard(dtype))), linalg.Norm(b.input(vector(dtype, 1, math.Inf(-1)))), ad.Vmap(linalg.Norm, nil, 0)(x), ad.Grad(linalg.Norm)(x))
		}),
	}
}
