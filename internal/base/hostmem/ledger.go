package hostmem

import (
	"sync"
	"time"
)

const (
	// shelfLife is how long a reading is trusted, as other processes allocate too.
	shelfLife = 200 * time.Millisecond
	// cushion is what small blocks leave for all that is allocated without asking. A heap
	// of less than this is refused none of them: it has next to nothing to give back.
	cushion = 16 << 20
	// stride is how much more than the cushion a collection must leave, lest each block take one.
	stride = 4 << 20
	// The runtime reserves address space in steps of 64 MiB, which it may need twice over to
	// align. A small block takes one step at most, and leaves some for the stacks of threads.
	largeSlack, smallSlack = 128 << 20, 80 << 20
)

// A reading is how many more bytes the system allows.
type reading struct {
	physical float64 // by the machine and the cgroups
	address  float64 // by ulimit -v and -d
}

// A ledger answers from its last reading, less what it has granted since.
type ledger struct {
	read    func() reading
	heap    func() heap
	collect func()
	now     func() time.Time

	mu      sync.Mutex
	last    reading
	expires time.Time
	spent   float64
	held    float64
	swept   float64 // the heap in use when sweep last collected in vain
	idle    idleHeap
}

func (l *ledger) grant(need float64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take(need, 0)
}

func (l *ledger) hold(need float64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.take(need, l.held)
	if err == nil {
		l.held += need
	}
	return err
}

func (l *ledger) ample(need float64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.update(need)
	return 4*need < min(l.last.physical, l.last.address-largeSlack)-l.spent
}

func (l *ledger) sweep() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// If nothing could be freed, trying again at once would only take time.
	used := l.heap().used
	if l.swept = min(l.swept, used); used > l.swept+stride && l.take(sampleBelow, 0) != nil {
		l.swept = l.heap().used
	}
}

// take debits need, if that leaves spare.
func (l *ledger) take(need, spare float64) error {
	var margin float64
	if need < Large {
		spare, margin = cushion, stride
	}
	l.update(need + spare)
	short := func() bool { return need+spare > l.room(need) && (need >= Large || l.heap().used > cushion) }
	if short() {
		l.collect()
		l.refresh()
		if spare += margin; short() {
			return &Error{Need: need, Available: max(l.room(need)-spare, 0)}
		}
	}
	l.spent, l.idle.largest = l.spent+need, max(l.idle.largest, need)
	return nil
}

// room returns how much there is for a block of the given size. The runtime never unmaps
// its heap, so the block fits in new address space or in the idle part.
func (l *ledger) room(size float64) float64 {
	address := l.last.address - l.spent - largeSlack
	if size < Large {
		address += largeSlack - smallSlack
	}
	if address < size+l.held+cushion+stride {
		address = max(address, l.idle.room(l.heap(), size))
	}
	return min(l.last.physical-l.spent, address, maxHeap)
}

// update takes a new reading before half of the last is spent, as not all that is allocated is asked for.
func (l *ledger) update(need float64) {
	if 2*(l.spent+need) > min(l.last.physical, max(l.last.address-largeSlack, 3*cushion)) || l.now().After(l.expires) {
		l.refresh()
	}
}

func (l *ledger) refresh() { l.last, l.spent, l.expires = l.read(), 0, l.now().Add(shelfLife) }
