package hostmem

import (
	"errors"
	"math"
	"testing"
	"time"
)

const mib = 1 << 20

// A machine is a ledger over memory and a clock that the test controls.
type machine struct {
	ledger
	free, live, garbage float64
	reads, collections  int
	clock               time.Time
}

func newMachine(free, garbage float64) *machine {
	m := &machine{free: free, garbage: garbage}
	m.read = func() reading { m.reads++; return reading{m.free, maxHeap} }
	m.heap = func() heap { return heap{used: m.live + m.garbage} }
	m.collect = func() { m.collections++; m.free, m.garbage = m.free+m.garbage, 0 }
	m.now = func() time.Time { return m.clock }
	return m
}

func TestLedgerReusesARecentReading(t *testing.T) {
	m := newMachine(1000*mib, 0)
	for range 50 {
		if err := m.grant(10 * mib); err != nil {
			t.Fatal(err)
		}
	}
	if m.reads != 1 || m.collections != 0 {
		t.Errorf("%d reads and %d collections, want 1 and 0", m.reads, m.collections)
	}
	m.free, m.clock = 5*mib, m.clock.Add(2*shelfLife)
	if m.grant(10*mib) == nil {
		t.Error("a stale reading was trusted")
	}
}

func TestLedgerNeverGrantsTheSameMemoryTwice(t *testing.T) {
	m := newMachine(1000*mib, 0)
	for m.free >= 0 && m.grant(30*mib) == nil {
		m.free -= 30 * mib
	}
	if m.free != 10*mib {
		t.Errorf("stopped with %v MiB free, want 10", m.free/mib)
	}
}

func TestLedgerCollectsBeforeRefusing(t *testing.T) {
	if err := newMachine(100*mib, 900*mib).grant(1000 * mib); err != nil {
		t.Error(err)
	}
	err := newMachine(1<<29, 1<<29).grant(3 << 39)
	if want := "not enough memory: need 1.5 TiB, but 1.0 GiB is available"; !errors.Is(err, ErrNoMemory) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestHeldMemoryIsNotGrantedAgainBeforeItIsTouched(t *testing.T) {
	m := newMachine(1000*mib, 0)
	if err := m.hold(600 * mib); err != nil {
		t.Fatal(err)
	}
	if e, ok := errors.AsType[*Error](m.hold(600 * mib)); !ok || e.Available != 400*mib {
		t.Errorf("a second hold gave %v", e)
	}
	if err := m.grant(600 * mib); err != nil {
		t.Errorf("the holder could not allocate: %v", err)
	}
}

func TestSmallBlocksFillTheMemoryAndNoMore(t *testing.T) {
	// A tenth of each is kept, and half as much again is allocated without asking.
	m := newMachine(1000*mib, 0)
	for m.grant(mib) == nil {
		if m.free, m.live, m.garbage = m.free-1.5*mib, m.live+0.1*mib, m.garbage+1.4*mib; m.free < 0 {
			t.Fatalf("killed with %.0f MiB live", m.live/mib)
		}
	}
	if m.live < 975*mib || m.collections > 100 {
		t.Errorf("refused with %.0f MiB live, after %d collections", m.live/mib, m.collections)
	}
}

func TestASmallHeapIsNeverRefused(t *testing.T) {
	m := newMachine(0, mib)
	if err := m.grant(mib); err != nil || m.collections > 0 {
		t.Errorf("got %v after %d collections", err, m.collections)
	}
}

func TestLuxuriesCauseNoCollection(t *testing.T) {
	m := newMachine(100*mib, 900*mib)
	if !m.ample(10*mib) || m.ample(50*mib) || m.collections > 0 {
		t.Errorf("after %d collections, 10 MiB of 100 are not ample, or 50 are", m.collections)
	}
}

func TestFragmentsAreNotCounted(t *testing.T) {
	// The address space is used up, and the idle heap is in pieces of 1 MiB.
	m, h := newMachine(0, 0), heap{used: 500 * mib, idle: 500 * mib}
	m.read, m.heap = func() reading { return reading{maxHeap, 10 * mib} }, func() heap { return h }
	for m.grant(3*mib) == nil {
		if h.used, h.idle = h.used+3*mib, h.idle+chunk-3*mib; h.used > 520*mib {
			t.Fatal("the heap keeps growing")
		}
	}
	if err := m.grant(mib); err != nil {
		t.Errorf("a block that fits in a piece: %v", err)
	}
	h.used, h.idle, h.cycles = h.used-100*mib, h.idle+100*mib, 1
	if err := m.grant(3 * mib); err != nil {
		t.Errorf("after more was freed: %v", err)
	}
	if m.grant(math.Inf(1)) == nil || m.grant(50*mib) == nil {
		t.Error("the idle heap was trusted for a block larger than any there has been")
	}
}
