package main

import "github.com/mmcloughlin/avo/operand"

// The layout of kernel.Queue.
const queueNext, queueEnd, queueBase, queueBytes = 0, 8, 16, 24

// strides reports whether the tile has a loop for evenly spaced steps. With many sums,
// reading each step's offsets would make it wait for loads instead of multiplications.
func (t *tile) strides() bool {
	if t.bytes == 64 && (t.mr < 2 || t.nr*t.parts < 4) {
		return false
	}
	return t.fused && t.form == alongRows && t.nr > 1
}

// prepareStrides expects the block at the cursor.
func (t *tile) prepareStrides() {
	t.stridedEnd, t.row = t.AllocLocal(8), t.AllocLocal(8)
	t.IMUL3Q(operand.U32(entryBytes), at(cursor, stridedCount), offA)
	t.ADDQ(t.depthStart, offA)
	t.MOVQ(offA, t.stridedEnd)
	for i, field := range []int{strideA, strideB} {
		// The strides take the registers of the rows that a narrow tile lacks.
		if t.mr <= 2 {
			t.steps[i] = rowPtr[2+i]
			t.MOVQ(at(cursor, field), t.steps[i])
		} else {
			t.steps[i] = t.AllocLocal(8)
			t.MOVQ(at(cursor, field), offA)
			t.MOVQ(offA, t.steps[i])
		}
	}
}

// stridedLoop is a depthLoop that reads the offsets of only the first entry of each run.
// It prefetches for one entry of a run, and successive tiles take turns over which.
func (t *tile) stridedLoop(step func()) {
	t.startDepth()
	t.CMPQ(cursor, t.stridedEnd)
	t.JEQ(operand.LabelRef("unstrided"))
	t.MOVQ(rowCursor, t.row)
	if t.bytes == 64 {
		t.lookAhead(step)
	}
	turn := rowCursor
	if t.mr%2 == 0 {
		t.SHRQ(operand.U8(t.mr/2), turn)
	}
	t.ANDQ(operand.U32((runLength-1)*entryBytes), turn)
	t.runs("strided", step, func() {
		t.MOVQ(indexed(cursor, turn, entryC), offB)
		t.PREFETCHT1(indexed(colPtr[0], offB, 0))
	})
	if t.bytes == 64 {
		t.Label("ran")
	}
	t.MOVQ(t.row, rowCursor)
	t.CMPQ(cursor, t.depthEnd)
	t.JEQ(operand.LabelRef("summed"))
	t.Label("unstrided")
	t.finishDepth("depth", step)
	t.Label("summed")
}

// lookAhead does the runs and goes to "ran" if the block's Lookahead has lines left, which it prefetches.
func (t *tile) lookAhead(step func()) {
	pair, queue, base := rowCursor, t.AllocLocal(8), t.AllocLocal(8)
	t.MOVQ(t.blk, offA)
	t.MOVQ(at(offA, lookahead), offA)
	t.TESTQ(offA, offA)
	t.JEQ(operand.LabelRef("nothingAhead"))
	for range 2 {
		t.MOVQ(at(offA, queueNext), offB)
		t.CMPQ(offB, at(offA, queueEnd))
		t.JB(operand.LabelRef("queued"))
		t.ADDQ(operand.U8(queueBytes), offA)
	}
	t.JMP(operand.LabelRef("nothingAhead"))
	t.Label("queued")
	t.MOVQ(offB, pair)
	t.MOVQ(offA, queue)
	t.MOVQ(at(offA, queueBase), offA)
	t.MOVQ(offA, base)
	t.runs("ahead", step, func() {
		t.MOVQ(at(pair, 0), offB)
		t.ADDQ(base, offB)
		t.PREFETCHT1(at(offB, 0))
		t.PREFETCHT1(at(offB, 64))
		t.ADDQ(operand.U8(8), pair)
	})
	t.MOVQ(queue, offA)
	t.MOVQ(pair, at(offA, queueNext))
	t.JMP(operand.LabelRef("ran"))
	t.Label("nothingAhead")
}

func (t *tile) runs(label string, step, prefetch func()) {
	t.loop(label, cursor, runLength*entryBytes, t.stridedEnd, func() {
		prefetch()
		t.MOVQ(at(cursor, entryA), offA)
		t.MOVQ(at(cursor, entryB), offB)
		step()
		for range runLength - 1 {
			t.ADDQ(t.steps[0], offA)
			t.ADDQ(t.steps[1], offB)
			step()
		}
	})
}
