package einsum_test

import (
	"context"
	"errors"
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// quickBLAS does Sgemm with tfx's own kernels, as gonum's would take seconds.
type quickBLAS struct {
	cpu.BLAS
	called func()
}

func (q quickBLAS) Sgemm(tA, tB blas.Transpose, m, n, k int, _ float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	q.called()
	view := func(data []float32, t blas.Transpose, rows, cols, ld int) *tensor.Tensor {
		if t != blas.NoTrans {
			rows, cols = cols, rows
		}
		padded := make([]float32, rows*ld)
		copy(padded, data)
		x := must(must(tensor.FromRowMajor(padded, rows, ld)).Slice(1, 0, cols, 1))
		if t != blas.NoTrans {
			return must(x.Transpose(1, 0))
		}
		return x
	}
	product := must(einsum.Contract("ij,jk->ki", view(a, tA, m, k, lda), view(b, tB, k, n, ldb)))
	for i, x := range must(tensor.As[float32](product)).ColMajor() {
		if at := &c[i/n*ldc+i%n]; beta == 0 {
			*at = x
		} else {
			*at += x
		}
	}
}

func TestLargeProductsOfABLASComeInPieces(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 10^10 multiply-adds")
	}
	// Each side is halved once.
	const m, n, k = 1703, 1701, 1705
	x, y := must(tensor.Random(tensor.Float32, 1, k, m)), must(tensor.Random(tensor.Float32, 2, k, n))
	p := problem{inputs: [][]int{{2, 0}, {2, 1}}, output: []int{0, 1}, operands: []*tensor.Tensor{x, y}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	plan := p.plan(t, einsum.Options{Backend: must(cpu.New(cpu.Options{BLAS: quickBLAS{called: func() {
		if calls++; calls == 9 {
			cancel()
		}
	}}}))})
	got := must(tensor.As[float32](must(plan.Run(ctx, x, y)))).ColMajor()
	for i, want := range must(tensor.As[float32](must(einsum.Contract("ki,kj->ij", x, y)))).ColMajor() {
		if d := got[i] - want; !(d*d < 1e-6) || calls != 8 {
			t.Fatalf("element %d is %v after %d calls, want %v", i, got[i], calls, want)
		}
	}
	if _, err := plan.Run(ctx, x, y); !errors.Is(err, context.Canceled) || calls != 9 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
