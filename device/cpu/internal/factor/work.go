package factor

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/base/scratch"
)

// chunkBytes is the least memory that is borrowed at a time.
const chunkBytes = 256 << 10

// work is the memory and the threads of one call of Run. Only the goroutine that made
// it may allocate, poll or fail.
type work struct {
	ctx     context.Context
	set     *kernel.Set
	threads int
	seats   []seat

	borrowed []scratch.Buffer
	free     []byte
}

var works = sync.Pool{New: func() any { return new(work) }}

func newWork(ctx context.Context, set *kernel.Set, threads int) *work {
	w := works.Get().(*work)
	w.ctx, w.set, w.threads = ctx, set, threads
	w.seats = slices.Grow(w.seats[:0], threads)[:threads]
	return w
}

// failure unwinds the algorithms as far as Run, so that they need not pass errors up.
type failure struct{ err error }

func fail(err error) { panic(failure{err}) }

// finish, when deferred, gives back the memory and stores any failure in err.
func (w *work) finish(err *error) {
	if r := recover(); r != nil {
		f, ours := r.(failure)
		if !ours {
			panic(r)
		}
		*err = f.err
	}
	for _, b := range slices.Backward(w.borrowed) {
		scratch.Put(b)
	}
	clear(w.borrowed)
	w.ctx, w.borrowed, w.free = nil, w.borrowed[:0], nil
	works.Put(w)
}

func (w *work) poll() {
	if err := w.ctx.Err(); err != nil {
		fail(err)
	}
}

func (w *work) borrow(bytes int) []byte {
	b, err := scratch.Get(bytes)
	if err != nil {
		fail(err)
	}
	w.borrowed = append(w.borrowed, b)
	return unsafe.Slice((*byte)(b.Data), bytes)
}

// uninit returns n arbitrary elements that start a cache line.
func uninit[T any](w *work, n int) []T {
	var memory []byte
	bytes := scratch.RoundUp(max(n, 1) * sizeOf[T]())
	if bytes > chunkBytes/2 {
		memory = w.borrow(bytes)
	} else {
		if bytes > len(w.free) {
			w.free = w.borrow(chunkBytes)
		}
		memory, w.free = w.free, w.free[bytes:]
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n)
}

func zeros[T any](w *work, n int) []T {
	x := uninit[T](w, n)
	clear(x)
	return x
}

type job func(seat, task int)

func (j job) Do(seat, task int) { j(seat, task) }

// each runs tasks on all threads, and then polls.
func (w *work) each(tasks int, do job) {
	pool.Run(do, tasks, w.threads)
	w.poll()
}

// eachIfWorth is each for tasks that make the given amount of matrix products, or runs them in turn if that is little.
func (w *work) eachIfWorth(tasks, amount int, do job) {
	if w.shares(amount, leastProduct) > 1 {
		w.each(tasks, do)
		return
	}
	for task := range tasks {
		do(0, task)
	}
}

// shares returns how many threads to divide an amount of work among, so that each has
// at least the given amount.
func (w *work) shares(amount, least int) int { return max(1, min(w.threads, amount/least)) }
