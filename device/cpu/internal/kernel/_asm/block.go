package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of kernel.Block, kernel.Factor and kernel.Entry.
const (
	batchList, rowList, colList, depthList, conjFlags = 0, 24, 48, 72, 96
	streamFlag, fetchFlag, fetchAhead                 = 98, 99, 100
	distantFlag                                       = 104
	stridedCount, strideA, strideB                    = 112, 120, 128
	alphaPointer                                      = 136
	factorIm, factorIsComplex                         = 16, 32
	entryA, entryB, entryC, entryMask, entryBytes     = 0, 8, 16, 24, 32
)

// runLength is kernel.runLength.
const runLength = 4

// form is kernel.Form.
type form int

const (
	alongRows form = iota
	alongBatch
	alongDepth
)

var formNames = []string{"Rows", "Batch", "Depth"}

// General registers. The state of the outer loops lives on the stack.
var (
	rowPtr = []reg.Register{reg.R8, reg.R9, reg.R10, reg.R11}
	colPtr = []reg.Register{reg.R12, reg.R13, reg.R14, reg.R15, reg.RSI, reg.RDI}

	offA, offB = reg.RAX, reg.RBX
	cursor     = reg.RCX
	rowCursor  = reg.RDX
)

// family emits every tile of every form for one element type.
func (g *generator) family(e element) {
	var signs mem
	if e.parts == 2 {
		signs = g.signTable(e)
	}
	pair := g.pairTile
	if e.parts == 2 {
		pair = g.complexPairing
	}
	table := tileTable([]shape{{g.broadcastTile.mr, g.broadcastTile.nr / e.parts}, pair, pair}, func(f form, s shape) string {
		t := &tile{generator: g, element: e, form: f, shape: s, signs: signs, fused: true}
		return t.emit(t.body)
	})
	fmt.Fprintf(&g.decls, "var %s%s = Family{Lanes: %d, Scales: true, tiles: [numForms][][]Func{\n%s}}\n\n",
		g.name, e.suffix, g.bytes/e.partBytes/e.parts, table)
}

// tileTable emits each tile up to the largest of its form, and returns their names as the elements of a literal.
func tileTable(largest []shape, emit func(form, shape) string) string {
	var table strings.Builder
	for f, most := range largest {
		fmt.Fprintf(&table, "Along%s: {\n", formNames[f])
		for mr := 1; mr <= most.mr; mr++ {
			var names []string
			for nr := 1; nr <= most.nr; nr++ {
				names = append(names, emit(form(f), shape{mr, nr}))
			}
			fmt.Fprintf(&table, "{%s},\n", strings.Join(names, ", "))
		}
		table.WriteString("},\n")
	}
	return table.String()
}

// tile emits one kernel.Func.
type tile struct {
	*generator
	element
	shape
	form     form
	signs    mem
	fused    bool // whether it is of ordinary floats, with one instruction for each term
	hasty    bool // whether it is a kernel.hastyFunc
	scalings int  // so far, which tells their labels apart

	blk, add             mem // parameters
	a, b, c              mem // the tensors, at the current batch entry
	batch, col           mem // the current entries
	depthStart, depthEnd mem
	stridedEnd, row      mem
}

// Vector registers: operands at the bottom, sums at the top.
func (t *tile) vecA(i int) reg.Physical { return t.vec(i) }
func (t *tile) vecB(j int) reg.Physical { return t.vec(t.mr + j%2) }
func (t *tile) sum(i, j, part int) reg.Physical {
	return t.vec(t.registers - 1 - ((j*t.parts+part)*t.mr + i))
}

func (t *tile) param(name string) mem { return resolve(t.Param(name)) }

func resolve(c gotypes.Component) mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// giveUp is where a hasty kernel returns false.
const giveUp = "giveUp"

