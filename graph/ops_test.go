package graph_test

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func vector[T tensor.Element](data ...T) *tensor.Tensor {
	return must(tensor.FromColMajor(data, len(data)))
}

// show gives the dtype, the shape and the elements in column-major order.
func show(t *tensor.Tensor, err error) string {
	if err != nil {
		return err.Error()
	}
	var elements []string
	for v := range t.Values() {
		if t.DType() >= tensor.Float32 {
			elements = append(elements, fmt.Sprintf("%.13g", v))
		} else {
			elements = append(elements, fmt.Sprint(v))
		}
	}
	return fmt.Sprint(t.Spec(), " ", strings.Join(elements, " "))
}

var leaves = map[string]func(*tensor.Tensor) value{
	"eager":    func(t *tensor.Tensor) value { return graph.Eager(nil, t) },
	"concrete": graph.Data,
	"symbolic": graph.SymbolicData,
}

func TestValues(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for mode, of := range leaves {
		x, y := of(vector(1., 2, 3)), of(vector(4., 5, 6))
		m := of(must(tensor.FromColMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)))
		z, f, i, b := of(vector(3+4i, 0)), of(vector[float32](1, 2)), of(vector[int32](7, -2)), of(vector(true, false))
		odd, four := of(vector(nan, -inf, math.Copysign(0, -1), 2)), of(vector(1., 2, 3, 4))
		size := func(n float64) value { return of(tensor.Scalar(n)) }
		for k, c := range []struct {
			got  value
			want string
		}{
			{x.Add(y), "float64[3] 5 7 9"},
			{x.Add(x), "float64[3] 2 4 6"},
			{x.Mul(y), "float64[3] 4 10 18"},
			{x.Mul(y).SumAxes(0), "float64[] 32"},
			{x.Add(y).Less(x.Mul(y)), "bool[3] false true true"},
			{x.Add(y).Less(x.Mul(y)).Select(x.Add(y), x.Mul(y)), "float64[3] 4 7 9"},
			{y.Div(x), "float64[3] 4 2.5 2"},
			{m.Index(0, 1), "float64[3] 2 4 6"},
			{m.Index(1, 2).Index(0, 0), "float64[] 5"},
			{x.Neg(), "float64[3] -1 -2 -3"},
			{x.Pow(y), "float64[3] 1 32 729"},
			{x.Scale(2), "float64[3] 2 4 6"},
			{x.Sub(graph.Scalar(1)).Exp(), "float64[3] 1 2.718281828459 7.389056098931"},
			{x.Log(), "float64[3] 0 0.6931471805599 1.098612288668"},
			{x.Sin(), "float64[3] 0.8414709848079 0.9092974268257 0.1411200080599"},
			{x.Cos(), "float64[3] 0.5403023058681 -0.4161468365471 -0.9899924966004"},
			{x.Tanh(), "float64[3] 0.7615941559558 0.9640275800758 0.9950547536867"},
			{x.Mul(x).Sqrt(), "float64[3] 1 2 3"},
			{size(4).Rsqrt(), "float64[] 0.5"},
			{size(1e-20).Expm1(), "float64[] 1e-20"},
			{size(1e-20).Log1p(), "float64[] 1e-20"},
			{x.Clamp(graph.Scalar(1.5), graph.Scalar(2.5)), "float64[3] 1.5 2 2.5"},
			{x.GreaterEqual(size(2)).NotEqual(x.Equal(size(3))), "bool[3] false true false"},

			{z.Conj(), "complex128[2] (3-4i) (0-0i)"},
			{z.Abs(), "float64[2] 5 0"},
			{z.Sign(), "complex128[2] (0.6+0.8i) (0+0i)"},
			{z.Imag(), "float64[2] 4 0"},
			{z.ScaleComplex(1i), "complex128[2] (-4+3i) (0+0i)"},
			{z.Cast(tensor.Float64), "float64[2] 3 0"},
			{x.Convert(tensor.Complex128), "complex128[3] (1+0i) (2+0i) (3+0i)"},
			{x.Imag(), "float64[3] 0 0 0"},

			// Scalars are weak, and tensors of rank 0 are not.
			{f.Scale(2), "float32[2] 2 4"},
			{f.Mul(graph.Scalar(2).Neg()), "float32[2] -2 -4"},
			{f.ScaleComplex(1i), "complex64[2] (0+1i) (0+2i)"},
			{f.Mul(size(2)), "float64[2] 2 4"},
			{i.Add(graph.Scalar(1)), "int32[2] 8 -1"},
			{i.Scale(0.5), "float64[2] 3.5 -1"},
			{i.Div(i), "float64[2] 1 1"},
			{i.Mul(f), "float64[2] 7 -4"},
			{i.Pow(graph.Scalar(12)), "int32[2] 956385313 4096"},
			{i.Sign().Abs(), "int32[2] 1 1"},
			{b.Add(graph.Scalar(1)), "int64[2] 2 1"},
			{b.Add(b), "bool[2] true false"},
			{b.Sum(), "int64[] 1"},
			{x.Greater(graph.Scalar(0)).Sum(), "int64[] 3"},
			{m.Greater(graph.Scalar(1)).SumAxes(1), "int64[2] 2 3"},
			{m.Greater(graph.Scalar(1)).SumTo(graph.Sizes(2, 1)...), "bool[2,1] true true"},
			{b.SumAxes(), "int64[2] 1 0"},
			{b.Slice(0, 0, 0, 1).Sum(), "int64[] 0"},
			{of(vector[int32](2e9, 2e9)).Sum(), "int64[] 4000000000"},
			{of(vector[int32](2e9, 2e9)).SumTo(), "int32[] -294967296"},
			{b.Select(f, graph.Scalar(0)), "float32[2] 1 0"},

			{of(vector[float32](0x1p127, 0)).Scale(0x1p-150).Scale(0x1p23), "float32[2] 1 0"},
			{of(vector[float32](0x1p-126, 0)).Scale(0x1p130), "float32[2] 16 0"},
			{of(vector[float32](0x1p-126, 0)).Div(graph.Scalar(0x1p-150)), "float32[2] 16777216 0"},
			{of(vector[float32](0x1p-126)).ScaleComplex(0x1p130i), "complex64[1] (0+16i)"},
			{of(vector[float32](1, 0)).Less(graph.Scalar(1e-50)), "bool[2] false true"},
			{i.Less(graph.Scalar(1 << 32)), "bool[2] true true"},

			{odd.Maximum(graph.Scalar(1)), "float64[4] NaN 1 1 2"},
			{odd.Sign(), "float64[4] NaN -1 0 1"},
			{odd.Scale(0), "float64[4] NaN NaN -0 0"},
			{odd.Max(), "float64[] NaN"},
			{odd.Slice(0, 1, 4, 1).Min(), "float64[] -Inf"},
			{odd.Slice(0, 0, 2, 1).EmbedDiag(0, 1), "float64[2,2] NaN 0 0 -Inf"},

			{m.Reshape(6), "float64[6] 1 2 3 4 5 6"},
			{four.Reshape(2, 2), "float64[2,2] 1 2 3 4"},
			{m.ReshapeSym(m.Dim(0).Mul(m.Dim(1))), "float64[6] 1 2 3 4 5 6"},
			{m.Transpose(1, 0), "float64[3,2] 1 3 5 2 4 6"},
			{m.Transpose(1, 0).Reshape(2, -1), "float64[2,3] 1 3 5 2 4 6"},
			{x.BroadcastInDim([]int{3, 2}, []int{0}), "float64[3,2] 1 2 3 1 2 3"},
			{x.BroadcastInDim([]int{2, 3}, []int{1}), "float64[2,3] 1 1 2 2 3 3"},
			{m.SumAxes(1), "float64[2] 9 12"},
			{m.SumAxes(0, 1), "float64[] 21"},
			{m.SumAxes(), "float64[2,3] 1 2 3 4 5 6"},
			{m.MaxAxes(0), "float64[3] 2 4 6"},
			{m.Slice(1, 2, 2, 1).SumAxes(1), "float64[2] 0 0"},
			{four.Reshape(2, 2).ExtractDiag(0, 1), "float64[2] 1 4"},
			{graph.Concatenate(0, i, x), "float64[5] 7 -2 1 2 3"},
			{i.Pad(0, 1, 2), "int32[5] 0 7 -2 0 0"},
			{m.MatMul(x), "float64[2] 22 28"},
			{f.MatMul(m), "float64[3] 5 11 17"},
			{x.MatMul(y), "float64[] 32"},
			{m.DotGeneral(m, dotgeneral.Config{ContractA: []int{1}, ContractB: []int{1}}), "float64[2,2] 35 44 44 56"},
			{z.DotGeneral(z, dotgeneral.Config{BatchA: []int{0}, BatchB: []int{0}, ConjB: true}), "complex128[2] (25+0i) (0+0i)"},

			{m.ShapeOf(1), "float64[] 3"},
			{four.DynamicTruncate(size(2), 0), "float64[2] 1 2"},
			{four.DynamicTruncate(size(2.5), 0), "float64[3] 1 2 3"},
			{four.DynamicTruncate(size(-1), 0), "float64[0] "},
			{four.DynamicTruncate(size(inf), 0), "float64[4] 1 2 3 4"},
			{of(vector(1., 2)).PadToMatch(four, 0), "float64[4] 1 2 0 0"},
			{four.PadToMatch(x, 0), "float64[4] 1 2 3 4"},
		} {
			if got := show(engine.Eval(c.got)); got != c.want {
				t.Errorf("%s, case %d: got %s, want %s", mode, k, got, c.want)
			}
		}
	}
}

