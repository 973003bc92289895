package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// maxInferredWeight is the most complex Dim that a value's Meta keeps. A size
// beyond it becomes a symbol of its own, so that deep graphs stay linear.
const maxInferredWeight = 32

// Apply returns the output of an op that has one. It is computed at once if no
// input is traced.
func Apply(op Op, inputs ...*Value) *Value {
	outputs, failed := apply(op, inputs, nil)
	switch {
	case failed != nil:
		return failed
	case len(outputs) != 1:
		return fail(op.Name(), metas(inputs), fmt.Errorf("it has %d outputs; use ApplyAll", len(outputs)))
	}
	return outputs[0]
}

// ApplyAll is like [Apply] for an op with any number of outputs.
func ApplyAll(op Op, inputs ...*Value) ([]*Value, error) {
	outputs, failed := apply(op, inputs, nil)
	if failed != nil {
		return nil, failed.err
	}
	return slices.Clone(outputs), nil
}

// Fail returns a Value that carries the failure of the named operation at the
// caller's line, or the failure of an input if one has failed. It is for functions
// that check their arguments before they call Apply. A cause that is an [*Error]
// has a line already, and is carried as it is.
func Fail(op string, cause error, inputs ...*Value) *Value {
	if failed := firstFailure(op, inputs); failed != nil {
		return failed
	}
	if placed, ok := cause.(*Error); ok { //nolint:errorlint // One that wraps an Error says more.
		return &Value{err: placed}
	}
	return fail(op, metas(inputs), cause)
}

func firstFailure(op string, inputs []*Value) *Value {
	for i, v := range inputs {
		if v != nil && v.err != nil {
			// A chain that has run out of memory goes on making literals to its end.
			hostmem.Sweep()
			return v
		} else if v.Err() != nil {
			return fail(op, nil, fmt.Errorf("input %d: %w", i, v.Err()))
		}
	}
	return nil
}

func metas(values []*Value) []Meta {
	in := make([]Meta, len(values))
	for i, v := range values {
		in[i] = v.sharedMeta()
	}
	return in
}

// refuse returns a failure if op cannot be computed or an input has failed.
func refuse(op Op, inputs []*Value) *Value {
	switch op.(type) {
	case lower.Op, Evaluator, Expander:
		return firstFailure(op.Name(), inputs)
	}
	return Fail("apply", fmt.Errorf("the op, of type %T, has neither an Eval nor an Expand method", op), inputs...)
}

// apply reports failures at where, or if that is nil at the caller's line.
func apply(op Op, inputs []*Value, where site) (outputs []*Value, failed *Value) {
	if failed := refuse(op, inputs); failed != nil {
		return nil, failed
	}
	var err error
	if slices.ContainsFunc(inputs, (*Value).IsTraced) {
		outputs, err = applyTraced(op, inputs, where)
	} else {
		outputs, err = applyEager(op, inputs, where)
	}
	if err != nil {
		return nil, &Value{err: where.error(op.Name(), metas(inputs), err)}
	}
	return outputs, nil
}

func applyTraced(op Op, inputs []*Value, where site) ([]*Value, error) {
	if expander, ok := op.(Expander); ok && !slices.ContainsFunc(inputs, isUnsettled) && !hasOwnRules(op) {
		return expand(context.Background(), expander, inputs)
	}
	in := metas(inputs)
	out, err := infer(op, in)
	if err != nil {
		return nil, err
	}
	if b, ok := op.(broadcast); ok && inputs[0].traced && b.changesNothing(in[0], out[0]) {
		return inputs[:1], nil
	}
	return trace(op, inputs, out, where)
}

// isUnsettled reports whether an [Expander] on v must wait until a program is bound.
func isUnsettled(v *Value) bool {
	if !v.traced || v.late != 0 {
		return v.traced
	}
	_, concrete := v.Shape()
	return !concrete
}

// infer is op.Infer, with a check that its outputs make sense.
func infer(op Op, in []Meta) ([]Meta, error) {
	out, err := op.Infer(in)
	if err != nil {
		return nil, err
	}
	for _, m := range out {
		if !m.DType.Valid() {
			return nil, errorf(tensor.ErrDType, "its Infer gave %v", out)
		}
		for _, x := range m.Extents {
			if err := x.dim.err(); err != nil && !errors.Is(err, errTooComplex) {
				return nil, errorf(tensor.ErrShape, "%w", err)
			}
		}
	}
	return out, nil
}

// expand returns what op stands for on inputs of concrete shapes. It fails if op's
// Infer refuses them, or disagrees with what its Expand returns.
func expand(ctx context.Context, op Expander, inputs []*Value) ([]*Value, error) {
	want, err := infer(op, metas(inputs))
	if err != nil {
		return nil, err
	}
	outputs, err := op.Expand(ctx, slices.Clone(inputs))
	for _, v := range outputs {
		if err == nil {
			err = v.Err()
		}
	}
	agree := func(v *Value, m Meta) bool {
		return v.DType() == m.DType && slices.EqualFunc(v.sharedMeta().Extents, m.Extents, func(x, y Extent) bool {
			_, ok := x.Unify(y)
			return ok
		})
	}
	if err == nil && !slices.EqualFunc(outputs, want, agree) {
		err = fmt.Errorf("its Expand gave %v, but its Infer %v", metas(outputs), want)
	}
	return outputs, err
}

// trace adds a node that applies op to inputs.
func trace(op Op, inputs []*Value, out []Meta, where site) ([]*Value, error) {
	late, quiet := uint64(0), false
	for _, v := range inputs {
		quiet = quiet || v.quiet
		if v.late != 0 && (late == 0 || v.late < late) {
			late = v.late
		}
	}
	// A function that is being traced may fill one tensor again and again.
	kept, err := edges(inputs, cmp.Or(late, math.MaxUint64))
	if err != nil {
		return nil, err
	}
	jit, active := jitOf(inputs), recorders(inputs)
	if !quiet {
		where = where.orHereIn(jit)
	}
	outputs := newTraced(op, kept, out, where)
	for _, v := range outputs {
		v.late, v.jit, v.recorders, v.quiet = late, jit, active, quiet
	}
	return outputs, nil
}

// newTraced returns the outputs of a new traced node.
func newTraced(op Op, inputs []*Value, out []Meta, where site) []*Value {
	outputs := newNode(op, inputs, where, len(out))
	for i, m := range out {
		// An op may reuse a slice of its own, but an input's never changes.
		if m.Rank() > 0 && !slices.ContainsFunc(inputs[:min(len(inputs), 2)], func(v *Value) bool { return v.meta.Rank() > 0 && &v.meta.Extents[0] == &m.Extents[0] }) {
			m = m.clone()
		}
		outputs[i].meta, outputs[i].traced = m, true
	}
	for _, v := range outputs {
		for axis, x := range v.meta.Extents {
			if x.dim.err() == nil && x.dim.weight() <= maxInferredWeight {
				continue
			}
			if v.meta.Extents[axis] = (Extent{}); x.kind == exact {
				v.meta.Extents[axis] = Exactly((&atom{value: v, axis: axis}).dim())
			}
		}
	}
	return outputs
}
