package contract

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// worker computes slices in any order, and is fastest on consecutive ones.
type worker struct {
	*Sweep
	frame   *lower.Frame
	own     []unsafe.Pointer // the frame's inputs after the operands
	at      int              // the slice that the frame's inputs point to
	started bool

	// If the sweep is scaled, scales has that of each tensor, and then that of 1.
	scales []scaled.Scale
	// These redo the slices that underflow may have changed, once there has been one.
	walk      *walk[scaled.Tensor]
	unbounded *unbounded
	backing   []*tensor.Tensor // of each of blocks

	lock sync.Mutex // for what follows
	task *task
	// blocks[:height] is a stack of partial sums, of as many slices as have been added
	// for the block of that number. The next slice is computed on top of it.
	blocks                []scaled.Block
	height, added, number int
	// span is that of the slices that have been added, and latest that of the one on top.
	span, latest scaled.Span
}

// addWorker adds a worker, whose code has the given inputs.
func (s *Sweep) addWorker(addresses []unsafe.Pointer) error {
	frame, err := s.code.NewFrame()
	if err != nil {
		return err
	}
	copy(frame.Inputs, addresses)
	w := &worker{Sweep: s, frame: frame, own: frame.Inputs[len(s.whole.Operands):], span: scaled.NoSpan, latest: scaled.NoSpan}
	if s.scaled != nil {
		w.scales = slices.Concat(s.scaled.scales, make([]scaled.Scale, len(s.body.Steps)), []scaled.Scale{scaled.Unit})
		w.own[inScales] = unsafe.Pointer(&w.scales[0])
	}
	spec := s.body.Result
	w.blocks = slices.Repeat([]scaled.Block{{Len: int(hostmem.Bytes(spec.Shape, 1)), DType: spec.DType, Scaled: s.scaled != nil, Memory: s.memory, Semiring: s.whole.Semiring}}, s.depth())
	for k := range w.blocks {
		t := s.result
		if len(s.workerList)+k > 0 || !s.direct() || s.to == lastInput {
			if t, err = lower.Empty(s.memory, spec.DType, spec.Shape); err != nil {
				frame.Free()
				return err
			}
			s.temporaries = append(s.temporaries, t)
		}
		w.blocks[k].Data, w.backing = array(t).Address(), append(w.backing, t)
	}
	s.workerList = append(s.workerList, w)
	return nil
}

// work finishes the worker's task, and then any that no other has taken, starting
// from the given one.
func (w *worker) work(ctx context.Context, first int) error {
	err := w.finish(ctx, w.task)
	for i := 0; i < len(w.tasks) && err == nil; i++ {
		if t := w.tasks[(first+i)%len(w.tasks)]; !t.taken.Swap(true) {
			err = w.finish(ctx, t)
		}
	}
	return err
}

func (w *worker) finish(ctx context.Context, t *task) (err error) {
	for t != nil && len(t.left) > 0 && err == nil {
		if err = w.compute(ctx, t.left.First()); err == nil {
			err = w.commit(t)
		}
	}
	return err
}

// commit adds in the first slice of t, which is on top of the stack.
func (w *worker) commit(t *task) error {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.task, w.number = t, t.left.First()/w.terms
	t.left.DropFirst()
	w.added, w.span = w.added+1, w.span.Union(w.latest)
	last := len(t.left) == 0 || t.left.First() >= (w.number+1)*w.terms
	keep := 1
	if !last {
		keep = w.partialSums(w.added)
	}
	for w.height++; w.height > keep; w.height-- {
		if err := w.blocks[w.height-2].Add(&w.blocks[w.height-1]); err != nil {
			return err
		}
	}
	if last && !w.split {
		return w.storeBlock()
	}
	return nil
}

// partialSums returns the height of the stack after n terms, with more to come: one
// sum for each digit of n, in base fanIn, that is not 0.
func (w *worker) partialSums(n int) (height int) {
	for ; n > 0; n /= fanIn {
		height += min(n%fanIn, 1)
	}
	return min(height, len(w.blocks)-1)
}

// compute puts slice n on top of the stack.
func (w *worker) compute(ctx context.Context, n int) error {
	dst, changed := &w.blocks[w.height], w.seek(n)
	if !w.started {
		changed, w.started = len(w.Labels)+1, true
	}
	w.own[inBlock] = dst.Data
	if err := w.frame.Run(ctx, w.starts[changed], w.store); err != nil || w.scaled == nil {
		return err
	}
	scale := &w.scales[len(w.body.Labels)-1]
	dst.Exponent, w.latest = scale.Exponent, scale.Span(scale.Exponent+w.scaled.shift)
	if trusted, err := scale.Trusts(*dst); trusted || err != nil {
		return err
	}
	return w.redo(ctx, n)
}

// seek points the inputs at slice n, and returns the number of labels up to the
// slowest that has changed.
func (w *worker) seek(n int) (changed int) {
	at := w.at
	for w.at = n; n != at; changed++ {
		size := w.Labels[changed].Size
		by := n%size - at%size
		for _, m := range w.moves[changed] {
			w.frame.Inputs[m.input] = unsafe.Add(w.frame.Inputs[m.input], by*m.bytes)
		}
		n, at = n/size, at/size
	}
	return changed
}

// storeBlock moves blocks[0] to its place in the result. It is not cancelled, since a
// slice that counts as done must be in the stack or in the result.
func (w *worker) storeBlock() error {
	if !w.started {
		w.seek(w.number * w.terms)
	}
	if w.height, w.added = 0, 0; w.to == scaledTensor {
		w.exponents[w.number] = w.blocks[0].Exponent
	}
	if w.own[inBlock] = w.blocks[0].Data; w.own[inBlock] == w.own[inPlace] {
		return nil
	}
	return w.frame.Run(context.Background(), w.store, w.copyOut)
}