func TestComplexFunctionsAtTheirEdges(t *testing.T) {
	at := func(z complex128) value { return graph.Eager(nil, tensor.Scalar(z)) }
	for k, c := range []struct {
		got  value
		want complex128
	}{
		{at(1e-20 + 1e-30i).Expm1(), 1e-20 + 1e-30i},
		{at(1e-20 + 1e-30i).Log1p(), 1e-20 + 1e-30i},
		{at(0.3 - 0.2i).Expm1().Log1p(), 0.3 - 0.2i},
		{at(2 + 1i).Expm1().Log1p(), 2 + 1i},
		{at(0.5 + 2i).Tanh(), cmplx.Sinh(0.5+2i) / cmplx.Cosh(0.5+2i)},
		{at(-800 + 1i).Tanh(), -1},
		{at(-4).Sqrt(), 2i},
		{at(-4).Rsqrt(), -0.5i},
		{at(-1).Log(), math.Pi * 1i},
		{at(1 + 1i).Pow(at(-2)), -0.5i},
		{at(1i).Pow(at(1i)), complex(math.Exp(-math.Pi/2), 0)},
		{at(0).Pow(at(0)), 1},
		{at(0).Pow(at(0.5 + 1i)), 0},
	} {
		if got := must(must(c.got.Tensor()).At()).(complex128); !(cmplx.Abs(got-c.want) <= 1e-15*cmplx.Abs(c.want)) {
			t.Errorf("case %d: got %v, want %v", k, got, c.want)
		}
	}
}

