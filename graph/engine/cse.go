package engine

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
)

// extender is an op that may do all that another does, and more: a loop that also
// keeps what its derivative needs.
type extender interface {
	// Extends returns nil, or the op that gives the first outputs from the first inputs.
	Extends() (base graph.Op, inputs, outputs int)
}

// shareCommonSubexpressions drops each instruction that repeats an earlier one.
// One that extends an earlier one takes its place.
func (p *Program) shareCommonSubexpressions() {
	same := ints.Range(len(p.metas))
	first := make(map[string]int, len(p.code)) // among the kept, by key
	kept := p.code[:0]
	var key []byte
	for _, in := range p.code {
		for k, slot := range in.in {
			in.in[k] = same[slot]
		}
		key = in.appendKey(key[:0])
		at, repeats := first[string(key)]
		if !repeats {
			if at, repeats = p.extended(in, kept, first); repeats {
				kept[at] = instruction{op: in.op, in: in.in, out: slices.Concat(kept[at].out, in.out[len(kept[at].out):]), node: kept[at].node}
			} else {
				at, kept = len(kept), append(kept, in)
			}
			first[string(key)] = at
		}
		for k, slot := range in.out {
			same[slot] = kept[at].out[k]
		}
	}
	p.code = kept
	p.rename(same)
}

// extended returns the kept instruction whose place in can take, if there is one.
func (p *Program) extended(in instruction, kept []instruction, first map[string]int) (at int, ok bool) {
	op, ok := in.op.(extender)
	if !ok {
		return 0, false
	}
	base, inputs, outputs := op.Extends()
	// Only the program's inputs are sure to be ready at the earlier place.
	if base == nil || slices.ContainsFunc(in.in[inputs:], func(slot int) bool { return slot >= len(p.inputs) }) {
		return 0, false
	}
	in.op, in.in, in.out = base, in.in[:inputs], in.out[:outputs]
	at, ok = first[string(in.appendKey(nil))]
	return at, ok && len(kept[at].out) == outputs
}
