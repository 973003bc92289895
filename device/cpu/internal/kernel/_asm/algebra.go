package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// algebra is a sum and a product that take two instructions or more.
type algebra struct {
	element
	semiring string  // its name in package dotgeneral, for floats
	zero     float64 // likewise
	// add and mul are as VADDPD: of VMAXPD and VMINPD, the first operand is the result if either is NaN.
	add, mul func(...op)
}

// algebras emits the kernels of the integers, of bool and of the semirings on floats.
func (g *generator) algebras() {
	g.algebraFamily(algebra{element: element{"I32", 4, 1}, add: g.VPADDD, mul: g.VPMULLD})
	long := algebra{element: element{"I64", 8, 1}, add: g.VPADDQ, mul: g.VPMULLQ}
	if !g.hasOpmasks() {
		// One sum takes the products of the lower halves, and the other the cross terms.
		long.parts, long.mul = 2, nil
		g.boolTiles()
	}
	g.algebraFamily(long)
	var table strings.Builder
	for _, e := range elements[:2] {
		pick := func(single, double func(...op)) func(...op) { return byPrecision(e.partBytes, single, double) }
		greater, lesser, plus := pick(g.VMAXPS, g.VMAXPD), pick(g.VMINPS, g.VMINPD), pick(g.VADDPS, g.VADDPD)
		for _, a := range []algebra{
			{e, "MaxPlus", math.Inf(-1), greater, plus},
			{e, "MinPlus", math.Inf(1), lesser, plus},
			{e, "MaxTimes", 0, greater, pick(g.VMULPS, g.VMULPD)},
		} {
			a.suffix += a.semiring
			fmt.Fprintf(&table, "{dotgeneral.%s, tensor.Float%d}: {\n%s},\n", a.semiring, 8*e.partBytes, g.algebraTiles(a))
		}
	}
	fmt.Fprintf(&g.decls, "var %sSemirings = map[algebra][numForms][][]hastyFunc{\n%s}\n\n", g.name, &table)
}

func (g *generator) algebraFamily(a algebra) {
	tiles := g.algebraTiles(a)
	fmt.Fprintf(&g.decls, "var %s%s = Family{Lanes: %d, Extra: %d, tiles: [numForms][][]Func{\n%s}}\n\n",
		g.name, a.suffix, g.bytes/a.partBytes, 1+a.partBytes/4, tiles)
}

// algebraTiles emits the tiles of every form, and returns their table. They are smaller than
// those of floats, since arithmetic and not loading bounds them.
func (g *generator) algebraTiles(a algebra) string {
	var zero mem
	if a.zero != 0 {
		zero = g.StaticGlobal("zero" + a.suffix)
		g.DataAttributes(attr.RODATA | attr.NOPTR)
		if a.partBytes == 4 {
			g.AppendDatum(operand.U32(math.Float32bits(float32(a.zero))))
		} else {
			g.AppendDatum(operand.U64(math.Float64bits(a.zero)))
		}
	}
	return tileTable([]shape{{g.broadcastTile.mr, 4 / a.parts}, {2, 2}, {2, 2}}, func(f form, s shape) string {
		t := algebraTile{tile: &tile{generator: g, element: a.element, form: f, shape: s, hasty: a.semiring != ""}, algebra: a, zeroAt: zero}
		return t.emit(t.body)
	})
}

// algebraTile emits one kernel of an algebra.
type algebraTile struct {
	*tile
	algebra algebra
	zeroAt  mem
}

// The vector registers after those of A and B.
func (t *algebraTile) product() reg.Physical { return t.vec(t.mr + 2) }
func (t *algebraTile) maskIndex() int        { return t.mr + 3 }
func (t *algebraTile) zero() reg.Physical    { return t.vec(t.mr + 4) }
func (t *algebraTile) valid() reg.Physical   { return t.vec(t.mr + 5) }

// With opmasks, these say which lanes of A and of B have been valid so far.
var validLanes = [2]reg.Physical{reg.K6, reg.K7}

