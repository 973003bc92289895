// Package mapper runs a device.Map.
//
// It cuts the index space into boxes that fit in the first-level cache, and
// evaluates the terms one after another on each. An operand is read in place if
// the box is contiguous in it, and is otherwise gathered into a buffer. In a
// buffer the kept axes vary fastest, so that a reduction too is made of
// elementwise loops.
package mapper

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/caches"
	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/loops"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

const (
	smallestBox, largestBox = 512, 4096 // in elements
	longRun                 = 256
	// cyclesPerThread is the least work that repays handing some to another thread.
	cyclesPerThread = 10e3
	tasksPerThread  = 8
	maxWorkspace    = 48 << 20
)

// Plan is a Map ready to run. It implements device.Kernel.
type Plan struct {
	tensors []access // the operands, then the result
	terms   []term
	shapes  []shape // by grid.Box.Shape

	// A seat's workspace has its record of the operands, a register for each live
	// value, and the levels of a running reduction.
	register   []int // the offset of each value's
	levels     int   // the offset of the first
	levelBytes int
	seatBytes  int

	combine   loops.Loop // nil if nothing is reduced
	elemBytes int        // of the result

	keptBoxes, reducedBoxes int
	threads, tasks          int
	parts                   int // that the reduction of each kept box is split into
}

// access locates the boxes of one tensor.
type access struct{ kept, reduced grid.Grid }

type term struct {
	loop loops.Loop
	args [3]int
}

// shape is what differs between boxes of different shapes.
type shape struct {
	kept, all int     // elements
	movers    []mover // for each tensor, or nil if it is used in place
}

type axis struct {
	size    int
	strides []int // in bytes, for each tensor
	reduced bool
}

// New plans a valid Map of built-in dtypes with no axis of size 0.
func New(set *kernel.Set, m *device.Map, threads int) *Plan {
	values := len(m.Operands) + len(m.Terms)
	dtypes := make([]tensor.DType, 0, 8)
	for _, op := range m.Operands {
		dtypes = append(dtypes, op.DType)
	}
	result := m.DType(values - 1)
	dtypes = append(dtypes, result)

	p := &Plan{elemBytes: result.Size()}
	axes := fusedAxes(m, dtypes)
	volume := p.cut(set, axes, dtypes, boxElements(m))
	if len(axes) > 0 && axes[len(axes)-1].reduced {
		p.combine = loops.Find(set, m.Reduce, result, result)
	}
	p.terms = make([]term, 0, len(m.Terms))
	for _, t := range m.Terms {
		last := t.Args[len(t.Args)-1]
		step := term{loops.Find(set, t.Func, t.DType, m.DType(last)), [3]int{last, last, last}}
		copy(step.args[:], t.Args)
		p.terms = append(p.terms, step)
	}
	p.allocate(m, volume)

	work := p.cycles(set, m, dtypes) * float64(volume) * float64(p.keptBoxes) * float64(p.reducedBoxes)
	p.threads = max(1, int(min(work/cyclesPerThread, float64(min(threads, maxWorkspace/(p.seatBytes+p.levelBytes))))))
	p.parts = max(1, min(p.threads/p.keptBoxes, p.reducedBoxes))
	p.threads = min(p.threads, p.keptBoxes*p.parts)
	if p.tasks = 1; p.threads > 1 {
		p.tasks = min(p.keptBoxes, p.threads*tasksPerThread)
	}
	return p
}

// boxElements returns how many elements fit in the first-level cache, with those
// of the operands, of up to three terms and of a running reduction.
func boxElements(m *device.Map) int {
	var bytes, widest int
	for _, op := range m.Operands {
		bytes, widest = bytes+op.DType.Size(), max(widest, op.DType.Size())
	}
	for _, t := range m.Terms {
		widest = max(widest, t.DType.Size())
	}
	bytes += widest * max(1, min(len(m.Terms), 3)+min(len(m.Reduced), 1))
	return max(smallestBox, min(1<<bits.Len(uint(caches.First/bytes))/2, largestBox))
}

// cycles estimates the processor cycles for each element.
func (p *Plan) cycles(set *kernel.Set, m *device.Map, dtypes []tensor.DType) float64 {
	var cycles float64
	for t, dtype := range dtypes {
		cycles += float64(dtype.Size()) / 32
		if _, scattered := p.shapes[0].movers[t].(*permute.Mover); scattered {
			cycles++
		}
	}
	for _, t := range m.Terms {
		cycles += loops.Cycles(set, t.Func, t.DType, m.DType(t.Args[len(t.Args)-1]))
	}
	if result := dtypes[len(dtypes)-1]; p.combine != nil {
		cycles += loops.Cycles(set, m.Reduce, result, result)
	}
	return cycles
}

