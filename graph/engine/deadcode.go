package engine

import (
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
)

// removeDeadCode drops the instructions that no output depends on, and marks those
// on whose shapes alone one does.
func (p *Program) removeDeadCode() {
	const unused, shapeOnly, data = 0, 1, 2
	need := make([]uint8, len(p.metas))
	for _, slot := range p.outputs {
		need[slot] = data
	}
	for i := len(p.code) - 1; i >= 0; i-- {
		in := &p.code[i]
		var most uint8
		for _, slot := range in.out {
			most = max(most, need[slot])
		}
		if most == unused {
			in.op = nil
			continue
		}
		// Only an op that is lowered is sure to have shapes that its data do not affect.
		_, lowered := in.op.(lower.Op)
		in.measured = most == shapeOnly && lowered
		for k, slot := range in.in {
			if need[slot] = max(need[slot], shapeOnly); k < in.dataInputs() {
				need[slot] = data
			}
		}
	}
	p.code = slices.DeleteFunc(p.code, func(in instruction) bool { return in.op == nil })
}

// dataInputs returns how many of its first inputs' elements the instruction reads.
func (in *instruction) dataInputs() int {
	if in.measured {
		return 0
	}
	return lower.DataInputs(in.op, len(in.in))
}
