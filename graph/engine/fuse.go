package engine

import (
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
)

// maxFused is the most instructions in one kernel. It keeps the kernel's buffers
// in cache, and by then the passes over memory that are left cost little.
const maxFused = 32

// fuse returns, for each instruction of the stage, the one whose kernel computes
// it: itself, or the last of an elementwise chain. An instruction joins a chain if
// nothing else reads it and it has the chain's shape. If it is smaller, it would
// be computed again for each position that it is broadcast to.
func (l *lowering) fuse() []int {
	const shared = -1
	readBy := map[int]int{} // for each slot, the kernel that reads it
	note := func(slot, kernel int) {
		if earlier, ok := readBy[slot]; ok && earlier != kernel {
			kernel = shared
		}
		readBy[slot] = kernel
	}
	for _, slot := range l.program.outputSlots(l.stage) {
		note(slot, shared)
	}
	kernels, sizes := make([]int, len(l.code)), make([]int, len(l.code))
	for i, in := range slices.Backward(l.code) {
		kernels[i] = i
		if op, ok := in.op.(lower.Elementwise); ok && l.program.uses(Fusion) && !in.measured {
			out := l.specs[in.out[0]]
			if k, ok := readBy[in.out[0]]; ok && k != shared && sizes[k] < maxFused && op.Fuses(out.DType) {
				if shape, ok := l.domain(&l.code[k]); ok && slices.Equal(shape, out.Shape) {
					kernels[i] = k
				}
			}
		}
		sizes[kernels[i]]++
		for _, slot := range in.in[:in.dataInputs()] {
			note(slot, kernels[i])
		}
	}
	return kernels
}

// domain returns the shape that an instruction loops over, if a chain can end in it.
func (l *lowering) domain(in *instruction) (shape []int, ok bool) {
	switch op := in.op.(type) {
	case lower.Elementwise:
		out := l.specs[in.out[0]]
		return out.Shape, op.Fuses(out.DType)
	case lower.Reduction:
		return l.specs[in.in[0]].Shape, true
	}
	return nil, false
}
