package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// linearAlgebra emits the kernel.Columns of each element type, and the kernel.Poles.
func (g *generator) linearAlgebra() {
	window := g.StaticGlobal("window")
	g.DataAttributes(attr.RODATA | attr.NOPTR)
	for i := range 2 * g.bytes / 8 {
		g.AppendDatum(operand.I64(min(i*8/g.bytes, 1) - 1))
	}
	for _, e := range elements {
		v := vectors{generator: g, element: e, window: window}
		if e.parts == 2 {
			v.signs = v.constants("turn"+e.suffix, -1, 1)
		}
		fmt.Fprintf(&g.decls, "var %sColumns%s = Columns{%s}\n\n", g.name, e.suffix, strings.Join([]string{
			columns{vectors: v, dots: true}.emit("Dots"),
			columns{vectors: v, combine: true}.emit("Combine"),
			columns{vectors: v, dots: true, combine: true}.emit("DotsAndCombine"),
			columns{vectors: v, outer: true}.emit("Outer"),
			v.scale(),
		}, ", "))
	}
	poles{vectors{generator: g, element: elements[1], window: window}}.emit()
}

// vectors emits loops over vectors of any length.
type vectors struct {
	*generator
	element
	window mem // a vector of ones and then one of zeros, bit by bit
	signs  mem // −1 and 1 in turn
}

// The registers of such a loop. Vector register 0 is for sums across lanes.
var (
	offset     = reg.RAX
	wholeBytes = reg.RBX
	allBytes   = reg.RCX
)

const tailRegister = 1

// constants returns a vector that repeats the given numbers.
func (v vectors) constants(name string, numbers ...float64) mem {
	table := v.StaticGlobal(name)
	v.DataAttributes(attr.RODATA | attr.NOPTR)
	for i := range v.bytes / v.partBytes {
		if x := numbers[i%len(numbers)]; v.partBytes == 4 {
			v.AppendDatum(operand.F32(x))
		} else {
			v.AppendDatum(operand.F64(x))
		}
	}
	return table
}

// prepare sets wholeBytes and the mask of the last vector from allBytes.
func (v vectors) prepare() {
	v.MOVQ(allBytes, wholeBytes)
	v.ANDQ(operand.I8(-v.bytes), wholeBytes)
	v.LEAQ(v.window.Offset(v.bytes), offset)
	v.ADDQ(wholeBytes, offset)
	v.SUBQ(allBytes, offset)
	v.VMOVUPS(at(offset, 0), v.vec(tailRegister))
	if v.hasOpmasks() {
		byPrecision(v.partBytes, func(o ...op) { v.VPMOVD2M(o[0], o[1]) }, func(o ...op) { v.VPMOVQ2M(o[0], o[1]) })(v.vec(tailRegister), opmask(0))
	}
}

// each emits body for each whole vector, with a nil mask, and then for the rest.
func (v vectors) each(label string, body func(mask op)) {
	v.XORQ(offset, offset)
	v.TESTQ(wholeBytes, wholeBytes)
	v.JZ(operand.LabelRef(label + "Tail"))
	v.loop(label, offset, v.bytes, wholeBytes, func() { body(nil) })
	v.Label(label + "Tail")
	v.CMPQ(offset, allBytes)
	v.JE(operand.LabelRef(label + "Done"))
	if v.hasOpmasks() {
		body(opmask(0))
	} else {
		body(v.vec(tailRegister))
	}
	v.Label(label + "Done")
}

func (v vectors) load(m mem, mask, to op)    { v.maskedLoad(v.partBytes, m, mask, to) }
func (v vectors) store(from, mask op, m mem) { v.maskedStore(v.partBytes, from, mask, m) }
func (v vectors) clear(x op)                 { v.VXORPS(x, x, x) }
func (v vectors) addProduct(x, y, sum op) {
	byPrecision(v.partBytes, v.VFMADD231PS, v.VFMADD231PD)(x, y, sum)
}

// swapParts exchanges the real and the imaginary parts.
func (v vectors) swapParts(from, to op) {
	if v.partBytes == 4 {
		v.VPERMILPS(operand.U8(0xb1), from, to)
	} else {
		v.VPERMILPD(operand.U8(0x55), from, to)
	}
}

