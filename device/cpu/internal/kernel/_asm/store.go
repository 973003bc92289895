package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// signTable emits the factors that combine the two sums of a complex tile,
// A*re(B) and A*im(B) with its parts swapped. There are 16 bytes for each sum,
// for each value of ConjA + 2*ConjB.
func (g *generator) signTable(e element) mem {
	table := g.StaticGlobal("signs" + e.suffix)
	g.DataAttributes(attr.RODATA | attr.NOPTR)
	for _, b := range []float64{1, -1} {
		for _, a := range []float64{1, -1} {
			for _, pair := range [][2]float64{{1, a}, {-a * b, b}} {
				for i := range 16 / e.partBytes {
					if e.partBytes == 4 {
						g.AppendDatum(operand.F32(pair[i%2]))
					} else {
						g.AppendDatum(operand.F64(pair[i%2]))
					}
				}
			}
		}
	}
	return table
}

// combineParts turns the two sums of each complex entry into its value.
func (t *tile) combineParts() {
	if t.parts == 1 {
		return
	}
	t.MOVQ(t.blk, cursor)
	t.MOVBQZX(at(cursor, conjFlags), offA)
	t.MOVBQZX(at(cursor, conjFlags+1), offB)
	t.LEAQ(mem{Base: offA, Index: offB, Scale: 2}, offA)
	t.SHLQ(operand.U8(5), offA)
	t.LEAQ(t.signs, offB)
	for i := range 2 {
		t.broadcast16(indexed(offB, offA, 16*i), t.vec(i))
	}
	for j := range t.nr {
		for i := range t.mr {
			re, im := t.sum(i, j, 0), t.sum(i, j, 1)
			t.exchangeParts(im, im)
			byPrecision(t.partBytes, t.VMULPS, t.VMULPD)(t.vec(0), re, re)
			byPrecision(t.partBytes, t.VFMADD231PS, t.VFMADD231PD)(t.vec(1), im, re)
		}
	}
}

// broadcast16 fills v with copies of 16 bytes.
func (t *tile) broadcast16(from mem, v op) {
	if t.hasOpmasks() {
		t.VBROADCASTF32X4(from, v)
	} else {
		t.VBROADCASTF128(from, v)
	}
}

func (t *tile) exchangeParts(from, to op) {
	if t.partBytes == 4 {
		t.VPERMILPS(operand.U8(0xb1), from, to)
	} else {
		t.VPERMILPD(operand.U8(0x55), from, to)
	}
}

// scale multiplies each entry by the block's Alpha, if it has one.
func (t *tile) scale() {
	t.scalings++
	byReal, done := fmt.Sprint("byReal", t.scalings), fmt.Sprint("scaled", t.scalings)
	mul := byPrecision(t.partBytes, t.VMULPS, t.VMULPD)
	forEach := func(f func(z op)) {
		for j := range t.nr {
			for i := range t.mr {
				f(t.sum(i, j, 0))
			}
		}
	}
	t.MOVQ(t.blk, cursor)
	t.MOVQ(at(cursor, alphaPointer), offA)
	t.TESTQ(offA, offA)
	t.JEQ(operand.LabelRef(done))
	t.broadcast16(at(offA, 0), t.vec(0))
	if t.parts == 2 {
		t.CMPB(at(offA, factorIsComplex), operand.U8(0))
		t.JEQ(operand.LabelRef(byReal))
		t.broadcast16(at(offA, factorIm), t.vec(1))
		forEach(func(z op) {
			t.exchangeParts(z, t.vec(2))
			mul(t.vec(0), z, z)
			byPrecision(t.partBytes, t.VFMADD231PS, t.VFMADD231PD)(t.vec(1), t.vec(2), z)
		})
		t.JMP(operand.LabelRef(done))
		t.Label(byReal)
	}
	forEach(func(z op) { mul(t.vec(0), z, z) })
	t.Label(done)
}

// forEachC calls f with the address of each entry of the tile. rowPtr must
// point into C.
func (t *tile) forEachC(f func(i, j int, c mem)) {
	t.MOVQ(t.col, cursor)
	for j := range t.nr {
		t.MOVQ(at(cursor, j*entryBytes+entryC), offB)
		for i := range t.mr {
			f(i, j, indexed(rowPtr[i], offB, 0))
		}
	}
}

