// Package permute copies strided tensors from one layout to another.
package permute

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Axis is one loop of a copy. Its strides are in bytes.
type Axis struct{ Size, Src, Dst int }

// Spec describes a copy.
type Spec struct {
	Axes     []Axis
	Dst, Src tensor.DType
	// Terms, if not nil, holds byte offsets that start with 0. Each element of
	// the destination is then the sum of the source's elements at these offsets.
	Terms []int
	// Convert, if not nil, takes the place of the copy or the sum.
	Convert kernel.ConvertFunc
	// Order names the tensor that is less likely to be in cache.
	Order kernel.Order
}

// Mover copies a box that is small enough to stay in cache.
type Mover struct {
	runs      kernel.Runs
	tiles     kernel.Transpose
	repeats   []kernel.Hop // where each piece starts, if one table would be too long
	terms     []int
	copyRuns  func(r *kernel.Runs, dst, src unsafe.Pointer)
	transpose kernel.TransposeFunc
	convert   kernel.ConvertFunc
}

// Run performs the copy.
func (m *Mover) Run(dst, src unsafe.Pointer) {
	if m.repeats == nil {
		m.runPiece(dst, src)
		return
	}
	for _, at := range m.repeats {
		m.runPiece(unsafe.Add(dst, at.Dst), unsafe.Add(src, at.Src))
	}
}

func (m *Mover) runPiece(dst, src unsafe.Pointer) {
	switch {
	case m.transpose != nil:
		m.transpose(&m.tiles, dst, src)
	case m.convert != nil:
		m.convert(&m.runs, m.terms, dst, src)
	default:
		m.copyRuns(&m.runs, dst, src)
	}
}

// Held returns the size of the mover's tables in bytes.
func (m *Mover) Held() int {
	hops := len(m.runs.Outer) + len(m.runs.Inner) + len(m.tiles.Outer) + len(m.repeats)
	strips := len(m.tiles.Src) + len(m.tiles.Dst)
	return int(unsafe.Sizeof(*m)) + 8*len(m.terms) + hops*int(unsafe.Sizeof(kernel.Hop{})) + strips*int(unsafe.Sizeof(kernel.Strip{}))
}

// NewMover plans a copy with no axis of size 0.
func NewMover(set *kernel.Set, s Spec) *Mover {
	var room workroom
	how := choose(set, s, &room)
	if how.src != nil {
		outer, repeats := outerHops(how.rest)
		return &Mover{
			repeats:   repeats,
			transpose: set.Transposer(how.runBytes, s.Order),
			tiles: kernel.Transpose{
				Outer: outer,
				Src:   strips(set, how.runBytes, how.src, false),
				Dst:   strips(set, how.runBytes, how.dst, true),
			},
		}
	}
	// The inner table is long enough to hide its loop's overhead, and no longer.
	inner := 0
	for n := 1; inner < len(how.rest) && (n < 4 || n*how.rest[inner].Size <= 256); inner++ {
		n *= how.rest[inner].Size
	}
	outer, repeats := outerHops(how.rest[inner:])
	m := &Mover{
		repeats:  repeats,
		runs:     kernel.Runs{Inner: hops(how.rest[:inner]), Outer: outer, Bytes: how.runBytes},
		copyRuns: set.CopyRuns,
	}
	if s.converts() {
		if m.convert, m.terms = s.Convert, s.Terms; m.convert == nil {
			m.convert = kernel.Converter(s.Dst, s.Src)
		}
		if m.terms == nil {
			m.terms = []int{0}
		}
	}
	return m
}

// Cost estimates the processor cycles that a copy in cache takes per element.
func Cost(set *kernel.Set, s Spec) float64 { return choose(set, s, new(workroom)).cost }

func (s Spec) converts() bool { return s.Dst != s.Src || s.Terms != nil || s.Convert != nil }

// method is a way to copy: in runs of bytes that are adjacent in both tensors,
// which are either moved one by one or transposed like elements.
type method struct {
	runBytes int
	src, dst []Axis // if transposing, the axes that are contiguous in each tensor
	rest     []Axis
	cost     float64
}

// workroom lets the axes of a method, if they are few, lie on the stack.
type workroom [4][6]Axis

