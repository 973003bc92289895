package control

import (
	"context"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// Derive implements transform.Nested.
func (c cond) Derive(d transform.Derivation, in, seeds []value) ([]value, error) {
	if d.Mode == transform.Batched {
		return c.batch(d, in)
	}
	var halves [2]transform.Halves
	var params, residuals [2][]value
	var saved [2][]bool // the residuals that the branch computes
	for b, fn := range c.branches {
		params[b] = opkit.Parameters(lists.At(in, c.args[b]))
		var err error
		if halves[b], err = transform.Split(fn, params[b], c.restrict(d, b), false); err != nil {
			return nil, err
		}
		if slices.Contains(lists.Map(halves[b].Residuals, opkit.IsConcrete), false) {
			return c.recompute(d, in, seeds)
		}
		residuals[b] = slices.Clone(halves[b].Residuals)
		saved[b] = transform.Depends(params[b], residuals[b], transform.Shapes)
		for k, v := range residuals[b] {
			if i := slices.Index(params[b], v); i >= 0 {
				residuals[b][k], saved[b][k] = in[c.args[b][i]], false
			}
		}
	}
	kept, err := c.keep(in, params, halves, saved)
	if err != nil {
		return nil, err
	}

	var rests [2]transform.Func
	var args [2][]value
	for b := range rests {
		for k := range residuals[b] {
			if saved[b][k] {
				residuals[b][k], kept = kept[0], kept[1:]
			}
		}
		rests[b], args[b] = halves[b].Rest.Call, lists.Pick(seeds, d.Seeded())
		if d.Mode == transform.Reverse {
			rests[b] = c.gather(d, b, in, rests[b])
		} else {
			args[b] = lists.Pick(lists.At(seeds, c.args[b]), lists.At(d.In, c.args[b]))
		}
		args[b] = slices.Concat(args[b], residuals[b])
	}
	found, err := choose(in[0], rests, args)
	if err != nil {
		return nil, err
	}
	return opkit.Place(found, d.Found()), nil
}

// recompute differentiates inside the branches. It is for intermediates whose sizes
// depend on data, which the other branch could not stand in for.
func (c cond) recompute(d transform.Derivation, in, seeds []value) ([]value, error) {
	var branches [2]transform.Func
	for b := range branches {
		branches[b] = func(args ...value) ([]value, error) {
			_, found, err := d.Differentiate(c.branch(b), args[:len(in)], opkit.Place(args[len(in):], d.Seeded()))
			return lists.Pick(found, d.Found()), err
		}
	}
	args := slices.Concat(in, lists.Pick(seeds, d.Seeded()))
	found, err := choose(in[0], branches, [2][]value{args, args})
	if err != nil {
		return nil, err
	}
	return opkit.Place(found, d.Found()), nil
}

// branch returns a branch as a function of all the op's inputs.
func (c cond) branch(b int) transform.Func {
	return func(in ...value) ([]value, error) { return c.branches[b].Call(lists.At(in, c.args[b])...) }
}

// restrict returns d as a transform of one branch.
func (c cond) restrict(d transform.Derivation, b int) transform.Derivation {
	d.In = lists.At(d.In, c.args[b])
	return d
}

// keep runs the cond so that it returns the saved residuals of both branches, with
// zeros for those of the one not taken.
func (c cond) keep(in []value, params [2][]value, halves [2]transform.Halves, saved [2][]bool) ([]value, error) {
	if !slices.Contains(slices.Concat(saved[:]...), true) {
		return nil, nil
	}
	n := len(halves[0].Outputs)
	keeping, all := cond{extension: extension{c, len(in), n}}, inputs{values: slices.Clone(in)}
	for b := range halves {
		outputs := slices.Clone(halves[b].Outputs)
		for of := range halves {
			for _, v := range lists.Pick(halves[of].Residuals, saved[of]) {
				if of != b {
					v = opkit.ZerosLike(v)
				}
				outputs = append(outputs, v)
			}
		}
		fn, captured, err := transform.Close(params[b], outputs)
		if err != nil {
			return nil, err
		}
		keeping.branches[b], keeping.args[b] = fn, slices.Concat(c.args[b], all.add(captured))
	}
	outputs, err := graph.ApplyAll(keeping, all.values...)
	if err != nil {
		return nil, err
	}
	return outputs[n:], nil
}

// gather turns a function that gives the cotangents of a branch's parameters into
// one that gives those of the op's inputs.
func (c cond) gather(d transform.Derivation, b int, in []value, rest transform.Func) transform.Func {
	return func(args ...value) ([]value, error) {
		own, err := rest(args...)
		if err != nil {
			return nil, err
		}
		all := make([]value, len(in))
		for k, i := range lists.Pick(c.args[b], lists.At(d.In, c.args[b])) {
			all[i] = opkit.Plus(all[i], own[k])
		}
		return opkit.OrZeros(lists.Pick(all, d.In), lists.Pick(in, d.In)), nil
	}
}

func (c cond) batch(d transform.Derivation, in []value) ([]value, error) {
	if d.In[0] {
		return transform.BatchAll(c.runBoth, in, d.In, d.Out)
	}
	var branches [2]transform.Func
	for b := range branches {
		branches[b] = func(in ...value) ([]value, error) { return transform.BatchAll(c.branch(b), in, d.In, d.Out) }
	}
	return choose(in[0], branches, [2][]value{in, in})
}

// runBoth is the cond for a predicate that varies over a batch.
func (c cond) runBoth(in ...value) ([]value, error) {
	onFalse, err := c.branches[0].Call(gated(in[0].Equal(graph.Scalar(false)), lists.At(in, c.args[0]))...)
	if err != nil {
		return nil, err
	}
	onTrue, err := c.branches[1].Call(gated(in[0], lists.At(in, c.args[1]))...)
	if err != nil {
		return nil, err
	}
	return selectAll(c.Name(), in[0], onTrue, onFalse)
}

// selectAll returns the values of a if pred is true, and otherwise those of b.
func selectAll(op string, pred value, a, b []value) ([]value, error) {
	chosen := make([]value, len(a))
	for i, v := range a {
		chosen[i] = pred.Select(transform.Expect(op, "in a batch whose predicate varies, a result", v, b[i].Dims()), b[i])
	}
	return chosen, opkit.Failure(chosen)
}

// gated returns values through which derivatives pass only where pred is true. So a
// branch that is not taken cannot spoil a gradient with NaN.
func gated(pred value, values []value) []value {
	return lists.Map(values, func(v value) value {
		if !opkit.IsInexact(v.DType()) {
			return v
		}
		return graph.Apply(gate{}, v, pred)
	})
}

// gate returns its first input. The shape of its second is the end of the first's.
type gate struct{}

func (gate) Name() string { return "gate" }

func (gate) Attrs() []graph.Attr { return nil }

func (gate) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) != 2 {
		return nil, opkit.ErrInputs
	}
	return in[:1], nil
}

func (gate) Expand(_ context.Context, in []value) ([]value, error) { return in[:1], nil }

func (gate) JVP(in, _, tangents []value) ([]value, error) {
	return []value{in[1].Select(tangents[0], graph.Scalar(0))}, nil
}

func (g gate) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(g, in, batched)
}