// write stores each entry of the tile, having added what C holds if asked to.
func (t *tile) write(label string, add, store func(i, j int, c mem)) {
	t.pointers(rowPtr[:t.mr], t.c, rowCursor, entryC)
	t.CMPB(t.add, operand.U8(0))
	t.JEQ(operand.LabelRef(label))
	t.forEachC(add)
	t.Label(label)
	t.forEachC(store)
}

func (t *tile) addPacked(ops ...op) { byPrecision(t.partBytes, t.VADDPS, t.VADDPD)(ops...) }

// streams reports whether the tile can write past the caches, which pays only if a
// vector is a whole cache line.
func (t *tile) streams() bool { return t.fused && t.form == alongRows && t.bytes == 64 }

func (t *tile) unlessStreaming(label string) {
	t.MOVQ(t.blk, cursor)
	t.CMPB(at(cursor, streamFlag), operand.U8(0))
	t.JEQ(operand.LabelRef(label))
}

// storeWhole stores a tile of whole vectors, past the caches if the block asks for that
// and they are aligned.
func (t *tile) storeWhole() {
	t.combineParts()
	t.scale()
	if t.streams() {
		t.unlessStreaming("cached")
		t.pointers(rowPtr[:t.mr], t.c, rowCursor, entryC)
		t.MOVBQZX(t.add, offA)
		for _, p := range rowPtr[:t.mr] {
			t.ORQ(p, offA)
		}
		t.MOVQ(t.col, cursor)
		for j := range t.nr {
			t.ORQ(at(cursor, j*entryBytes+entryC), offA)
		}
		t.TESTQ(operand.U32(uint32(t.bytes-1)), offA)
		t.JNE(operand.LabelRef("cached"))
		t.forEachC(func(i, j int, c mem) { t.VMOVNTPS(t.sum(i, j, 0), c) })
		t.JMP(operand.LabelRef("stored"))
		t.Label("cached")
	}
	t.writeVectors("store", t.addPacked, func(int) op { return nil })
	if t.streams() {
		t.Label("stored")
	}
}

func (t *tile) storeVectors(label string, mask func(row int) op) {
	t.combineParts()
	t.scale()
	t.writeVectors(label, t.addPacked, mask)
}

func (t *tile) writeVectors(label string, add func(...op), mask func(row int) op) {
	t.write(label, func(i, j int, c mem) {
		var old op = c
		if m := mask(i); m != nil {
			old = t.vec(0)
			t.maskedLoad(t.partBytes, c, m, old)
		}
		add(old, t.sum(i, j, 0), t.sum(i, j, 0))
	}, func(i, j int, c mem) {
		t.maskedStore(t.partBytes, t.sum(i, j, 0), mask(i), c)
	})
}

// storeScalars stores the sum of the lanes of each entry.
func (t *tile) storeScalars() {
	t.combineParts()
	t.scale()
	t.writeScalars(t.partBytes*t.parts, t.addPacked)
}

func (t *tile) writeScalars(elemBytes int, add func(...op)) {
	low := func(i, j int) reg.Physical { return vecOf(16, int(t.sum(i, j, 0).PhysicalIndex())) }
	for j := range t.nr {
		for i := range t.mr {
			t.sumLanes(int(t.sum(i, j, 0).PhysicalIndex()), elemBytes, add)
		}
	}
	move := map[int]func(...op){4: t.VMOVSS, 8: t.VMOVSD, 16: t.VMOVUPS}[elemBytes]
	t.write("store", func(i, j int, c mem) {
		move(c, reg.X0)
		add(reg.X0, low(i, j), low(i, j))
	}, func(i, j int, c mem) {
		move(low(i, j), c)
	})
}

// sumLanes adds the halves of vector register v until one element is left.
func (t *tile) sumLanes(v, elemBytes int, add func(...op)) {
	for width := t.bytes; width > elemBytes; width /= 2 {
		from, half := vecOf(max(width, 16), v), max(width/2, 16)
		switch {
		case width == 64:
			t.VEXTRACTF64X4(operand.U8(1), from, reg.Y0)
		case width == 32 && t.hasOpmasks():
			t.VEXTRACTF32X4(operand.U8(1), from, reg.X0)
		case width == 32:
			t.VEXTRACTF128(operand.U8(1), from, reg.X0)
		case width == 16:
			t.VUNPCKHPD(from, from, reg.X0)
		default:
			t.VMOVSHDUP(from, reg.X0)
		}
		add(vecOf(half, 0), vecOf(half, v), vecOf(half, v))
	}
}
