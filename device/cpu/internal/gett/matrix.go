package gett

import (
	"math"
	"math/bits"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
)

// maxMatrixWork is the multiply-adds beyond which a search finds boxes as good as the closed form's,
// in too small a share of one run to matter.
const maxMatrixWork = 1 << 30

// matrix is a strategy that is chosen in closed form, for contractions that would take less time
// to run than to search for: matrix products, and any that is too small to repay packing.
type matrix struct {
	Spec
	arithmetic
	elemBytes int

	// size and stride describe one axis of each group. outer has any others, and count the
	// positions of those by group. With outer axes or a batch there is one box, read in place.
	size, count [numGroups]int
	stride      [numGroups][3]int // in elements
	outer       []axis
	turned      bool // whether these have A and B exchanged

	way
	extent  [numGroups]int
	threads int
}

// way is how the kernel runs along a matrix.
type way struct {
	swapped bool
	form    kernel.Form
	lanes   int // that are in use: all, or one if the tensors are not contiguous
	packed  [3]bool
	cost    float64
}

// choose reports whether there is a closed form for m.Spec.
func (m *matrix) choose() bool {
	if m.A != m.C || m.B != m.C || m.Routine != nil {
		return false
	}
	m.arithmetic, m.elemBytes = newArithmetic(&m.Spec), m.C.Size()
	if m.sort(m.Problem); len(m.outer) > 0 {
		m.sort(m.Problem.Fuse())
	}
	work := 1.0
	for g, size := range m.size {
		work *= float64(size) * float64(m.count[g])
	}
	plain := len(m.outer) == 0 && m.size[batch] == 1
	if work > maxMatrixWork || m.hasLoneSum() || !plain && m.buffersC() {
		return false
	}
	m.cost = math.Inf(1)
	m.consider(kernel.AlongRows, plain)
	m.swap()
	m.consider(kernel.AlongRows, plain)
	if m.size[rows]*m.count[rows] <= m.size[cols]*m.count[cols] {
		m.swap()
	}
	m.consider(kernel.AlongBatch, plain)
	m.consider(kernel.AlongDepth, plain)
	if m.swapped != m.turned {
		m.swap()
	}
	m.extent, m.threads = m.size, 1
	if !plain {
		// Packing takes at least so long, with every lane in use.
		return m.cost <= 1.5*packCall+work*multiplyAdd/float64(m.family.Lanes) && m.cost < cyclesPerThread
	}
	if m.cost > packCall {
		m.fitBox()
	}
	return true
}

// sort puts the axes in their groups, each led by the one that is best for vectors.
func (m *matrix) sort(p dotgeneral.Problem) {
	m.size, m.count, m.stride, m.outer = [...]int{1, 1, 1, 1}, [...]int{1, 1, 1, 1}, [numGroups][3]int{}, m.outer[:0]
	add := func(x dotgeneral.Axis, g int) {
		next := axis{x.Size, [3]int{x.A, x.B, x.C}, g}
		if x.Size == 1 {
			return
		}
		if m.size[g] == 1 || unitStrides(next.stride) > unitStrides(m.stride[g]) {
			m.size[g], m.stride[g], next.size, next.stride = next.size, next.stride, m.size[g], m.stride[g]
		}
		if next.size > 1 {
			m.outer, m.count[g] = append(m.outer, next), m.count[g]*next.size
		}
	}
	for _, x := range p.Kept {
		switch {
		case x.B == 0:
			add(x, rows)
		case x.A == 0:
			add(x, cols)
		default:
			add(x, batch)
		}
	}
	for _, x := range p.Summed {
		add(x, depth)
	}
}

func unitStrides(stride [3]int) (n int) {
	for _, s := range stride {
		if s == 1 {
			n++
		}
	}
	return n
}

// hasLoneSum reports whether the depth is of one operand alone, and may be better summed first.
func (m *matrix) hasLoneSum() bool {
	k := m.stride[depth]
	return m.size[depth] > 1 && (k[tA] == 0 && m.size[rows] > 1 || k[tB] == 0 && m.size[cols] > 1)
}

// swap exchanges A and B.
func (m *matrix) swap() {
	m.turned = !m.turned
	m.size[rows], m.size[cols] = m.size[cols], m.size[rows]
	m.count[rows], m.count[cols] = m.count[cols], m.count[rows]
	m.stride[rows], m.stride[cols] = m.stride[cols], m.stride[rows]
	for g := range m.stride {
		m.stride[g][tA], m.stride[g][tB] = m.stride[g][tB], m.stride[g][tA]
	}
	for i := range m.outer {
		x := &m.outer[i]
		x.stride[tA], x.stride[tB], x.group = x.stride[tB], x.stride[tA], [...]int{batch, cols, rows, depth}[x.group]
	}
}

