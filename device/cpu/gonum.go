package cpu

import (
	"context"
	"unsafe"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tfx/tfx/internal/base/pool"
)

const (
	// Gonum starts GOMAXPROCS goroutines for a result of four or more blocks of 64 by 64.
	// A tile has three, and a depth that keeps its operands in cache.
	tileRows, tileCols, tileDepth = 192, 64, 128
	// tileWork is the multiply-adds that repay one more thread.
	tileWork = 1 << 17
)

func isGonum(impl BLAS) bool {
	switch impl.(type) {
	case gonum.Implementation, *gonum.Implementation:
		return true
	}
	return false
}

// tiles is a batch of products as a pool.Job, in pieces that gonum computes on the calling thread.
type tiles struct {
	*lowered
	ctx        context.Context
	a, b, c    unsafe.Pointer
	rows, cols int // of tiles
}

func (l *lowered) inTiles(ctx context.Context, matrices [3]unsafe.Pointer) {
	t := &tiles{l, ctx, matrices[0], matrices[1], matrices[2], (l.M + tileRows - 1) / tileRows, (l.N + tileCols - 1) / tileCols}
	work := float64(l.Batch) * float64(l.M) * float64(l.N) * float64(l.K)
	pool.Run(t, l.Batch*t.rows*t.cols, int(min(float64(l.threads), work/tileWork)))
}

func (t *tiles) Do(_, task int) {
	m, n, h := task%t.rows*tileRows, task/t.rows%t.cols*tileCols, task/t.rows/t.cols
	g := t.GEMM
	g.M, g.N = min(tileRows, t.M-m), min(tileCols, t.N-n)
	depth := tileDepth * (tileRows + tileCols) / (g.M + g.N)
	for k := 0; k < t.K && t.ctx.Err() == nil; k += depth {
		g.K = min(depth, t.K-k)
		t.multiply(t.ctx, &g, t.at(t.c, &g.C, h, m, n), t.at(t.a, &g.A, h, m, k), t.at(t.b, &g.B, h, k, n), k > 0)
	}
}
