package guest

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

var never = contextPoll{context.Background()}

func matrix(first *float64, rowBytes, columnBytes int) Array {
	return Array{unsafe.Pointer(first), int32(tensor.Float64), 2, &[]int{2, 2}[0], &[]int{rowBytes, columnBytes}[0]}
}

func TestEinsumWritesOverAReversedOperand(t *testing.T) {
	data := []float64{1, 2, 3, 4}
	forwards, backwards := matrix(&data[0], 16, 8), matrix(&data[3], -16, -8)
	err := Einsum(never, []byte("ij,jk"), []Array{forwards, backwards}, &forwards)
	if want := []float64{8, 5, 20, 13}; err != nil || !slices.Equal(data, want) {
		t.Errorf("got %v, %v, want %v", data, err, want)
	}
}

func TestBadDestinationsAreRefused(t *testing.T) {
	data := make([]float64, 8)
	for want, dst := range map[error]Array{
		ErrLayout:       matrix(&data[0], 8, 8),
		ErrNull:         matrix(nil, 16, 8),
		tensor.ErrShape: matrix(&data[0], math.MinInt, 8),
		tensor.ErrDType: {},
	} {
		if err := Einsum(never, []byte("ij"), []Array{matrix(&data[4], 16, 8)}, &dst); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestTheCacheWeighsNewKernels(t *testing.T) {
	data := make([]float64, 8)
	operands, text := []Array{matrix(&data[0], 16, 8)}, []byte("xy->yx")
	if _, err := Cached(never, text, operands); err != nil {
		t.Fatal(err)
	}
	before := recent.Stats()
	err := Einsum(never, text, operands, new(matrix(&data[4], 16, 8)))
	if after := recent.Stats(); err != nil || after.Entries != before.Entries || after.Bytes <= before.Bytes {
		t.Errorf("the cache went from %+v to %+v: %v", before, after, err)
	}
}

func TestAPanicOnAnotherGoroutineIsAnError(t *testing.T) {
	if err := watch(never, func(context.Context) error { panic("lost") }); !errors.Is(err, ErrInternal) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingWaitsForTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		ended := false
		err := watch(contextPoll{ctx}, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			ended = true
			return nil
		})
		if !errors.Is(err, context.Canceled) || !ended {
			t.Errorf("got %v, with ended = %v", err, ended)
		}
	})
}
