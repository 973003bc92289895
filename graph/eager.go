package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// eagerCode holds the lowered ops of recent eager calls, by op and layouts.
var eagerCode = cache.New[lowered](8 << 20)

type lowered struct {
	code    *lower.Code
	outputs int
	backend device.Backend
}

// backendOf returns the first back end among the inputs, or nil.
func backendOf(inputs []*Value) device.Backend {
	for _, v := range inputs {
		if v.backend != nil {
			return v.backend
		}
	}
	return nil
}

func applyEager(op Op, inputs []*Value, where site) ([]*Value, error) {
	ctx, backend := contextFor(inputs), backendOf(inputs)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if backend == nil {
		backend = cpu.Default()
	}
	// The steps of an expansion are recorded, so that derivatives can reuse them.
	if expander, ok := op.(Expander); ok && slices.ContainsFunc(inputs, (*Value).IsRecorded) && !hasOwnRules(op) {
		return expand(ctx, expander, inputs)
	}
	if t := viewOf(op, backend, inputs); t != nil {
		return computed(op, inputs, inputs, []*tensor.Tensor{t}, where)
	}
	data := make([]*tensor.Tensor, 0, 8)
	for _, v := range inputs {
		data = append(data, v.data)
	}
	var results []*tensor.Tensor
	var err error
	viewed := inputs
	switch kind := op.(type) {
	case lower.Op:
		var l lowered
		if l, err = codeFor(ctx, op, backend, inputs); err == nil {
			results = slices.Grow(make([]*tensor.Tensor, 0, 1), l.outputs)[:l.outputs]
			if err = l.code.Run(ctx, results, data); !l.code.ReturnsViews() {
				viewed = nil
			}
		} else if errors.Is(err, lower.ErrExpand) {
			results, err = expandUnrecorded(ctx, op.(Expander), inputs)
		}
	case Evaluator:
		results, err = evaluateOp(ctx, kind, backend, data)
	case Expander:
		if !hasOwnRules(op) {
			return expand(ctx, kind, inputs)
		}
		results, err = expandUnrecorded(ctx, kind, inputs)
	}
	if err != nil {
		return nil, err
	}
	return computed(op, inputs, viewed, results, where)
}

func expandUnrecorded(ctx context.Context, op Expander, inputs []*Value) ([]*tensor.Tensor, error) {
	constants := make([]*Value, len(inputs))
	for i, v := range inputs {
		constants[i] = v.StopGradient()
	}
	outputs, err := expand(ctx, op, constants)
	results := make([]*tensor.Tensor, len(outputs))
	for i := 0; i < len(outputs) && err == nil; i++ {
		results[i], err = outputs[i].Tensor()
	}
	return results, err
}

// keys lends buffers, since one on the stack would escape through an op's AppendKey.
var keys = sync.Pool{New: func() any { return new([]byte) }}

// codeFor returns the code of op, which is a lower.Op, for the layouts of inputs.
func codeFor(ctx context.Context, op Op, backend device.Backend, inputs []*Value) (l lowered, err error) {
	room := keys.Get().(*[]byte)
	key := appendOp((*room)[:0], op)
	for _, v := range inputs {
		key = lower.AppendKey(key, v.data)
	}
	key = lower.AppendDevice(key, backend)
	l, found := eagerCode.Get(key)
	if !found || l.backend != backend {
		if l, err = lowerOp(ctx, op, backend, inputs); err == nil {
			eagerCode.Put(key, l, l.code.Held)
		}
	}
	*room = key
	keys.Put(room)
	return l, err
}

func appendOp(key []byte, op Op) []byte {
	if keyed, ok := op.(lower.Keyed); ok {
		return keyed.AppendKey(append(append(append(key, 0), op.Name()...), 0))
	}
	name := Describe(op)
	return append(lower.AppendInts(key, len(name)+1), name...)
}

func lowerOp(ctx context.Context, op Op, backend device.Backend, inputs []*Value) (lowered, error) {
	out, err := infer(op, metas(inputs))
	if err != nil {
		return lowered{}, err
	}
	specs := make([]tensor.Spec, len(out))
	for i, m := range out {
		if specs[i], err = m.Concrete(); err != nil {
			return lowered{}, err
		}
	}
	b := &lower.Builder{Backend: backend, Context: ctx}
	arrays := make([]lower.Array, len(inputs))
	for i, v := range inputs {
		arrays[i] = b.InputLike(v.data)
	}
	code, err := b.Finish(op.(lower.Op).Lower(b, arrays, specs)...)
	return lowered{code, len(out), backend}, err
}

// evaluateOp runs op on read-only views of in. It fails if op's Infer refuses them,
// or disagrees with what its Eval returns, or if a tensor is not in backend's memory.
func evaluateOp(ctx context.Context, op Evaluator, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	views, known := make([]*tensor.Tensor, len(in)), make([]Meta, len(in))
	for i, t := range in {
		if !t.DType().Valid() {
			return nil, tensor.ErrNil
		}
		views[i], known[i] = readOnly(t), metaOf(t)
	}
	want, err := infer(op, known)
	if err != nil {
		return nil, err
	}
	if err := lower.PlaceAll(backend, views); err != nil {
		return nil, err
	}
	out, err := op.Eval(ctx, backend, views)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(want, out, func(m Meta, t *tensor.Tensor) bool { return t != nil && m.Admits(sharedSpec(t)) }) {
		return nil, fmt.Errorf("its Eval gave %v, but its Infer %v", lists.Map(out, (*tensor.Tensor).Spec), want)
	}
	for i, t := range out {
		if err := (*strided.Array)(t).On(lower.MemoryOf(backend)); err != nil {
			return nil, fmt.Errorf("output %d of its Eval: %w", i, err)
		}
	}
	return out, nil
}
