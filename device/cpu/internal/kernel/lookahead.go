package kernel

import "unsafe"

// pairBytes is what a tile prefetches in each run of steps: two cache lines, which is about
// what memory delivers in that time.
const lineBytes, pairBytes = 64, 128

// Footprint is the cache lines of a box, as the offsets of pairs of them.
type Footprint struct {
	pairs []int // and beyond its length, as many as a tile may read on
}

// NewFootprint returns that of runs of at least 128 bytes, for blocks of at most the given depth.
// aligned says that each run starts a cache line.
func NewFootprint(offsets []int, bytes int, aligned bool, depth int) Footprint {
	if !aligned {
		bytes += lineBytes - 1
	}
	last := (bytes-1)/lineBytes*lineBytes - lineBytes
	pairs := make([]int, 0, len(offsets)*(last/pairBytes+2)+depth/runLength)
	for _, offset := range offsets {
		for at := 0; at < last; at += pairBytes {
			pairs = append(pairs, offset+at)
		}
		pairs = append(pairs, offset+last)
	}
	return Footprint{pairs}
}

// Held returns the size of its table in bytes, which is 0 for the zero Footprint.
func (f Footprint) Held() int { return cap(f.pairs) * int(unsafe.Sizeof(0)) }

// At returns a queue of the lines of the box at base, which need not all be mapped.
// The caller must keep f alive while it is in use.
func (f Footprint) At(base unsafe.Pointer) Queue {
	first := uintptr(unsafe.Pointer(unsafe.SliceData(f.pairs)))
	return Queue{first, first + uintptr(len(f.pairs))*unsafe.Sizeof(0), uintptr(base)}
}

// Queue is what is left to prefetch of a Footprint. The zero Queue is empty. The assembly
// depends on the order of the fields.
type Queue struct{ next, end, base uintptr }

// Lookahead is what kernels prefetch while they multiply, and use up as they go.
type Lookahead [2]Queue
