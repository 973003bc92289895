package graph

import (
	"context"

	"github.com/tfx/tfx/tensor"
)

// WithContext returns a value that equals v and has its history, and whose eager operations fail
// with ctx's error once it is done, even in mid-run. An operation uses the first context among its
// inputs, and passes it on to its results. What has been computed can always be read, and
// WithContext(context.Background()) frees it from its context.
//
// A traced value is returned as it is: a program takes a context when it runs.
func (v *Value) WithContext(ctx context.Context) *Value {
	if ctx == nil {
		return Fail("with_context", errorf(tensor.ErrNil, "the context is nil"), v)
	}
	if !v.isEager() {
		return v
	}
	var w *Value
	switch {
	case v.isLiteral():
		w = literal(v.data, v.weak)
	case v.recorders == nil:
		w = eager(v.backend, v.data)
		w.borrowed = v.borrowed
	default:
		outputs, err := computed(identity{}, []*Value{v}, []*Value{v}, []*tensor.Tensor{v.data}, nil)
		if err != nil {
			return Fail("with_context", err, v)
		}
		w = outputs[0]
	}
	if w.ctx = nil; ctx.Done() != nil {
		w.ctx = ctx
	}
	return w
}

// Context returns the context that cancels operations on v, or else context.Background().
func (v *Value) Context() context.Context { return contextFor([]*Value{v}) }

// contextOf returns the first context among the inputs, or nil.
func contextOf(inputs []*Value) context.Context {
	for _, v := range inputs {
		if v != nil && v.ctx != nil {
			return v.ctx
		}
	}
	return nil
}

// contextFor returns the context under which an operation on inputs runs.
func contextFor(inputs []*Value) context.Context {
	if ctx := contextOf(inputs); ctx != nil {
		return ctx
	}
	return context.Background()
}
