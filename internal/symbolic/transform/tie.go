package transform

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// tie returns its first input, and makes it seem to depend on the others.
type tie struct {
	name string
	// If what is not empty, it names the first input, whose first rank sizes must be
	// those of the second.
	what string
	rank int
}

// Tie returns the op of the given name that does nothing to its input.
func Tie(name string) graph.Op { return tie{name: name} }

// barrier returns v as a value that no pass takes for v, and that follows from anchor.
func barrier(v, anchor value) value { return graph.Apply(barrierOp, v, anchor) }

var barrierOp = tie{name: "barrier"}

// Expect returns v, which what names, if it has the given shape. If not, op fails
// as soon as that is known.
func Expect(op, what string, v value, shape []graph.Dim) value {
	if hasShape(v, shape) {
		return v
	}
	t, want := tie{op, what, len(shape)}, opkit.Zeros(tensor.Bool, shape)
	if v.Rank() != len(shape) {
		return graph.Fail(op, t.mismatch(v.Meta(), want.Meta()), v)
	}
	return graph.Apply(t, v, want)
}

func hasShape(v value, shape []graph.Dim) bool {
	same := v.Err() == nil && v.Rank() == len(shape)
	for axis := 0; same && axis < len(shape); axis++ {
		same = v.Dim(axis).Equal(shape[axis])
	}
	return same
}

func (t tie) mismatch(got, want graph.Meta) error {
	return fmt.Errorf("%w: %s has shape %v; give it shape %v", tensor.ErrShape, t.what, got.Extents, want.Extents)
}

func (t tie) Name() string { return t.name }

func (t tie) Attrs() []graph.Attr {
	if t.what == "" {
		return nil
	}
	return []graph.Attr{{Name: "check", Value: t.what}, {Name: "rank", Value: t.rank}}
}

// DataInputs implements lower.Measurer.
func (tie) DataInputs() int { return 1 }

func (t tie) Infer(in []graph.Meta) ([]graph.Meta, error) {
	if len(in) == 0 || t.rank > 0 && (len(in) != 2 || min(in[0].Rank(), in[1].Rank()) < t.rank) {
		return nil, opkit.ErrInputs
	}
	out := graph.Meta{DType: in[0].DType, Extents: slices.Clone(in[0].Extents)}
	for axis := range t.rank {
		var ok bool
		if out.Extents[axis], ok = in[1].Extents[axis].Unify(in[0].Extents[axis]); !ok {
			return nil, t.mismatch(in[0], in[1])
		}
	}
	return []graph.Meta{out}, nil
}

func (tie) Lower(_ *lower.Builder, in []lower.Array, _ []tensor.Spec) []lower.Array { return in[:1] }

func (tie) Transpose(in, cotangents []value, _ []bool) ([]value, error) {
	return append(cotangents[:1:1], make([]value, len(in)-1)...), nil
}

func (t tie) Batch(in []value, _ []bool) ([]value, error) { return graph.ApplyAll(t, in...) }
