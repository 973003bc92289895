package gett

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
)

// Plan is a contraction ready to run. It implements device.Kernel.
type Plan struct {
	swapped bool
	packed  [3]bool
	grids   [numGroups]grid.Grid
	boxes   [numGroups]int
	shapes  []shape // by grid.Box.Shape
	boxWork int64   // the mean multiply-adds of a box, or 0 if all are too few to report

	threads    int
	tasks      int // that the boxes of C are shared among
	depthParts int // that each of those is split into

	// The workspace has a buffer of A and of B for each seat of the pool, and one
	// of C for each seat or, if the depth is split, for each task.
	bufferBytes [3]int
	workspace   int
	held        int
}

// shape is the work on boxes of one shape.
type shape struct {
	calls []call
	pack  [3]*packer
}

type call struct {
	kernel kernel.Func
	block  kernel.Block
}

// tasksPerThread leaves some work to take over from a thread that falls behind.
const tasksPerThread = 8

// New plans a contraction.
func New(spec Spec) *Plan { return choose(spec).plan() }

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
	if work > 1e6 {
		p.boxWork = int64(work / float64(p.outputBoxes()) / float64(p.boxes[depth]))
	}
	var layouts [3]layout
	for t := range layouts {
		layouts[t] = s.layout(t, s.extent)
		p.bufferBytes[t] = layouts[t].bytes
	}
	// The boxes were fitted without their padding.
	perThread := p.bufferBytes[tA] + p.bufferBytes[tB] + p.bufferBytes[tC]
	if perThread > 0 {
		perThread += scratch.Align // for its packedBoxes
	}
	s.threads = min(s.threads, maxPaddedWorkspace/max(perThread, 1))
	m := s.measure()
	p.depthParts = s.depthParts(&m)

	p.shapes = make([]shape, cutter.Shapes())
	extent := make([]int, len(s.axes))
	for bits := range cutter.Shapes() {
		var own [3]uint // the bits of the axes that each tensor's buffer has
		for i, cut := range cuts {
			extent[i] = cut.In(bits)
			for t, l := range layouts {
				if l.stride[i] != 0 {
					own[t] |= bits & cut.Bit
				}
			}
		}
		sh := &p.shapes[bits]
		sh.calls = s.calls(s.block(layouts, extent, &p.held))
		for t, packed := range s.packed {
			if sh.pack[t] = p.shapes[own[t]].pack[t]; packed && sh.pack[t] == nil {
				sh.pack[t] = s.packer(t, layouts[t], extent, p.depthParts)
				p.held += sh.pack[t].held()
			}
		}
		p.held += len(sh.calls) * int(unsafe.Sizeof(call{}))
	}

	outputs := p.outputBoxes()
	p.threads = min(s.threads, outputs*p.depthParts)
	p.tasks = min(outputs, p.threads*tasksPerThread)
	if p.threads == 1 || s.packed[tB] && !s.packed[tC] && p.boxes[depth] > 1 {
		// Each task packs B afresh.
		p.tasks = min(outputs, p.threads)
	}
	p.workspace = p.threads * perThread
	return p
}

func (p *Plan) outputBoxes() int { return p.boxes[batch] * p.boxes[cols] * p.boxes[rows] }

// Memory implements device.Kernel.
func (p *Plan) Memory() (held, workspace int) { return int(unsafe.Sizeof(*p)) + p.held, p.workspace }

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
			for k := range len(list) * (extent[i] - 1) {
				e := list[k]
				e.A, e.B, e.C = e.A+layouts[tA].stride[i], e.B+layouts[tB].stride[i], e.C+layouts[tC].stride[i]
				list = append(list, e)
			}
		}
		lists[g] = list
		*held += n * int(unsafe.Sizeof(kernel.Entry{}))
	}
	if s.form == kernel.AlongRows {
		for i, e := range lists[rows] {
			lists[rows][i].A = layouts[tA].panels.offset(e.A)
		}
		s.planPrefetch(lists[cols], lists[depth])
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
func (s *strategy) calls(whole kernel.Block) []call {
	var calls []call
	maxRows, maxCols := s.family.MaxTile(s.form)
	for _, across := range segments(whole.Cols, maxCols) {
		steps := len(whole.Batch) * len(whole.Rows) * len(whole.Depth) * across.tile
		for chunk := range slices.Chunk(across.entries, ints.CeilDiv(maxCallSteps, steps)*across.tile) {
			for _, down := range segments(whole.Rows, maxRows) {
				c := call{s.family.Tile(s.form, down.tile, across.tile), whole}
				c.block.Rows, c.block.Cols = down.entries, chunk
				calls = append(calls, c)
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
// be: a narrow tile at the edge would be slow.
func segments(list []kernel.Entry, maxTile int) []segment {
	tiles := ints.CeilDiv(len(list), maxTile)
	small := len(list) / tiles
	split := len(list) % tiles * (small + 1)
	if split == 0 {
		return []segment{{list, small}}
	}
	return []segment{{list[:split], small + 1}, {list[split:], small}}
}
