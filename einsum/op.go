package einsum

import (
	"context"
	"fmt"
	"slices"
	"unicode"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Apply is [Contract] for eager or traced values.
//
// If every shape is concrete while tracing, the path is chosen at once and the graph
// gets its steps. Otherwise it gets one node, named "einsum", whose path is chosen for the
// sizes that a program is bound to, or in mid-run if they depend on data.
func Apply(expr string, operands ...*graph.Value) *graph.Value {
	e, err := parseCached(expr)
	if err != nil {
		return graph.Fail(naryEinsum{}.Name(), err, operands...)
	}
	return e.Apply(operands...)
}

// Apply is like the function [Apply].
func (e *Expr) Apply(operands ...*graph.Value) *graph.Value {
	if e != nil && e.pair.takes(operands) {
		return graph.Apply(e.pair.dot, operands...)
	}
	return graph.Apply(naryEinsum{e}, operands...)
}

// SpecsOf is [Specs] for values. It fails if one has failed, or if its shape is not concrete.
func SpecsOf(values ...*graph.Value) (specs []tensor.Spec, err error) {
	specs = make([]tensor.Spec, len(values))
	for i, v := range values {
		if err = v.Err(); err == nil {
			specs[i], err = v.Meta().Concrete()
		}
		if err != nil {
			return nil, fmt.Errorf("%w: operand %d: %w", ErrOperand, i, err)
		}
	}
	return specs, nil
}

// naryEinsum is the graph.Op of a whole einsum.
type naryEinsum struct{ expr *Expr }

func (naryEinsum) Name() string { return "einsum" }

func (op naryEinsum) Attrs() []graph.Attr { return []graph.Attr{{Name: "expr", Value: op.expr}} }

// AppendKey implements lower.Keyed.
func (op naryEinsum) AppendKey(key []byte) []byte {
	return appendText(key, op.expr.String(), !op.expr.Letters())
}

func (op naryEinsum) Infer(in []graph.Meta) ([]graph.Meta, error) {
	// Size 1 fits any label, so binding with it in place of each unknown size finds
	// just the faults that are certain.
	specs := make([]tensor.Spec, len(in))
	for i, m := range in {
		specs[i] = tensor.Spec{DType: m.DType, Shape: slices.Repeat([]int{1}, m.Rank())}
		for axis, x := range m.Extents {
			if size, ok := x.Int(); ok {
				specs[i].Shape[axis] = size
			}
		}
		op.expr.completeDiagonals(i, m, specs[i].Shape)
	}
	b, err := op.expr.bind(specs)
	if err != nil {
		return nil, err
	}
	extents := map[int]graph.Extent{}
	var widest int
	for i, m := range in {
		hidden := op.expr.hidden(i, m.Rank())
		widest = max(widest, hidden)
		for axis, label := range expand(op.expr.inputs[i], hidden) {
			x, seen := extents[label]
			if extents[label] = m.Extents[axis]; seen {
				extents[label], _ = x.Broadcast(m.Extents[axis])
			}
		}
	}
	out := graph.Meta{DType: b.Result.DType}
	for _, label := range expand(op.expr.output, widest) {
		out.Extents = append(out.Extents, extents[label])
	}
	return []graph.Meta{out}, nil
}

// completeDiagonals gives each unknown size of operand i that of a known one with its label.
func (e *Expr) completeDiagonals(i int, m graph.Meta, shape []int) {
	if e == nil || i >= len(e.inputs) || e.hidden(i, m.Rank()) < 0 {
		return
	}
	labels, known := expand(e.inputs[i], e.hidden(i, m.Rank())), map[int]int{}
	for axis, label := range labels {
		if size, ok := m.Extents[axis].Int(); ok {
			known[label] = size
		}
	}
	for axis, label := range labels {
		_, sized := m.Extents[axis].Int()
		if size, ok := known[label]; ok && !sized {
			shape[axis] = size
		}
	}
}

// Batch implements graph.Batchable with one more label, so the path is chosen for the batch.
func (op naryEinsum) Batch(in []*graph.Value, batched []bool) ([]*graph.Value, error) {
	used := contract.Distinct(slices.Concat(op.expr.inputs...))
	label := int('a')
	for contract.Has(used, label) || op.expr.letters && !unicode.IsLetter(rune(label)) {
		label++
	}
	e := &Expr{inputs: slices.Clone(op.expr.inputs), output: append(slices.Clip(op.expr.output), label), letters: op.expr.letters}
	for i, term := range e.inputs {
		if batched[i] {
			e.inputs[i] = append(slices.Clip(term), label)
		}
	}
	e.finish(true)
	return graph.ApplyAll(naryEinsum{e}, in...)
}

// Lower implements lower.Op.
func (op naryEinsum) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	specs := make([]tensor.Spec, len(in))
	for i, a := range in {
		specs[i] = a.Spec()
	}
	p, err := op.expr.cachedPlan(b.Context, specs)
	if err == nil && p.StaysWhole(b.Backend) {
		err = lower.ErrExpand
	}
	b.Fail(err)
	dst := b.New(out[0].DType, out[0].Shape)
	if b.Err() == nil {
		p.Lower(b, dst, in)
	}
	return []lower.Array{dst}
}

// Explain lists the steps of the path for operands of the given shapes.
func (op naryEinsum) Explain(in []tensor.Spec) string {
	p, err := op.expr.cachedPlan(context.Background(), in)
	if err != nil {
		return err.Error()
	}
	return p.StepTable()
}

// Expand implements graph.Expander, with the steps of the default path.
func (op naryEinsum) Expand(ctx context.Context, in []*graph.Value) ([]*graph.Value, error) {
	specs, err := SpecsOf(in...)
	if err != nil {
		return nil, err
	}
	p, err := op.expr.cachedPlan(ctx, specs)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(in, opkit.IsTracked) && p.NeedsNoSlices(backendFor(ctx, p, in)) {
		return []*graph.Value{applySteps(p, in)}, nil
	}
	return []*graph.Value{applyPlan(ctx, p, in)}, nil
}
