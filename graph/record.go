package graph

import (
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/hook"
	"github.com/tfx/tfx/internal/lower"
	"github.com/tfx/tfx/tensor"
)

// record returns a new value that equals v. If it is eager, then while r is
// recording, what is computed from it has nodes with ops and inputs, as traced
// values do. r must be a pointer, or otherwise comparable.
func record(r hook.Recorder, v *Value) *Value {
	if failed := firstFailure(identity{}.Name(), []*Value{v}); failed != nil {
		return failed
	}
	if v.traced {
		return Apply(identity{}, v)
	}
	w := &Value{data: v.data, backend: v.backend, recorders: recorders([]*Value{v})}
	if r != nil && !slices.Contains(w.recorders, r) {
		w.recorders = append(slices.Clip(w.recorders), r)
	}
	newNode(identity{}, []*Value{v}, nil, w)
	return w
}

// IsRecorded reports whether v is eager and is being differentiated, so that an
// operation on it would now keep its history.
func (v *Value) IsRecorded() bool {
	return v != nil && slices.ContainsFunc(v.recorders, hook.Recorder.Recording)
}

// recorders returns those of the inputs' recorders that are recording.
func recorders(inputs []*Value) (active []hook.Recorder) {
	for _, v := range inputs {
		for _, r := range v.recorders {
			if !slices.Contains(active, r) && r.Recording() {
				active = append(active, r)
			}
		}
	}
	return active
}

// edges returns the inputs as a new node is to keep them: without the history of
// those whose recorders are off.
func edges(inputs []*Value) []*Value {
	inputs = slices.Clone(inputs)
	for i, v := range inputs {
		if v.recorders != nil && !v.IsRecorded() {
			inputs[i] = v.StopGradient()
		}
	}
	return inputs
}

// attach returns values that hold results, which it takes over, and that count as
// op's outputs on inputs. It computes nothing. They are traced if an input is, and
// a program then reads them as it does [Data], but derivatives pass through op.
func attach(op Op, inputs []*Value, results ...*tensor.Tensor) ([]*Value, error) {
	if failed := refuse(op, inputs); failed != nil {
		return nil, failed.err
	}
	if slices.ContainsFunc(results, func(t *tensor.Tensor) bool { return !t.DType().Valid() }) {
		return nil, fail(op.Name(), metas(inputs), tensor.ErrNil).err
	}
	if !slices.ContainsFunc(inputs, (*Value).IsTraced) {
		return slices.Clone(computed(op, inputs, results, nil)), nil
	}
	out := make([]Meta, len(results))
	for i, t := range results {
		out[i] = MetaOf(t.Spec())
	}
	outputs := trace(op, edges(inputs), out, nil)
	for i, v := range outputs {
		v.data = results[i]
	}
	return slices.Clone(outputs), nil
}

// computed returns the eager outputs of op, with their history if it is wanted.
func computed(op Op, inputs []*Value, results []*tensor.Tensor, where site) []*Value {
	backend, active := backendOf(inputs), recorders(inputs)
	outputs := make([]*Value, len(results))
	constant := backend == nil && !slices.ContainsFunc(inputs, func(v *Value) bool { return !v.isConstant() })
	for i, t := range results {
		if constant && device.Of(t) == nil {
			t = asConstant(t)
		}
		if outputs[i] = (&Value{data: t, backend: backend, recorders: active}); active == nil {
			newNode(nil, nil, nil, outputs[i])
		}
	}
	if active != nil {
		newNode(op, edges(inputs), where.orHere(), outputs...)
	}
	return outputs
}

// StopGradient returns v as a constant, through which no derivative passes. If v
// is eager, the result keeps none of its history.
func (v *Value) StopGradient() *Value {
	switch {
	case v.Err() != nil || v.traced:
		return Apply(stopGradient{}, v)
	case !v.IsRecorded() && len(v.node.inputs) == 0:
		return v
	}
	return eager(v.backend, v.data)
}

// passThrough is embedded in ops whose output is their input.
type passThrough struct{}

func (passThrough) Attrs() []Attr { return nil }

func (passThrough) Infer(in []Meta) ([]Meta, error) { return in, checkCount(in, 1, 1) }

func (passThrough) Lower(_ *lower.Builder, in []lower.Array, _ []tensor.Spec) []lower.Array {
	return in
}

type identity struct{ passThrough }

func (identity) Name() string { return "identity" }

// Transparent implements lower.Identity.
func (identity) Transparent() {}

func (identity) Transpose(_, cotangents []*Value, _ []bool) ([]*Value, error) { return cotangents, nil }

func (op identity) Batch(in []*Value, _ []bool) ([]*Value, error) { return ApplyAll(op, in...) }

type stopGradient struct{ passThrough }

func (stopGradient) Name() string { return "stop_gradient" }

func (stopGradient) IsPiecewiseConstant() bool { return true }

func (stopGradient) Batch(in []*Value, _ []bool) ([]*Value, error) {
	return only(in[0].StopGradient(), 1)
}