// sumLanes adds up the elements of vector register i, and returns the part that holds the sum.
func (v vectors) sumLanes(i int) op {
	lanes := &tile{generator: v.generator, element: v.element}
	lanes.sumLanes(i, v.partBytes*v.parts, lanes.addPacked)
	return vecOf(16, i)
}

// scale emits the Scale of a kernel.Columns.
func (v vectors) scale() string {
	name := v.function("Scale"+v.suffix, "y", "byte", "x unsafe.Pointer, bytes int, factor float64")
	v.Load(v.Param("y"), yPtr)
	v.Load(v.Param("x"), xPtr)
	v.Load(v.Param("bytes"), allBytes)
	v.prepare()
	factor, x := vecOf(16, regA), v.vec(regX)
	v.VMOVSD((&tile{generator: v.generator}).param("factor"), factor)
	if v.partBytes == 4 {
		v.VCVTSD2SS(factor, factor, factor)
	}
	byPrecision(v.partBytes, v.VBROADCASTSS, v.VBROADCASTSD)(factor, v.vec(regA))
	v.each("elements", func(mask op) {
		v.load(indexed(xPtr, offset, 0), mask, x)
		byPrecision(v.partBytes, v.VMULPS, v.VMULPD)(v.vec(regA), x, x)
		v.store(x, mask, indexed(yPtr, offset, 0))
	})
	v.VZEROUPPER()
	v.RET()
	return "Scale: " + name
}

// columns emits a kernel.ColumnFunc.
type columns struct {
	vectors
	dots, combine, outer bool
}

var (
	firstColumn, columnsLeft = reg.RDX, reg.RSI
	stride, threeStrides     = reg.RDI, reg.R8
	fourColumns              = []reg.Register{reg.R9, reg.R10}
	xPtr, yPtr               = reg.R11, reg.R12
	dotsPtr, weightsPtr      = reg.R13, reg.R15
)

// The vector registers. Those from firstFree on hold the columns' sums and weights.
const regX, regTurnedX, regY, regOtherY, regA, regSigns, firstFree = 2, 3, 4, 5, 6, 7, 8

func (c columns) emit(kind string) string {
	name := c.function(kind+c.suffix, "a", "byte", "stride, bytes, cols int, x, dots, weights, y unsafe.Pointer")
	for i, r := range []reg.Register{firstColumn, stride, allBytes, columnsLeft, xPtr, dotsPtr, weightsPtr, yPtr} {
		c.Load(c.Param(strings.Fields("a stride bytes cols x dots weights y")[i]), r)
	}
	c.LEAQ(mem{Base: stride, Index: stride, Scale: 2}, threeStrides)
	c.prepare()
	if c.parts == 2 {
		c.VMOVUPS(c.signs, c.vec(regSigns))
	}
	for width := 8; width > 0; width /= 2 {
		if firstFree+width*c.perColumn() <= c.registers {
			c.groups(width)
		}
	}
	c.VZEROUPPER()
	c.RET()
	return kind + ": " + name
}

func (c columns) perColumn() int {
	if c.dots && c.combine {
		return 2 * c.parts
	}
	return c.parts
}

func (c columns) sum(j, part int) int   { return firstFree + j*c.perColumn() + part }
func (c columns) weight(j, part int) op { return c.vec(firstFree + (j+1)*c.perColumn() - 1 - part) }

