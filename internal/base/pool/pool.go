// Package pool is the one set of worker goroutines that all kernels share.
//
// Waking a sleeping thread takes longer than many steps of a contraction, so a
// worker watches for more work for a moment before it sleeps.
package pool

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// linger is how long a goroutine polls before it blocks.
const linger = 250 * time.Microsecond

// Job is work that comes in independent tasks.
type Job interface {
	// Do performs one task. Calls with the same seat never overlap, so the seat
	// may index scratch memory.
	Do(seat, task int)
}

// Func is a Job that needs no seat.
type Func func(task int)

// Do implements Job.
func (f Func) Do(_, task int) { f(task) }

// Run performs tasks 0 to tasks-1 of the job and returns when all are done. The
// caller takes seat 0, and idle workers take up to seats-1 more.
//
// Each seat starts on its own range of tasks, so that successive jobs find their
// data in the same caches, and then helps with the others'.
func Run(job Job, tasks, seats int) {
	if seats = min(seats, tasks); seats <= 1 {
		for task := range tasks {
			job.Do(0, task)
		}
		return
	}
	r := spare.Get().(*run)
	defer func() {
		r.job = nil
		spare.Put(r)
	}()
	r.job, r.seats = job, slices.Grow(r.seats[:0], seats)[:seats]
	for i := range r.seats {
		s := &r.seats[i]
		s.run, s.index, s.end = r, i, int64(tasks*(i+1)/seats)
		s.next.Store(int64(tasks * i / seats))
	}
	offered := 1
	for _, w := range hire(seats - 1) {
		if offered < seats && w.offer(&r.seats[offered]) {
			offered++
		}
	}
	r.work(0)
	for i := 1; i < offered; i++ {
		// An offer that was not taken up is withdrawn, not waited for.
		if s := &r.seats[i]; s.worker.seat.CompareAndSwap(s, nil) {
			r.leave()
		}
	}
	if !poll(func() bool { return r.present.Load() == 0 }) {
		r.gone.Wait()
	}
}

// Each is [Run] for a function that needs no seat.
func Each(tasks, seats int, do func(task int)) { Run(seatless(do), tasks, seats) }

type seatless func(task int)

func (do seatless) Do(_, task int) { do(task) }

// Recycler keeps the state of jobs for reuse, so that running one allocates
// nothing. The zero Recycler is ready.
type Recycler[T any] struct{ spare sync.Pool }

// Get returns a zero T.
func (r *Recycler[T]) Get() *T {
	if job, ok := r.spare.Get().(*T); ok {
		return job
	}
	return new(T)
}

// Put takes back a T that is no longer in use.
func (r *Recycler[T]) Put(job *T) {
	var zero T
	*job = zero
	r.spare.Put(job)
}

var spare = sync.Pool{New: func() any { return new(run) }}

type run struct {
	job     Job
	seats   []seat
	present atomic.Int32 // mirrors gone, which cannot be polled
	gone    sync.WaitGroup
}

type seat struct {
	next   atomic.Int64
	end    int64
	run    *run
	index  int
	worker *worker
	_      [88]byte // keeps each counter on its own cache line
}

func (r *run) work(index int) {
	for i := range r.seats {
		s := &r.seats[(index+i)%len(r.seats)]
		for task := s.next.Add(1); task <= s.end; task = s.next.Add(1) {
			r.job.Do(index, int(task-1))
		}
	}
}

func (r *run) join() {
	r.gone.Add(1)
	r.present.Add(1)
}

func (r *run) leave() {
	r.gone.Done()
	r.present.Add(-1)
}

type worker struct {
	seat atomic.Pointer[seat] // nil when idle, busy when working, or else an offer
	wake chan struct{}
	_    [112]byte
}

var (
	busy    = new(seat)
	hiring  sync.Mutex
	workers []*worker
)

// hire returns all workers, having started more if there were fewer than n.
func hire(n int) []*worker {
	hiring.Lock()
	defer hiring.Unlock()
	for len(workers) < n {
		w := &worker{wake: make(chan struct{}, 1)}
		workers = append(workers, w)
		go w.serve()
	}
	return workers
}

func (w *worker) offer(s *seat) bool {
	s.worker = w
	s.run.join()
	if !w.seat.CompareAndSwap(nil, s) {
		s.run.leave()
		return false
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return true
}

func (w *worker) serve() {
	for range w.wake {
		for poll(func() bool { return w.seat.Load() != nil }) {
			if s := w.seat.Load(); s != nil && w.seat.CompareAndSwap(s, busy) {
				s.run.work(s.index)
				w.seat.Store(nil)
				s.run.leave()
			}
		}
	}
}

// poll reports whether ready became true within the lingering time.
func poll(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < linger; runtime.Gosched() {
		for range 1 << 13 {
			if ready() {
				return true
			}
		}
	}
	return false
}
