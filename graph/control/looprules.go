package control

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// parts cuts something that has an element for each input into its three parts.
func parts[T any](l loop, s []T) (carries, xs, constants []T) {
	return s[:l.carries:l.carries], s[l.carries:][:l.xs:l.xs], s[l.carries+l.xs:]
}

// Derive implements transform.Nested.
func (l loop) Derive(d transform.Derivation, in, seeds []value) (found []value, err error) {
	if d.Mode == transform.Batched {
		return l.batch(d, in)
	}
	// A carry that has a derivative at any step has one at all.
	step := transform.Derivation{Mode: d.Mode}
	step.In, step.Out = l.spread(d.In, transform.Derivatives)
	copy(step.Out[l.carries:], d.Out[l.carries:])
	carried := step.In[:l.carries]
	init := opkit.OrZeros(lists.Pick(seeds[:l.carries], carried), lists.Pick(in[:l.carries], carried))
	if d.Mode == transform.Forward || d.Mode == transform.Probing {
		return l.pushAlong(step, in, init, seeds)
	}
	r, err := l.record(step, in)
	switch {
	case err != nil:
		return nil, err
	case d.Mode == transform.Reverse:
		return l.pullBack(step, r, in, init, seeds)
	}
	return l.pushAfter(step, r, init, seeds)
}

// pushAlong runs one loop that carries both the values and their tangents.
func (l loop) pushAlong(step transform.Derivation, in, init, tangents []value) ([]value, error) {
	carries, xs, constants := parts(l, in)
	_, activeXs, activeConstants := parts(l, step.In)
	_, dxs, dconstants := parts(l, tangents)
	out, err := l.run(slices.Concat(carries, init), slices.Concat(xs, lists.Pick(dxs, activeXs)), func(carry, x []value) ([]value, error) {
		seeds := slices.Concat(carry[l.carries:], x[l.xs:], lists.Pick(dconstants, activeConstants))
		out, found, err := step.Differentiate(l.body.Call, slices.Concat(carry[:l.carries], x[:l.xs], constants), opkit.Place(seeds, step.In))
		if err != nil {
			return nil, err
		}
		return slices.Concat(out[:l.carries], lists.Pick(found, step.Out)), nil
	})
	if err != nil {
		return nil, err
	}
	return opkit.Place(out[l.carries:], step.Out), nil
}

// recording is what a run of a loop has kept for the linear half of its derivative.
type recording struct {
	rest      *transform.Function
	residuals []value // of rest; nil for those that vary by step
	// stacks has those that vary. After a while it ends with the predicate of each
	// step, which says which members of a batch took it.
	stacks []value
	second loop // a scan of as many steps
	while  bool
}

func (l loop) record(step transform.Derivation, in []value) (r recording, err error) {
	metas, _, err := l.settle(opkit.Metas(in))
	if err != nil {
		return r, err
	}
	params := lists.Map(metas, backstage.Parameter)
	if i := slices.Index(lists.Map(params, opkit.IsConcrete), false); i >= 0 {
		return r, fmt.Errorf("%w: a carry that starts as %v changes its sizes, so its steps cannot be kept; use PadToMatch to fix them, or use ad.JVP", tensor.ErrShape, in[i].Meta())
	}
	h, err := transform.Split(l.body, params, step, false)
	if err == nil && slices.Contains(lists.Map(h.Residuals, opkit.IsConcrete), false) {
		// Intermediates whose sizes depend on data cannot be stacked.
		h, err = transform.Split(l.body, params, step, true)
	}
	if err != nil {
		return r, err
	}
	r = recording{rest: h.Rest, second: loop{reverse: l.reverse, length: l.length}, while: l.while}
	moving := l.carries + l.xs
	varies := transform.Depends(params[:moving], h.Residuals, transform.Shapes)
	fixed := lists.Map(varies, func(v bool) bool { return !v })
	constants, err := transform.Substitute(params[moving:], in[moving:], lists.Pick(h.Residuals, fixed))
	if err != nil {
		return r, err
	}
	r.residuals = opkit.Place(constants, fixed)
	wanted := lists.Pick(h.Residuals, varies)
	if l.while {
		wanted = append(wanted, params[0])
	} else if l.xs > 0 {
		r.second.length, _ = in[l.carries].Dim(in[l.carries].Rank() - 1).Int()
	}
	r.stacks, err = l.keep(in, params, h.Outputs, wanted)
	return r, err
}

