package graph_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

func ExampleItem() {
	m := graph.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	row := m.Index(0, 1)
	fmt.Printf("%.2f\n", row)
	fmt.Println(graph.Item[float64](row.Sum()))
	// Output:
	// [4.00 5.00 6.00]
	// 15 <nil>
}

func TestItemLosesNothing(t *testing.T) {
	const odd = 1<<62 + 1
	if got := must(graph.Item[int64](graph.Scalar(odd))); got != odd {
		t.Errorf("got %v, want %v", got, odd)
	}
	if got := must(graph.Item[complex128](graph.Data(tensor.Scalar[float32](0.5)))); got != 0.5 {
		t.Errorf("got %v, want 0.5", got)
	}
	for want, v := range map[error]value{
		tensor.ErrDType: graph.Scalar(1i),
		tensor.ErrShape: graph.FromRowMajor([]float64{1}, 1),
		tensor.ErrIndex: graph.Scalar(1).Index(0, 0),
		tensor.ErrNil:   nil,
		graph.ErrNoData: graph.Input(tensor.Float64),
	} {
		if _, err := graph.Item[float64](v); !errors.Is(err, want) {
			t.Errorf("got %v for %v, want %v", err, v, want)
		}
	}
}

func TestFromRowMajorCopies(t *testing.T) {
	elements := []int32{1, 2}
	v := graph.FromRowMajor(elements, 2)
	if clear(elements); v.String() != "[1 2]" {
		t.Errorf("got %v", v)
	}
}

func TestRowMajor(t *testing.T) {
	m := graph.FromRowMajor([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	clear(must(graph.RowMajor[float32](m)))
	if got := must(graph.RowMajor[float64](m.Transpose(1, 0))); !slices.Equal(got, []float64{1, 4, 2, 5, 3, 6}) {
		t.Errorf("got %v", got)
	}
	for want, v := range map[error]value{
		tensor.ErrDType:    graph.Scalar(1i),
		tensor.ErrNil:      nil,
		tensor.ErrNoMemory: graph.Scalar(1.0).BroadcastInDim([]int{1 << 22, 1 << 22}, nil),
	} {
		if _, err := graph.RowMajor[float64](v); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
