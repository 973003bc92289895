package main

import "github.com/mmcloughlin/avo/operand"

// The strides take the registers of the rows that a narrow tile lacks.
var stepA, stepB = rowPtr[2], rowPtr[3]

// strides reports whether the tile has a loop for kernel.Block.Strided. With 12 sums,
// reading each step's offsets would make it wait for loads instead of multiplications.
func (t *tile) strides() bool {
	return t.fused && t.form == alongRows && t.broadcastTile.mr <= 2 && t.nr > 1
}

// prepareStrides expects the block at the cursor.
func (t *tile) prepareStrides() {
	t.stridedEnd, t.row = t.AllocLocal(8), t.AllocLocal(8)
	t.IMUL3Q(operand.U32(entryBytes), at(cursor, stridedCount), offA)
	t.ADDQ(t.depthStart, offA)
	t.MOVQ(offA, t.stridedEnd)
	t.MOVQ(at(cursor, strideA), stepA)
	t.MOVQ(at(cursor, strideB), stepB)
}

// stridedLoop is a depthLoop that reads the offsets of only the first entry of each run.
// It prefetches for one entry of a run, and successive tiles take turns over which.
func (t *tile) stridedLoop(step func()) {
	t.startDepth()
	t.CMPQ(cursor, t.stridedEnd)
	t.JEQ(operand.LabelRef("unstrided"))
	turn := rowCursor
	t.MOVQ(rowCursor, t.row)
	if t.mr == 2 {
		t.SHRQ(operand.U8(1), turn)
	}
	t.ANDQ(operand.U32((runLength-1)*entryBytes), turn)
	t.loop("strided", cursor, runLength*entryBytes, t.stridedEnd, func() {
		t.MOVQ(indexed(cursor, turn, entryC), offB)
		t.PREFETCHT1(indexed(colPtr[0], offB, 0))
		t.MOVQ(at(cursor, entryA), offA)
		t.MOVQ(at(cursor, entryB), offB)
		step()
		for range runLength - 1 {
			t.ADDQ(stepA, offA)
			t.ADDQ(stepB, offB)
			step()
		}
	})
	t.MOVQ(t.row, rowCursor)
	t.CMPQ(cursor, t.depthEnd)
	t.JEQ(operand.LabelRef("summed"))
	t.Label("unstrided")
	t.finishDepth("depth", step)
	t.Label("summed")
}
