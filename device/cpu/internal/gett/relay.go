package gett

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/internal/base/ints"
)

// relay is a run in which every box is a task, so that a thread that comes free can take over
// from a slower one at any depth. A box waits for the one before it along the depth, which
// keeps the order of the sums, and so the bits, whichever threads add them.
//
// Each seat starts on its own share of C. The pool hands out a seat's tasks in order, so
// a task waits only for one that has begun.
type relay running

// minRelayWork is the multiply-adds of a box beside which it costs nothing to claim it.
const minRelayWork = 1 << 17

// legs returns the tasks for each seat of a relay. A seat with a smaller share has some that are empty.
func (p *Plan) legs() int { return ints.CeilDiv(p.outputBoxes(), p.threads) * p.boxes[depth] }

// leg returns the box of C and the step along the depth of a seat's task, or false if that is empty.
// As in [running.Do], a box of B serves a whole strip of rows.
func (p *Plan) leg(share, task int) (output, k int, ok bool) {
	first, end := p.outputBoxes()*share/p.threads, p.outputBoxes()*(share+1)/p.threads
	i := first + task/p.boxes[depth]
	if i >= end {
		return 0, 0, false
	}
	strip := i - i%p.boxes[rows]
	from, to := max(first, strip), min(end, strip+p.boxes[rows])
	task -= (from - first) * p.boxes[depth]
	return from + task%(to-from), task / (to - from), true
}

func (p *Plan) box(output, k int) grid.Box { return p.outputBox(output).Plus(p.grids[depth].At(k)) }

// Do computes one box.
func (l *relay) Do(seat, task int) {
	r := (*running)(l)
	share, task := task/r.legs(), task%r.legs()
	output, k, ok := r.leg(share, task)
	if !ok || r.ctx.Err() != nil {
		return
	}
	box := r.box(output, k)
	next := box
	if output, k, ok := r.leg(share, task+1); ok {
		next = r.box(output, k)
	}
	a, b := r.operand(tA, box, seat), r.operand(tB, box, seat)
	for r.added[output].Load() < int64(k) {
		if runtime.Gosched(); r.ctx.Err() != nil {
			return
		}
	}
	r.multiply(seat, box, next, a, b, unsafe.Add(r.base[tC], box.Offset[tC]), r.adds || k > 0)
	r.added[output].Add(1)
	if r.meter != nil {
		r.meter.Add(r.boxWork)
	}
}

// counterBytes is the size of an element of running.added.
const counterBytes = int(unsafe.Sizeof(atomic.Int64{}))
