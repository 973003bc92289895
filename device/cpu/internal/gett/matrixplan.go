package gett

import (
	"math"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
)

// matrixLayout is how the kernel sees the boxes of a matrix.
type matrixLayout struct {
	stride [numGroups][3]int // in bytes
	panels panels
}

// plan is strategy.plan for a matrix. The boxes of all shapes share their lists.
func (m *matrix) plan() *Plan {
	p := &Plan{swapped: m.swapped, packed: m.packed, depthParts: 1}
	var cutter grid.Cutter
	var cuts [numGroups]grid.Cut
	var l matrixLayout
	for g, stride := range m.stride {
		l.stride[g] = [3]int{stride[tA] * m.elemBytes, stride[tB] * m.elemBytes, stride[tC] * m.elemBytes}
		cuts[g], p.boxes[g] = grid.Cut{Size: m.size[g], Extent: m.size[g]}, 1
		if m.extent[g] < m.size[g] {
			cuts[g] = cutter.Cut(&p.grids[g], m.size[g], m.extent[g], l.stride[g])
			p.boxes[g] = p.grids[g].Len()
		}
	}
	for t, packed := range m.packed {
		if packed {
			p.bufferBytes[t] = m.place(t, &l)
		}
	}
	threads := p.affordable(m.threads)
	if m.packed[tC] && p.outputBoxes() < threads {
		p.depthParts = min(p.boxes[depth], threads/p.outputBoxes())
	}
	p.share(threads, float64(m.size[rows]*m.size[cols]*m.size[depth]))

	alpha, adds := m.inKernel(m.packed[tC])
	p.adds = adds
	lists := m.lists(&l, &p.held)
	p.shapes = make([]shape, cutter.Shapes())
	for bits := range cutter.Shapes() {
		var extent [numGroups]int
		own := lists
		for g, cut := range cuts {
			if extent[g] = cut.In(bits); extent[g] < cut.Extent {
				own[g] = m.shorten(lists[g], g, extent[g], &p.held)
			}
		}
		sh, block := &p.shapes[bits], m.block(&own, &l)
		block.Alpha = alpha
		sh.calls = calls(m.family, m.form, &block)
		p.held += int(unsafe.Sizeof(*sh)) + len(sh.calls)*int(unsafe.Sizeof(call{}))
		for t, packed := range m.packed {
			if !packed {
				continue
			}
			if sh.pack[t] = p.shapes[bits&(cuts[bufferLoops[t][0]].Bit|cuts[bufferLoops[t][1]].Bit)].pack[t]; sh.pack[t] == nil {
				sh.pack[t] = m.packer(t, &l, extent, p)
				p.held += sh.pack[t].held()
			}
		}
	}
	return p
}

// place lays out the buffer of tensor t, and returns its size.
func (m *matrix) place(t int, l *matrixLayout) int {
	inner, outer := bufferOrder(t, m.form)
	column := scratch.RoundUp(m.extent[inner] * m.elemBytes)
	l.stride[inner][t] = m.elemBytes
	if t == tA && m.form == kernel.AlongRows && column > 4*scratch.Align && m.extent[depth] >= minPanelDepth {
		l.panels = panels{width: scratch.Align / m.elemBytes, across: scratch.Align, stride: m.extent[depth]*scratch.Align | scratch.Align}
		l.stride[outer][t] = scratch.Align
		return column / scratch.Align * l.panels.stride
	}
	if column >= 4*scratch.Align {
		column |= scratch.Align
	}
	l.stride[outer][t] = column
	return column * m.extent[outer]
}

// lists returns the offsets of a full box, and adds their size to held.
func (m *matrix) lists(l *matrixLayout, held *int) (lists [numGroups][]kernel.Entry) {
	vector, lengths, total := vectorGroup[m.form], m.extent, 0
	lengths[vector] = ints.CeilDiv(lengths[vector], m.lanes)
	for g, n := range lengths {
		total += n * m.count[g]
	}
	free := make([]kernel.Entry, total)
	*held += total * int(unsafe.Sizeof(kernel.Entry{}))
	for g, n := range lengths {
		list, step, mask := free[:n], l.stride[g], uint64(0)
		if g == vector {
			step, mask = [3]int{step[tA] * m.lanes, step[tB] * m.lanes, step[tC] * m.lanes}, m.Set.Mask(m.C, m.lanes)
		}
		for i := range list {
			e := &list[i]
			e.A, e.B, e.C, e.Mask = i*step[tA], i*step[tB], i*step[tC], mask
		}
		if g == vector {
			list[n-1].Mask = m.Set.Mask(m.C, m.extent[g]-(n-1)*m.lanes)
		}
		for _, x := range m.outer {
			if x.group == g {
				list = repeat(list, x.size, [3]int{x.stride[tA] * m.elemBytes, x.stride[tB] * m.elemBytes, x.stride[tC] * m.elemBytes})
			}
		}
		lists[g], free = list, free[len(list):]
	}
	if m.form == kernel.AlongRows {
		if l.panels.width > 0 {
			for i := range lists[rows] {
				e := &lists[rows][i]
				e.A = e.A/scratch.Align*l.panels.stride + e.A%scratch.Align
			}
		}
		// What the first level holds needs no prefetching.
		if m.bytes(tB) > firstLevel/2 {
			planPrefetch(m.family, lists[cols], lists[depth])
		}
	}
	return lists
}

