package transform

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// Function is a graph that depends on nothing but its parameters, and holds no data.
// What the code that made it captured has become its last parameters.
type Function struct {
	params, outputs []value
	steps           []*step
	compiled        func() (compiled, error)
	fragile         func() bool
	inferred        *cache.Cache[[]graph.Meta]
	depends         *cache.Cache[[]bool]
	hasUserRules    bool
	identity        string                           // if it is known without compiling
	lastScalars     atomic.Pointer[[]*tensor.Tensor] // see reuseScalars
}

// Trace returns all the work that f does on arguments like the given ones, and the
// values that it captures.
func Trace(f Func, like []value) (fn *Function, captured []value, err error) {
	start, params := Now(), opkit.Parameters(like)
	outputs, err := f(slices.Clone(params)...)
	if err != nil {
		return nil, nil, err
	}
	return since(start, params, outputs)
}

// WithScalars returns f such that it gets the weak scalars among args as they are, whatever
// stands for them. A placeholder would lose their weakness.
func WithScalars(f Func, args []value) Func {
	return func(given ...value) ([]value, error) {
		given = slices.Clone(given)
		for i, v := range args {
			if backstage.IsWeak(v) {
				given[i] = v
			}
		}
		return f(given...)
	}
}

// Now returns a number below the ID of every node that is made later.
func Now() uint64 { return backstage.Now() }

// since returns the function of the work on params that began at start.
func since(start uint64, params, outputs []value) (fn *Function, captured []value, err error) {
	for _, v := range params {
		start = max(start, v.Node().ID())
	}
	nodes := lists.Map(workSince(start, outputs), func(s *step) *graph.Node { return s.Node })
	return newOutline(nodes, params, outputs, false).close()
}

func workSince(start uint64, outputs []value) []*step {
	return slices.DeleteFunc(history(outputs, start, Shapes), func(s *step) bool {
		// A variable that the work has made is an input, like any other.
		return len(s.in) == 0 || isIdentity(s.out[0]) && s.out[0].IsRecorded() && !s.in[0].IsRecorded()
	})
}

// Sources returns the older values from which derivatives pass to outputs through the
// work that began at start.
func Sources(start uint64, outputs []value) (sources []value) {
	inside := map[value]bool{}
	for _, s := range workSince(start, outputs) {
		for i, v := range s.in {
			if !inside[v] && opkit.IsTracked(v) && s.carries(i, Derivatives) {
				inside[v], sources = true, append(sources, v)
			}
		}
		for _, v := range s.out {
			inside[v] = true
		}
	}
	return sources
}

// Redo is Substitute for only the work that began at start.
func Redo(start uint64, params, args, outputs []value) ([]value, error) {
	return replay(workSince(start, outputs), params, args, outputs)
}

// Close returns the part of the graph of outputs that depends on params. The values
// that it takes from the rest are captured.
func Close(params, outputs []value) (fn *Function, captured []value, err error) {
	return dependents(params, outputs).close()
}

// close returns the outline's function, and the values that it captures. Literals are part of
// the function, except in the trace of a jitted one, where they may change from call to call.
func (o outline) close() (fn *Function, captured []value, err error) {
	m := cmp.Or(memoOf(o.params), memoOf(o.captured))
	if m == nil {
		o.captured = slices.DeleteFunc(o.captured, isLiteral)
	}
	if m == nil || o.hasUserRules() {
		fn, err = o.function()
	} else {
		fn, err = o.remembered(m.parts)
	}
	return fn, o.captured, err
}

func (o outline) function() (fn *Function, err error) {
	outer := slices.Concat(o.params, o.captured)
	fn = &Function{
		params: lists.Map(opkit.Metas(outer), backstage.Parameter), hasUserRules: o.hasUserRules(),
		inferred: cache.New[[]graph.Meta](1 << 20), depends: cache.New[[]bool](1 << 20),
	}
	if fn.outputs, err = replay(o.steps(), outer, fn.params, o.outputs); err != nil {
		return nil, err
	}
	fn.steps = dependents(fn.params, fn.outputs).steps()
	fn.compiled = sync.OnceValues(fn.compile)
	fn.fragile = sync.OnceValue(func() bool { return slices.ContainsFunc(fn.steps, (*step).fragile) })
	return fn, nil
}

func (o outline) hasUserRules() bool {
	return slices.ContainsFunc(o.nodes, func(n *graph.Node) bool { return hasUserRules(n.Op()) })
}

// HasUserRules implements [UserRuled].
func (f *Function) HasUserRules() bool { return f.hasUserRules }

func isLiteral(v value) bool {
	return !v.IsTraced() && v.Node().Op() != nil && len(v.Node().Inputs()) == 0
}

func replay(steps []*step, params, args, outputs []value) ([]value, error) {
	results, err := sweep(steps, params, args, outputs, func(s *step, in []value) ([]value, error) {
		if op, ok := s.Op().(inline); ok {
			return op.Call(opkit.OrElse(in, s.in)...)
		}
		return backstage.Reapply(s.Node, opkit.OrElse(in, s.in)...)
	})
	return opkit.OrElse(results, outputs), err
}

// Substitute returns what outputs would be if they had been computed from args in
// place of params.
func Substitute(params, args, outputs []value) ([]value, error) {
	steps, _ := between(params, outputs, Shapes)
	return replay(steps, params, args, outputs)
}

// Call applies the function's operations to args, one by one.
func (f *Function) Call(args ...value) ([]value, error) {
	return replay(f.steps, f.params, args, f.outputs)
}

// NumOutputs returns the number of values that the function gives.
func (f *Function) NumOutputs() int { return len(f.outputs) }

// Depends marks the outputs that the marked parameters flow to. It remembers its answers:
// a loop asks its body twice or more, so the time would double with each level of nesting.
func (f *Function) Depends(in []bool, flow Flow) []bool {
	key := append(lower.AppendInts(nil, int(flow)), bits(in)...)
	out, found := f.depends.Get(key)
	if !found {
		out = Depends(lists.Pick(f.params, in), f.outputs, flow)
		f.depends.Put(key, out, 128+len(out))
	}
	return slices.Clone(out)
}

// Infer is like graph.Op's. The result must not be changed.
func (f *Function) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != len(f.params) {
		return nil, opkit.ErrInputs
	}
	key, concrete := Signature(in)
	if out, found := f.inferred.Get(key); concrete && found {
		return out, nil
	}
	metas := make(map[value]graph.Meta, len(in)+len(f.steps))
	for i, v := range f.params {
		metas[v] = in[i]
	}
	meta := func(v value) graph.Meta {
		if m, ok := metas[v]; ok {
			return m
		}
		return v.Meta()
	}
	for _, s := range f.steps {
		in := lists.Map(s.in, meta)
		out, err := s.Op().Infer(in)
		if err == nil && len(out) != len(s.out) {
			err = opkit.ErrInputs
		}
		if err != nil {
			return nil, backstage.Blame(s.Node, in, err)
		}
		for i, v := range s.out {
			metas[v] = out[i]
		}
	}
	out := lists.Map(f.outputs, meta)
	if concrete {
		f.inferred.Put(key, out, 256*len(out))
	}
	return out, nil
}

// Signature returns what identifies metas, if they are all concrete.
func Signature(metas []graph.Meta) (key []byte, concrete bool) {
	for _, m := range metas {
		key = lower.AppendInts(key, int(m.DType), m.Rank())
		for _, x := range m.Extents {
			n, ok := x.Int()
			if !ok {
				return nil, false
			}
			key = lower.AppendInts(key, n)
		}
	}
	return key, true
}