func TestCountingCopiesNothing(t *testing.T) {
	const n = 1 << 21
	mask := graph.FromRowMajor(slices.Repeat([]bool{true, false}, n), 2*n)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	count := must(graph.Item[int64](mask.Sum()))
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; count != n || bytes > 8*n {
		t.Errorf("counted %d of %d, in %d bytes", count, n, bytes)
	}
}

func TestLongSumsAreAccurate(t *testing.T) {
	const n = 1 << 21
	x := graph.Eager(nil, vector(slices.Repeat([]float32{0.1}, 3*n)...))
	// A running sum would be out by 2%.
	for k, sum := range []value{x.Reshape(n, 3).SumAxes(0), x.Reshape(3, n).SumAxes(1)} {
		for got := range must(sum.Tensor()).Values() {
			if math.Abs(float64(got.(float32))/(float64(float32(0.1))*n)-1) > 5e-7 {
				t.Errorf("layout %d: got %v", k, got)
			}
		}
	}
}

// line returns the caller's line.
func line() int {
	_, _, n, _ := runtime.Caller(1)
	return n
}

func TestFailuresNameTheCauseAndTheLine(t *testing.T) {
	shape, index, dtype := tensor.ErrShape, tensor.ErrIndex, tensor.ErrDType
	for mode, of := range leaves {
		x, m, z, i := of(vector(1., 2)), of(must(tensor.Zeros(tensor.Float64, 2, 3))), of(vector(1i)), of(vector[int32](2, -1))
		for _, c := range []struct {
			got  value
			line int
			kind error
			want string
		}{
			{m.Add(x), line(), shape, "add(float64[2,3], float64[2]): sizes 3 and 2 do not broadcast"},
			{m.MatMul(m), line(), shape, "size 3 on the left but 2 on the right"},
			{m.Sum().MatMul(m), line(), shape, "a scalar is not a matrix"},
			{m.DotGeneral(m, dotgeneral.Config{BatchA: []int{2}}), line(), dotgeneral.ErrInvalid, "no axis 2"},
			{m.Reshape(4), line(), shape, "6 elements do not fill the shape [4]"},
			{m.Reshape(4, -1), line(), shape, "6 elements do not fill"},
			{m.Reshape(-1, -1), line(), shape, "-1 is negative"},
			{m.Reshape(1<<40, 1<<40), line(), shape, "do not fill"},
			{m.ReshapeSym(m.Dim(5)), line(), index, "no axis 5"},
			{m.ReshapeSym(graph.Size(6).Div(m.Dim(0).Sub(graph.Size(2)))), line(), shape, "divided by 0"},
			{m.Transpose(0, 0), line(), index, "axis 0 is named twice"},
			{m.Transpose(0), line(), index, "all 2 axes"},
			{m.SumAxes(-1), line(), index, "no axis -1"},
			{m.Slice(1, 0, 0, 1).Max(), line(), shape, "axis 1 is empty"},
			{m.Slice(1, 0, 4, 1), line(), index, "of size 3, from 0 to 4 by 1"},
			{m.Slice(1, 0, 1, 0), line(), index, "by 0"},
			{m.Index(1, 3), line(), index, "of size 3"},
			{m.Index(2, 0), line(), index, "no axis 2"},
			{graph.FromRowMajor([]float64{1}, 2), line(), shape, "eager"},
			{m.Pad(0, -1, 0), line(), shape, "negative"},
			{m.Pad(0, math.MaxInt, 1), line(), shape, "overflows"},
			{m.ExtractDiag(0, 1), line(), shape, "differ in size"},
			{m.EmbedDiag(0, 3), line(), index, "no axis 3"},
			{x.BroadcastInDim([]int{3}, []int{0}), line(), shape, "cannot stretch"},
			{graph.Concatenate(0, m, m.Transpose(1, 0)), line(), shape, "axis 1 has size 2 in input 1"},
			{z.Less(z), line(), dtype, "not defined for complex128"},
			{z.Convert(tensor.Float64), line(), dtype, "use Cast"},
			{x.Cast(0), line(), dtype, "no cast"},
			{x.Select(x, x), line(), dtype, "must be bool"},
			{i.Add(graph.Scalar(1 << 40)), line(), dtype, "does not fit in int32"},
			{i.Pow(i).Neg(), line(), device.ErrNegativePower, "pow(int32[2], int32[2])"},
			{x.DynamicTruncate(x, 0), line(), shape, "must be a scalar"},
			{x.DynamicTruncate(graph.Scalar(math.NaN()), 0), line(), shape, "NaN"},
			{x.Add(nil), line(), tensor.ErrNil, "input 1"},
			{new(graph.Value).Exp(), line(), tensor.ErrNil, "input 0"},
			{graph.Input(tensor.Bool, -1), line(), shape, "negative"},
			{graph.Data(nil), line(), dtype, "nil"},
		} {
			_, err := engine.Eval(c.got.Abs().Sum())
			e, ok := errors.AsType[*graph.Error](err)
			if !ok || !errors.Is(err, c.kind) || e.Line != c.line || !strings.HasSuffix(e.File, "ops_test.go") {
				t.Errorf("%s, line %d: got %v", mode, c.line, err)
			} else if mode != "symbolic" && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %s", mode, err, c.want)
			}
		}
	}
}

