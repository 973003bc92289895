// Package grid cuts a loop nest into boxes.
//
// Boxes along an axis all have the same extent but the last, which is ragged if
// the extent does not divide the size. So a nest with r ragged axes has 2^r
// shapes of box, each of which is planned once.
package grid

import "github.com/tfx/tfx/internal/base/ints"

// Grid enumerates boxes, with the axis that was added first varying fastest.
// The zero Grid has one box.
type Grid struct {
	loops []loop
}

type loop struct {
	count  int
	step   [3]int
	ragged uint
}

// Box is the place of a box.
type Box struct {
	// Offset is where the box starts in each of up to three tensors.
	Offset [3]int
	// Shape has a bit set for each ragged axis along which the box is the last.
	Shape uint
}

// Plus returns the box at b's place along b's axes and c's along c's.
func (b Box) Plus(c Box) Box {
	return Box{[3]int{b.Offset[0] + c.Offset[0], b.Offset[1] + c.Offset[1], b.Offset[2] + c.Offset[2]}, b.Shape | c.Shape}
}

// Cut is the division of one axis.
type Cut struct {
	Size, Extent int
	// Bit is the axis's bit in Box.Shape, or 0 if it is not ragged.
	Bit uint
}

// In returns the axis's extent in boxes of the given shape.
func (c Cut) In(shape uint) int {
	if shape&c.Bit != 0 {
		return c.Size % c.Extent
	}
	return c.Extent
}

// Cutter gives each ragged axis of a nest its bit.
type Cutter struct{ ragged uint }

// Shapes returns the number of shapes of box.
func (c *Cutter) Shapes() uint { return 1 << c.ragged }

// Cut adds an axis with the given strides to g.
func (c *Cutter) Cut(g *Grid, size, extent int, strides [3]int) Cut {
	cut := Cut{Size: size, Extent: extent}
	if size%extent != 0 {
		cut.Bit = c.Shapes()
		c.ragged++
	}
	if extent < size {
		step := [3]int{strides[0] * extent, strides[1] * extent, strides[2] * extent}
		g.loops = append(g.loops, loop{ints.CeilDiv(size, extent), step, cut.Bit})
	}
	return cut
}

// Len returns the number of boxes.
func (g *Grid) Len() int {
	n := 1
	for _, l := range g.loops {
		n *= l.count
	}
	return n
}

// At returns box i.
func (g *Grid) At(i int) Box {
	var b Box
	for j := range g.loops {
		l := &g.loops[j]
		at := i % l.count
		i /= l.count
		b.Offset[0] += at * l.step[0]
		b.Offset[1] += at * l.step[1]
		b.Offset[2] += at * l.step[2]
		if at == l.count-1 {
			b.Shape |= l.ragged
		}
	}
	return b
}

// Even returns an extent near target, and a multiple of quantum unless it is the
// whole size, that cuts size into boxes as equal as can be.
func Even(size, target, quantum int) int {
	extent := ints.CeilDiv(size, ints.CeilDiv(size, target))
	return min(size, ints.RoundUp(extent, quantum))
}
