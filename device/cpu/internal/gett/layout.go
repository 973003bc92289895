package gett

import (
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
)

// bufferLoops is the order of the loops' axes in each tensor's buffer, after the lead.
var bufferLoops = [3][3]int{tA: {rows, depth, batch}, tB: {depth, cols, batch}, tC: {rows, cols, batch}}

// layout is how the kernel sees a box of one tensor.
type layout struct {
	stride []int // in bytes, by axis; along the lead, before it is cut into panels
	bytes  int   // the size of the buffer, if the tensor is packed
	panels panels
}

func (s *strategy) layout(t int, extent []int) layout {
	l := layout{stride: make([]int, len(s.axes))}
	if !s.packed[t] {
		for i, x := range s.axes {
			l.stride[i] = x.stride[t] * s.elemBytes()
		}
		return l
	}
	l.bytes = s.elemBytes()
	place := func(axes []int, all bool) {
		for _, i := range axes {
			if l.stride[i] == 0 && (all || s.axes[i].stride[t] != 0) {
				l.stride[i] = l.bytes
				l.bytes *= extent[i]
			}
		}
	}
	groups := bufferLoops[t][:]
	if t == tA {
		l.panels = s.panels()
	}
	if p := &l.panels; p.width > 0 {
		k := slices.Index(s.lead, p.axis)
		place(s.lead[:k+1], true)
		p.across = l.stride[p.axis] * p.width
		l.bytes = ints.CeilDiv(extent[p.axis], p.width) * p.across
		place(s.lead[k+1:], true)
		count := l.bytes / p.across
		l.bytes = p.across
		place(s.loops[depth], false)
		p.stride = l.bytes | scratch.Align
		l.bytes = count * p.stride
	} else if s.vectorized(t) {
		place(s.lead, true)
	} else {
		place(s.loops[groups[0]], false)
	}
	// Columns start on a cache line, and an odd number of lines apart so that
	// they spread over all the sets of a cache.
	if l.bytes >= 4*scratch.Align {
		l.bytes = scratch.RoundUp(l.bytes) | scratch.Align
	}
	for _, g := range groups {
		place(s.loops[g], false)
	}
	l.bytes = scratch.RoundUp(l.bytes)
	return l
}

// packSpec describes the copy of a box between tensor t and its buffer. It leaves
// out a narrow panel that follows whole ones.
func (s *strategy) packSpec(t int, l layout, extent []int) permute.Spec {
	spec := permute.Spec{Src: s.dtype[t], Dst: s.dtype[tC], Terms: s.terms[t], Axes: make([]permute.Axis, 0, len(s.axes))}
	for i, x := range s.axes {
		if l.stride[i] == 0 {
			continue
		}
		a := permute.Axis{Size: extent[i], Src: x.stride[t] * s.dtype[t].Size(), Dst: l.stride[i]}
		if t == tC {
			a.Src, a.Dst = a.Dst, a.Src
			spec.Order = kernel.DestinationOrder
		}
		if x.group == rows {
			a.Dst = l.panels.offset(a.Dst)
		}
		if p := l.panels; p.width > 0 && i == p.axis && a.Size >= p.width {
			spec.Axes = append(spec.Axes, permute.Axis{Size: a.Size / p.width, Src: a.Src * p.width, Dst: p.stride})
			a.Size = p.width
		}
		spec.Axes = append(spec.Axes, a)
	}
	return spec
}

// packScale corrects permute.Cost: loads that miss overlap better than stores do.
var packScale = [3]float64{tA: 0.8, tB: 0.8, tC: 1.3}

func (s *strategy) estimatePackCost(t int) float64 {
	spec := s.packSpec(t, s.layout(t, s.extent), s.extent)
	if t == tC {
		spec.Convert = s.finisher(false)
	}
	return packScale[t] * permute.Cost(s.set, spec)
}

// vectorRun returns how many elements along the lead are adjacent in every
// vectorized tensor, and how many of its axes they span.
func (s *strategy) vectorRun(extent []int) (run, axes int) {
	run = 1
	for k, i := range s.lead {
		apart := func(t int) bool { return !s.packed[t] && s.axes[i].stride[t] != run }
		if extent[i] > 1 && slices.ContainsFunc(vectorTensors[s.form], apart) {
			return run, k
		}
		run *= extent[i]
		if extent[i] < s.extent[i] {
			// A ragged axis leaves a gap in a buffer.
			return run, k + 1
		}
	}
	return run, len(s.lead)
}
