package engine

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
)

// stage is a part of a program that is planned as one, when the shapes of its
// inputs are known. Most programs have only one. An op that needs whole tensors
// is a stage of its own, and so splits the rest in two.
type stage struct {
	start, end int  // of its instructions
	lowered    bool // or else it is one op that is not
	expands    bool // whether it is retraced before it is lowered

	inputs  []int // the slots of earlier stages that it reads; for the first, all inputs
	results []int // the indices of the program's outputs that it delivers
	exports []int // its slots that later stages read
	release []int // the slots that no later stage reads
}

// outputSlots lists what a lowered stage gives: its results, then its exports.
func (p *Program) outputSlots(st *stage) []int {
	var slots []int
	for _, i := range st.results {
		slots = append(slots, p.outputs[i])
	}
	return append(slots, st.exports...)
}

// sizesNeedData reports whether the shapes of an instruction's inputs may leave
// those of its outputs open.
func (p *Program) sizesNeedData(in *instruction) bool {
	open := func(m graph.Meta) bool { _, exact := m.ExactShape(); return !exact }
	if !slices.ContainsFunc(in.out, func(slot int) bool { return open(p.metas[slot]) }) {
		return false
	}
	out, err := in.infer(func(slot int) graph.Meta { return backstage.Parameter(p.metas[slot]).Meta() })
	return err != nil || slices.ContainsFunc(out, open)
}

func (p *Program) cutIntoStages() {
	p.stages = []stage{{lowered: true, inputs: p.View().InputSlots(), expands: p.expandsAtBind()}}
	if p.stages[0].expands {
		return
	}
	definedIn := make([]int, len(p.metas))
	for i := range p.code {
		in := &p.code[i]
		_, lowered := in.op.(lower.Op)
		expands := in.onlyExpands()
		alone := !lowered && !expands
		if alone {
			p.stages = append(p.stages, stage{start: i})
		}
		last := len(p.stages) - 1
		p.stages[last].end = i + 1
		p.stages[last].expands = p.stages[last].expands || expands
		for _, slot := range in.out {
			definedIn[slot] = last
		}
		if alone || expands && p.sizesNeedData(in) {
			p.stages = append(p.stages, stage{start: i + 1, end: i + 1, lowered: true})
		}
	}
	// A lowered stage delivers every output, since that gives it memory of its own.
	for i, slot := range p.outputs {
		s := definedIn[slot]
		if !p.stages[s].lowered {
			s++
		}
		p.stages[s].results = append(p.stages[s].results, i)
	}

	lastRead := slices.Clone(definedIn)
	for s := range p.stages {
		st := &p.stages[s]
		read := func(slot int) {
			if lastRead[slot] == s {
				return
			}
			if from := &p.stages[definedIn[slot]]; lastRead[slot] == definedIn[slot] {
				from.exports = append(from.exports, slot)
			}
			lastRead[slot], st.inputs = s, append(st.inputs, slot)
		}
		for _, in := range p.code[st.start:st.end] {
			for _, slot := range in.in {
				read(slot)
			}
		}
		for _, i := range st.results {
			read(p.outputs[i])
		}
	}
	for slot, s := range lastRead {
		if s != definedIn[slot] || !p.stages[s].lowered {
			p.stages[s].release = append(p.stages[s].release, slot)
		}
	}
}