// emit makes a kernel of the body of a tile, and returns its name.
func (t *tile) emit(body func()) string {
	var results []string
	if t.hasty {
		results = []string{"bool"}
	}
	name := t.function(fmt.Sprintf("%s%s%dx%d", t.suffix, formNames[t.form], t.mr, t.nr),
		"blk", "Block", "a, b, c unsafe.Pointer, add bool", results...)
	t.blk, t.add = t.param("blk"), t.param("add")
	var batchEnd, colEnd, rowEnd mem
	for _, local := range []*mem{&t.a, &t.b, &t.c, &t.batch, &t.col, &t.depthStart, &t.depthEnd, &batchEnd, &colEnd, &rowEnd} {
		*local = t.AllocLocal(8)
	}
	t.MOVQ(t.blk, cursor)
	for i, end := range []mem{batchEnd, rowEnd, colEnd, t.depthEnd} {
		t.listEnd(at(cursor, i*rowList), entryBytes, offA)
		t.MOVQ(offA, end)
	}
	t.MOVQ(at(cursor, depthList), offA)
	t.MOVQ(offA, t.depthStart)
	if t.strides() {
		t.prepareStrides()
	}
	t.MOVQ(at(cursor, batchList), cursor)
	t.loop("batch", cursor, entryBytes, batchEnd, func() {
		t.MOVQ(cursor, t.batch)
		for i, base := range []mem{t.a, t.b, t.c} {
			t.MOVQ(t.param(string(rune('a'+i))), offA)
			t.ADDQ(at(cursor, i*entryB), offA)
			t.MOVQ(offA, base)
		}
		t.MOVQ(t.blk, cursor)
		t.MOVQ(at(cursor, colList), cursor)
		t.loop("cols", cursor, t.nr*entryBytes, colEnd, func() {
			t.MOVQ(cursor, t.col)
			t.pointers(colPtr[:t.nr], t.b, cursor, entryB)
			t.MOVQ(t.blk, rowCursor)
			t.MOVQ(at(rowCursor, rowList), rowCursor)
			t.loop("rows", rowCursor, t.mr*entryBytes, rowEnd, body)
			t.MOVQ(t.col, cursor)
		})
		t.MOVQ(t.batch, cursor)
	})
	if t.streams() {
		t.unlessStreaming("fenced")
		t.SFENCE()
		t.Label("fenced")
	}
	leave := func(done uint8) {
		if t.hasty {
			t.MOVB(operand.U8(done), resolve(t.ReturnIndex(0)))
		}
		t.VZEROUPPER()
		t.RET()
	}
	if leave(1); t.hasty {
		t.Label(giveUp)
		leave(0)
	}
	return name
}

// pointers sets each of ptrs to base plus a field of the next entry of list.
func (t *tile) pointers(ptrs []reg.Register, base op, list reg.Register, field int) {
	for i, p := range ptrs {
		t.MOVQ(base, p)
		t.ADDQ(at(list, i*entryBytes+field), p)
	}
}

// body computes and stores one tile.
func (t *tile) body() {
	for j := range t.nr {
		for part := range t.parts {
			for i := range t.mr {
				t.VXORPS(t.sum(i, j, part), t.sum(i, j, part), t.sum(i, j, part))
			}
		}
	}
	switch t.form {
	case alongRows:
		t.prefetchC()
		masks := make([]mem, t.mr)
		for i := range masks {
			masks[i] = at(rowCursor, i*entryBytes+entryMask)
		}
		t.ifFull("tile", t.partBytes, masks, offA, func() {
			step := func() { t.broadcastStep(func(int) op { return nil }) }
			if t.strides() {
				t.stridedLoop(step)
			} else {
				t.depthLoop("depth", step)
			}
			t.storeWhole()
		}, func() {
			// Without opmasks, each mask is loaded anew into a register for B.
			mask := func(i int) op { return t.loadMask(masks[i], i, t.mr+1) }
			if t.hasOpmasks() {
				for i := range masks {
					mask(i)
				}
				mask = func(i int) op { return opmask(i) }
			}
			t.depthLoop("maskedDepth", func() { t.broadcastStep(mask) })
			t.storeVectors("maskedStore", mask)
		})
	case alongBatch:
		t.prefetchC()
		t.MOVQ(t.batch, cursor)
		mask := t.loadMask(at(cursor, entryMask), 0, t.mr+2)
		t.depthLoop("depth", func() { t.pairStep(mask) })
		masked := func() { t.storeVectors("maskedStore", func(int) op { return mask }) }
		if t.hasOpmasks() {
			masked()
			return
		}
		t.MOVQ(t.batch, cursor)
		t.ifFull("tile", t.partBytes, []mem{at(cursor, entryMask)}, offA,
			func() { t.storeVectors("store", func(int) op { return nil }) }, masked)
	case alongDepth:
		t.depthLoop("depth", func() { t.pairStep(t.loadMask(at(cursor, entryMask), 0, t.mr+2)) })
		t.storeScalars()
	}
}