// consider keeps the cheapest way so far, of those in the given form.
func (m *matrix) consider(form kernel.Form, mayPack bool) {
	g := vectorGroup[form]
	if !m.family.Has(form) || m.size[g] == 1 && (form != kernel.AlongRows || m.size[cols] > 1) {
		return
	}
	w := way{swapped: m.turned, form: form, lanes: m.family.Lanes}
	for _, t := range vectorTensors[form] {
		w.packed[t] = m.size[g] > 1 && m.stride[g][t] != 1 && w.lanes > 1
	}
	if w.packed != [3]bool{} && form == kernel.AlongRows {
		m.estimate(way{swapped: w.swapped, form: form, lanes: 1, packed: [3]bool{tC: m.buffersC()}})
	}
	w.packed[tC] = w.packed[tC] || m.buffersC()
	if mayPack || w.packed == [3]bool{} {
		m.estimate(w)
	}
	if mayPack && form == kernel.AlongRows && !w.packed[tA] {
		w.packed[tA] = true
		m.estimate(w)
	}
}

// estimate takes w if it is the cheapest so far.
func (m *matrix) estimate(w way) {
	for t, packed := range w.packed {
		if packed {
			if w.cost += packCall; w.cost < m.cost {
				w.cost += m.packCycles(t, w.form)
			}
		}
	}
	if w.cost >= m.cost {
		return
	}
	l := tileLoops{family: m.family, form: w.form, elemBytes: m.elemBytes, isComplex: m.C.IsComplex()}
	vector := vectorGroup[w.form]
	for g, size := range m.size {
		if g == vector {
			size = ints.CeilDiv(size, w.lanes)
		}
		l.trips[g] = float64(size * m.count[g])
	}
	for t := range l.aligned {
		l.aligned[t] = w.packed[t] || m.aligned(t, vector)
	}
	// Measured against the search, the estimate flatters these two.
	const oneLane, stridedB = 1.3, 1.15
	kernelCost := l.cycles(1)
	if w.lanes < m.family.Lanes {
		kernelCost *= oneLane
	} else if m.stride[depth][tB] != 1 && m.bytes(tB) > firstLevel/2 {
		kernelCost *= stridedB
	}
	if w.form == kernel.AlongRows && !w.packed[tA] && m.bytes(tA) > firstLevel && l.trips[cols] > 24 {
		kernelCost *= stridedKernel
		if m.conflicts(tA) {
			kernelCost *= evictedKernel
		}
	}
	if w.cost += kernelCost; w.cost < m.cost {
		m.way = w
	}
}

// aligned reports whether all vectors of tensor t along a group lie as the first does in its cache line.
func (m *matrix) aligned(t, vector int) bool {
	var strides int
	for g := range m.stride {
		if g != vector {
			strides |= m.stride[g][t]
		}
	}
	return strides&(m.family.Lanes-1) == 0
}

func (m *matrix) bytes(t int) float64 {
	return float64(m.size[bufferLoops[t][0]] * m.size[bufferLoops[t][1]] * m.elemBytes)
}

// conflicts reports whether the depth of tensor t, read in place, falls in few sets of the caches.
func (m *matrix) conflicts(t int) bool {
	return m.size[depth] > 4*ways && m.stride[depth][t]*m.elemBytes%(page/2) == 0
}

// bufferOrder returns the groups along the buffer of tensor t, the faster first.
func bufferOrder(t int, form kernel.Form) (inner, outer int) {
	if t == tA && form == kernel.AlongDepth {
		return depth, rows
	}
	return bufferLoops[t][0], bufferLoops[t][1]
}

// packCycles returns the time to pack all of tensor t, as permute.Cost would.
func (m *matrix) packCycles(t int, form kernel.Form) float64 {
	inner, outer := bufferOrder(t, form)
	down, across, bytes := m.size[inner], m.size[outer], float64(m.elemBytes)
	cycles := float64(down*across) * (1.3 + bytes/32)
	if t == tC && (m.alpha != 1 || m.beta != 0) {
		cycles *= 2
	} else if m.stride[inner][t] == 1 {
		cycles = float64(across) * (2.5 + float64(down)*bytes/20)
	} else if side := m.Set.TransposeSide(m.elemBytes); side > 0 && m.stride[outer][t] == 1 {
		cycles = min(cycles, float64(ints.CeilDiv(down, side)*ints.CeilDiv(across, side)*(side*bits.TrailingZeros(uint(side))+8)))
	}
	// A kernel works while it waits for memory, and packing does not.
	return cycles*packScale[t] + m.bytes(t)*levelOf(t, m.bytes(t)).perByte
}

// scansA reports whether A comes from beyond the core's own caches, in long columns, to be used once.
func (m *matrix) scansA() bool {
	_, nr := m.family.MaxTile(m.form)
	return m.form == kernel.AlongRows && !m.packed[tA] && m.size[cols] <= nr && m.bytes(tA) > 4*secondLevel &&
		m.size[rows]*m.elemBytes >= page && m.size[depth] > maxStreams
}

