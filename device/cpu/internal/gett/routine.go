package gett

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// Routine computes boxes for a semiring whose kernels have one lane, by turning each into a
// product of floats. That pays most in boxes that are long on every side.
type Routine interface {
	// Sides returns the most rows, columns and depth that a box should have.
	Sides() (m, n, k int)
	// Prepare returns the function for a block and the bytes that it works in and holds, or
	// nil to leave the block to the kernels.
	Prepare(blk *kernel.Block) (f BoxFunc, workspace, held int)
}

// BoxFunc is a kernel.Func for one block, with memory to work in.
type BoxFunc func(a, b, c, work unsafe.Pointer, add bool)

// forRoutine returns the strategy for a Spec that has a Routine.
func forRoutine(spec Spec) *strategy {
	const boxWork, workPerThread = 1 << 15, 1 << 13
	spec.Problem = spec.Problem.Fuse()
	_, i, j := spec.Problem.Groups()
	n := newNest(spec, dotgeneral.Count(i) < dotgeneral.Count(j))
	var packs int
	for t := range 3 {
		if n.mustPack(t) {
			packs |= 1 << t
		}
	}
	lead := n.leads(kernel.AlongRows)[0]
	s := lead.packing(packs, math.Inf(1))
	work := float64(dotgeneral.Count(spec.Problem.Kept)) * float64(dotgeneral.Count(spec.Problem.Summed))
	threads := int(min(max(work/workPerThread, 1), float64(spec.Threads)))

	// fill gives a loop up to the given number of trips, and returns how many.
	fill := func(g, most int) int {
		trips := 1
		for _, i := range s.loops[g] {
			s.extent[i] = grid.Even(s.axes[i].size, max(most/trips, 1), 1)
			trips *= s.extent[i]
		}
		return trips
	}
	mostRows, mostCols, mostDepth := spec.Routine.Sides()
	k, across := fill(depth, mostDepth), fill(cols, mostCols)
	down := fill(rows, min(max(mostRows, boxWork/(k*across)), maxTrips))
	matrices := fill(batch, min(boxWork/(k*across*down), maxTrips))
	boxes := func() (outputs, deep int) {
		m := s.measure()
		return int(m.outputBoxes()), int(m.boxes[depth])
	}
	for outputs, deep := boxes(); outputs < threads && !s.packed[tC]; outputs, deep = boxes() {
		switch {
		case matrices > 1:
			matrices = fill(batch, ints.CeilDiv(matrices, 2))
		case deep*outputs >= threads || down == 1 && across == 1:
			// The threads share out the depth.
			s.packed[tC] = true
		case across > down:
			across = fill(cols, ints.CeilDiv(across, 2))
		default:
			down = fill(rows, ints.CeilDiv(down, 2))
		}
	}
	s.threads, s.routine = threads, spec.Routine
	return s
}

// Dense returns a function that overwrites C with the product of compact column-major matrices
// of float64, in place and on one thread, and the bytes that it holds. The semiring needs no Routine.
func Dense(set *kernel.Set, semiring dotgeneral.Semiring, m, n, k int) (multiply func(a, b, c unsafe.Pointer), held int) {
	const f64 = tensor.Float64
	x := matrix{Spec: Spec{Problem: dotgeneral.Problem{Semiring: semiring}, A: f64, B: f64, C: f64, Set: set}, elemBytes: f64.Size(), threads: 1}
	x.arithmetic = newArithmetic(&x.Spec)
	x.sort(dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: m, A: 1, C: 1}, {Size: n, B: k, C: m}},
		Summed: []dotgeneral.Axis{{Size: k, A: m, B: 1}},
	})
	x.way, x.extent = way{form: kernel.AlongRows, lanes: x.family.Lanes}, x.size
	p := x.plan()
	held, _ = p.Memory()
	return func(a, b, c unsafe.Pointer) { p.shapes[0].multiply(a, b, c, false) }, held
}
