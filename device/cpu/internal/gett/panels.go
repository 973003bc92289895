package gett

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/internal/base/scratch"
)

// panels cuts the lead of A's buffer into narrow strips, each of which has its
// whole depth in a row. A tile then reads from the second-level cache in order,
// which is about a tenth faster than with a stride. The zero value cuts nothing.
type panels struct {
	axis, width int // the last axis of the lead that a panel spans, and how much of it
	across      int // bytes across a panel: whole cache lines
	stride      int // bytes from one panel to the next
}

// minPanelDepth is the least depth at which panels pay.
const minPanelDepth = 16

// panels returns the cut of a packed A, without its sizes in memory.
func (s *strategy) panels() panels {
	deep := 1
	for _, i := range s.loops[depth] {
		deep *= s.extent[i]
	}
	run, spanned := s.vectorRun(s.extent)
	if s.form != kernel.AlongRows || deep < minPanelDepth || run*s.elemBytes() <= 4*scratch.Align && spanned == len(s.lead) {
		return panels{}
	}
	before := s.elemBytes()
	for k, i := range s.lead[:spanned] {
		width := scratch.Align / min(before&-before, scratch.Align)
		// A narrow panel ends the run of vectors, so only the last axis may have one.
		if s.extent[i]%width == 0 || k == spanned-1 && s.extent[i] > width {
			return panels{axis: i, width: width}
		}
		before *= s.extent[i]
	}
	return panels{}
}

// offset returns where a given number of bytes along the lead lies.
func (p panels) offset(bytes int) int {
	if p.width == 0 {
		return bytes
	}
	return bytes/p.across*p.stride + bytes%p.across
}

// packer copies a box between a tensor and its buffer.
type packer struct {
	whole  *permute.Mover
	narrow *permute.Mover // for a last panel that is not full, or nil
	at     kernel.Hop     // where that starts
}

// packer plans the copy of a box of tensor t. That of C sums a buffer for each
// part of the depth.
func (s *strategy) packer(t int, l layout, extent []int, plan *Plan) *packer {
	spec := s.packSpec(t, l, extent)
	if t == tC {
		spec.Terms, spec.Convert = plan.partOffsets(), s.finisher(plan.depthParts > 1)
	}
	p := &packer{whole: permute.NewMover(s.set, spec)}
	if i, width := l.panels.axis, l.panels.width; width > 0 && extent[i] > width && extent[i]%width != 0 {
		full := extent[i] / width
		p.at = kernel.Hop{Src: full * width * s.axes[i].stride[t] * s.dtype[t].Size(), Dst: full * l.panels.stride}
		extent = slices.Clone(extent)
		extent[i] %= width
		p.narrow = permute.NewMover(s.set, s.packSpec(t, l, extent))
	}
	return p
}

func (p *packer) run(dst, src unsafe.Pointer) {
	p.whole.Run(dst, src)
	if p.narrow != nil {
		p.narrow.Run(unsafe.Add(dst, p.at.Dst), unsafe.Add(src, p.at.Src))
	}
}

func (p *packer) held() int {
	if p.narrow == nil {
		return p.whole.Held()
	}
	return p.whole.Held() + p.narrow.Held()
}