func choose(set *kernel.Set, s Spec, room *workroom) method {
	m := method{runBytes: s.Dst.Size(), rest: fuse(room[0][:0], s.Axes, s.Order)}
	if s.converts() {
		m.cost = 1 + float64(max(1, len(s.Terms)))
		return m
	}
	elements := 1
	if i := slices.IndexFunc(m.rest, func(x Axis) bool { return x.Src == m.runBytes && x.Dst == m.runBytes }); i >= 0 {
		elements = m.rest[i].Size
		m.runBytes *= elements
		m.rest = slices.Delete(m.rest, i, i+1)
	}
	m.cost = 1.3 + float64(m.runBytes)/32
	if m.runBytes&(m.runBytes-1) != 0 {
		m.cost += 1.2
	}
	if t, ok := m.transposed(set.TransposeSide(m.runBytes), room); ok && t.cost < m.cost {
		m = t
	}
	m.cost /= float64(elements)
	return m
}

// transposed shares out the leading axes of the two tensors between the sides
// of a tile, always lengthening the shorter side.
func (m method) transposed(side int, room *workroom) (method, bool) {
	if side == 0 {
		return m, false
	}
	m.rest, m.src, m.dst = append(room[1][:0], m.rest...), room[2][:0], room[3][:0]
	nSrc, nDst := 1, 1
	for {
		src := slices.IndexFunc(m.rest, func(x Axis) bool { return x.Src == nSrc*m.runBytes && nSrc < 8*side })
		dst := slices.IndexFunc(m.rest, func(x Axis) bool { return x.Dst == nDst*m.runBytes && nDst < 8*side })
		if src >= 0 && (dst < 0 || nSrc <= nDst) {
			nSrc *= m.rest[src].Size
			m.src, m.rest = append(m.src, m.rest[src]), slices.Delete(m.rest, src, src+1)
		} else if dst >= 0 {
			nDst *= m.rest[dst].Size
			m.dst, m.rest = append(m.dst, m.rest[dst]), slices.Delete(m.rest, dst, dst+1)
		} else {
			break
		}
	}
	shuffles := side * bits.TrailingZeros(uint(side))
	tiles := ints.CeilDiv(nSrc, side) * ints.CeilDiv(nDst, side)
	m.cost = float64(tiles*(shuffles+8)) / float64(nSrc*nDst)
	return m, nSrc > 1 && nDst > 1
}

// fuse joins the axes that follow each other in both tensors, sorts them in
// the order of one, and puts them in room.
func fuse(room, axes []Axis, order kernel.Order) []Axis {
	sorted := slices.DeleteFunc(append(room, axes...), func(x Axis) bool { return x.Size == 1 })
	slices.SortStableFunc(sorted, func(x, y Axis) int {
		if order == kernel.SourceOrder && x.Src != y.Src {
			return ints.Abs(x.Src) - ints.Abs(y.Src)
		}
		return ints.Abs(x.Dst) - ints.Abs(y.Dst)
	})
	return strided.Fuse(sorted, func(x, y Axis) (Axis, bool) {
		return Axis{Size: x.Size * y.Size, Src: x.Src, Dst: x.Dst}, y.Src == x.Src*x.Size && y.Dst == x.Dst*x.Size
	})
}

// hops lists every position of axes, the first varying fastest.
func hops(axes []Axis) []kernel.Hop {
	n := 1
	for _, x := range axes {
		n *= x.Size
	}
	all := make([]kernel.Hop, 1, n)
	for _, x := range axes {
		for i := range len(all) * (x.Size - 1) {
			all = append(all, kernel.Hop{Src: all[i].Src + x.Src, Dst: all[i].Dst + x.Dst})
		}
	}
	return all
}

// maxOuter is the length past which a table of hops is factored in two, and
// minOuter is the least that the first factor needs to hide the cost of a call.
const minOuter, maxOuter = 16, 1 << 14

// outerHops lists the positions of axes. If they are many, it lists those of the
// leading axes, and the positions at which these repeat.
func outerHops(axes []Axis) (outer, repeats []kernel.Hop) {
	n := 1
	for i, x := range axes {
		if n >= minOuter && n*x.Size > maxOuter {
			return hops(axes[:i]), hops(axes[i:])
		}
		n *= x.Size
	}
	return hops(axes), nil
}

// offsets lists in room where every position of axes is, in the source or else in the destination.
func offsets(room []int, axes []Axis, inSource bool) []int {
	all := append(room, 0)
	for _, x := range axes {
		step, known := x.Dst, len(all)
		if inSource {
			step = x.Src
		}
		all = slices.Grow(all, known*(x.Size-1))[:known*x.Size]
		for i := range all[known:] {
			all[known+i] = all[i] + step
		}
	}
	return all
}

func strips(set *kernel.Set, elemBytes int, axes []Axis, inSource bool) []kernel.Strip {
	return set.Strips(elemBytes, offsets(make([]int, 0, 512), axes, inSource))
}

// SourceOffsets lists the offset in the source of every position of axes.
func SourceOffsets(axes []Axis) []int { return offsets(nil, axes, true) }
