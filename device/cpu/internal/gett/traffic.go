package gett

import (
	"math"
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/caches"
	"github.com/tfx/tfx/internal/base/ints"
)

// The caches' sizes in bytes.
var firstLevel, secondLevel, thirdLevel = float64(caches.First), float64(caches.Second), float64(caches.Third)

// farResult is the bytes from which a result is written past the caches.
var farResult = float64(caches.Streaming)

// nearResult is the bytes of a result that a core's own caches hold. A result is new memory,
// and so seldom there.
var nearResult = secondLevel / 10

// page is the size of a small page of memory, and of one way of a first-level cache.
const page = 4096

// ways is the least associativity of a cache.
const ways = 8

// level is a level of the memory hierarchy.
type level struct {
	perByte float64
	// perRun is the time to get going on a new run of addresses, and perJump that lost by
	// leaving one, to come back within the same box.
	perRun, perJump float64
}

// The second- and third-level caches and main memory.
var (
	reading = [3]level{{0.006, 0.5, 0.2}, {0.028, 4.3, 2}, {0.105, 40, 17}}
	writing = [3]level{{0.02, 0.5, 0.3}, {0.053, 8, 3.6}, {0.2, 30, 25}}
	// streaming is main memory, written past the caches.
	streaming = level{0.12, 15, 2}
)

var perStream, perCrowding, perMissedByte = 0.006, 0.07, 0.04

// levelOf returns the mean of the levels that serve tensor t, among the given bytes in use.
func levelOf(t int, bytes float64) level {
	levels, near := &reading, 2*secondLevel
	if t == tC {
		levels, near = &writing, nearResult
	}
	beyond, away := missed(bytes, near), missed(bytes, max(1.6*thirdLevel, near))
	var l level
	for i, share := range [...]float64{1 - beyond, beyond - away, away} {
		l.perByte += share * levels[i].perByte
		l.perRun += share * levels[i].perRun
		l.perJump += share * levels[i].perJump
	}
	return l
}

// missed returns the share of the given bytes that a cache does not hold.
func missed(bytes, capacity float64) float64 { return 1 - min(1, capacity*capacity/(bytes*bytes)) }

// leastTraffic returns the time to move each tensor once.
func (n *nest) leastTraffic() float64 { return n.footprint() * levelOf(tA, n.footprint()).perByte }

func (n *nest) bytes(t int) float64 {
	return n.elements[t] * float64(n.dtype[t].Size()*max(1, len(n.terms[t])))
}

func (n *nest) footprint() float64 { return n.bytes(tA) + n.bytes(tB) + n.bytes(tC) }

// passes returns how often each element of tensor t is fetched from outside a box.
func (s *strategy) passes(t int, m *measures) float64 {
	switch {
	case t == tA && m.boxes[rows]*m.boxes[depth] > 1:
		return m.boxes[cols]
	case t == tB && s.packed[tC] && m.boxes[depth] > 1:
		return m.boxes[rows]
	case t == tB:
		return max(1, min(m.boxes[rows], float64(s.threads)/(m.boxes[batch]*m.boxes[cols])))
	case t == tC && !s.packed[tC]:
		return m.boxes[depth]
	}
	return 1
}

// memoryRun returns the bytes of tensor t that a box touches in a row.
func (s *strategy) memoryRun(t int) float64 {
	run := 1
	for _, i := range s.byMemory[t] {
		if run *= s.extent[i]; s.extent[i] < s.axes[i].size {
			break
		}
	}
	return float64(run * s.dtype[t].Size())
}

// trafficCycles returns the time to bring tensor t into its boxes.
func (s *strategy) trafficCycles(t int, m *measures) float64 {
	run, streams, stream := s.memoryRun(t), 1.0, math.Inf(1)
	if !s.packed[t] {
		streams, stream = s.streamsOf(t, m)
	}
	slow := 1 + perStream*min(streams, 4*maxStreams) + perCrowding*s.crowding(t)
	pass := func(l level) float64 {
		return s.bytes(t) * (l.perByte*slow + l.perRun/run + l.perJump*max(1/stream-1/run, 0))
	}
	// Between two passes, the caches also see a share of the other tensors.
	passes, between := s.passes(t, m), s.bytes(t)
	if between > secondLevel {
		between += (s.footprint() - between) / passes
	}
	again := levelOf(t, between)
	first := again
	if s.bytes(t) > secondLevel/8 {
		first = levelOf(t, s.footprint())
	}
	if t == tC && s.family.WholeLines && s.streams() {
		return pass(streaming)
	}
	return pass(first) + (passes-1)*pass(again)
}

