package mapper

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/base/scratch"
)

// record is what a seat knows of an operand. It lies in the workspace.
type record struct {
	offset int  // of the present box
	shape  uint // of that box, plus 1; or 0 at first
}

// running is one call of Run.
type running struct {
	*Plan
	ctx      context.Context
	dst      unsafe.Pointer
	operands []unsafe.Pointer
	buffers  unsafe.Pointer
	failure  atomic.Pointer[error]
}

var runs pool.Recycler[running]

// Run implements device.Kernel.
func (p *Plan) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	buffer, err := scratch.Get(p.workspace())
	if err != nil {
		return err
	}
	defer scratch.Put(buffer)
	r := runs.Get()
	defer runs.Put(r)
	r.Plan, r.ctx, r.dst, r.operands, r.buffers = p, ctx, dst, operands, buffer.Data
	pool.Run(r, p.tasks*p.parts, p.threads)
	if err := r.failure.Load(); err != nil {
		return *err
	}
	if p.parts > 1 {
		for box := range p.keptBoxes {
			n, total := p.shapeOf(box).kept, r.partial(box*p.parts)
			for part := 1; part < p.parts; part++ {
				p.merge(total, r.partial(box*p.parts+part), n)
			}
			r.store(box, total)
		}
	}
	return nil
}

func (r *running) partial(task int) unsafe.Pointer {
	return unsafe.Add(r.buffers, r.threads*r.seatBytes+task*r.levelBytes)
}

func (p *Plan) shapeOf(keptBox int) *shape { return &p.shapes[p.tensors[0].kept.At(keptBox).Shape] }

// Do implements pool.Job.
func (r *running) Do(seat, task int) {
	if err := r.task(unsafe.Add(r.buffers, seat*r.seatBytes), task); err != nil {
		r.failure.Store(new(err))
	}
}

func (r *running) task(seat unsafe.Pointer, task int) error {
	clear(r.records(seat))
	part, share := task%r.parts, task/r.parts
	for box := r.keptBoxes * share / r.tasks; box < r.keptBoxes*(share+1)/r.tasks; box++ {
		if r.combine == nil {
			target, mover := r.resultBox(box)
			if mover != nil {
				target = nil
			}
			values, _, err := r.evaluate(seat, box, 0, target)
			if err != nil {
				return err
			}
			if values != target {
				r.store(box, values)
			}
			continue
		}
		sum := cascade{Plan: r.Plan, buffers: unsafe.Add(seat, r.levels)}
		for i := r.reducedBoxes * part / r.parts; i < r.reducedBoxes*(part+1)/r.parts; i++ {
			values, n, err := r.evaluate(seat, box, i, nil)
			if err != nil {
				return err
			}
			sum.add(0, values, n)
		}
		if kept := r.shapeOf(box).kept; r.parts > 1 {
			r.copy(r.partial(task), sum.total(kept), kept)
		} else {
			r.store(box, sum.total(kept))
		}
	}
	return nil
}

func (r *running) records(seat unsafe.Pointer) []record {
	return unsafe.Slice((*record)(seat), len(r.operands))
}

// evaluate returns the n values of the expression on one box. They are written
// to target if it is not nil and there is anything to compute.
func (r *running) evaluate(seat unsafe.Pointer, keptBox, reducedBox int, target unsafe.Pointer) (values unsafe.Pointer, n int, err error) {
	if err := r.ctx.Err(); err != nil {
		return nil, 0, err
	}
	var sh *shape
	records := r.records(seat)
	for t, operand := range r.operands {
		box := r.tensors[t].kept.At(keptBox).Plus(r.tensors[t].reduced.At(reducedBox))
		sh = &r.shapes[box.Shape]
		if now := (record{box.Offset[0], box.Shape + 1}); now != records[t] {
			if records[t] = now; sh.movers[t] != nil {
				sh.movers[t].Run(unsafe.Add(seat, r.register[t]), unsafe.Add(operand, now.offset))
			}
		}
	}
	address := func(v int) unsafe.Pointer {
		if v < len(records) && sh.movers[v] == nil {
			return unsafe.Add(r.operands[v], records[v].offset)
		}
		return unsafe.Add(seat, r.register[v])
	}
	values = address(len(records) - 1)
	for i := range r.terms {
		t := &r.terms[i]
		if values = address(len(records) + i); target != nil && i == len(r.terms)-1 {
			values = target
		}
		if err := t.loop(values, address(t.args[0]), address(t.args[1]), address(t.args[2]), sh.all); err != nil {
			return nil, 0, err
		}
	}
	return values, sh.all, nil
}

func (r *running) resultBox(keptBox int) (unsafe.Pointer, mover) {
	t := len(r.tensors) - 1
	box := r.tensors[t].kept.At(keptBox)
	return unsafe.Add(r.dst, box.Offset[0]), r.shapes[box.Shape].movers[t]
}

func (r *running) store(keptBox int, values unsafe.Pointer) {
	if target, mover := r.resultBox(keptBox); mover != nil {
		mover.Run(target, values)
	} else {
		r.copy(target, values, r.shapeOf(keptBox).kept)
	}
}
