package gett

import (
	"math"
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
)

// streams reports whether C is too large to stay in cache, and is written once, in place
// and in whole cache lines.
func (s *strategy) streams() bool {
	for i, x := range s.axes {
		if x.group == depth && s.extent[i] < x.size {
			return false
		}
	}
	run, spanned := s.vectorRun(s.extent)
	line := scratch.Align / s.elemBytes()
	return !s.packed[tC] && s.bytes(tC) >= thirdLevel/2 && run%line == 0 && s.runsStartAt(tC, spanned, line)
}

// distant reports whether the kernel reads A from main memory, in runs long enough to fetch ahead in.
func (s *strategy) distant() bool {
	return !s.packed[tA] && s.bytes(tA) >= thirdLevel && s.memoryRun(tA) >= 2*page
}

const (
	deepTile  = 32   // from this depth a tile runs long enough to hide the fetch of its own part of C
	fetchLead = 4096 // the bytes that are stored while a line is on its way
)

// fetchC returns whether a tile of the given depth prefetches C, and how far beyond its own
// part. Stores alone keep few misses in flight, above all those that straddle cache lines.
func (s *strategy) fetchC(depth int) (fetch bool, ahead int32) {
	if depth >= deepTile {
		return s.form == kernel.AlongRows, 0
	}
	if s.packed[tC] || s.bytes(tC) <= nearResult {
		return false, 0
	}
	// Step along the first axis, in the order of the kernel's loops, that is long enough.
	stored, least := s.elemBytes(), 0
	if s.form == kernel.AlongBatch {
		stored, least = stored*s.family.Lanes, 2*scratch.Align
	}
	bytes := 0
	for _, i := range slices.Concat(s.loops[rows], s.loops[cols], s.loops[batch]) {
		if steps := ints.CeilDiv(fetchLead, stored); 2*steps <= s.extent[i] {
			bytes = steps * s.axes[i].stride[tC] * s.elemBytes()
			break
		}
		stored *= s.extent[i]
	}
	if ints.Abs(bytes) < least {
		bytes = least
	}
	return bytes != 0 && ints.Abs(bytes) <= math.MaxInt32, int32(bytes)
}

// planPrefetch spreads over the depth the cache lines of B that the next
// columns will need, supposing that they lie as the first columns do.
func planPrefetch(family *kernel.Family, across, along []kernel.Entry) {
	_, nr := family.MaxTile(kernel.AlongRows)
	if len(across) <= nr {
		return
	}
	p, last := 0, 0
	for j := range nr {
		first := across[nr].B + across[j].B
		for k := 0; k < len(along) && p < len(along); k++ {
			if offset := first + along[k].B; p == 0 || ints.Abs(offset-last) >= scratch.Align {
				along[p].C, last = offset, offset
				p++
			}
		}
	}
}