// packCycles returns the time to pack all boxes of tensor t, if it is in cache.
func (s *strategy) packCycles(t int, m *measures) float64 {
	packs := s.passes(t, m) * m.boxes[batch]
	for _, g := range bufferLoops[t][:2] {
		packs *= m.boxes[g]
	}
	boxBytes := (m.volume[tA] + m.volume[tB] + m.volume[tC]) * float64(s.elemBytes())
	perElement := s.packCost[t] + perMissedByte*float64(s.elemBytes())*missed(boxBytes, 0.4*firstLevel)
	return packs * (packCall + m.volume[t]*perElement)
}

// maxStreams is about how many runs of addresses a hardware prefetcher follows at once.
const maxStreams = 20

// streamsOf returns how many runs of tensor t a tile touches in place, and for how many
// bytes a prefetcher can follow each.
func (s *strategy) streamsOf(t int, m *measures) (streams, bytes float64) {
	mr, nr := s.family.MaxTile(s.form)
	var within [numGroups]float64 // how much of each loop a tile covers
	within[batch], within[rows], within[cols], within[depth] = 1, float64(mr), float64(nr), math.Inf(1)
	within[vectorGroup[s.form]] *= float64(s.family.Lanes)

	// ahead lists the axes that move from tile to tile, fastest first.
	ahead := make([]int, 0, 32)
	touched := 1.0
	for _, g := range bufferLoops[t] {
		covered := 1.0
		for _, i := range s.loops[g] {
			if s.axes[i].stride[t] != 0 && s.extent[i] > 1 {
				if covered *= float64(s.extent[i]); covered > within[g] {
					ahead = append(ahead, i)
				}
			}
		}
		touched *= min(within[g], covered)
	}
	run, stream, whole := 1.0, 1.0, true // within a tile, and over successive tiles
	for _, i := range s.byMemory[t] {
		extent := float64(s.extent[i])
		if whole {
			g := s.loopOf(i)
			part := min(extent, max(within[g], 1))
			run, within[g] = run*part, within[g]/part
			whole = part == extent
		}
		if len(ahead) > 0 && ahead[0] == i {
			ahead = ahead[1:]
		} else if !whole && slices.Contains(ahead, i) {
			break
		}
		if stream *= extent; s.extent[i] < s.axes[i].size {
			break
		}
	}
	streams = max(touched/run, 1)
	run, stream = run*float64(s.elemBytes()), max(run, stream)*float64(s.elemBytes())
	// Reads that alternate within one page do not look like streams at all.
	if tangled := streams > 4 && stream < page/2 && t == tA; tangled || streams > maxStreams {
		return streams, run
	}
	return streams, stream
}

func (s *strategy) loopOf(axis int) int {
	for _, i := range s.lead {
		if i == axis {
			return vectorGroup[s.form]
		}
	}
	return s.axes[axis].group
}

// conflicts reports whether the depth of a box of tensor t, read in place, falls
// in so few sets of the second-level cache that it will not stay there.
func (s *strategy) conflicts(t int) bool {
	wayBytes := int(secondLevel) / ways
	lines := 1
	alignment := wayBytes
	for _, i := range s.loops[depth] {
		if stride := ints.Abs(s.axes[i].stride[t]) * s.elemBytes(); stride >= 512 && s.extent[i] > 1 {
			lines *= s.extent[i]
			alignment = min(alignment, stride&-stride)
		}
	}
	return lines > ways/2*wayBytes/alignment
}

// crowding returns the logarithm of how many times over a box of tensor t fills one set of
// the first-level cache, through strides that are whole half pages.
func (s *strategy) crowding(t int) float64 {
	lines := 1.0
	for _, i := range s.byMemory[t] {
		if s.axes[i].stride[t]*s.dtype[t].Size()%(page/2) == 0 {
			lines *= float64(s.extent[i])
		}
	}
	if lines <= ways {
		return 0
	}
	return math.Log2(lines / ways)
}
