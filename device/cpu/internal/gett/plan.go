package gett

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
)

// Plan is a contraction ready to run. It implements device.Kernel.
type Plan struct {
	swapped bool
	adds    bool // whether the kernels add to C from the start
	packed  [3]bool
	grids   [numGroups]grid.Grid
	boxes   [numGroups]int
	shapes  []shape // by grid.Box.Shape
	boxWork int64   // the mean multiply-adds of a box, or 0 if all are too few to report

	ahead      [2]kernel.Footprint // of the operands that are fetched in advance
	looksAhead bool
	askew      *askew // or nil

	threads    int
	tasks      int  // that the boxes of C are shared among
	depthParts int  // that each of those is split into
	relays     bool // whether a relay takes the place of those tasks

	// The workspace has a buffer of A and of B for each seat of the pool, and one
	// of C for each seat or, if the depth is split, for each task. Last comes a Routine's for each seat.
	// After those come the counters of a relay.
	bufferBytes [routineBuffer + 1]int
	workspace   int
	held        int
}

const routineBuffer = tC + 1

// shape is the work on boxes of one shape.
type shape struct {
	calls   []call
	routine BoxFunc  // in place of calls
	stagger *stagger // in place of calls that overwrite C, or nil
	pack    [3]*packer
}

type call struct {
	kernel kernel.Func
	block  kernel.Block
}

// tasksPerThread leaves some work to take over from a thread that falls behind.
const tasksPerThread = 8

// maxTaskWork bounds the multiply-adds for which the other threads wait at the end.
const maxTaskWork = 1 << 24

// New plans a contraction.
func New(spec Spec) *Plan {
	if spec.Routine != nil {
		return forRoutine(spec).plan()
	}
	if m := (matrix{Spec: spec}); m.choose() {
		return m.plan()
	}
	return choose(spec).plan()
}

// NewSmall is New if that takes no search, no packing and lists of at most the given
// bytes. Otherwise it soon returns nil.
func NewSmall(spec Spec, bytes int) *Plan {
	entries := 0
	for _, axes := range [...][]dotgeneral.Axis{spec.Problem.Kept, spec.Problem.Summed} {
		for _, x := range axes {
			entries += min(x.Size, bytes)
		}
	}
	if m := (matrix{Spec: spec}); entries*int(unsafe.Sizeof(kernel.Entry{})) <= bytes && m.choose() && m.packed == [3]bool{} {
		return m.plan()
	}
	return nil
}

func (s *strategy) plan() *Plan {
	p := &Plan{swapped: s.swapped, packed: s.packed}
	var cutter grid.Cutter
	cuts := make([]grid.Cut, len(s.axes))
	for _, i := range slices.Concat(s.loops[:]...) {
		x := s.axes[i]
		for t := range x.stride {
			x.stride[t] *= s.dtype[t].Size()
		}
		cuts[i] = cutter.Cut(&p.grids[x.group], x.size, s.extent[i], x.stride)
	}
	for g := range p.grids {
		p.boxes[g] = p.grids[g].Len()
	}
	work := 1.0
	for _, x := range s.axes {
		work *= float64(x.size)
	}
	var layouts [3]layout
	for t := range layouts {
		layouts[t] = s.layout(t, s.extent)
		p.bufferBytes[t] = layouts[t].bytes
	}
	alpha, adds := s.inKernel(s.packed[tC])
	p.adds = adds

	p.shapes = make([]shape, cutter.Shapes())
	extent := make([]int, len(s.axes))
	cut := func(bits uint) {
		for i, cut := range cuts {
			extent[i] = cut.In(bits)
		}
	}
	for bits := range cutter.Shapes() {
		cut(bits)
		sh, block := &p.shapes[bits], s.block(layouts, extent, &p.held)
		if block.Alpha = alpha; s.routine != nil {
			var workspace, held int
			sh.routine, workspace, held = s.routine.Prepare(new(block))
			p.bufferBytes[routineBuffer], p.held = max(p.bufferBytes[routineBuffer], scratch.RoundUp(workspace)), p.held+held
		}
		if sh.routine == nil {
			sh.calls = calls(s.family, s.form, &block)
			if !block.Stream && s.form == kernel.AlongRows && s.writesOnce() {
				run, _ := s.vectorRun(extent)
				sh.stagger = newStagger(s.set, s.family, s.dtype[tC], &block, run)
			}
			p.held += len(sh.calls)*int(unsafe.Sizeof(call{})) + sh.stagger.held()
		}
	}
	s.threads = p.affordable(s.threads)
	m := s.measure()
	p.depthParts = s.depthParts(&m)
	for t := range p.ahead {
		if s.looksAhead(t, &m) {
			p.ahead[t], p.looksAhead = s.lines(t), true
			p.held += p.ahead[t].Held()
		}
	}
	for bits := range cutter.Shapes() {
		cut(bits)
		for t, packed := range s.packed {
			if !packed {
				continue
			}
			var own uint // the bits of the axes that the buffer has
			for i, cut := range cuts {
				if layouts[t].stride[i] != 0 {
					own |= bits & cut.Bit
				}
			}
			sh := &p.shapes[bits]
			if sh.pack[t] = p.shapes[own].pack[t]; sh.pack[t] == nil {
				sh.pack[t] = s.packer(t, layouts[t], extent, p)
				p.held += sh.pack[t].held()
			}
		}
	}
	p.share(s.threads, work)
	p.askew = s.askew()
	return p
}