func (t *tile) prefetchC() {
	t.MOVQ(t.blk, cursor)
	t.CMPB(at(cursor, fetchFlag), operand.U8(0))
	t.JEQ(operand.LabelRef("fetched"))
	t.MOVLQSX(at(cursor, fetchAhead), offA)
	t.ADDQ(t.c, offA)
	t.pointers(rowPtr[:t.mr], offA, rowCursor, entryC)
	t.forEachC(func(_, _ int, c mem) { t.PREFETCHT0(c) })
	t.Label("fetched")
}

func (t *tile) depthLoop(label string, step func()) {
	t.startDepth()
	t.finishDepth(label, step)
}

func (t *tile) startDepth() {
	t.pointers(rowPtr[:t.mr], t.a, rowCursor, entryA)
	t.MOVQ(t.depthStart, cursor)
}

// finishDepth takes a step for each entry from the cursor on, of which there is at least one.
func (t *tile) finishDepth(label string, step func()) {
	loop := func(label string, prefetch func()) {
		t.loop(label, cursor, entryBytes, t.depthEnd, func() {
			if t.form == alongRows {
				t.MOVQ(at(cursor, entryC), offB)
				t.PREFETCHT1(indexed(colPtr[0], offB, 0))
			}
			t.MOVQ(at(cursor, entryA), offA)
			t.MOVQ(at(cursor, entryB), offB)
			prefetch()
			step()
		})
	}
	// A tile of one column uses each vector of A once, and so waits for memory.
	if t.fused && t.nr == 1 && t.form != alongBatch {
		t.MOVQ(t.blk, offA)
		t.CMPB(at(offA, distantFlag), operand.U8(0))
		t.JEQ(operand.LabelRef(label + "Near"))
		loop(label+"Distant", t.prefetchOperands)
		t.JMP(operand.LabelRef(label + "End"))
		defer t.Label(label + "End")
	}
	loop(label+"Near", func() {})
}

// prefetchOperands fetches what follows the vectors of this step in memory.
func (t *tile) prefetchOperands() {
	const ahead = 1536
	for i := range t.mr {
		t.PREFETCHT2(indexed(rowPtr[i], offA, ahead))
	}
	if t.form == alongDepth {
		t.PREFETCHT2(indexed(colPtr[0], offB, ahead))
	}
}

// multiply adds the vectors of A times b to one part of the sums of column j.
func (t *tile) multiply(j, part int, b op) {
	for i := range t.mr {
		byPrecision(t.partBytes, t.VFMADD231PS, t.VFMADD231PD)(b, t.vecA(i), t.sum(i, j, part))
	}
}

// broadcastStep multiplies vectors of A by single numbers of B. The real and
// imaginary parts of B go to separate sums.
func (t *tile) broadcastStep(mask func(row int) op) {
	for i := range t.mr {
		t.maskedLoad(t.partBytes, indexed(rowPtr[i], offA, 0), mask(i), t.vecA(i))
	}
	for j := range t.nr {
		for part := range t.parts {
			b, from := t.vecB(j*t.parts+part), indexed(colPtr[j], offB, part*t.partBytes)
			byPrecision(t.partBytes, t.VBROADCASTSS, t.VBROADCASTSD)(from, b)
			t.multiply(j, part, b)
		}
	}
}

// pairStep multiplies vectors of A by vectors of B.
func (t *tile) pairStep(mask op) {
	for i := range t.mr {
		t.maskedLoad(t.partBytes, indexed(rowPtr[i], offA, 0), mask, t.vecA(i))
	}
	re, im := t.vecB(0), t.vecB(1)
	for j := range t.nr {
		t.maskedLoad(t.partBytes, indexed(colPtr[j], offB, 0), mask, re)
		if t.parts == 2 {
			if t.partBytes == 4 {
				t.VMOVSHDUP(re, im)
				t.VMOVSLDUP(re, re)
			} else {
				t.VUNPCKHPD(re, re, im)
				t.VUNPCKLPD(re, re, re)
			}
			t.multiply(j, 1, im)
		}
		t.multiply(j, 0, re)
	}
}
