package graph_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/tensor"
)

func result(v value) (*tensor.Tensor, error) {
	if v.IsTraced() {
		return engine.Eval(v)
	}
	t, err := v.Tensor()
	if err != nil {
		return nil, err
	}
	return device.Download(t)
}

// everywhere returns the kinds of leaf, and one on a device, whose axes are reversed views.
func everywhere() map[string]func(*tensor.Tensor) value {
	gpu := devicesim.New("sim:0", 1<<24)
	return map[string]func(*tensor.Tensor) value{
		"eager": leaves["eager"], "concrete": graph.Data, "symbolic": graph.SymbolicData,
		"device": func(t *tensor.Tensor) value {
			if t.Rank() == 0 {
				return graph.Eager(nil, must(device.Upload(gpu, t)))
			}
			return graph.Eager(nil, must(device.Upload(gpu, must(t.Slice(0, t.Dim(0)-1, -1, -1))))).Slice(0, t.Dim(0)-1, -1, -1)
		},
	}
}

// whole returns a tensor of whole numbers under n, whose sums are exact.
func whole(r *rand.Rand, dtype tensor.DType, n int, shape []int) *tensor.Tensor {
	t := must(tensor.Zeros(tensor.Int64, shape...))
	for index := range t.All() {
		_ = t.Set(r.Int64N(int64(n)), index...)
	}
	return must(t.Cast(dtype))
}

// broadcastAt returns an element of t as an integer, with size 1 standing for any.
func broadcastAt(t *tensor.Tensor, index []int) (int64, []int) {
	index = slices.Clone(index)
	for axis := range index {
		index[axis] %= t.Dim(axis)
	}
	return must(must(t.Cast(tensor.Int64)).At(index...)).(int64), index
}

func TestIndexingAgainstLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	dtypes := []tensor.DType{tensor.Bool, tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}
	for mode, of := range everywhere() {
		for trial := range 35 {
			dtype, loops := dtypes[trial%len(dtypes)], []int{1 + r.IntN(3), 1 + r.IntN(4), 1 + r.IntN(3)}[:1+r.IntN(3)]
			some := func() []int {
				shape := slices.Clone(loops)
				shape[r.IntN(len(shape))] = 1
				return [][]int{shape, slices.Clone(loops)}[r.IntN(2)]
			}
			axis, shape := r.IntN(len(loops)), some()
			shape[axis] = 1 + r.IntN(7)
			x, indices, terms := whole(r, dtype, 3, shape), whole(r, dtypes[1+trial%2], shape[axis], loops), whole(r, dtype, 3, some())

			gathered, scattered := must(tensor.Zeros(tensor.Int64, loops...)), must(x.Cast(tensor.Int64))
			for index := range gathered.All() {
				position, _ := broadcastAt(indices, index)
				term, _ := broadcastAt(terms, index)
				from := slices.Replace(slices.Clone(index), axis, axis+1, int(position))
				element, _ := broadcastAt(x, from)
				sum, place := broadcastAt(scattered, from)
				_, _ = gathered.Set(element, index...), scattered.Set(sum+term, place...)
			}
			sums := must(x.Cast(tensor.Int64))
			for index := range sums.All() {
				if before := slices.Clone(index); index[axis] > 0 {
					before[axis]--
					_ = sums.Set(must(sums.At(index...)).(int64)+must(sums.At(before...)).(int64), index...)
				}
			}
			for _, c := range []struct {
				got  value
				want *tensor.Tensor
			}{
				{of(x).GatherAlong(axis, of(indices)), must(gathered.Cast(dtype))},
				{of(x).ScatterAddAlong(axis, of(indices), of(terms)), must(scattered.Cast(dtype))},
				{of(x).CumSum(axis), must(sums.Cast(of(x).Sum().DType()))},
			} {
				if got, want := show(result(c.got)), show(c.want, nil); got != want {
					t.Fatalf("%s, axis %d of %v at %v with %v: got %s, want %s", mode, axis, x, indices, terms, got, want)
				}
			}
		}
	}
}

