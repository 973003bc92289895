package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// Bound is a program that has been planned for its input tensors. It may be run
// many times, and from many goroutines; each run reads the tensors as they are then.
type Bound struct {
	engine  *Engine
	program *Program
	inputs  []*tensor.Tensor
	first   *lower.Code
}

// Run returns the program's outputs, as new column-major tensors.
func (b *Bound) Run(ctx context.Context) ([]*tensor.Tensor, error) {
	if b == nil || b.first == nil {
		return nil, errors.New("engine: a Bound must come from Engine.Bind")
	}
	p := b.program
	delivered, err := p.runCode(ctx, 0, b.first, b.inputs)
	if err != nil || len(p.stages) == 1 {
		return delivered, err
	}
	outputs, slots := make([]*tensor.Tensor, len(p.outputs)), make([]*tensor.Tensor, len(p.metas))
	for s := range p.stages {
		st := &p.stages[s]
		defined := st.exports
		if s > 0 {
			if delivered, err = b.runStage(ctx, s, slots); err != nil {
				return nil, err
			}
		}
		if !st.lowered {
			defined = p.code[st.start].out
		}
		for k, i := range st.results {
			outputs[i] = delivered[k]
		}
		for k, slot := range defined {
			slots[slot] = delivered[len(st.results)+k]
		}
		for _, slot := range st.release {
			slots[slot] = nil
		}
	}
	return outputs, nil
}

func (b *Bound) runStage(ctx context.Context, s int, slots []*tensor.Tensor) ([]*tensor.Tensor, error) {
	p, st := b.program, &b.program.stages[s]
	if err := ctx.Err(); err != nil || st.lowered && len(st.results)+len(st.exports) == 0 {
		return nil, err
	}
	from := st.inputs
	if !st.lowered {
		from = p.code[st.start].in
	}
	inputs := make([]*tensor.Tensor, len(from))
	for k, slot := range from {
		inputs[k] = slots[slot]
	}
	if !st.lowered {
		outputs, err := b.runWhole(ctx, s, inputs)
		if err != nil && ctx.Err() == nil {
			in := &p.code[st.start]
			err = backstage.Blame(in.node, in.inputMetas(func(slot int) graph.Meta { return graph.MetaOf(slots[slot].Spec()) }), err)
		}
		return outputs, err
	}
	ready, err := b.engine.prepare(ctx, p, s, inputs)
	if err != nil {
		return nil, err
	}
	if ready.code != nil {
		return p.runCode(ctx, s, ready.code, inputs)
	}
	expanded, err := ready.expansion.bind(ctx, b.engine, inputs)
	if err != nil {
		return nil, err
	}
	return expanded.Run(ctx)
}

// runWhole runs the op of a stage that is not lowered.
func (b *Bound) runWhole(ctx context.Context, s int, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	in := &b.program.code[b.program.stages[s].start]
	outputs, err := backstage.Evaluate(ctx, in.op.(graph.Evaluator), b.engine.backend, inputs)
	if err == nil && len(outputs) != len(in.out) {
		err = fmt.Errorf("it gave %d outputs, but %d while tracing", len(outputs), len(in.out))
	}
	return outputs, err
}

// runCode returns a lowered stage's results, then its exports.
func (p *Program) runCode(ctx context.Context, s int, code *lower.Code, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	st := &p.stages[s]
	outputs := make([]*tensor.Tensor, len(st.results)+len(st.exports))
	err := code.Run(ctx, outputs, inputs)
	if err == nil {
		return outputs, nil
	}
	if failure, ok := errors.AsType[*lower.KernelError](err); ok {
		if l, err := p.newLowering(st, inputs); err == nil {
			return nil, l.error(&l.code[failure.Source], failure.Err)
		}
	}
	return nil, err
}

// explainer is an op that has more to say of how it will run.
type explainer interface {
	Explain(in []tensor.Spec) string
}

// String lists the instructions with their sizes, and says which are fused and
// which path each einsum takes. It stops at an op that must run before the rest can
// be planned.
func (b *Bound) String() string {
	if b == nil || b.first == nil {
		return "not bound"
	}
	p := b.program
	l, err := p.newLowering(&p.stages[0], b.inputs)
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	for i, kernel := range l.fuse() {
		in := &l.code[i]
		text.WriteString(p.line(in, l.meta))
		if op, explains := in.op.(explainer); in.measured {
			text.WriteString("  (shape only)")
		} else if kernel != i {
			fmt.Fprintf(&text, "  (fused into %s)", slotList(l.code[kernel].out))
		} else if explains {
			text.WriteString(strings.ReplaceAll("\n"+op.Explain(pick(l.specs, in.in)), "\n", "\n    "))
		}
		text.WriteString("\n")
	}
	if len(p.stages) > 1 {
		return text.String() + "the rest is planned in mid-run"
	}
	return text.String() + "return " + slotList(p.outputs)
}
