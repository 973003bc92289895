package transform

import (
	"context"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// memo is what a jitted function remembers between calls. It holds no value of the caller's.
type memo struct {
	// programs are only run, but parts may be differentiated. So an op's rules, which no key
	// can identify, matter only to the parts.
	programs, parts *cache.Cache[*Function]
	gradients       *cache.Cache[closure]
	// signatures are those of the arguments of earlier calls.
	signatures *cache.Cache[struct{}]
}

// A cache of functions holds up to 256 small ones, and about 16 of any size.
const (
	memoBytes                = 32 << 20
	leastWeight, mostWeight  = memoBytes / 256, memoBytes / 16
	nodeWeight, keyRoomBytes = 1 << 10, 1 << 10
)

// Jit returns a function that traces f on every call, and runs the trace as a program. It
// compiles only a trace whose structure is new.
func Jit(name string, f Func) Func {
	m := &memo{
		programs: cache.New[*Function](memoBytes), parts: cache.New[*Function](memoBytes),
		gradients: cache.New[closure](memoBytes), signatures: cache.New[struct{}](memoBytes),
	}
	return func(args ...value) ([]value, error) {
		if slices.ContainsFunc(args, opkit.IsTracked) {
			return f(args...)
		}
		// A weak scalar goes in as it is, and is captured like any other literal.
		strong := lists.Map(args, func(v value) bool { return !backstage.IsWeak(v) })
		given := lists.Pick(args, strong)
		trace := &hook.Jit{Quiet: m.hasSeen(given), Memo: m}
		params := lists.Map(given, func(v value) value { return backstage.Argument(v, trace) })
		outputs, err := f(opkit.OrElse(opkit.Place(params, strong), args)...)
		if err != nil {
			return nil, err
		}
		o := dependents(params, outputs)
		if slices.ContainsFunc(o.captured, opkit.IsTracked) {
			return replay(o.steps(), params, given, outputs)
		}
		fn, err := o.remembered(m.programs)
		if err != nil {
			return nil, err
		}
		results, err := fn.runOn(slices.Concat(given, o.captured))
		if err != nil {
			return nil, graph.Fail(name, err, args...).Err()
		}
		for i, v := range outputs {
			if backstage.IsWeak(v) {
				results[i] = v
			}
		}
		return results, nil
	}
}

// hasSeen reports whether there has been a call on arguments like these. If so, the program is
// likely to be there, with the lines at which its failures are reported.
func (m *memo) hasSeen(args []value) bool {
	key := make([]byte, 0, 128)
	for _, v := range args {
		key = appendMeta(key, backstage.SharedMeta(v))
	}
	_, seen := m.signatures.Get(key)
	if !seen {
		m.signatures.Put(key, struct{}{}, leastWeight)
	}
	return seen
}

// memoOf returns the memo of the jitted function in whose trace one of values is, or nil.
func memoOf(values []value) *memo {
	if trace := backstage.JitOf(values); trace != nil {
		return trace.Memo.(*memo)
	}
	return nil
}

// remembered returns the outline's function, which it makes only if known has none like it.
func (o outline) remembered(known *cache.Cache[*Function]) (fn *Function, err error) {
	key := o.appendKey(make([]byte, 0, keyRoomBytes))
	fn, found := known.Get(key)
	if !found {
		if fn, err = o.function(); err == nil {
			known.Put(key, fn, fn.weight())
		}
	}
	return fn, err
}

func (f *Function) weight() int { return min(leastWeight+nodeWeight*len(f.steps), mostWeight) }

// closure is a function, and the constants that are its last arguments.
type closure struct {
	*Function
	captured []value
}

// Sweep returns the gradients of a scalar loss, or nil for zero. What it adds to a trace must
// follow from the structure of the loss's graph alone, unless that has rules of the user's.
type Sweep func(loss value, sources ...value) ([]value, error)

// Gradients returns the loss and then what sweep finds, with zeros in place of nil.
//
// In the trace of a jitted function it sweeps only a graph whose structure is new, and
// otherwise adds one node. So sweep must do the same in every call on traced values.
func Gradients(sources []value, loss value, sweep Sweep) ([]value, error) {
	m := memoOf(sources)
	if m == nil || slices.Contains(lists.Map(sources, value.IsTraced), false) {
		return sweep.withLoss(loss, sources)
	}
	o := dependents(sources, []value{loss})
	in := slices.Concat(sources, o.captured)
	if o.hasUserRules() || slices.Contains(lists.Map(in, opkit.IsConcrete), false) {
		return sweep.withLoss(loss, sources)
	}
	key := o.appendKey(make([]byte, 0, keyRoomBytes))
	both, found := m.gradients.Get(key)
	if !found {
		var err error
		if both, err = o.traceGradients(sweep); err != nil {
			return nil, err
		}
		both.identity = digest(key)
		m.gradients.Put(key, both, both.weight())
	}
	for _, n := range o.nodes {
		_, out := backstage.Edges(n)
		supersede(out)
	}
	return graph.ApplyAll(inline{both.Function}, append(in, both.captured...)...)
}

func (sweep Sweep) withLoss(loss value, sources []value) ([]value, error) {
	found, err := sweep(loss, sources...)
	if err != nil {
		return nil, err
	}
	return append([]value{loss}, opkit.OrZeros(found, sources)...), nil
}

// traceGradients returns the function that gives the outline's output, and its gradients with
// respect to the params. It is traced on placeholders for what the outline captures, too.
func (o outline) traceGradients(sweep Sweep) (c closure, err error) {
	outer, n := slices.Concat(o.params, o.captured), len(o.params)
	params := lists.Map(opkit.Metas(outer), backstage.Parameter)
	forward := func(args ...value) ([]value, error) { return replay(o.steps(), outer, args, o.outputs) }
	sources, outputs, err := Track(forward, params, append(all(n), make([]bool, len(o.captured))...))
	if err == nil {
		outputs, err = sweep.withLoss(outputs[0], sources[:n])
	}
	if err == nil {
		c.Function, c.captured, err = Close(params, outputs)
	}
	return c, err
}

// inline is the op that stands for the operations of a function, until it is copied.
type inline struct{ *Function }

func (inline) Name() string { return "call" }

func (op inline) Attrs() []graph.Attr { return []graph.Attr{{Name: "body", Value: op.Function}} }

func (op inline) Expand(_ context.Context, in []value) ([]value, error) { return op.Call(in...) }