func TestIndexing(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for mode, of := range everywhere() {
		m, f := of(must(tensor.FromColMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3))), of(vector[float32](1, 2))
		list, none := of(vector[int64](2, 0, 2, 1)), of(vector[int64](0)).Slice(0, 0, 0, 1)
		for _, c := range []struct {
			got  value
			want string
		}{
			{m.Gather(1, list), "float64[2,4] 5 6 1 2 5 6 3 4"},
			{m.Gather(1, list.Reshape(2, 2)).Index(1, 1), "float64[2,2] 1 2 3 4"},
			{m.Gather(0, graph.Scalar(1)), "float64[3] 2 4 6"},
			{m.Gather(0, none), "float64[0,3] "},
			{m.ScatterAdd(1, list, of(vector(10., 20, 30, 40))), "float64[2,3] 21 22 43 44 45 46"},
			{m.ScatterAdd(1, none, graph.Scalar(1i)).Real(), "float64[2,3] 1 2 3 4 5 6"},
			{f.ScatterAdd(0, graph.Scalar(1), graph.Scalar(0.5)), "float32[2] 1 2.5"},
			{f.ScatterAdd(0, graph.Scalar(0), m.Sum()), "float64[2] 22 2"},
			{of(vector(nan, 1, inf)).Gather(0, graph.Scalar(1)), "float64[] 1"},
			{of(vector(1, inf, 1, -inf, 1)).CumSum(0), "float64[5] 1 +Inf +Inf NaN NaN"},
			{none.CumSum(0), "int64[0] "},
			{m.Sin().ArgMax(1), "int64[2] 0 0"},
			{m.Sin().ArgMin(0), "int64[3] 0 1 0"},
			{list.ArgMax(0), "int64[] 0"},
			{of(vector(inf, nan, -inf, nan)).ArgMax(0), "int64[] 1"},
			{of(vector(-inf, 0, nan, nan)).ArgMin(0), "int64[] 2"},
			{of(vector(math.Copysign(0, -1), 0)).ArgMax(0), "int64[] 0"},
			{of(vector(false, true, true)).ArgMax(0), "int64[] 1"},
			{graph.Stack(0, f, m.Index(1, 2)), "float64[2,2] 1 5 2 6"},
			{graph.Stack(1, f, f.Neg()), "float32[2,2] 1 2 -1 -2"},
		} {
			if got := show(result(c.got)); got != c.want {
				t.Errorf("%s: got %s, want %s", mode, got, c.want)
			}
		}
		for _, c := range []struct {
			got  value
			is   error
			text string
		}{
			{m.Gather(0, list), tensor.ErrIndex, "index 2 is out of range for axis 0, of size 2"},
			{m.ScatterAdd(1, list.Neg(), graph.Scalar(1)), tensor.ErrIndex, "index -2 is out"},
			{none.ScatterAdd(0, list, list), tensor.ErrIndex, "is empty"},
			{none.Gather(0, list), tensor.ErrIndex, "is empty"},
			{m.Gather(2, list), tensor.ErrIndex, "no axis 2"},
			{m.Gather(0, f), tensor.ErrDType, "must be integers"},
			{m.Gather(0, nil), tensor.ErrNil, ""},
			{m.GatherAlong(1, list), tensor.ErrShape, "rank 1, not 2"},
			{m.GatherAlong(1, list.Reshape(4, 1)), tensor.ErrShape, "do not broadcast"},
			{m.ScatterAdd(1, list, f), tensor.ErrShape, "cannot stretch"},
			{f.ScatterAdd(0, graph.Scalar(0), f), tensor.ErrShape, "do not broadcast"},
			{none.ArgMax(0), tensor.ErrShape, "is empty"},
			{f.ScaleComplex(1).ArgMin(0), tensor.ErrDType, "argmin"},
			{f.CumSum(1), tensor.ErrIndex, "no axis 1"},
			{graph.Stack(2, f, f), tensor.ErrIndex, "no place 2"},
			{graph.Stack(0, f, m), tensor.ErrShape, "rank 2, not 1"},
			{graph.Stack(0, f, list), tensor.ErrShape, ""},
		} {
			if _, err := result(c.got); !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.text) {
				t.Errorf("%s: got %v, want %v with %q", mode, err, c.is, c.text)
			}
		}
	}
}
