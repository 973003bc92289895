package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/cache"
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
	data := make([]*tensor.Tensor, len(inputs))
	for i, v := range inputs {
		data[i] = v.data
	}
	backend := backendOf(inputs)
	if backend == nil {
		backend = cpu.Default()
	}
	var results []*tensor.Tensor
	var err error
	// The steps of an expansion are recorded, so that derivatives can reuse them.
	if expander, ok := op.(Expander); ok && slices.ContainsFunc(inputs, (*Value).IsRecorded) && !hasOwnRules(op) {
		return expand(context.Background(), expander, inputs)
	}
	switch kind := op.(type) {
	case lower.Op:
		if results, err = runLowered(op, kind, backend, inputs, data); errors.Is(err, lower.ErrExpand) {
			results, err = expandUnrecorded(op.(Expander), inputs)
		}
	case Evaluator:
		results, err = evaluateOp(context.Background(), kind, backend, data)
	case Expander:
		if !hasOwnRules(op) {
			return expand(context.Background(), kind, inputs)
		}
		results, err = expandUnrecorded(kind, inputs)
	}
	if err != nil {
		return nil, err
	}
	return computed(op, inputs, results, where)
}

func expandUnrecorded(op Expander, inputs []*Value) ([]*tensor.Tensor, error) {
	constants := make([]*Value, len(inputs))
	for i, v := range inputs {
		constants[i] = v.StopGradient()
	}
	outputs, err := expand(context.Background(), op, constants)
	results := make([]*tensor.Tensor, len(outputs))
	for i := 0; i < len(outputs) && err == nil; i++ {
		results[i], err = outputs[i].Tensor()
	}
	return results, err
}

func runLowered(op Op, lowering lower.Op, backend device.Backend, inputs []*Value, data []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var room [128]byte
	var key []byte
	if keyed, ok := op.(lower.Keyed); ok {
		key = keyed.AppendKey(append(append(append(room[:0], 0), op.Name()...), 0))
	} else {
		name := Describe(op)
		key = append(lower.AppendInts(room[:0], len(name)+1), name...)
	}
	for _, t := range data {
		key = lower.AppendKey(key, t)
	}
	key = lower.AppendDevice(key, backend)
	l, found := eagerCode.Get(key)
	if !found || l.backend != backend {
		out, err := infer(op, metas(inputs))
		if err != nil {
			return nil, err
		}
		specs := make([]tensor.Spec, len(out))
		for i, m := range out {
			if specs[i], err = m.Concrete(); err != nil {
				return nil, err
			}
		}
		b := &lower.Builder{Backend: backend, Context: context.Background()}
		arrays := make([]lower.Array, len(data))
		for i, t := range data {
			arrays[i] = b.InputLike(t)
		}
		l = lowered{outputs: len(out), backend: backend}
		if l.code, err = b.Finish(lowering.Lower(b, arrays, specs)...); err != nil {
			return nil, err
		}
		eagerCode.Put(key, l, l.code.Held)
	}
	results := make([]*tensor.Tensor, l.outputs)
	if err := l.code.Run(context.Background(), results, data); err != nil {
		return nil, err
	}
	return results, nil
}

// evaluateOp runs op on read-only views of in. It fails if op's Infer refuses them,
// or disagrees with what its Eval returns, or if a tensor is not in backend's memory.
func evaluateOp(ctx context.Context, op Evaluator, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	views, known := make([]*tensor.Tensor, len(in)), make([]Meta, len(in))
	for i, t := range in {
		if !t.DType().Valid() {
			return nil, tensor.ErrNil
		}
		views[i], known[i] = readOnly(t), MetaOf(t.Spec())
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
	got := make([]tensor.Spec, len(out))
	for i, t := range out {
		got[i] = t.Spec()
	}
	if !slices.EqualFunc(want, got, Meta.Admits) {
		return nil, fmt.Errorf("its Eval gave %v, but its Infer %v", got, want)
	}
	for i, t := range out {
		if err := (*strided.Array)(t).On(lower.MemoryOf(backend)); err != nil {
			return nil, fmt.Errorf("output %d of its Eval: %w", i, err)
		}
	}
	return out, nil
}
