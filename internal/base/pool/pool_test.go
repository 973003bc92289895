package pool

import (
	"sync"
	"sync/atomic"
	"testing"
)

type jobFunc func(seat, task int)

func (f jobFunc) Do(seat, task int) { f(seat, task) }

func TestEachTaskRunsOnce(t *testing.T) {
	var callers sync.WaitGroup
	for caller := range 6 {
		callers.Go(func() {
			for round := range 200 {
				done, taken := make([]int, round), make([]atomic.Bool, 1+(round+caller)%9)
				Run(jobFunc(func(seat, task int) {
					if taken[seat].Swap(true) {
						t.Error("two goroutines have one seat")
					}
					if task == 7 {
						Run(jobFunc(func(int, int) {}), 4, 4)
					}
					done[task]++
					taken[seat].Store(false)
				}), len(done), len(taken))
				for task, n := range done {
					if n != 1 {
						t.Errorf("task %d of %d ran %d times", task, len(done), n)
					}
				}
			}
		})
	}
	callers.Wait()
}

// The tasks can finish only if they run at the same time.
func TestTasksRunTogether(t *testing.T) {
	const n = 4
	var arrived sync.WaitGroup
	var seats atomic.Int32
	arrived.Add(n)
	Run(jobFunc(func(seat, _ int) {
		seats.Or(1 << seat)
		arrived.Done()
		arrived.Wait()
	}), n, n)
	if seats.Load() != 1<<n-1 {
		t.Errorf("seats %b were taken", seats.Load())
	}
}
