package transform

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// Batch applies f to each position of the last axis of the marked arguments, all at
// once. The outputs that it marks have that axis too.
func Batch(f Func, args []value, batched []bool) (outputs []value, varies []bool, err error) {
	params := make([]value, len(args))
	for i, v := range args {
		if batched[i] {
			params[i] = backstage.Placeholder(dropLast(v.Meta()), v)
		}
	}
	single, err := f(opkit.OrElse(slices.Clone(params), args)...)
	if err != nil {
		return nil, nil, err
	}
	steps, _ := between(params, single, Shapes)
	if outputs, err = sweep(steps, lists.Pick(params, batched), lists.Pick(args, batched), single, (*step).batch); err != nil {
		return nil, nil, err
	}
	return opkit.OrElse(outputs, single), grew(outputs, single), nil
}

// BatchAll is like Batch, and repeats the marked outputs over the batch if they do not vary.
func BatchAll(f Func, args []value, batched, wanted []bool) ([]value, error) {
	outputs, varies, err := Batch(f, args, batched)
	for i, v := range outputs {
		if !varies[i] && (wanted == nil || wanted[i]) {
			outputs[i] = Repeat(opkit.Beside(v, args[slices.Index(batched, true)]), BatchSize(args, batched))
		}
	}
	return outputs, err
}

// BatchSize returns the size of the last axis of the first marked value.
func BatchSize(values []value, batched []bool) graph.Dim {
	v := values[slices.Index(batched, true)]
	return v.Dim(v.Rank() - 1)
}

// Repeat returns v with a new last axis.
func Repeat(v value, size graph.Dim) value {
	return v.BroadcastInDimSym(append(v.Dims(), size), ints.Range(v.Rank()))
}

// ApplyToBatch is the Batch rule of an op that takes a batch axis on all its inputs. It
// repeats those that have none.
func ApplyToBatch(op graph.Op, in []value, batched []bool) ([]value, error) {
	size := BatchSize(in, batched)
	in = slices.Clone(in)
	for i, v := range in {
		if !batched[i] {
			in[i] = Repeat(v, size)
		}
	}
	return graph.ApplyAll(op, in...)
}

func dropLast(m graph.Meta) graph.Meta {
	return graph.Meta{DType: m.DType, Extents: m.Extents[:max(m.Rank()-1, 0)]}
}

func grew(images, originals []value) []bool {
	marked := make([]bool, len(images))
	for i, v := range images {
		marked[i] = v.Rank() > originals[i].Rank()
	}
	return marked
}

func (s *step) batch(in []value) (results []value, err error) {
	in = opkit.OrElse(in, s.in)
	// With the batch axis last, the other axes of a value that is only measured stay put.
	batched := grew(in, s.in)
	if !slices.Contains(batched[:lower.DataInputs(s.Op(), len(in))], true) {
		return backstage.Reapply(s.Node, in...)
	}
	rules := RulesOf(s.Op())
	switch op, ok := s.Op().(graph.Batchable); {
	case ok:
		results, err = op.Batch(in, batched)
	case !derivable(s.Op()):
		return nil, s.noRule("batching", "give it a Batch method, or call the function in a loop")
	case rules.Zero || rules.JVP != nil || rules.VJP != nil:
		results, err = ApplyToBatch(mapped{derived{base: s.Op(), Derivation: Derivation{Batched, all(len(in)), all(len(s.out))}}}, in, batched)
	default:
		results, err = derive(s.Op(), Derivation{Batched, batched, s.reaches(batched, Elements)}, in, nil)
	}
	for i, v := range results[:min(len(results), len(s.out))] {
		if extra := v.Rank() - s.out[i].Rank(); err == nil && v.Err() == nil && (extra < 0 || extra > 1 || v.DType() != s.out[i].DType()) {
			err = fmt.Errorf("it gave %v for an output that is %v", v.Meta(), s.out[i].Meta())
		}
	}
	if err == nil {
		err = opkit.Check(s.Op().Name(), results...)
	}
	return s.checked("in a batch", len(s.out), results, err)
}

func all(n int) []bool { return slices.Repeat([]bool{true}, n) }

// mapped is a batch of an op whose derivative rules its expansion would lose. All
// its inputs and outputs have the batch axis.
type mapped struct{ of derived }

func (m mapped) Name() string { return m.of.Name() }

func (m mapped) Attrs() []graph.Attr { return m.of.Attrs()[:1] }

func (m mapped) Infer(in []graph.Meta) ([]graph.Meta, error) { return m.of.Infer(in) }

func (m mapped) Expand(ctx context.Context, in []value) ([]value, error) { return m.of.Expand(ctx, in) }

// HoldsRules implements rulebook.Holder.
func (mapped) HoldsRules() {}

// HasUserRules implements [UserRuled].
func (m mapped) HasUserRules() bool { return m.of.HasUserRules() }

func (m mapped) rules() Rules {
	single := RulesOf(m.of.base)
	r := Rules{Zero: single.Zero}
	if single.JVP != nil {
		r.JVP = func(in, out, tangents []value) ([]value, error) {
			return mapRule(in, out, tangents, func(in, out, tangents []value) ([]value, error) {
				results, err := single.JVP(in, out, tangents)
				if err = cmp.Or(err, checkCount(results, len(out))); err != nil {
					return nil, err
				}
				return conformAll(results, out, all(len(out)), broadcastTo), nil
			})
		}
	}
	if single.VJP != nil {
		r.VJP = func(in, out, cotangents []value, wanted []bool) ([]value, error) {
			return mapRule(in, out, cotangents, func(in, out, cotangents []value) ([]value, error) {
				results, err := single.VJP(in, out, cotangents, wanted)
				if err = cmp.Or(err, checkCount(results, len(in))); err != nil {
					return nil, err
				}
				return conformAll(results, in, wanted, sumTo), nil
			})
		}
	}
	return r
}

// mapRule applies a derivative rule to a batch.
func mapRule(in, out, seeds []value, rule func(in, out, seeds []value) ([]value, error)) ([]value, error) {
	var given []bool
	args := slices.Concat(in, out, lists.Pick(seeds, opkit.Present(seeds)))
	results, err := BatchAll(func(args ...value) ([]value, error) {
		results, err := rule(args[:len(in)], args[len(in):][:len(out)], opkit.Place(args[len(in)+len(out):], opkit.Present(seeds)))
		if given = opkit.Present(results); err == nil {
			err = opkit.Failure(results)
		}
		return lists.Pick(results, given), err
	}, args, all(len(args)), nil)
	if err != nil {
		return nil, err
	}
	return opkit.Place(results, given), nil
}

// InTurn calls f on each position of the last axis of the marked arguments, and stacks its
// results along a new last axis. The size of the batch must be fixed and positive.
func InTurn(f Func, args []value, batched []bool) ([]value, error) {
	size, _ := BatchSize(args, batched).Int()
	var columns [][]value
	for position := range size {
		single := slices.Clone(args)
		for i, v := range args {
			if batched[i] {
				single[i] = v.Index(v.Rank()-1, position)
			}
		}
		results, err := f(single...)
		if err != nil {
			return nil, err
		}
		for i, v := range results {
			if i == len(columns) {
				columns = append(columns, nil)
			}
			columns[i] = append(columns[i], v)
		}
	}
	stacked := lists.Map(columns, func(column []value) value { return graph.Stack(column[0].Rank(), column...) })
	if err := opkit.Failure(stacked); err != nil {
		return nil, err
	}
	return stacked, nil
}
