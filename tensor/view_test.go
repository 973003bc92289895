package tensor_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/tensor"
)

// A model is a tensor as a function of its index, with no strides.
type model struct {
	shape []int
	at    func(index []int) int64
}

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// unravel returns the index of the k'th element in column-major order.
func unravel(k int, shape []int) []int {
	index := make([]int, len(shape))
	for axis, n := range shape {
		index[axis], k = k%n, k/n
	}
	return index
}

func ravel(index, shape []int) (k int) {
	for axis, i := range slices.Backward(index) {
		k = k*shape[axis] + i
	}
	return k
}

func reversed(s []int) []int {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}

// views holds the same view three ways.
type views struct {
	model
	dynamic *tensor.Tensor
	typed   *tensor.Dense[int64]
}

func (v views) permute(t *rapid.T) views {
	axes := make([]int, len(v.shape))
	for i := range axes {
		axes[i] = i
	}
	axes = rapid.Permutation(axes).Draw(t, "axes")
	shape := make([]int, len(axes))
	for i, axis := range axes {
		shape[i] = v.shape[axis]
	}
	return views{model{shape, func(index []int) int64 {
		old := make([]int, len(axes))
		for i, axis := range axes {
			old[axis] = index[i]
		}
		return v.at(old)
	}}, must(v.dynamic.Transpose(axes...)), must(v.typed.Transpose(axes...))}
}

func (v views) slice(t *rapid.T) views {
	if len(v.shape) == 0 {
		return v
	}
	axis := rapid.IntRange(0, len(v.shape)-1).Draw(t, "axis")
	start := rapid.IntRange(0, v.shape[axis]/2).Draw(t, "start")
	stop := v.shape[axis] - rapid.IntRange(0, v.shape[axis]-start).Draw(t, "cut")
	step := rapid.SampledFrom([]int{1, -1, 2, -2, 3}).Draw(t, "step")
	if step < 0 {
		start, stop = stop-1, start-1
	}
	var kept []int
	for i := start; (stop-i)*step > 0; i += step {
		kept = append(kept, i)
	}
	shape := slices.Clone(v.shape)
	shape[axis] = len(kept)
	return views{model{shape, func(index []int) int64 {
		old := slices.Clone(index)
		old[axis] = kept[index[axis]]
		return v.at(old)
	}}, must(v.dynamic.Slice(axis, start, stop, step)), must(v.typed.Slice(axis, start, stop, step))}
}

func (v views) index(t *rapid.T) views {
	if len(v.shape) == 0 || product(v.shape) == 0 {
		return v
	}
	axis := rapid.IntRange(0, len(v.shape)-1).Draw(t, "axis")
	i := rapid.IntRange(0, v.shape[axis]-1).Draw(t, "i")
	return views{model{slices.Delete(slices.Clone(v.shape), axis, axis+1), func(index []int) int64 {
		return v.at(slices.Insert(slices.Clone(index), axis, i))
	}}, must(v.dynamic.Index(axis, i)), must(v.typed.Index(axis, i))}
}

func (v views) diagonal(t *rapid.T) views {
	var pairs [][2]int
	for a := range v.shape {
		for b := range v.shape {
			if a != b && v.shape[a] == v.shape[b] {
				pairs = append(pairs, [2]int{a, b})
			}
		}
	}
	if pairs == nil {
		return v
	}
	pair := rapid.SampledFrom(pairs).Draw(t, "pair")
	a, b := pair[0], pair[1]
	return views{model{slices.Delete(slices.Clone(v.shape), b, b+1), func(index []int) int64 {
		old := slices.Insert(slices.Clone(index), b, 0)
		old[b] = old[a]
		return v.at(old)
	}}, must(v.dynamic.ExtractDiag(a, b)), must(v.typed.ExtractDiag(a, b))}
}

func (v views) broadcast(t *rapid.T) views {
	added := rapid.SliceOfN(rapid.IntRange(1, 2), 0, 1).Draw(t, "added")
	shape := slices.Concat(added, v.shape)
	if axis := slices.Index(shape, 1); axis >= 0 {
		shape[axis] = 3
	}
	return views{model{shape, func(index []int) int64 {
		old := slices.Clone(index[len(added):])
		for axis, n := range v.shape {
			old[axis] %= n
		}
		return v.at(old)
	}}, must(v.dynamic.Broadcast(shape...)), must(v.typed.Broadcast(shape...))}
}

func (v views) reshape(t *rapid.T) views {
	var shape []int
	left := product(v.shape)
	for _, n := range rapid.SliceOfN(rapid.IntRange(1, 6), 0, 4).Draw(t, "factors") {
		if left%n == 0 {
			shape, left = append(shape, n), left/n
		}
	}
	asked := append(slices.Clone(shape), -1)
	shape = append(shape, left)
	return views{model{shape, func(index []int) int64 {
		return v.at(unravel(ravel(index, shape), v.shape))
	}}, must(v.dynamic.Reshape(asked...)), must(v.typed.Reshape(shape...))}
}

