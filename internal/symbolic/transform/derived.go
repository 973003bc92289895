package transform

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// Mode is a kind of transform.
type Mode int

// The transforms.
const (
	Forward    Mode = iota
	Linearized      // forward, with no nonlinear work that depends on the tangents
	Reverse
	Batched
	Probing // forward, with NaN for each tangent that the rules cannot give
)

// Derivation is a transform of a function.
type Derivation struct {
	Mode Mode
	// In and Out mark the inputs and outputs that have a derivative, or a batch axis.
	In, Out []bool
}

// Seeded marks the values whose derivatives are given.
func (d Derivation) Seeded() []bool {
	if d.Mode == Reverse {
		return d.Out
	}
	return d.In
}

// Found marks the values whose derivatives are found.
func (d Derivation) Found() []bool {
	if d.Mode == Reverse {
		return d.In
	}
	return d.Out
}

// Differentiate returns the outputs of f, and the derivatives that d finds from the
// given ones. Those that d does not mark are nil, and no others.
func (d Derivation) Differentiate(f Func, in, seeds []value) (outputs, found []value, err error) {
	sources, outputs, err := Track(f, in, d.In)
	if err != nil {
		return nil, nil, err
	}
	like := outputs
	if d.Mode == Reverse {
		like = in
		found, err = Pull(sources, outputs, seeds)
	} else {
		found, err = Push(d.Mode, sources, seeds, outputs)
	}
	if err != nil {
		return nil, nil, err
	}
	return outputs, opkit.Place(opkit.OrZeros(lists.Pick(found, d.Found()), lists.Pick(like, d.Found())), d.Found()), nil
}

// Nested is an op that runs functions, and is transformed by transforming them.
type Nested interface {
	// Derive is given inputs of concrete shapes. It returns the derivatives that d
	// finds from seeds, as Differentiate does, or the outputs for a batch.
	Derive(d Derivation, in, seeds []value) ([]value, error)
}

// derived is a transform of an Expander or a Nested op, which waits for concrete
// shapes. It takes that op's inputs and then the seeds.
type derived struct {
	base graph.Op
	Derivation
	serial uint64 // if it will call the user's rules, a number that no other op has
}

// transformed is an op that is made from another.
type transformed interface{ original() graph.Op }

func (d derived) original() graph.Op { return d.base }

var lastSerial atomic.Uint64

// derive is like Nested.Derive, on any shapes.
func derive(base graph.Op, d Derivation, in, seeds []value) (results []value, err error) {
	op := derived{base: base, Derivation: d}
	if d.Mode == Batched {
		return graph.ApplyAll(op, in...)
	}
	args := slices.Concat(in, lists.Pick(seeds, d.Seeded()))
	// The user's rules are called now, while what they capture is as it was.
	now := hasUserRules(base)
	if now {
		op.serial = lastSerial.Add(1)
	}
	// What needs no tangent is computed now, and only once.
	now = now || d.Mode == Linearized && !slices.ContainsFunc(in, value.IsTraced)
	if now && !slices.Contains(lists.Map(args, opkit.IsConcrete), false) {
		results, err = backstage.Expand(context.Background(), op, args)
	} else {
		results, err = graph.ApplyAll(op, args...)
	}
	if err != nil {
		return nil, err
	}
	return opkit.Place(results, d.Found()), nil
}

func (d derived) Name() string {
	return [...]string{"jvp", "linearized", "vjp", "batched", "probed"}[d.Mode] + "_" + d.base.Name()
}

func (d derived) Attrs() []graph.Attr {
	attrs := []graph.Attr{{Name: "of", Value: graph.Describe(d.base)}, {Name: "in", Value: bits(d.In)}, {Name: "out", Value: bits(d.Out)}}
	if d.serial != 0 {
		attrs = append(attrs, graph.Attr{Name: "rules", Value: d.serial})
	}
	return attrs
}

// HasUserRules implements [UserRuled].
func (d derived) HasUserRules() bool { return hasUserRules(d.base) }

func bits(marked []bool) string {
	return string(lists.Map(marked, func(b bool) byte {
		if b {
			return '1'
		}
		return '0'
	}))
}

func (d derived) Infer(in []graph.Meta) ([]graph.Meta, error) {
	n := len(d.In)
	if d.Mode == Batched && len(in) != n || d.Mode != Batched && len(in) != n+lists.Count(d.Seeded()) {
		return nil, opkit.ErrInputs
	}
	if d.Mode == Reverse {
		return lists.Pick(in[:n], d.In), nil
	}
	single, size := slices.Clone(in[:n]), graph.Extent{}
	for i, m := range single {
		if d.Mode == Batched && d.In[i] && m.Rank() > 0 {
			single[i], size = dropLast(m), m.Extents[m.Rank()-1]
		}
	}
	out, err := d.base.Infer(single)
	switch {
	case err != nil:
		return nil, err
	case len(out) != len(d.Out):
		return nil, opkit.ErrInputs
	case d.Mode != Batched:
		return lists.Pick(out, d.Out), nil
	}
	out = slices.Clone(out)
	for i, m := range out {
		if d.Out[i] {
			out[i].Extents = append(slices.Clip(m.Extents), size)
		}
	}
	return out, nil
}

func (d derived) Expand(ctx context.Context, args []value) (results []value, err error) {
	nested, isNested := d.base.(Nested)
	expand := func(in ...value) ([]value, error) { return backstage.Expand(ctx, d.base.(graph.Expander), in) }
	switch {
	case d.Mode == Batched && isNested:
		return nested.Derive(d.Derivation, args, nil)
	case d.Mode == Batched:
		return BatchAll(expand, args, d.In, d.Out)
	}
	in, seeds := args[:len(d.In)], opkit.Place(args[len(d.In):], d.Seeded())
	if isNested {
		results, err = nested.Derive(d.Derivation, in, seeds)
	} else {
		_, results, err = d.Differentiate(expand, in, seeds)
	}
	if err != nil {
		return nil, err
	}
	return lists.Pick(results, d.Found()), nil
}

// Depends implements Dependent.
func (d derived) Depends(in []bool, flow Flow) []bool {
	if base, ok := d.base.(Dependent); ok && d.Mode == Batched {
		return base.Depends(in, flow)
	} else if d.Mode == Batched {
		return all(len(d.Out))
	}
	return all(lists.Count(d.Found()))
}