// shorten returns the list of a group for a ragged box.
func (m *matrix) shorten(list []kernel.Entry, g, extent int, held *int) []kernel.Entry {
	if g != vectorGroup[m.form] {
		return list[:extent]
	}
	list = list[:ints.CeilDiv(extent, m.lanes)]
	if rest := extent % m.lanes; rest > 0 {
		list = append([]kernel.Entry(nil), list...)
		list[len(list)-1].Mask = m.Set.Mask(m.C, rest)
		*held += len(list) * int(unsafe.Sizeof(kernel.Entry{}))
	}
	return list
}

// block gives the lists the hints of hints.go.
func (m *matrix) block(lists *[numGroups][]kernel.Entry, l *matrixLayout) kernel.Block {
	b := kernel.Block{Batch: lists[batch], Rows: lists[rows], Cols: lists[cols], Depth: lists[depth], ConjA: m.Problem.ConjA, ConjB: m.Problem.ConjB}
	if m.swapped {
		b.ConjA, b.ConjB = b.ConjB, b.ConjA
	}
	inner, _ := bufferOrder(tA, m.form)
	b.Distant = !m.packed[tA] && m.bytes(tA) >= thirdLevel && m.extent[inner]*m.elemBytes >= 2*page
	if m.form != kernel.AlongRows {
		return b
	}
	if m.count[depth] == 1 {
		b.SetStrides(l.stride[depth][tA], l.stride[depth][tB])
	}
	direct := !m.packed[tC] && m.lanes > 1
	b.Stream = direct && m.bytes(tC) >= thirdLevel/2 && m.extent[depth] == m.size[depth] &&
		(l.stride[cols][tC]|m.extent[rows]*m.elemBytes)%scratch.Align == 0
	switch {
	case b.Stream:
	case len(b.Depth) >= deepTile:
		b.Fetch = true
	case direct && m.bytes(tC) > nearResult:
		ahead := fetchLead
		if column := m.extent[rows] * m.elemBytes; column < 2*fetchLead {
			ahead = ints.CeilDiv(fetchLead, column) * l.stride[cols][tC]
		}
		b.Fetch, b.Ahead = ints.Abs(ahead) <= math.MaxInt32, int32(ahead)
	}
	return b
}

// packer plans the copy of a box of tensor t.
func (m *matrix) packer(t int, l *matrixLayout, extent [numGroups]int, plan *Plan) *packer {
	inner, outer := bufferOrder(t, m.form)
	var axes [3]permute.Axis
	for i, g := range [...]int{inner, outer} {
		axes[i] = permute.Axis{Size: extent[g], Src: m.stride[g][t] * m.elemBytes, Dst: l.stride[g][t]}
		if t == tC {
			axes[i].Src, axes[i].Dst = axes[i].Dst, axes[i].Src
		}
	}
	spec, p := permute.Spec{Src: m.C, Dst: m.C, Axes: axes[:2]}, new(packer)
	if t == tC {
		spec.Order, spec.Terms, spec.Convert = kernel.DestinationOrder, plan.partOffsets(), m.finisher(plan.depthParts > 1)
	}
	if width := l.panels.width; t == tA && width > 0 && extent[rows] > width {
		full := extent[rows] / width
		if axes[0].Size %= width; axes[0].Size > 0 {
			p.narrow, p.at = permute.NewMover(m.Set, spec), kernel.Hop{Src: full * width * axes[0].Src, Dst: full * l.panels.stride}
		}
		axes[0].Size, axes[2], spec.Axes = width, permute.Axis{Size: full, Src: width * axes[0].Src, Dst: l.panels.stride}, axes[:]
	}
	p.whole = permute.NewMover(m.Set, spec)
	return p
}
