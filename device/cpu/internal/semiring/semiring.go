// Package semiring computes the semirings that have no vector kernels, with those of float64.
//
// A routine gathers a box of each operand into matrices of floats, multiplies them, and turns
// the product back. So what is slow is done once for each element, and not for each term.
package semiring

import (
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// side is that of a box whose matrices about fill the second-level cache.
const side = 256

// Routine returns the routine for a semiring on a dtype that it takes, or nil if it needs none.
func Routine(set *kernel.Set, s dotgeneral.Semiring, dtype tensor.DType) gett.Routine {
	switch {
	case s == dotgeneral.Ordinary:
		return nil
	case dtype == tensor.Int32:
		return onIntegers[int32](set, s, dtype)
	case dtype == tensor.Int64:
		return onIntegers[int64](set, s, dtype)
	case s != dotgeneral.LogSumExp:
		return nil
	case dtype == tensor.Float32:
		return newLogSumExp[float32](set)
	}
	return newLogSumExp[float64](set)
}

func onIntegers[T int32 | int64](set *kernel.Set, s dotgeneral.Semiring, dtype tensor.DType) gett.Routine {
	if s.Modulus() > 0 {
		return newModular[T](set, uint64(s.Modulus()))
	}
	return &tropical[T]{set, s, dtype}
}

// box is a kernel.Block with a list of byte offsets for each tensor.
type box struct {
	*kernel.Block
	m, n, k                                    int
	rowsA, rowsC, colsB, colsC, depthA, depthB []int
}

func newBox(blk *kernel.Block) box {
	x := box{Block: blk, m: len(blk.Rows), n: len(blk.Cols), k: len(blk.Depth)}
	for _, e := range blk.Rows {
		x.rowsA, x.rowsC = append(x.rowsA, e.A), append(x.rowsC, e.C)
	}
	for _, e := range blk.Cols {
		x.colsB, x.colsC = append(x.colsB, e.B), append(x.colsC, e.C)
	}
	for _, e := range blk.Depth {
		x.depthA, x.depthB = append(x.depthA, e.A), append(x.depthB, e.B)
	}
	return x
}

// held returns about how many bytes the lists take.
func (x *box) held() int { return 32 * (x.m + x.n + x.k) }

// each returns the function that calls f on each matrix of the batch.
func (x *box) each(f func(a, b, c unsafe.Pointer, work floats, add bool), elements int) gett.BoxFunc {
	return func(a, b, c, work unsafe.Pointer, add bool) {
		for _, h := range x.Batch {
			f(unsafe.Add(a, h.A), unsafe.Add(b, h.B), unsafe.Add(c, h.C), unsafe.Slice((*float64)(work), elements), add)
		}
	}
}

// floats is a workspace.
type floats []float64

// take removes n elements and returns them.
func (w *floats) take(n int) []float64 {
	taken := (*w)[:n]
	*w = (*w)[n:]
	return taken
}

func address(x []float64) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(x)) }

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }
