package semiring

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
)

// A screen takes so many columns at a time, and cuts the depth into runs of so many terms.
const screenCols, screenDepth = 4, 16

// screen computes log-sum-exp where a few terms of each sum dwarf the others. The max-plus kernels
// find the greatest term of each run, and only the runs that then matter are summed.
type screen[T float32 | float64] struct {
	*box
	runs     int
	greatest func(a, b, c unsafe.Pointer)
	terms    [screenDepth]kernel.Entry // of a run, in the workspace
}

func newScreen[T float32 | float64](set *kernel.Set, x *box) (s *screen[T], held int) {
	s = &screen[T]{box: x, runs: ints.CeilDiv(x.k, screenDepth)}
	s.greatest, held = gett.Dense(set, dotgeneral.MaxPlus, x.m, screenCols, screenDepth)
	for p := range s.terms {
		s.terms[p] = kernel.Entry{A: 8 * p * x.m, B: 8 * p}
	}
	return s, held + int(unsafe.Sizeof(*s))
}

// elements returns the length of the workspace.
func (s *screen[T]) elements() int {
	return s.runs * (s.m*screenDepth + screenDepth*screenCols + s.m*screenCols)
}

// complete computes the elements of a column-major matrix of sums that are NaN.
func (s *screen[T]) complete(sums []float64, a, b unsafe.Pointer, work floats) {
	const panel = screenDepth * screenCols
	left, right, tops := work.take(s.runs*s.m*screenDepth), work.take(s.runs*panel), work.take(s.runs*s.m*screenCols)
	for p, depth := range s.depthA {
		for i, row := range s.rowsA {
			left[p*s.m+i] = float64(*at[T](a, row+depth))
		}
	}
	// The padding adds nothing.
	for _, padding := range [...][]float64{left[s.k*s.m:], right} {
		for i := range padding {
			padding[i] = minusInf
		}
	}
	for first := 0; first < s.n; first += screenCols {
		cols := s.colsB[first:min(first+screenCols, s.n)]
		for j, col := range cols {
			for p, depth := range s.depthB {
				right[p/screenDepth*panel+j*screenDepth+p%screenDepth] = float64(*at[T](b, col+depth))
			}
		}
		for r := range s.runs {
			s.greatest(address(left[r*screenDepth*s.m:]), address(right[r*panel:]), address(tops[r*screenCols*s.m:]))
		}
		for j := range cols {
			column := sums[(first+j)*s.m:][:s.m]
			for i, v := range column {
				if math.IsNaN(v) {
					column[i] = s.sum(left[i:], right[j*screenDepth:], tops[j*s.m+i:])
				}
			}
		}
	}
}

// sum returns the element whose factors and greatest terms start the slices.
func (s *screen[T]) sum(left, right, tops []float64) float64 {
	top, sum, step := minusInf, minusInf, screenCols*s.m
	for r := range s.runs {
		top = max(top, tops[r*step])
	}
	if top-top != 0 {
		return top
	}
	for r := range s.runs {
		if tops[r*step]-top > kernel.Negligible {
			sum = kernel.LogSumExp(sum, address(left[r*screenDepth*s.m:]), address(right[r*screenDepth*screenCols:]), s.terms[:])
		}
	}
	return sum
}