func TestFailedValuesCanBeAsked(t *testing.T) {
	for _, v := range []value{nil, {}, graph.Concatenate(0)} {
		_, concrete := v.Shape()
		_, isLeaf := v.Key()
		_, sized := v.Dim(0).Int()
		_, err := v.Tensor()
		if concrete || isLeaf || sized || err == nil || v.Rank() != 0 || len(v.Dims()) != 0 || v.DType() != 0 || v.IsTraced() || v.Node() != nil {
			t.Errorf("%v passes for a value", v)
		}
	}
}

func TestLeaves(t *testing.T) {
	data := must(tensor.FromColMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3))
	keys := map[graph.Key]bool{}
	for _, c := range []struct {
		v                 value
		concrete, hasData bool
	}{
		{graph.Data(data), true, true},
		{graph.SymbolicData(data), false, true},
		{graph.Input(tensor.Float64, 2, 3), true, false},
		{graph.SymbolicInput(tensor.Float64, 2), false, false},
	} {
		shape, concrete := c.v.Shape()
		got, err := c.v.Tensor()
		if c.v.Rank() != 2 || concrete != c.concrete || concrete && !slices.Equal(shape, []int{2, 3}) || errors.Is(err, graph.ErrNoData) == c.hasData {
			t.Errorf("%v: shape %v, error %v", c.v, shape, err)
		}
		if c.hasData && !errors.Is(got.Set(0., 0, 0), tensor.ErrReadOnly) {
			t.Errorf("%v can be changed", c.v)
		}
		key, isLeaf := c.v.Key()
		if _, computedIsLeaf := c.v.Neg().Key(); !isLeaf || keys[key] || computedIsLeaf {
			t.Errorf("%v has key %v, %v", c.v, key, isLeaf)
		}
		keys[key] = true
	}
}