func (t *algebraTile) body() {
	if t.algebra.zero == 0 {
		t.VXORPS(t.zero(), t.zero(), t.zero())
	} else {
		t.broadcast(t.zeroAt, t.zero())
	}
	for j := range t.nr {
		for part := range t.parts {
			for i := range t.mr {
				t.VMOVAPS(t.zero(), t.sum(i, j, part))
			}
		}
	}
	switch t.form {
	case alongRows:
		t.alongRows()
	case alongBatch:
		t.MOVQ(t.batch, cursor)
		mask := t.loadMask(at(cursor, entryMask), 0, t.maskIndex())
		t.checkedLoop(func() { t.step(func(int) op { return mask }, true) })
		t.storeVectors(func(int) op { return mask })
	case alongDepth:
		t.checkedLoop(func() {
			mask := t.loadMask(at(cursor, entryMask), 0, t.maskIndex())
			t.step(func(int) op { return mask }, true)
		})
		t.storeScalars()
	}
}

// alongRows has a loop without masks or checks. The first row and the first column of tiles
// between them see all of A and B, so only those are checked.
func (t *algebraTile) alongRows() {
	t.prefetchC()
	masks := make([]mem, t.mr)
	for i := range masks {
		masks[i] = at(rowCursor, i*entryBytes+entryMask)
	}
	mask := func(i int) op { return t.loadMask(masks[i], i, t.maskIndex()) }
	if t.hasOpmasks() {
		for i := range masks {
			mask(i)
		}
		mask = func(i int) op { return opmask(i) }
	}
	if t.hasty {
		t.MOVQ(t.blk, cursor)
		t.CMPQ(at(cursor, rowList), rowCursor)
		t.JEQ(operand.LabelRef("tilePartial"))
		t.MOVQ(t.col, offA)
		t.CMPQ(at(cursor, colList), offA)
		t.JEQ(operand.LabelRef("tilePartial"))
	}
	t.ifFull("tile", t.partBytes, masks, offA,
		func() { t.depthLoop("depth", func() { t.step(func(int) op { return nil }, false) }) },
		func() { t.checkedLoop(func() { t.step(mask, true) }) })
	t.storeVectors(mask)
}

// checkedLoop is a depthLoop after which a hasty kernel gives up, unless all that it read was valid.
func (t *algebraTile) checkedLoop(step func()) {
	if !t.hasty {
		t.depthLoop("checked", step)
		return
	}
	lanes := t.bytes / t.partBytes
	if t.hasOpmasks() {
		for _, k := range validLanes {
			t.KXNORW(k, k, k)
		}
		t.depthLoop("checked", step)
		t.KANDW(validLanes[0], validLanes[1], validLanes[1])
		t.KMOVW(validLanes[1], reg.EAX)
	} else {
		t.VPCMPEQD(t.valid(), t.valid(), t.valid())
		t.depthLoop("checked", step)
		if t.partBytes == 4 {
			t.VMOVMSKPS(t.valid(), reg.EAX)
		} else {
			t.VMOVMSKPD(t.valid(), reg.EAX)
		}
	}
	t.CMPL(reg.EAX, operand.U32(1<<lanes-1))
	t.JNE(operand.LabelRef(giveUp))
}

// check notes the lanes of v, from operand 0 or 1, that are NaN or, under a product, negative.
func (t *algebraTile) check(v op, which int) {
	const ordered, greaterOrEqual = 0x07, 0x1d
	predicate, compare := operand.U8(ordered), byPrecision(t.partBytes, t.VCMPPS, t.VCMPPD)
	if t.algebra.zero == 0 {
		predicate = greaterOrEqual
	}
	if t.hasOpmasks() {
		compare(predicate, t.zero(), v, validLanes[which], validLanes[which])
		return
	}
	compare(predicate, t.zero(), v, t.product())
	t.VANDPS(t.product(), t.valid(), t.valid())
}

func (t *algebraTile) broadcast(from mem, v op) {
	byPrecision(t.partBytes, t.VBROADCASTSS, t.VBROADCASTSD)(from, v)
}

