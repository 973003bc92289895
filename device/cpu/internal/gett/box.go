package gett

import (
	"math"
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/ints"
)

const (
	// maxWorkspace bounds the buffers of all threads together.
	maxWorkspace, maxPaddedWorkspace = 32 << 20, 48 << 20
	// maxPanel bounds a box of B, which lives in the third-level cache.
	maxPanel = 4 << 20
	// maxTrips bounds the kernel's lists of offsets.
	maxTrips = 2048
	// maxRagged bounds the ragged axes, each of which doubles the shapes of box.
	maxRagged = 3
	// maxSummed bounds the terms that packing one box adds up, since a run can stop only between boxes.
	maxSummed = 1 << 24
)

// fits reports whether the boxes are within the limits of the caches and tables.
func (s *strategy) fits(m *measures) bool {
	var bytes [3]float64
	var buffers float64
	for t, volume := range m.volume {
		bytes[t] = volume * float64(s.elemBytes())
		if s.packed[t] {
			buffers += bytes[t]
		}
		if volume*float64(len(s.terms[t])) > maxSummed {
			return false
		}
	}
	resident := bytes[tA]
	if s.packed[tC] || s.scattered(tC) {
		resident += bytes[tC]
	}
	if s.form != kernel.AlongRows || !s.packed[tB] && s.scattered(tB) {
		resident += bytes[tB]
	}
	return resident <= secondLevel*0.55 && bytes[tB] <= maxPanel && buffers <= float64(maxWorkspace/s.threads) &&
		max(m.trips[batch], m.trips[rows], m.trips[cols], m.trips[depth]) <= maxTrips && m.ragged <= maxRagged
}

// scattered reports whether the kernel uses only part of a cache line of B or C
// at a time, so that the line must stay in cache until the rest is used.
func (s *strategy) scattered(t int) bool {
	run := s.elemBytes()
	for _, i := range s.byMemory[t] {
		if run >= 128 {
			break
		}
		if s.loopOf(i) != bufferLoops[t][0] {
			return true
		}
		run *= s.extent[i]
	}
	return false
}

// fitsFirstLevel reports whether the contraction is so small that one box is best.
func (s *strategy) fitsFirstLevel() bool {
	m := s.measure()
	return s.footprint() <= firstLevel && s.fits(&m)
}

// fitBox sets the extents and the cost. From the smallest useful box it doubles
// one axis at a time, always the one that gains most, and keeps the best box
// that it meets.
func (s *strategy) fitBox() {
	s.smallestBox()
	s.cost = s.cycles()
	best := slices.Clone(s.extent)
	var tried []int
	// Boxes that have become much worse than the best seldom recover.
	for now := s.cost; now <= 1.25*s.cost; {
		grow, to, gain, then := -1, 0, math.Inf(-1), now
		tried = tried[:0]
		for _, order := range [...][]int{s.byMemory[tA], s.byMemory[tB], s.byMemory[tC], s.loops[rows], s.loops[cols], s.loops[depth], s.loops[batch]} {
			k := slices.IndexFunc(order, func(i int) bool { return s.extent[i] < s.axes[i].size })
			if k < 0 || slices.Contains(tried, order[k]) {
				continue
			}
			i := order[k]
			tried = append(tried, i)
			from := s.extent[i]
			s.extent[i] = s.extentNear(i, 2*from)
			cost := s.cycles()
			if g := (now - cost) / math.Log(float64(s.extent[i])/float64(from)); g > gain {
				grow, to, gain, then = i, s.extent[i], g, cost
			}
			s.extent[i] = from
		}
		if grow < 0 {
			break
		}
		s.extent[grow], now = to, then
		if now < s.cost {
			s.cost = now
			copy(best, s.extent)
		}
	}
	s.extent = best
	for t, packed := range s.packed {
		if packed {
			s.packCost[t] = s.estimatePackCost(t)
		}
	}
	s.cost = s.cycles()
}

// smallestBox sets extents that give whole vectors, both along the lead and
// along the memory of each packed tensor, if so large a box fits.
func (s *strategy) smallestBox() {
	reset := func() {
		for i := range s.extent {
			s.extent[i] = 1
		}
	}
	reset()
	cover := func(axes []int) {
		need := s.family.Lanes
		for _, i := range s.prefix(axes, need) {
			s.extent[i] = max(s.extent[i], s.extentNear(i, need))
			need = ints.CeilDiv(need, s.extent[i])
		}
	}
	cover(s.lead)
	for t, packed := range s.packed {
		if packed {
			cover(s.byMemory[t])
		}
	}
	if m := s.measure(); !s.fits(&m) {
		reset()
	}
}

// extentNear returns an extent for axis i that is more than half of target, and
// that suits the tiles and vectors.
func (s *strategy) extentNear(i, target int) int {
	x := s.axes[i]
	if x.size <= target+target/2 {
		return x.size
	}
	mr, nr := s.family.MaxTile(s.form)
	lanes, quantum := s.family.Lanes, 1
	switch {
	case s.form == kernel.AlongRows && len(s.lead) > 0 && s.lead[0] == i && target >= mr*lanes:
		quantum = mr * lanes
	case target >= lanes && (slices.Contains(x.stride[:], 1) || len(s.lead) > 0 && s.lead[0] == i):
		quantum = lanes
	case x.group == cols && target >= 2*nr:
		quantum = nr
	}
	return grid.Even(x.size, target, quantum)
}
