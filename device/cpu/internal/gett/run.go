package gett

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/meter"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/base/scratch"
)

// Run implements device.Kernel.
func (p *Plan) Run(ctx context.Context, c unsafe.Pointer, operands []unsafe.Pointer) error {
	a, b := operands[0], operands[1]
	if p.swapped {
		a, b = b, a
	}
	if p.workspace == 0 && p.boxes == [numGroups]int{1, 1, 1, 1} {
		p.shapes[0].multiply(a, b, c, p.adds)
		return nil
	}
	p = p.forAddress(a)
	r := runs.Get()
	defer runs.Put(r)
	r.Plan, r.ctx, r.base = p, ctx, [3]unsafe.Pointer{a, b, c}
	if p.boxWork > 0 {
		r.meter = meter.From(ctx)
	}
	if p.workspace > 0 {
		buffer, err := scratch.Get(p.workspace)
		if err != nil {
			return err
		}
		defer scratch.Put(buffer)
		r.held = unsafe.Slice((*packedBoxes)(buffer.Data), p.threads)
		clear(r.held)
		r.buffers = unsafe.Add(buffer.Data, p.threads*scratch.Align)
	}
	if p.relays {
		r.added = unsafe.Slice((*atomic.Int64)(r.buffer(routineBuffer, p.threads)), p.outputBoxes())
		clear(r.added)
		pool.Run((*relay)(r), p.threads*p.legs(), p.threads)
	} else {
		pool.Run(r, p.tasks*p.depthParts, p.threads)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.depthParts > 1 {
		for i := range p.tasks {
			r.unpack(p.outputBox(i), r.buffer(tC, i*p.depthParts))
		}
	}
	return nil
}

// running is one call of Run.
type running struct {
	*Plan
	ctx     context.Context
	meter   *atomic.Int64
	base    [3]unsafe.Pointer
	held    []packedBoxes // by seat
	buffers unsafe.Pointer
	added   []atomic.Int64 // in a relay, the boxes so far along the depth, by box of C
}

var runs pool.Recycler[running]

// packedBoxes identifies what a seat's buffers of A and B hold. It fills a cache
// line of the workspace.
type packedBoxes struct {
	boxes [2][2]uintptr
	_     [scratch.Align - 4*unsafe.Sizeof(uintptr(0))]byte
}

func (r *running) buffer(t, i int) unsafe.Pointer {
	offset := i * r.bufferBytes[t]
	for _, bytes := range r.bufferBytes[:t] {
		offset += r.threads * bytes
	}
	return unsafe.Add(r.buffers, offset)
}

// outputBox returns box i of C. Rows vary fastest, then columns.
func (p *Plan) outputBox(i int) grid.Box {
	strip := i / p.boxes[rows]
	return p.grids[rows].At(i % p.boxes[rows]).Plus(p.stripBox(strip))
}

func (p *Plan) stripBox(i int) grid.Box {
	return p.grids[cols].At(i % p.boxes[cols]).Plus(p.grids[batch].At(i / p.boxes[cols]))
}

// Do computes a range of the boxes of C over a range of the depth.
func (r *running) Do(seat, task int) {
	part, share := task%r.depthParts, task/r.depthParts
	firstDepth, endDepth := r.boxes[depth]*part/r.depthParts, r.boxes[depth]*(part+1)/r.depthParts
	var buffered unsafe.Pointer
	if r.depthParts > 1 {
		buffered = r.buffer(tC, task)
	} else if r.packed[tC] {
		buffered = r.buffer(tC, seat)
	}
	for i, end := r.outputBoxes()*share/r.tasks, r.outputBoxes()*(share+1)/r.tasks; i < end; {
		// A box of B serves a whole strip of rows, unless each box of C must be
		// finished in its buffer before the next is begun.
		strip, firstRow := r.stripBox(i/r.boxes[rows]), i%r.boxes[rows]
		endRow := min(r.boxes[rows], firstRow+end-i)
		if r.packed[tC] {
			endRow = firstRow + 1
		}
		for k := firstDepth; k < endDepth; k++ {
			panel := strip.Plus(r.grids[depth].At(k))
			for row := firstRow; row < endRow; row++ {
				if r.ctx.Err() != nil {
					return
				}
				box := panel.Plus(r.grids[rows].At(row))
				c := buffered
				if c == nil {
					c = unsafe.Add(r.base[tC], box.Offset[tC])
				}
				next := box
				switch after := i + endRow - firstRow; {
				case !r.looksAhead:
				case row+1 < endRow:
					next = panel.Plus(r.grids[rows].At(row + 1))
				case k+1 < endDepth:
					next = r.box(i, k+1)
				case after < r.outputBoxes():
					next = r.box(after, firstDepth)
				}
				r.multiply(seat, box, next, r.operand(tA, box, seat), r.operand(tB, box, seat), c, r.adds || k > firstDepth)
			}
			if r.meter != nil {
				r.meter.Add(r.boxWork * int64(endRow-firstRow))
			}
		}
		if r.packed[tC] && r.depthParts == 1 {
			r.unpack(r.outputBox(i), buffered)
		}
		i += endRow - firstRow
	}
}

// ownBlock is one thread's copy of a block.
type ownBlock struct {
	kernel.Block
	queues kernel.Lookahead
}

var ownBlocks pool.Recycler[ownBlock]

// multiply computes a box, and meanwhile fetches what is new in the one that is likely to be next.
func (r *running) multiply(seat int, box, next grid.Box, a, b, c unsafe.Pointer, add bool) {
	sh := &r.shapes[box.Shape]
	switch {
	case sh.routine != nil:
		sh.routine(a, b, c, r.buffer(routineBuffer, seat), add)
		return
	case sh.stagger == nil && !r.looksAhead:
		sh.multiply(a, b, c, add)
		return
	}
	own := ownBlocks.Get()
	defer ownBlocks.Put(own)
	for t, lines := range r.ahead {
		if next.Offset[t] != box.Offset[t] {
			own.queues[t] = lines.At(unsafe.Add(r.base[t], next.Offset[t]))
		}
	}
	if sh.stagger != nil && !add {
		own.Block = sh.stagger.block
		own.Lookahead = &own.queues
		sh.stagger.multiply(&own.Block, a, b, c)
		return
	}
	for i := range sh.calls {
		own.Block = sh.calls[i].block
		own.Lookahead = &own.queues
		sh.calls[i].kernel(&own.Block, a, b, c, add)
	}
}

// operand returns where the kernel is to read a box of A or B, having packed it
// if need be.
func (r *running) operand(t int, box grid.Box, seat int) unsafe.Pointer {
	from, pack := unsafe.Add(r.base[t], box.Offset[t]), r.shapes[box.Shape].pack[t]
	if pack == nil {
		return from
	}
	buffer := r.buffer(t, seat)
	if id, held := [2]uintptr{uintptr(from), uintptr(unsafe.Pointer(pack))}, &r.held[seat].boxes[t]; *held != id {
		pack.run(buffer, from)
		*held = id
	}
	return buffer
}

func (r *running) unpack(box grid.Box, buffer unsafe.Pointer) {
	r.shapes[box.Shape].pack[tC].run(unsafe.Add(r.base[tC], box.Offset[tC]), buffer)
}

func (s *shape) multiply(a, b, c unsafe.Pointer, add bool) {
	for i := range s.calls {
		s.calls[i].kernel(&s.calls[i].block, a, b, c, add)
	}
}
