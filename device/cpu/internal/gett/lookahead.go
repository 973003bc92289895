package gett

import (
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/internal/base/scratch"
)

// Packing waits for memory with the multipliers idle, and a hardware prefetcher does not see
// from one box to the next. So while the kernels multiply one box, they fetch the operands
// of the next into the second-level cache.

// looksAhead reports whether the boxes of operand t are fetched in advance.
func (s *strategy) looksAhead(t int, m *measures) bool {
	return s.family.WholeLines && s.form == kernel.AlongRows && s.routine == nil && s.terms[t] == nil &&
		m.trips[rows] >= 2 && m.trips[cols] >= 4 && m.trips[depth] >= 4 &&
		s.bytes(t) > 2*secondLevel && m.volume[t]*float64(s.elemBytes()) <= secondLevel/4 && s.memoryRun(t) >= 2*scratch.Align
}

// lines returns the cache lines of a whole box of operand t. They stand for those of a ragged one too.
func (s *strategy) lines(t int) kernel.Footprint {
	var outer []permute.Axis
	run, starts, steps := s.dtype[t].Size(), 0, 1
	for _, i := range s.byMemory[t] {
		stride := s.axes[i].stride[t] * s.dtype[t].Size()
		if stride != run {
			outer, starts = append(outer, permute.Axis{Size: s.extent[i], Src: stride}), starts|stride
		} else if run *= s.extent[i]; s.extent[i] < s.axes[i].size {
			starts |= run
		}
	}
	if run < 2*scratch.Align {
		return kernel.Footprint{}
	}
	for _, i := range s.loops[depth] {
		steps *= s.extent[i]
	}
	return kernel.NewFootprint(permute.SourceOffsets(outer), run, starts%scratch.Align == 0, steps)
}