func (t *algebraTile) step(mask func(row int) op, checked bool) {
	checked = checked && t.hasty
	for i := range t.mr {
		a, m := t.vecA(i), mask(i)
		t.maskedLoad(t.partBytes, indexed(rowPtr[i], offA, 0), m, a)
		// The lanes that are left out would otherwise add 0 + 0 to the sum.
		if t.form == alongDepth && t.algebra.zero != 0 {
			if t.hasOpmasks() {
				byPrecision(t.partBytes, t.VBLENDMPS, t.VBLENDMPD)(a, t.zero(), m, a)
			} else {
				t.VBLENDVPS(m, a, t.zero(), a)
			}
		}
		if checked {
			t.check(a, 0)
		}
	}
	b := t.vecB(0)
	for j := range t.nr {
		if from := indexed(colPtr[j], offB, 0); t.form == alongRows {
			t.broadcast(from, b)
		} else {
			t.maskedLoad(t.partBytes, from, mask(0), b)
		}
		if checked {
			t.check(b, 1)
		}
		t.multiply(j, b)
	}
}

// multiply adds the vectors of A times b to the sums of column j. Zero times an infinity
// is NaN, which leaves a sum as it is.
func (t *algebraTile) multiply(j int, b op) {
	p, exchanged := t.product(), t.vecB(1)
	if t.parts == 2 {
		t.VPSHUFD(operand.U8(0xb1), b, exchanged)
	}
	for i := range t.mr {
		if t.parts == 2 {
			t.VPMULLD(exchanged, t.vecA(i), p)
			t.VPADDD(p, t.sum(i, j, 1), t.sum(i, j, 1))
			t.VPMULUDQ(b, t.vecA(i), p)
		} else {
			if !t.hasty && t.partBytes == 8 {
				t.VXORPS(p, p, p) // Some processors' VPMULLQ waits for its destination.
			}
			t.algebra.mul(b, t.vecA(i), p)
		}
		t.algebra.add(t.sum(i, j, 0), p, t.sum(i, j, 0))
	}
}

// combineParts adds the cross terms to the upper halves.
func (t *algebraTile) combineParts() {
	for j := range t.nr * (t.parts - 1) {
		for i := range t.mr {
			cross := t.sum(i, j, 1)
			t.VPSRLQ(operand.U8(32), cross, t.product())
			t.VPADDD(t.product(), cross, cross)
			t.VPSLLQ(operand.U8(32), cross, cross)
			t.VPADDQ(cross, t.sum(i, j, 0), t.sum(i, j, 0))
		}
	}
}

func (t *algebraTile) storeVectors(mask func(row int) op) {
	t.combineParts()
	t.writeVectors("store", t.algebra.add, mask)
}

func (t *algebraTile) storeScalars() {
	t.combineParts()
	t.writeScalars(t.partBytes, t.algebra.add)
}

// boolTiles emits the kernels for whole vectors along the rows, which pass over other tiles.
func (g *generator) boolTiles() {
	table := tileTable([]shape{{2, 4}}, func(f form, s shape) string {
		t := &tile{generator: g, element: element{"Bool", 1, 1}, form: f, shape: s}
		return t.emit(t.boolBody)
	})
	fmt.Fprintf(&g.decls, "var %sBool = [][][]Func{\n%s}\n\n", g.name, table)
}

func (t *tile) boolBody() {
	for i := range t.mr {
		t.CMPQ(at(rowCursor, i*entryBytes+entryMask), operand.I8(int8(t.bytes)))
		t.JNE(operand.LabelRef("passed"))
		for j := range t.nr {
			t.VXORPS(t.sum(i, j, 0), t.sum(i, j, 0), t.sum(i, j, 0))
		}
	}
	b, product := t.vecB(0), t.vecB(1)
	t.depthLoop("depth", func() {
		for i := range t.mr {
			t.VMOVUPS(indexed(rowPtr[i], offA, 0), t.vecA(i))
		}
		for j := range t.nr {
			t.VPBROADCASTB(indexed(colPtr[j], offB, 0), b)
			for i := range t.mr {
				t.VPAND(b, t.vecA(i), product)
				t.VPOR(product, t.sum(i, j, 0), t.sum(i, j, 0))
			}
		}
	})
	t.writeVectors("store", func(ops ...op) { t.VPOR(ops[0], ops[1], ops[2]) }, func(int) op { return nil })
	t.Label("passed")
}
