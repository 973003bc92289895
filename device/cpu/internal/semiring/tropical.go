package semiring

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// exactSummand bounds the integers of which any two have an exact sum in float64.
const exactSummand = 1 << 52

// tropical computes max-plus or min-plus on integers as on floats, in each box where that is exact.
type tropical[T int32 | int64] struct {
	set      *kernel.Set
	semiring dotgeneral.Semiring
	dtype    tensor.DType
}

func (*tropical[T]) Sides() (m, n, k int) { return side, side, side }

func (r *tropical[T]) Prepare(blk *kernel.Block) (gett.BoxFunc, int, int) {
	if min(len(blk.Rows), len(blk.Cols), len(blk.Depth)) < 2 || len(blk.Rows)*len(blk.Cols) < 16 {
		return nil, 0, 0
	}
	x, single := newBox(blk), *blk
	single.Batch = []kernel.Entry{{}}
	exact := r.set.FamilyIn(r.semiring, r.dtype).Tile(kernel.AlongRows, 1, 1)
	multiply, held := gett.Dense(r.set, r.semiring, x.m, x.n, x.k)
	elements := x.m*x.k + x.k*x.n + x.m*x.n
	return x.each(func(a, b, c unsafe.Pointer, work floats, add bool) {
		left, right, products := work.take(x.m*x.k), work.take(x.k*x.n), work.take(x.m*x.n)
		if !toFloats[T](left, a, x.rowsA, x.depthA) || !toFloats[T](right, b, x.depthB, x.colsB) {
			exact(&single, a, b, c, add)
			return
		}
		multiply(address(left), address(right), address(products))
		for j, col := range x.colsC {
			r.store(unsafe.Add(c, col), x.rowsC, products[j*x.m:], add)
		}
	}, elements), 8 * elements, held + x.held()
}

func (r *tropical[T]) store(c unsafe.Pointer, offsets []int, values []float64, add bool) {
	least := kernel.Least[T]()
	limit := float64(^least)
	saturate := func(f float64) T {
		if math.Abs(f) < limit {
			return T(f)
		} else if f > 0 {
			return ^least
		}
		return T(max(f, float64(least)))
	}
	switch values = values[:len(offsets)]; {
	case !add:
		for i, offset := range offsets {
			*at[T](c, offset) = saturate(values[i])
		}
	case r.semiring == dotgeneral.MaxPlus:
		for i, offset := range offsets {
			*at[T](c, offset) = max(saturate(values[i]), *at[T](c, offset))
		}
	default:
		for i, offset := range offsets {
			*at[T](c, offset) = min(saturate(values[i]), *at[T](c, offset))
		}
	}
}

// toFloats gathers a column-major matrix, or reports false if an element is too large.
func toFloats[T int32 | int64](dst []float64, src unsafe.Pointer, rows, cols []int) bool {
	least := kernel.Least[T]()
	limit := min(int64(^least)-1, exactSummand)
	for j, col := range cols {
		column, from := dst[j*len(rows):][:len(rows)], unsafe.Add(src, col)
		for i, row := range rows {
			switch v := *at[T](from, row); {
			case uint64(int64(v)+limit) <= uint64(2*limit):
				column[i] = float64(v)
			case v == least:
				column[i] = math.Inf(-1)
			case v == ^least:
				column[i] = math.Inf(1)
			default:
				return false
			}
		}
	}
	return true
}
