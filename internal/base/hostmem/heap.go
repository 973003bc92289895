package hostmem

import "runtime/metrics"

// chunk is the step by which the runtime's heap grows.
const chunk = 4 << 20

// A heap is the state of Go's, in bytes.
type heap struct {
	used, idle float64 // garbage is used until it is collected
	cycles     uint64  // of the collector
}

func readHeap() heap {
	s := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"},
	}
	metrics.Read(s)
	n := func(i int) uint64 { return s[i].Value.Uint64() }
	return heap{used: float64(n(0) + n(1) + n(2)), idle: float64(n(3) + n(4)), cycles: n(5)}
}

// idleHeap estimates how much of the idle heap can be used. That may be in pieces, of which
// the runtime says nothing. But a heap that grows for a block had no piece to hold it.
type idleHeap struct {
	largest float64 // block so far, which bounds those that are trusted to fit

	last  heap
	asked float64 // the size for which that was read

	stranded, below float64 // so many bytes are in pieces below that size
}

// room returns how much of h there is for a block of the given size.
func (i *idleHeap) room(h heap, size float64) float64 {
	grown := h.used + h.idle - i.last.used - i.last.idle
	// More growth than that, or a collection, means that something else has happened too.
	if grown >= chunk && grown <= i.asked+2*chunk && h.cycles == i.last.cycles {
		i.stranded, i.below = min(h.idle, i.last.idle), i.asked
	}
	i.last, i.asked, i.stranded = h, size, min(i.stranded, h.idle)
	room := h.idle
	if 2*size > i.below {
		room -= i.stranded
	}
	if size >= Large {
		room = min(room, i.largest)
	}
	return room
}
