package tensor_test

import (
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/tensor"
)

func TestFromStridedAgreesWithItsFormula(t *testing.T) {
	data := make([]int64, 40)
	for i := range data {
		data[i] = int64(i)
	}
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SliceOfN(rapid.IntRange(0, 4), 0, 3).Draw(t, "shape")
		strides := rapid.SliceOfN(rapid.IntRange(-9, 9), len(shape), len(shape)).Draw(t, "strides")
		offset := rapid.IntRange(-1, len(data)).Draw(t, "offset")

		want, inside, seen := []int{}, true, map[int]bool{}
		for flat := range product(shape) {
			at := offset
			for axis, n := range shape {
				at, flat = at+flat%n*strides[axis], flat/n
			}
			want, inside, seen[at] = append(want, at), inside && 0 <= at && at < len(data), true
		}
		view, err := tensor.FromStrided(data, offset, shape, strides)
		if !inside {
			if !errors.Is(err, tensor.ErrShape) {
				t.Fatalf("got %v for a view that leaves the data", err)
			}
			return
		}
		if err != nil || view.Len() != len(want) {
			t.Fatalf("got %v, %v", view, err)
		}
		for index, v := range view.All() {
			if v != int64(want[0]) {
				t.Fatalf("element %v is %v, not %d", index, v, want[0])
			}
			if want = want[1:]; len(seen) < view.Len() && !errors.Is(view.Set(v, index...), tensor.ErrReadOnly) {
				t.Fatal("indices share elements, but the view is writable")
			}
		}
	})
}

func TestFromStridedWritesThroughAReversedView(t *testing.T) {
	data := make([]float64, 12)
	view, err := tensor.FromStrided(data, 6, []int{2, 1, 3}, []int{-6, math.MaxInt, 2})
	if err == nil {
		err = view.Set(7.0, 1, 0, 2)
	}
	if err != nil || data[4] != 7 {
		t.Errorf("got %v, %v", data, err)
	}
}

func TestFromStridedRefusesStridesThatOverflow(t *testing.T) {
	for _, strides := range [][]int{{math.MinInt}, {math.MaxInt}, {math.MaxInt/2 + 1}, {}, {1, 1}} {
		if _, err := tensor.FromStrided(make([]float32, 8), 0, []int{5}, strides); !errors.Is(err, tensor.ErrShape) {
			t.Errorf("strides %v gave %v", strides, err)
		}
	}
}