// seatBytes returns the workspace of one thread.
func (p *Plan) seatBytes() int {
	bytes := p.bufferBytes[tA] + p.bufferBytes[tB] + p.bufferBytes[tC] + p.bufferBytes[routineBuffer]
	if bytes > 0 {
		bytes += scratch.Align // for its packedBoxes
	}
	return bytes
}

// affordable returns for how many of the threads there is room, as the boxes were fitted without their padding.
func (p *Plan) affordable(threads int) int {
	if threads == 1 {
		return 1
	}
	return min(threads, maxPaddedWorkspace/max(p.seatBytes(), 1))
}

// share divides the boxes, which have the given multiply-adds in all, among threads.
func (p *Plan) share(threads int, work float64) {
	outputs := p.outputBoxes()
	if work > 1e6 {
		p.boxWork = int64(work / float64(outputs) / float64(p.boxes[depth]))
	}
	p.threads = min(threads, outputs*p.depthParts)
	p.tasks = min(outputs, p.threads*tasksPerThread)
	if p.packed[tC] || p.boxes[depth] == 1 {
		p.tasks = int(min(float64(outputs), max(float64(p.tasks), work/maxTaskWork)))
	}
	if p.threads == 1 || p.packed[tB] && !p.packed[tC] && p.boxes[depth] > 1 {
		// Each task packs B afresh.
		p.tasks = min(outputs, p.threads)
	}
	p.workspace = p.threads * p.seatBytes()
	if p.relays = p.threads > 1 && !p.packed[tC] && p.boxes[depth] > 1 && p.boxWork >= minRelayWork; p.relays {
		p.workspace = p.threads*max(p.seatBytes(), scratch.Align) + outputs*counterBytes
	}
}

// partOffsets returns where the buffer of C is for each part of the depth, or nil if there is one.
func (p *Plan) partOffsets() []int {
	if p.depthParts == 1 {
		return nil
	}
	return permute.SourceOffsets([]permute.Axis{{Size: p.depthParts, Src: p.bufferBytes[tC]}})
}

func (p *Plan) outputBoxes() int { return p.boxes[batch] * p.boxes[cols] * p.boxes[rows] }

// Memory implements device.Kernel.
func (p *Plan) Memory() (held, workspace int) {
	held, workspace = int(unsafe.Sizeof(*p))+p.held, p.workspace
	if p.askew != nil {
		return 2 * held, workspace + p.askew.workspace
	}
	return held, workspace
}

