package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// An op that can only expand is not expanded alone. The code around it is traced
// again on concrete shapes and compiled as one, so that the passes see through it:
// that is how an einsum and its derivative come to share their intermediates.

// maxDepth bounds how often the result of retracing is retraced.
const maxDepth = 64

// expansion is a part of a program that has been retraced.
type expansion struct {
	program *Program
	from    []int // for each of its inputs, one of the part's, or -1 if it has data
}

// onlyExpands reports whether the instruction has no other way to run.
func (in *instruction) onlyExpands() bool {
	switch in.op.(type) {
	case lower.Op, graph.Evaluator:
		return false
	}
	return true
}

// expandsAtBind reports whether the whole program is to be retraced when it is bound.
func (p *Program) expandsAtBind() bool {
	symbolic := func(slot int) bool { _, err := p.metas[slot].Concrete(); return err != nil }
	return slices.ContainsFunc(p.code, func(in instruction) bool {
		return in.onlyExpands() && (p.depth == 0 || !slices.ContainsFunc(in.in, symbolic))
	})
}

// retrace compiles a stage for inputs of the given shapes.
func (p *Program) retrace(ctx context.Context, st *stage, inputs []*tensor.Tensor) (*expansion, error) {
	values, positions := map[int]*graph.Value{}, map[*graph.Value]int{}
	for i, slot := range st.inputs {
		values[slot] = graph.Input(inputs[i].DType(), inputs[i].Shape()...)
		positions[values[slot]] = i
	}
	code := p.code[st.start:st.end]
	lastID := make([]uint64, len(code)+1) // of the nodes made before each instruction
	for i := range code {
		in := &code[i]
		outputs, err := in.replay(ctx, pick(values, in.in))
		if err == nil && p.depth == maxDepth && in.onlyExpands() {
			err = fmt.Errorf("its expansions are nested more than %d deep", maxDepth)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, backstage.Blame(in.node, in.inputMetas(func(slot int) graph.Meta { return values[slot].Meta() }), err)
		}
		lastID[i+1] = lastID[i]
		for k, v := range outputs {
			values[in.out[k]], lastID[i+1] = v, max(lastID[i+1], v.Node().ID())
		}
	}

	q := collect(pick(values, p.outputSlots(st)))
	for i := range q.code {
		in := &q.code[i]
		in.node = code[sort.Search(len(code)-1, func(k int) bool { return lastID[k+1] >= in.node.ID() })].node
	}
	q.without, q.depth = p.without, p.depth+1
	q.owned, _ = slices.BinarySearch(st.results, p.owned)
	q.optimize()
	x := &expansion{q, make([]int, len(q.inputs))}
	for i, in := range q.inputs {
		if x.from[i] = positions[in.leaf]; in.data != nil {
			x.from[i] = -1
		}
	}
	return x, nil
}

// replay applies the instruction's op to args, and expands it if it can.
func (in *instruction) replay(ctx context.Context, args []*graph.Value) (outputs []*graph.Value, err error) {
	op, expands := in.op.(graph.Expander)
	_, evaluates := in.op.(graph.Evaluator)
	if expands && !evaluates && !in.measured && !slices.ContainsFunc(args, isSymbolic) {
		outputs, err = backstage.Expand(ctx, op, args)
	} else if outputs, err = graph.ApplyAll(in.op, args...); err != nil {
		err = errors.Unwrap(err)
	}
	if err == nil && len(outputs) != len(in.out) {
		return nil, fmt.Errorf("it gave %d outputs, but %d while tracing", len(outputs), len(in.out))
	}
	// Zeros that take no memory stand for what is exported only to be measured.
	for k, v := range outputs {
		if shape, concrete := v.Shape(); in.measured && concrete && !v.DType().IsUserDefined() {
			outputs[k] = graph.Scalar(0).Cast(v.DType()).BroadcastInDim(shape, nil)
		}
	}
	return outputs, err
}

func isSymbolic(v *graph.Value) bool {
	_, concrete := v.Shape()
	return !concrete
}

// bind binds the expansion to the inputs of the part that it stands for.
func (x *expansion) bind(ctx context.Context, e *Engine, inputs []*tensor.Tensor) (*Bound, error) {
	own := make([]*tensor.Tensor, len(x.from))
	for i, k := range x.from {
		if own[i] = x.program.inputs[i].data; k >= 0 {
			own[i] = inputs[k]
		}
	}
	return e.bind(ctx, x.program, own)
}
