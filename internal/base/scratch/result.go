package scratch

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
)

const (
	// headroom is how much garbage a loop of contractions may leave between two
	// collections, however small the rest of the heap is.
	headroom = 32 << 20
	// churnStep is how much is allocated between two renewals of the headroom.
	churnStep = 8 << 20
	// collectFrom is the size of result for which new pages cost far more than a
	// collection of a small heap. So do they from slowFrom, but a loop whose results
	// come at gaps shorter than slowGap soon has pages to reuse.
	collectFrom, slowFrom = 64 << 20, 8 << 20
	slowGap               = 15 * time.Millisecond
)

var (
	began  = time.Now()
	latest atomic.Int64 // the time from then to the latest result of slowFrom or more
)

var churn atomic.Int64

// Result returns n uninitialized bytes for the caller to keep.
//
// The collector runs whenever the heap doubles, which suits neither end of the
// range of results. In a small program it runs every few results, and takes
// longer than computing them. So while results keep coming, an idle buffer is
// kept on the heap, untouched, until it is dropped like any other. Large results
// get new pages, which the system must clear, while dead ones wait to be
// collected. So these are collected first, if there is little to scan.
func Result(n int) unsafe.Pointer {
	if guest.Load() {
		return hostmem.Uninit(n)
	}
	if n >= collectFrom || n >= slowFrom && gap() > slowGap {
		if heap("/gc/scan/total:bytes") < max(n/32, 1<<20) {
			runtime.GC()
		}
	}
	if step := int64(min(n, churnStep/4)); n >= 1<<10 && n < collectFrom && churn.Add(step)%churnStep < step {
		renewHeadroom()
	}
	return hostmem.Uninit(n)
}

// renewed is the time of the latest renewal of the headroom, as in latest, or 0.
var renewed atomic.Int64

// renewHeadroom keeps the idle buffer, unless the rest of the heap gives room enough.
func renewHeadroom() {
	live, now := heap("/gc/heap/live:bytes"), time.Since(began)
	if last := time.Duration(renewed.Load()); last != 0 && now-last < 2*period {
		live -= headroom
	}
	if live < headroom/4 && hostmem.Ample(headroom) {
		if b, err := Get(headroom); err == nil {
			renewed.Store(int64(now))
			Put(b)
		}
	}
}

func heap(metric string) int {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// Collect is for a loop that holds much memory and drops much in each turn. The collector would
// let the heap double, so this runs it sooner if that is cheap: if there is little to scan beside what it frees.
func Collect() {
	const least = 16 << 20
	live := heap("/gc/heap/live:bytes")
	if garbage := heap("/memory/classes/heap/objects:bytes") - live; garbage > max(least, live/8, 2*heap("/gc/scan/total:bytes")) {
		runtime.GC()
	}
}

// gap returns the time since it was last called.
func gap() time.Duration {
	now := time.Since(began)
	return now - time.Duration(latest.Swap(int64(now)))
}