func (v views) check(t *rapid.T) {
	if !slices.Equal(v.dynamic.Shape(), v.shape) || !slices.Equal(v.typed.Shape(), v.shape) {
		t.Fatalf("shapes %v and %v, want %v", v.dynamic.Shape(), v.typed.Shape(), v.shape)
	}
	var colMajor, rowMajor, boxed, cast []int64
	for k := range product(v.shape) {
		colMajor = append(colMajor, v.at(unravel(k, v.shape)))
		rowMajor = append(rowMajor, v.at(reversed(unravel(k, reversed(v.shape)))))
	}
	for index, got := range v.typed.All() {
		want := v.at(index)
		if got != want || must(v.typed.At(index...)) != want || must(v.dynamic.At(index...)) != want {
			t.Fatalf("element %v is not %d", index, want)
		}
		clear(index) // must not derail the iteration
	}
	for elem := range v.dynamic.Values() {
		boxed = append(boxed, elem.(int64))
	}
	for elem := range must(v.dynamic.Cast(tensor.Complex128)).Values() {
		cast = append(cast, int64(real(elem.(complex128))))
	}
	for name, got := range map[string][]int64{
		"ColMajor":      v.typed.ColMajor(),
		"Dense.Values":  slices.Collect(v.typed.Values()),
		"Dense.Clone":   must(v.typed.Clone()).ColMajor(),
		"Tensor.Values": boxed,
		"Tensor.Clone":  must(tensor.As[int64](must(v.dynamic.Clone()))).ColMajor(),
		"Tensor.Cast":   cast,
	} {
		if !slices.Equal(got, colMajor) {
			t.Fatalf("%s gives %v, want %v", name, got, colMajor)
		}
	}
	if got := v.typed.RowMajor(); !slices.Equal(got, rowMajor) {
		t.Fatalf("RowMajor gives %v, want %v", got, rowMajor)
	}
}

func TestChainsOfViews(t *testing.T) {
	steps := []func(views, *rapid.T) views{
		views.permute, views.slice, views.reshape, views.diagonal, views.index, views.broadcast,
	}
	// The long axes span more than one tile of a transposing copy.
	shapes := rapid.OneOf(
		rapid.SliceOfN(rapid.SampledFrom([]int{2, 3, 4, 2, 3, 1, 0}), 0, 5),
		rapid.SliceOfN(rapid.SampledFrom([]int{33, 2, 70}), 2, 2),
	)
	rapid.Check(t, func(t *rapid.T) {
		shape := shapes.Draw(t, "shape")
		data := count(product(shape))
		v := views{
			model{shape, func(index []int) int64 { return int64(ravel(index, shape)) }},
			must(tensor.FromColMajor(data, shape...)), must(tensor.DenseFromColMajor(data, shape...)),
		}
		v.check(t)
		for range 6 {
			v = steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](v, t)
			v.check(t)
		}
	})
}

func TestViewsShareMemory(t *testing.T) {
	data := count(36)
	x := must(tensor.FromColMajor(data, 3, 3, 4))
	stepped := must(x.Slice(2, 3, -1, -2))
	for name, c := range map[string]struct {
		view   *tensor.Tensor
		shared bool
	}{
		"permute":               {must(x.Transpose(2, 0, 1)), true},
		"slice":                 {stepped, true},
		"huge step":             {must(x.Slice(1, 2, -1, math.MinInt)), true},
		"index":                 {must(x.Index(1, 2)), true},
		"diagonal":              {must(x.ExtractDiag(1, 0)), true},
		"reshape":               {must(x.Reshape(2, 18)), true},
		"reshape within a run":  {must(stepped.Reshape(9, 1, 2)), true},
		"reshape across a jump": {must(stepped.Reshape(18)), false},
		"clone":                 {must(x.Clone()), false},
	} {
		index := make([]int, c.view.Rank())
		if err := c.view.Set(int64(-1), index...); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if shared := slices.Contains(data, -1); shared != c.shared {
			t.Errorf("%s: shares memory: %t, want %t", name, shared, c.shared)
		}
		copy(data, count(36))
	}
}

func TestBroadcastRefusesWrites(t *testing.T) {
	data := count(3)
	wide := must(must(tensor.FromColMajor(data, 3)).Broadcast(2, 3))
	row := must(tensor.As[int64](must(wide.Index(0, 1))))
	for _, err := range []error{wide.Set(int64(9), 0, 0), row.Set(9, 0), row.Tensor().Set(int64(9), 0)} {
		if !errors.Is(err, tensor.ErrReadOnly) {
			t.Errorf("got %v, want ErrReadOnly", err)
		}
	}
	if row.ColMajor()[0] = 9; data[0] != 0 {
		t.Error("ColMajor exposed the memory of a broadcast")
	}
	if err := must(row.Clone()).Set(9, 0); err != nil {
		t.Errorf("a clone is not writable: %v", err)
	}
}