// groups takes width columns at a time, while there are as many.
func (c columns) groups(width int) {
	label, elemBytes := fmt.Sprint("by", width), c.partBytes*c.parts
	c.Label(label)
	c.CMPQ(columnsLeft, operand.U8(width))
	c.JL(operand.LabelRef(label + "End"))
	c.MOVQ(firstColumn, fourColumns[0])
	if width > 4 {
		c.LEAQ(mem{Base: firstColumn, Index: stride, Scale: 4}, fourColumns[1])
	}
	for j := range width {
		for part := range c.parts {
			if c.dots {
				c.clear(c.vec(c.sum(j, part)))
			}
			if c.combine || c.outer {
				byPrecision(c.partBytes, c.VBROADCASTSS, c.VBROADCASTSD)(at(weightsPtr, j*elemBytes+part*c.partBytes), c.weight(j, part))
			}
		}
	}
	c.each(label+"Rows", func(mask op) { c.step(width, mask) })
	for j := 0; j < width && c.dots; j++ {
		c.storeDot(j, at(dotsPtr, j*elemBytes))
	}
	c.LEAQ(mem{Base: firstColumn, Index: stride, Scale: uint8(width)}, firstColumn)
	c.ADDQ(operand.U32(width*elemBytes), dotsPtr)
	c.ADDQ(operand.U32(width*elemBytes), weightsPtr)
	c.SUBQ(operand.U8(width), columnsLeft)
	c.JMP(operand.LabelRef(label))
	c.Label(label + "End")
}

// step handles one vector of each column.
func (c columns) step(width int, mask op) {
	a, signs := c.vec(regA), c.vec(regSigns)
	x, y := []op{c.vec(regX), c.vec(regTurnedX)}, []op{c.vec(regY), c.vec(regOtherY)}
	if c.dots || c.outer {
		c.load(indexed(xPtr, offset, 0), mask, x[0])
		if c.parts == 2 {
			c.swapParts(x[0], x[1])
		}
		if c.parts == 2 && c.outer {
			byPrecision(c.partBytes, c.VMULPS, c.VMULPD)(signs, x[1], x[1])
		}
	}
	if c.combine {
		c.load(indexed(yPtr, offset, 0), mask, y[0])
		c.clear(y[1])
	}
	for j := range width {
		base := fourColumns[j/4]
		column := []mem{at(base, 0), indexed(base, stride, 0), {Base: base, Index: stride, Scale: 2}, indexed(base, threeStrides, 0)}[j%4]
		c.load(column, mask, a)
		for part := range c.parts {
			if c.dots {
				c.addProduct(a, x[part], c.vec(c.sum(j, part)))
			}
			if c.combine {
				// Real columns take turns at the two sums, which halves the chain of additions.
				c.addProduct(a, c.weight(j, part), y[(j*c.parts+part)%2])
			}
			if c.outer {
				c.addProduct(x[part], c.weight(j, part), a)
			}
		}
		if c.outer {
			c.store(a, mask, column)
		}
	}
	if c.combine {
		if c.parts == 2 {
			c.swapParts(y[1], y[1])
			c.addProduct(signs, y[1], y[0])
		} else {
			byPrecision(c.partBytes, c.VADDPS, c.VADDPD)(y[1], y[0], y[0])
		}
		c.store(y[0], mask, indexed(yPtr, offset, 0))
	}
	for _, base := range fourColumns[:(width+3)/4] {
		c.ADDQ(operand.U8(c.bytes), base)
	}
}

func (c columns) storeDot(j int, to mem) {
	if c.parts == 2 {
		// The sums hold (ar·xr, ai·xi) and (ar·xi, ai·xr). Regroup them as (ar·xr, ar·xi) and
		// (ai·xi, ai·xr), and subtract where the signs are 1.
		straight, crossed, first, second := c.vec(c.sum(j, 0)), c.vec(c.sum(j, 1)), c.vec(regX), c.vec(regTurnedX)
		if c.partBytes == 8 {
			c.VUNPCKLPD(crossed, straight, first)
			c.VUNPCKHPD(crossed, straight, second)
		} else {
			c.VSHUFPS(operand.U8(0x88), crossed, straight, first)
			c.VSHUFPS(operand.U8(0xdd), crossed, straight, second)
			c.VPERMILPS(operand.U8(0xd8), first, first)
			c.VPERMILPS(operand.U8(0xd8), second, second)
		}
		byPrecision(c.partBytes, c.VFNMADD231PS, c.VFNMADD231PD)(c.vec(regSigns), second, first)
		c.VMOVAPS(first, straight)
	}
	map[int]func(...op){4: c.VMOVSS, 8: c.VMOVSD, 16: c.VMOVUPS}[c.partBytes*c.parts](c.sumLanes(c.sum(j, 0)), to)
}
