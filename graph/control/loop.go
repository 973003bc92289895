package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hook"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// loop is a scan or a while. Its inputs are carries, xs and constants, as are the
// parameters of its body; the outputs of both are carries and ys. Steps lie along
// the last axis of xs and ys.
type loop struct {
	body        *transform.Function
	carries, xs int
	reverse     bool
	// while says that it goes on until no element of the first carry is true.
	while bool
	// length is the cap of a while, or the number of steps of a scan with no xs.
	length int
	extension
}

// stepFunc returns the next carries and then the ys.
type stepFunc func(carry, x []value) ([]value, error)

// trace returns a loop like l that takes the given step, and its inputs. What does
// not depend on a carry or an x is left outside, and computed once.
func (l loop) trace(init, xs []value, step stepFunc) (loop, []value, error) {
	l.carries, l.xs, l.extension = len(init), len(xs), extension{}
	in := slices.Concat(init, xs)
	metas := l.stepMetas(opkit.Metas(in))
	like := lists.Map(in, func(v value) []value { return []value{v} })
	for {
		params, pauses := make([]value, len(in)), hook.PausesBegun.Load()
		for i := range params {
			params[i] = backstage.Placeholder(metas[i], like[i]...)
		}
		out, err := step(slices.Clone(params[:l.carries]), slices.Clone(params[l.carries:]))
		if err != nil {
			return l, nil, err
		}
		// Only a constant size is built into the trace.
		again := widen(metas[:l.carries], opkit.Metas(out), func(x, y graph.Extent) bool { _, fixed := x.Int(); return !fixed || same(x, y) })
		// A NoGrad in the step must know of a tape that a carry joins only after a step.
		for i := 0; i < l.carries && hook.PausesBegun.Load() != pauses; i++ {
			like[i] = append(like[i], out[i])
			again = again || len(backstage.Recorders(backstage.Placeholder(metas[i], like[i]...))) > len(backstage.Recorders(params[i]))
		}
		if !again {
			var captured []value
			l.body, captured, err = transform.Close(params, out)
			return l, append(in, captured...), err
		}
	}
}

// run applies a loop like l that takes the given step.
func (l loop) run(init, xs []value, step stepFunc) ([]value, error) {
	l, in, err := l.trace(init, xs, step)
	if err != nil {
		return nil, err
	}
	return graph.ApplyAll(l, in...)
}

// stepMetas returns what the first step is given.
func (l loop) stepMetas(in []graph.Meta) []graph.Meta {
	metas := slices.Clone(in)
	for i, m := range in[:l.carries+l.xs] {
		if metas[i].Extents = slices.Clone(m.Extents); i >= l.carries {
			metas[i].Extents = metas[i].Extents[:m.Rank()-1]
		}
	}
	return metas
}

// widen makes unknown each size of the carries that a step may not keep, and
// reports whether there was one.
func widen(carries, next []graph.Meta, keeps func(x, y graph.Extent) bool) (changed bool) {
	for i, m := range carries {
		for axis, x := range m.Extents {
			if _, known := x.Bound(); known && !keeps(x, next[i].Extents[axis]) {
				m.Extents[axis], changed = graph.Extent{}, true
			}
		}
	}
	return changed
}

func same(x, y graph.Extent) bool {
	d, exactX := x.Exact()
	e, exactY := y.Exact()
	return exactX && exactY && d.Equal(e)
}

// settle returns what holds of the body's parameters and outputs at every step.
func (l loop) settle(in []graph.Meta) (params, out []graph.Meta, err error) {
	if len(in) < l.carries+l.xs || slices.ContainsFunc(in[l.carries:][:l.xs], func(m graph.Meta) bool { return m.Rank() == 0 }) {
		return nil, nil, opkit.ErrInputs
	}
	for params = l.stepMetas(in); ; {
		if out, err = l.body.Infer(params); err != nil || !widen(params[:l.carries], out, same) {
			return params, out, err
		}
	}
}

func (l loop) Name() string {
	if l.while {
		return "while"
	}
	return "scan"
}

func (l loop) Attrs() []graph.Attr {
	return []graph.Attr{
		{Name: "body", Value: l.body}, {Name: "carries", Value: l.carries}, {Name: "xs", Value: l.xs},
		{Name: "length", Value: l.length}, {Name: "reverse", Value: l.reverse},
	}
}

