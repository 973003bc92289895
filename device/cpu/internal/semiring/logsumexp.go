package semiring

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/loops"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

const (
	// A factor whose logarithm is under dropped is taken as 0, which keeps all products normal.
	dropped = -350
	// In a sum whose logarithm is over trusted, what was dropped is below the rounding error.
	trusted = -300
)

var minusInf = math.Inf(-1)

// logSumExp takes the exponentials of each row of A and each column of B less its greatest
// element, and the logarithm of their product. Where that would lose range or accuracy, as
// the greatest elements do not meet, it sums the terms themselves.
type logSumExp[T float32 | float64] struct {
	set             *kernel.Set
	exp, log, log1p func([]float64)
}

func newLogSumExp[T float32 | float64](set *kernel.Set) *logSumExp[T] {
	inPlace := func(f device.Func) func([]float64) {
		loop := loops.Find(set, f, tensor.Float64, tensor.Float64)
		return func(x []float64) { _ = loop(address(x), address(x), address(x), address(x), len(x)) } // only powers can fail
	}
	return &logSumExp[T]{set, inPlace(device.Exp), inPlace(device.Log), inPlace(device.Log1p)}
}

func (*logSumExp[T]) Sides() (m, n, k int) { return side, side, side }

func (l *logSumExp[T]) Prepare(blk *kernel.Block) (gett.BoxFunc, int, int) {
	if k := len(blk.Depth); k == 1 || len(blk.Rows)*len(blk.Cols)*k < 32 {
		return nil, 0, 0
	}
	x := newBox(blk)
	multiply, held := gett.Dense(l.set, dotgeneral.Ordinary, x.m, x.n, x.k)
	screen, screenHeld := newScreen[T](l.set, &x)
	elements := x.m*x.n + x.m + x.n + max(x.m*x.k+x.k*x.n, screen.elements())
	return x.each(func(a, b, c unsafe.Pointer, work floats, add bool) {
		sums, rowShifts, colShifts := work.take(x.m*x.n), work.take(x.m), work.take(x.n)
		left, right := work[:x.m*x.k], work[x.m*x.k:][:x.k*x.n]
		lostA, lostB := shiftRows[T](left, rowShifts, a, x.rowsA, x.depthA), shiftColumns[T](right, colShifts, b, x.depthB, x.colsB)
		l.exp(left)
		l.exp(right)
		multiply(address(left), address(right), address(sums))
		l.log(sums)
		if doubts := unshift(sums, rowShifts, colShifts, lostA || lostB); doubts > len(sums)/32 && screen.runs > 2 {
			screen.complete(sums, a, b, work)
		} else if doubts > 0 {
			for i, v := range sums {
				if math.IsNaN(v) {
					sums[i] = float64(kernel.LogSumExp(T(minusInf), unsafe.Add(a, x.rowsA[i%x.m]), unsafe.Add(b, x.colsB[i/x.m]), x.Depth))
				}
			}
		}
		for j, col := range x.colsC {
			l.store(unsafe.Add(c, col), x.rowsC, sums[j*x.m:][:x.m], rowShifts, add)
		}
	}, elements), 8 * elements, held + screenHeld + x.held()
}

// unshift adds the shifts back to the logarithms of a product, of which factors may have been
// lost. It puts NaN where the result is in doubt, and returns how often.
func unshift(logs, rowShifts, colShifts []float64, lost bool) (doubts int) {
	for j, colShift := range colShifts {
		column := logs[j*len(rowShifts):][:len(rowShifts)]
		for i, log := range column {
			switch v := rowShifts[i] + colShift + log; {
			// The shifts' rounding errors grow with log, and must not dwarf the result's own.
			case log > trusted && -log <= 16+4*math.Abs(v) && v-v == 0:
				column[i] = v
			case lost || log != minusInf:
				column[i] = math.NaN()
				doubts++
			}
		}
	}
	return doubts
}

// store writes or adds values to the elements of c at the offsets. It overwrites values and spare.
func (l *logSumExp[T]) store(c unsafe.Pointer, offsets []int, values, spare []float64, add bool) {
	if !add {
		for i, offset := range offsets {
			*at[T](c, offset) = T(values[i])
		}
		return
	}
	for i, offset := range offsets {
		old := float64(*at[T](c, offset))
		values[i], spare[i] = max(values[i], old), -math.Abs(values[i]-old)
		if near := spare[i] > 2*dropped; !near {
			spare[i] = minusInf
		}
	}
	l.exp(spare)
	l.log1p(spare)
	for i, offset := range offsets {
		*at[T](c, offset) = T(values[i] + spare[i])
	}
}

// shiftRows gathers a column-major matrix, less the greatest of each row, which it puts in
// shifts. It reports whether it dropped a factor that was not zero.
func shiftRows[T float32 | float64](dst, shifts []float64, src unsafe.Pointer, rows, cols []int) (lost bool) {
	shifts = shifts[:len(rows)]
	for i := range shifts {
		shifts[i] = -math.MaxFloat64
	}
	for j, col := range cols {
		column, from := dst[j*len(rows):][:len(rows)], unsafe.Add(src, col)
		for i, row := range rows {
			v := float64(*at[T](from, row))
			if column[i] = v; v > shifts[i] {
				shifts[i] = v
			}
		}
	}
	for j := range cols {
		column := dst[j*len(rows):][:len(rows)]
		for i, v := range column {
			if column[i] = v - shifts[i]; column[i] < dropped {
				column[i], lost = minusInf, lost || v > minusInf
			}
		}
	}
	return lost
}

// shiftColumns is shiftRows for the greatest of each column.
func shiftColumns[T float32 | float64](dst, shifts []float64, src unsafe.Pointer, rows, cols []int) (lost bool) {
	for j, col := range cols {
		column, from, top := dst[j*len(rows):][:len(rows)], unsafe.Add(src, col), -math.MaxFloat64
		for i, row := range rows {
			v := float64(*at[T](from, row))
			if column[i] = v; v > top {
				top = v
			}
		}
		for i, v := range column {
			if column[i] = v - top; column[i] < dropped {
				column[i], lost = minusInf, lost || v > minusInf
			}
		}
		shifts[j] = top
	}
	return lost
}