// streams reports whether many columns of C are written past the caches.
func (m *matrix) streams() bool {
	return m.family.WholeLines && m.writesOnce() && m.size[cols] >= minAlike*m.lanes &&
		(m.stride[cols][tC]%m.lanes == 0 || staggers(m.family, m.C, m.size[depth]))
}

// fitBox sets the extents and the threads of a matrix product.
func (m *matrix) fitBox() {
	const (
		maxDepth, maxCols = 512, 512
		boxSteps          = 1 << 14 // multiplications of vectors that hide the cost of a box
		shortList         = 64
		scanDepth         = 16
	)
	mr, nr := m.family.MaxTile(m.form)
	quantum := [numGroups]int{1, mr, nr, 1}
	quantum[vectorGroup[m.form]] *= m.lanes
	limit := func(g, most int) {
		if most = max(most, quantum[g]); m.extent[g] > most {
			m.extent[g] = grid.Even(m.size[g], most, quantum[g])
		}
	}
	// trips bounds a list, which is longer only where the other loops are short.
	trips := func(least, others int) int { return min(max(least, boxSteps/others), maxTrips) }
	footprint := m.bytes(tA) + m.bytes(tB) + m.bytes(tC)
	m.threads = int(min(max((m.cost+footprint*levelOf(tA, footprint).perByte)/cyclesPerThread, 1), float64(m.Threads)))
	resident := int(secondLevel*0.4) / m.elemBytes

	if m.form == kernel.AlongDepth {
		limit(depth, min(m.lanes*trips(maxDepth/2, m.size[rows]*m.size[cols]), resident/(mr+min(m.size[cols], 32))))
		limit(cols, min(maxCols, resident/m.extent[depth]))
		limit(rows, min(trips(shortList, m.extent[cols]*ints.CeilDiv(m.extent[depth], m.lanes)), resident/m.extent[depth]))
	} else {
		limit(depth, trips(maxDepth, m.size[cols]*ints.CeilDiv(m.size[rows], m.lanes)))
		limit(cols, trips(maxCols, m.extent[depth]*ints.CeilDiv(m.size[rows], m.lanes)))
		if !m.packed[tA] {
			resident /= 2
		}
		limit(rows, min(m.lanes*trips(shortList, m.extent[cols]*m.extent[depth]), resident/m.extent[depth]))
		m.packed[tB] = m.stride[depth][tB] != 1 && (m.conflicts(tB) || m.bytes(tB) > secondLevel/2) && m.size[rows] >= max(64, 4*quantum[rows]) && m.size[cols] > nr
	}
	if m.streams() && m.stride[cols][tC]%m.lanes != 0 {
		limit(rows, maxStaggered*m.lanes)
	}
	if most := int(besideStream()) / m.elemBytes / m.extent[depth]; most >= 2*quantum[rows] && m.streams() {
		limit(rows, most/quantum[rows]*quantum[rows])
	}
	if m.scansA() {
		// A prefetcher follows only so many columns, and C stays in the first level meanwhile.
		m.extent[rows] = m.size[rows]
		limit(depth, scanDepth)
		limit(rows, int(firstLevel)/3/m.elemBytes)
	}
	if m.packed[tC] {
		limit(cols, resident/2/m.extent[rows])
	}
	if m.threads == 1 {
		return
	}
	// Smaller boxes of a long side leave some to take over from a thread that starts late.
	limit(rows, max(m.size[rows]/(tasksPerThread/2*m.threads), 4*shortList*m.lanes))

	boxes := func(g int) int { return ints.CeilDiv(m.size[g], m.extent[g]) }
	tiles := func(g int) int { return ints.CeilDiv(m.size[g], quantum[g]) }
	if m.size[depth] >= 16*max(m.size[rows], m.size[cols]) && boxes(rows)*boxes(cols) < m.threads && m.cost > 8*packCall {
		// The threads share out the depth, so that each reads its own part of the operands.
		limit(depth, ints.CeilDiv(m.size[depth], ints.RoundUp(boxes(depth), m.threads)))
		m.packed[tC] = true
		limit(cols, resident/2/m.extent[rows])
		return
	}
	// A cut of the columns has each thread pack the same A, and one of the rows has them share lines of C.
	first, second := cols, rows
	if m.packed[tA] && tiles(rows) >= m.threads && 2*m.size[depth] >= m.size[cols] || m.size[rows] > 2*m.size[cols] || boxes(rows) >= m.threads {
		first, second = rows, cols
	}
	for _, g := range [...]int{first, second} {
		all := boxes(rows) * boxes(cols)
		if all%m.threads == 0 || all >= tasksPerThread*m.threads {
			break
		}
		if g == rows && m.form == kernel.AlongRows {
			quantum[g] = m.lanes
		}
		others := all / boxes(g)
		limit(g, ints.CeilDiv(m.size[g], ints.CeilDiv(ints.RoundUp(all, m.threads), others)))
	}
}