func (l loop) Infer(in []graph.Meta) ([]graph.Meta, error) {
	params, out, err := l.settle(in)
	if err != nil {
		return nil, err
	}
	var steps graph.Extent
	if l.xs == 0 && !l.while {
		steps = graph.Exactly(graph.Size(l.length))
	}
	for i, m := range in[l.carries:][:l.xs] {
		both, ok := steps.Unify(m.Extents[m.Rank()-1])
		if !ok {
			return nil, fmt.Errorf("%w: xs[%d] has %v steps, but one before it %v; make them equally long, or use ScanN", tensor.ErrShape, i, m.Extents[m.Rank()-1], steps)
		}
		steps = both
	}
	return slices.Concat(params[:l.carries], lists.Map(out[l.carries:], func(y graph.Meta) graph.Meta {
		return graph.Meta{DType: y.DType, Extents: append(slices.Clip(y.Extents), steps)}
	})), nil
}

func (l loop) Eval(ctx context.Context, backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	args, xs, n := slices.Clone(in), in[l.carries:][:l.xs], l.length
	if l.xs > 0 {
		n = xs[0].Dim(xs[0].Rank() - 1)
	}
	ys := make([]stack, l.body.NumOutputs()-l.carries)
	steps := 0
	for ; l.while || steps < n; steps++ {
		if l.while {
			if more, err := taken(args[0]); err != nil {
				return nil, err
			} else if more == 0 {
				break
			}
		}
		if steps == n {
			return nil, overrun(n)
		}
		position, room := steps, n
		if l.reverse {
			position = n - 1 - steps
		} else if l.while {
			room = 2*steps + 4
		}
		err := ctx.Err()
		for i := 0; i < l.xs && err == nil; i++ {
			args[l.carries+i], err = xs[i].Index(xs[i].Rank()-1, position)
		}
		var out []*tensor.Tensor
		if err == nil {
			out, err = l.body.Run(ctx, backend, args)
		}
		for i := 0; i < len(ys) && err == nil; i++ {
			err = ys[i].put(ctx, backend, out[l.carries+i], position, room)
		}
		// A body's results are its own, and a device should not wait for the collector.
		if err == nil {
			err = free(out[l.carries:])
		}
		if err == nil && steps > 0 {
			err = free(args[:l.carries])
		}
		if err != nil {
			return nil, fmt.Errorf("in step %d: %w", steps, err)
		}
		copy(args, out[:l.carries])
	}
	if steps == 0 {
		return l.noSteps(backend, in)
	}
	out := slices.Clip(args[:l.carries])
	for _, y := range ys {
		filled, err := y.all.Slice(y.all.Rank()-1, 0, steps, 1)
		if out = append(out, filled); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func free(tensors []*tensor.Tensor) (err error) {
	for _, t := range tensors {
		err = cmp.Or(err, t.Free())
	}
	return err
}

// noSteps returns the first carries, and empty ys.
func (l loop) noSteps(backend device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	metas, err := l.Infer(lists.Map(in, func(t *tensor.Tensor) graph.Meta { return graph.MetaOf(t.Spec()) }))
	out := slices.Clone(in[:l.carries])
	for i := l.carries; i < len(metas) && err == nil; i++ {
		var empty *tensor.Tensor
		empty, err = lower.Empty(backend, metas[i].DType, lists.Map(metas[i].Extents, func(x graph.Extent) int { n, _ := x.Int(); return n }))
		out = append(out, empty)
	}
	return out, err
}

// spread marks the body's parameters and outputs that the marked inputs flow to in
// any number of steps.
func (l loop) spread(in []bool, flow transform.Flow) (params, out []bool) {
	params = slices.Clone(in)
	for changed := true; changed; {
		out, changed = l.body.Depends(params, flow), false
		for i := range out {
			// Everything depends on when a while ends.
			if out[i] = out[i] || l.while && params[0] || i < l.carries && params[i]; i < l.carries && out[i] != params[i] {
				params[i], changed = true, true
			}
		}
	}
	return params, out
}

// Depends implements transform.Dependent.
func (l loop) Depends(in []bool, flow transform.Flow) []bool {
	_, out := l.spread(in, flow)
	return out
}

// HasUserRules implements transform.UserRuled.
func (l loop) HasUserRules() bool { return l.body.HasUserRules() }