// keep returns the values that wanted take at every step, stacked.
func (l loop) keep(in, params, outputs, wanted []value) ([]value, error) {
	stacks, saved := make([]value, len(wanted)), make([]bool, len(wanted))
	for k, v := range wanted {
		if i := slices.Index(params[l.carries:][:l.xs], v); i >= 0 {
			stacks[k] = in[l.carries+i]
		} else {
			saved[k] = true
		}
	}
	if !slices.Contains(saved, true) {
		return stacks, nil
	}
	body, captured, err := transform.Close(params, slices.Concat(outputs, lists.Pick(wanted, saved)))
	if err != nil {
		return nil, err
	}
	keeping := l
	keeping.body, keeping.extension = body, extension{l, len(in), len(outputs)}
	out, err := graph.ApplyAll(keeping, slices.Concat(in, captured)...)
	if err != nil {
		return nil, err
	}
	return fill(stacks, out[len(outputs):]), nil
}

// fill returns values with the next of more in place of each nil.
func fill(values, more []value) []value {
	return lists.Map(values, func(v value) value {
		if v == nil {
			v, more = more[0], more[1:]
		}
		return v
	})
}

// run runs the linear half. The step calls rest with the seeds.
func (r recording) run(init, xs []value, step func(carry, x []value, rest transform.Func) ([]value, error)) ([]value, error) {
	return r.second.run(init, slices.Concat(xs, r.stacks), func(carry, x []value) ([]value, error) {
		out, err := step(carry, x[:len(xs)], func(seeds ...value) ([]value, error) {
			return r.rest.Call(slices.Concat(seeds, fill(r.residuals, x[len(xs):]))...)
		})
		if err != nil || !r.while {
			return out, err
		}
		return onlyIf(x[len(x)-1], out, carry)
	})
}

// onlyIf returns the outputs of a step, with the old carries where pred is false.
func onlyIf(pred value, out, carry []value) ([]value, error) {
	next, err := selectAll("while", pred, out[:len(carry)], carry)
	return append(next, out[len(carry):]...), err
}

// pushAfter runs a loop of tangents alone.
func (l loop) pushAfter(step transform.Derivation, r recording, init, tangents []value) ([]value, error) {
	_, activeXs, activeConstants := parts(l, step.In)
	_, dxs, dconstants := parts(l, tangents)
	out, err := r.run(init, lists.Pick(dxs, activeXs), func(carry, x []value, rest transform.Func) ([]value, error) {
		return rest(slices.Concat(carry, x, lists.Pick(dconstants, activeConstants))...)
	})
	if err != nil {
		return nil, err
	}
	return opkit.Place(out, step.Out), nil
}

// pullBack runs a loop of cotangents backwards. It carries those of the constants too.
func (l loop) pullBack(step transform.Derivation, r recording, in, init, cotangents []value) ([]value, error) {
	_, _, constants := parts(l, in)
	_, activeXs, activeConstants := parts(l, step.In)
	totals := lists.Map(lists.Pick(constants, activeConstants), opkit.ZerosLike)
	n, xs := len(init), lists.Count(activeXs)
	r.second.reverse = !l.reverse
	out, err := r.run(slices.Concat(init, totals), lists.Pick(cotangents[l.carries:], step.Out[l.carries:]), func(carry, dy []value, rest transform.Func) ([]value, error) {
		found, err := rest(slices.Concat(carry[:n], dy)...)
		if err != nil {
			return nil, err
		}
		for i, total := range carry[n:] {
			found[n+xs+i] = total.Add(found[n+xs+i])
		}
		return slices.Concat(found[:n], found[n+xs:], found[n:][:xs]), opkit.Failure(found)
	})
	if err != nil {
		return nil, err
	}
	return opkit.Place(slices.Concat(out[:n], out[n+len(totals):], out[n:][:len(totals)]), step.In), nil
}

func (l loop) batch(d transform.Derivation, in []value) ([]value, error) {
	batched, varies := l.spread(d.In, transform.Elements)
	size, in := transform.BatchSize(in, d.In), slices.Clone(in)
	step := l.body.Call
	// Members of the batch that have ended stand still, which in a batch of batches they do already.
	if l.while && batched[0] && (in[0].Rank() == 0 || in[0].Rank() == 1 && d.In[0]) {
		step = func(args ...value) ([]value, error) {
			out, err := l.body.Call(gated(args[0], args)...)
			if err != nil {
				return nil, err
			}
			return onlyIf(args[0], out, args[:l.carries])
		}
	}
	carries, xs, constants := parts(l, in)
	for i, v := range carries {
		if batched[i] && !d.In[i] {
			carries[i] = transform.Repeat(v, size)
		}
	}
	swapLast(xs, batched[l.carries:])
	out, err := l.run(carries, xs, func(carry, x []value) ([]value, error) {
		return transform.BatchAll(step, slices.Concat(carry, x, constants), batched, varies)
	})
	if err != nil {
		return nil, err
	}
	swapLast(out[l.carries:], varies[l.carries:])
	return out, nil
}

// swapLast exchanges the axis of steps with that of the batch in the marked values.
func swapLast(values []value, marked []bool) {
	for i, v := range values {
		if marked[i] {
			values[i] = opkit.MoveAxis(v, v.Rank()-1, v.Rank()-2)
		}
	}
}
