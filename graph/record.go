package graph

import (
	"errors"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// record returns a new value that equals v. If it is eager, then while r is
// recording, what is computed from it has nodes with ops and inputs, as traced
// values do. r must be a pointer, or otherwise comparable. The marks are recorders
// that never record, and so stay on the new value alone.
func record(r hook.Recorder, v *Value, marks ...hook.Recorder) *Value {
	if failed := firstFailure(identity{}.Name(), []*Value{v}); failed != nil {
		return failed
	}
	active := append(slices.Clip(recorders([]*Value{v})), marks...)
	if r != nil && !slices.Contains(active, r) {
		active = append(active, r)
	}
	if v.traced {
		w := Apply(identity{}, v)
		if w.err == nil {
			w.recorders = active
		}
		return w
	}
	own := v
	if v.borrowed > copiesAfter(active) {
		if own = v.keep(); own.err != nil {
			return own
		}
	}
	w := newNode(identity{}, []*Value{own}, nil, 1)[0]
	w.data, w.backend, w.ctx, w.borrowed, w.recorders = own.data, v.backend, v.ctx, own.borrowed, active
	return w
}

// IsRecorded reports whether v is eager and is being differentiated, so that an
// operation on it would now keep its history.
func (v *Value) IsRecorded() bool { return v != nil && !v.traced && v.isRecording() }

func (v *Value) isRecording() bool { return slices.ContainsFunc(v.recorders, hook.Recorder.Recording) }

// recordersOf returns v's own slice, which must not be changed.
func recordersOf(v *Value) []hook.Recorder {
	if v == nil {
		return nil
	}
	return v.recorders
}

// recorders returns those of the inputs' recorders that are recording. The result may be shared.
func recorders(inputs []*Value) (active []hook.Recorder) {
	for _, v := range inputs {
		for i, r := range v.recorders {
			switch {
			case slices.Contains(active, r) || !r.Recording():
			case active == nil:
				active = v.recorders[i : i+1 : i+1]
			default:
				active = append(active, r)
			}
		}
	}
	return active
}

// copiesAfter returns the least CopiesAfter of some recorders.
func copiesAfter(active []hook.Recorder) uint64 {
	id := uint64(math.MaxUint64)
	for _, r := range active {
		id = min(id, r.CopiesAfter())
	}
	return id
}

// withPauses adds the marks of the tapes among active.
func withPauses(active []hook.Recorder) []hook.Recorder {
	for _, r := range active {
		if tape, ok := r.(hook.Tape); ok {
			active = append(slices.Clip(active), tape.Pauses()...)
		}
	}
	return active
}

func isPaused(r hook.Recorder) bool {
	_, isTape := r.(hook.Tape)
	return isTape && !r.Recording()
}

var errPaused = errors.New("NoGrad cannot hide a traced value from its tape while something else differentiates it; use StopGradient")

// edges returns the inputs as a new node is to keep them: without the history of those
// whose recorders are off, and with a copy of memory that was borrowed after the given ID.
// The result may be inputs itself.
func edges(inputs []*Value, after uint64) ([]*Value, error) {
	kept := inputs
	for i, v := range inputs {
		w := v.edge(after)
		if w == v {
			continue
		} else if w.err != nil {
			return nil, w.err
		}
		if &kept[0] == &inputs[0] {
			kept = slices.Clone(inputs)
		}
		kept[i] = w
	}
	return kept, nil
}

func (v *Value) edge(after uint64) *Value {
	if v.borrowed > after {
		v = v.keep()
	}
	switch {
	case v.recorders == nil:
	case !v.traced && !v.isRecording():
		return v.StopGradient()
	case v.late != 0 && slices.ContainsFunc(v.recorders, isPaused):
		// It stands for an eager value, and acts as that would.
		if v.isRecording() {
			return &Value{err: errPaused}
		}
		stopped := newTraced(stopGradient{}, []*Value{v}, []Meta{v.meta}, nil)[0]
		stopped.late, stopped.jit = v.late, v.jit
		return stopped
	}
	return v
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
		outputs, err := computed(op, inputs, inputs, results, nil)
		return slices.Clone(outputs), err
	}
	out := make([]Meta, len(results))
	for i, t := range results {
		out[i] = MetaOf(t.Spec())
	}
	outputs, err := trace(op, inputs, out, nil)
	for i, v := range outputs {
		v.data = results[i]
	}
	return slices.Clone(outputs), err
}

// computed returns the eager outputs of op, with their history if it is wanted. The results
// share memory with no input but those in viewed.
func computed(op Op, inputs, viewed []*Value, results []*tensor.Tensor, where site) ([]*Value, error) {
	active, borrowed := recorders(inputs), loansOf(viewed, len(results))
	if active == nil {
		outputs := resultsOf(inputs, results)
		for _, v := range outputs {
			v.borrowed = borrowed.lender(v.data)
		}
		return outputs, nil
	}
	after := copiesAfter(active)
	kept, err := edges(inputs, after)
	if err != nil {
		return nil, err
	}
	outputs, marked := newNode(op, kept, where.orHere(), len(results)), withPauses(active)
	fill(outputs, inputs, results)
	for _, v := range outputs {
		if v.recorders, v.borrowed = marked, borrowed.lender(v.data); v.borrowed > after {
			if v.data, err = copyOf(v.data); err != nil {
				return nil, err
			}
			v.borrowed = 0
		}
	}
	return outputs, nil
}

// resultsOf returns values with no history for the tensors that were computed from inputs.
// The slice may be a node's own.
func resultsOf(inputs []*Value, results []*tensor.Tensor) []*Value {
	var outputs []*Value
	for i := range results {
		if leaf := newNode(nil, nil, nil, 1); i == 0 {
			outputs = leaf
		} else {
			outputs = append(outputs, leaf[0])
		}
	}
	fill(outputs, inputs, results)
	return outputs
}

// ownResultsOf is resultsOf with a slice that the caller may change.
func ownResultsOf(inputs []*Value, results []*tensor.Tensor) []*Value {
	return slices.Clone(resultsOf(inputs, results))
}

// fill gives new values the tensors that were computed from inputs.
func fill(outputs, inputs []*Value, results []*tensor.Tensor) {
	backend, ctx := backendOf(inputs), contextOf(inputs)
	constant := backend == nil && !slices.ContainsFunc(inputs, func(v *Value) bool { return !v.isConstant() })
	for i, t := range results {
		if constant && device.Of(t) == nil {
			t = asConstant(t)
		}
		outputs[i].data, outputs[i].backend, outputs[i].ctx = t, backend, ctx
	}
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
	stopped := eager(v.backend, v.data)
	stopped.borrowed, stopped.ctx = v.borrowed, v.ctx
	return stopped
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