// fusedAxes returns the fewest axes that do, with the kept ones first. Those
// follow the result's memory, and the reduced ones the first operand's.
func fusedAxes(m *device.Map, dtypes []tensor.DType) []axis {
	result := len(m.Operands)
	axes, strides := make([]axis, 0, len(m.Shape)), make([]int, len(m.Shape)*(result+1))
	for i, size := range m.Shape {
		x := axis{size, strides[i*(result+1):][:result+1], slices.Contains(m.Reduced, i)}
		for t, op := range m.Operands {
			x.strides[t] = op.Strides[i] * dtypes[t].Size()
		}
		if !x.reduced {
			x.strides[result] = m.Strides[i] * dtypes[result].Size()
		}
		if size > 1 {
			axes = append(axes, x)
		}
	}
	slices.SortStableFunc(axes, func(x, y axis) int {
		switch {
		case x.reduced && y.reduced:
			return ints.Abs(x.strides[0]) - ints.Abs(y.strides[0])
		case x.reduced:
			return 1
		case y.reduced:
			return -1
		}
		return ints.Abs(x.strides[result]) - ints.Abs(y.strides[result])
	})
	return strided.Fuse(axes, func(x, y axis) (axis, bool) {
		return axis{x.size * y.size, x.strides, x.reduced}, x.precedes(y)
	})
}

func (x axis) precedes(y axis) bool {
	return x.reduced == y.reduced && slices.EqualFunc(x.strides, y.strides, func(a, b int) bool { return a*x.size == b })
}

// cut chooses the boxes, and returns the number of elements in a full one.
func (p *Plan) cut(set *kernel.Set, axes []axis, dtypes []tensor.DType, volume int) int {
	table := make([]int, (1+len(dtypes))*len(axes))
	sizes, strides := table[:len(axes)], make([][]int, 0, 8)
	for t := range dtypes {
		strides = append(strides, table[(1+t)*len(axes):][:len(axes)])
	}
	for i, x := range axes {
		sizes[i] = x.size
		for t := range strides {
			strides[t][i] = x.strides[t]
		}
	}
	// The result of a reduction is small, and must not shape the boxes.
	guides := strides
	if len(axes) > 0 && axes[len(axes)-1].reduced {
		guides = strides[:len(strides)-1]
		// A long run is reduced where it lies: two in a box would have to be transposed.
		first := axes[slices.IndexFunc(axes, func(x axis) bool { return x.reduced })]
		if first.strides[0] == dtypes[0].Size() && first.size >= longRun && !axes[0].reduced {
			volume = min(volume, first.size)
		}
	}
	extents := grid.Extents(sizes, guides, volume)

	p.tensors = make([]access, len(dtypes))
	cuts := make([]grid.Cut, len(axes))
	var cutter grid.Cutter
	for t := range p.tensors {
		cutter = grid.Cutter{}
		for i, x := range axes {
			g := &p.tensors[t].kept
			if x.reduced {
				g = &p.tensors[t].reduced
			}
			cuts[i] = cutter.Cut(g, x.size, extents[i], [3]int{x.strides[t]})
		}
	}
	p.keptBoxes, p.reducedBoxes = p.tensors[0].kept.Len(), p.tensors[0].reduced.Len()

	p.shapes = make([]shape, 0, cutter.Shapes())
	for bits := range cutter.Shapes() {
		sh := shape{kept: 1, all: 1, movers: make([]mover, 0, len(dtypes))}
		for i, cut := range cuts {
			extents[i] = cut.In(bits)
			if sh.all *= extents[i]; !axes[i].reduced {
				sh.kept = sh.all
			}
		}
		for t, dtype := range dtypes {
			isResult := t == len(dtypes)-1
			sh.movers = append(sh.movers, newMover(set, axes, extents, t, dtype, isResult))
		}
		p.shapes = append(p.shapes, sh)
	}
	return p.shapes[0].all
}

// allocate lays out a seat's workspace. An operand keeps its register, where a
// box may stay for reuse. A term's is passed on after its last use.
func (p *Plan) allocate(m *device.Map, volume int) {
	operands := len(m.Operands)
	lastUse := make([]int, operands+len(m.Terms))
	for i, t := range m.Terms {
		for _, arg := range t.Args {
			lastUse[arg] = operands + i
		}
	}
	p.seatBytes = scratch.RoundUp(operands * int(unsafe.Sizeof(record{})))
	p.register = make([]int, 0, len(lastUse))
	var free [17][]int // by element size
	for v := range lastUse {
		size := m.DType(v).Size()
		if n := len(free[size]) - 1; n >= 0 {
			p.register, free[size] = append(p.register, free[size][n]), free[size][:n]
		} else {
			p.register = append(p.register, p.seatBytes)
			p.seatBytes += scratch.RoundUp(volume * size)
		}
		if v < operands {
			continue
		}
		for _, arg := range m.Terms[v-operands].Args {
			if arg >= operands && lastUse[arg] == v {
				size := m.DType(arg).Size()
				free[size], lastUse[arg] = append(free[size], p.register[arg]), 0
			}
		}
	}
	if p.combine != nil {
		p.levels, p.levelBytes = p.seatBytes, scratch.RoundUp(volume*p.elemBytes)
		p.seatBytes += levelsFor(p.reducedBoxes) * p.levelBytes
	}
}

// Memory implements device.Kernel.
func (p *Plan) Memory() (held, workspace int) {
	held = int(unsafe.Sizeof(*p)) + 256*len(p.tensors) + 64*len(p.terms)
	for _, sh := range p.shapes {
		for _, m := range sh.movers {
			if m != nil {
				held += m.Held()
			}
		}
	}
	return held, p.workspace()
}

// workspace has room after the seats for a partial result from each task.
func (p *Plan) workspace() int { return p.threads * (p.seatBytes + p.levelBytes) }