// block lists the offsets of a box, and adds the size of the lists to held.
func (s *strategy) block(layouts [3]layout, extent []int, held *int) kernel.Block {
	var lists [numGroups][]kernel.Entry
	for g, axes := range s.loops {
		run, lanes := 1, s.family.Lanes
		if g == vectorGroup[s.form] {
			var spanned int
			run, spanned = s.vectorRun(extent)
			axes = axes[spanned:]
		}
		n := ints.CeilDiv(run, lanes)
		for _, i := range axes {
			n *= extent[i]
		}
		list := make([]kernel.Entry, 0, n)
		for start := 0; start < run; start += lanes {
			var offset [3]int
			for _, t := range vectorTensors[s.form] {
				offset[t] = start * s.elemBytes()
			}
			list = append(list, kernel.Entry{A: offset[tA], B: offset[tB], C: offset[tC], Mask: s.set.Mask(s.dtype[tC], min(lanes, run-start))})
		}
		for _, i := range axes {
			list = repeat(list, extent[i], [3]int{layouts[tA].stride[i], layouts[tB].stride[i], layouts[tC].stride[i]})
		}
		lists[g] = list
		*held += n * int(unsafe.Sizeof(kernel.Entry{}))
	}
	if s.form == kernel.AlongRows {
		for i, e := range lists[rows] {
			lists[rows][i].A = layouts[tA].panels.offset(e.A)
		}
		planPrefetch(s.family, lists[cols], lists[depth])
	}
	block := kernel.Block{
		Batch: lists[batch], Rows: lists[rows], Cols: lists[cols], Depth: lists[depth],
		ConjA: s.conj[tA], ConjB: s.conj[tB], Stream: s.streams(), Distant: s.distant(),
	}
	if s.form == kernel.AlongRows {
		block.FindStrides()
	}
	if !block.Stream {
		block.Fetch, block.Ahead = s.fetchC(len(block.Depth))
	}
	return block
}

// maxCallSteps bounds the multiplications in one call of a kernel, because
// assembly cannot be preempted and so holds up the garbage collector.
const maxCallSteps = 1 << 19

// calls cuts a block into parts that are whole tiles of one size.
func calls(family *kernel.Family, form kernel.Form, whole *kernel.Block) []call {
	maxRows, maxCols := family.MaxTile(form)
	downs, nDown := segments(whole.Rows, maxRows)
	acrosses, nAcross := segments(whole.Cols, maxCols)
	calls := make([]call, 0, nDown*nAcross)
	for _, across := range acrosses[:nAcross] {
		most := len(across.entries)
		if steps := len(whole.Batch) * len(whole.Rows) * len(whole.Depth); steps*most > maxCallSteps {
			most = ints.CeilDiv(maxCallSteps, steps*across.tile) * across.tile
		}
		for chunk := range slices.Chunk(across.entries, most) {
			for _, down := range downs[:nDown] {
				calls = append(calls, call{family.Tile(form, down.tile, across.tile), *whole})
				b := &calls[len(calls)-1].block
				b.Rows, b.Cols = down.entries, chunk
			}
		}
	}
	return calls
}

type segment struct {
	entries []kernel.Entry
	tile    int
}

// segments covers a list with the fewest tiles, and makes them as equal as can
// be: a narrow tile at the edge would be slow. There are n sizes of tile.
func segments(list []kernel.Entry, maxTile int) (s [2]segment, n int) {
	tiles := ints.CeilDiv(len(list), maxTile)
	small := len(list) / tiles
	split := len(list) % tiles * (small + 1)
	if split == 0 {
		return [2]segment{{list, small}}, 1
	}
	return [2]segment{{list[:split], small + 1}, {list[split:], small}}, 2
}

// repeat returns list n times over, each time a stride further. It must have the capacity.
func repeat(list []kernel.Entry, n int, stride [3]int) []kernel.Entry {
	all := list[:n*len(list)]
	for i := range all[len(list):] {
		e := &all[i]
		all[len(list)+i] = kernel.Entry{A: e.A + stride[tA], B: e.B + stride[tB], C: e.C + stride[tC], Mask: e.Mask}
	}
	return all
}
