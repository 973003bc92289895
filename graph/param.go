package graph

import (
	"errors"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// An op whose parameters are Dims names its own inputs in them, by position. So
// the op means the same wherever it stands, and the graph has an edge to every
// value whose size it needs.

// capture returns dims in terms of the positions of inputs, which start with v.
func capture(v *Value, dims ...Dim) (params []Dim, inputs []*Value) {
	inputs = []*Value{v}
	if !slices.ContainsFunc(dims, func(d Dim) bool { return d.symbolic != nil }) {
		return slices.Clone(dims), inputs
	}
	positions := map[*Value]int{v: 0}
	for _, d := range dims {
		params = append(params, d.substitute(func(a *atom) Dim {
			if a.value == nil {
				return badDim(errors.New("a size was taken from the attributes of another op"))
			}
			if _, ok := positions[a.value]; !ok {
				positions[a.value], inputs = len(inputs), append(inputs, a.value)
			}
			return (&atom{input: positions[a.value], axis: a.axis}).dim()
		}))
	}
	return params, inputs
}

// measuring is embedded in ops whose inputs after the first only give sizes.
type measuring struct{}

// DataInputs implements lower.Measurer.
func (measuring) DataInputs() int { return 1 }

// resolve returns what is known of a parameter, given the op's inputs.
func resolve(param Dim, in []Meta) (Extent, error) {
	if err := param.err(); err != nil {
		return Extent{}, errorf(tensor.ErrShape, "%w", err)
	}
	kind := exact
	d := param.substitute(func(a *atom) Dim {
		if a.input >= len(in) || a.axis >= in[a.input].Rank() {
			return badDim(errors.New("an input whose size is needed is missing"))
		}
		x := in[a.input].Extents[a.axis]
		kind = min(kind, x.kind)
		return x.dim
	})
	switch {
	case kind == bounded && param.increasing():
		return AtMost(d), nil
	case kind != exact:
		return Extent{}, nil
	case d.err() != nil && !errors.Is(d.err(), errTooComplex):
		return Extent{}, errorf(tensor.ErrShape, "%w", d.err())
	}
	return Exactly(d), nil
}

// resolveSizes resolves parameters that must not be negative.
func resolveSizes(params []Dim, in []Meta) ([]Extent, error) {
	extents := make([]Extent, len(params))
	for i, param := range params {
		var err error
		if extents[i], err = resolve(param, in); err != nil {
			return nil, err
		}
		if extents[i].less(Exactly(Size(0))) {
			return nil, errorf(tensor.ErrShape, "the size %v is negative", extents[i])
		}
	}
	return extents, nil
}

// evaluate returns a parameter that has been resolved on the same shapes.
func evaluate(param Dim, in []lower.Array) int {
	return param.substitute(func(a *atom) Dim { return Size(in[a.input].Shape[a.axis]) }).constant
}

// bind returns a parameter as a size of the op's inputs, for use in another op.
func bind(param Dim, in []*Value) Dim {
	return param.substitute(func(a *atom) Dim { return in[a.input].Dim(a.axis) })
}

func bindAll(params []Dim, in []*Value) []Dim {
	dims := make([]Dim, len(params))
	for i, param := range params {
		dims[i] = bind(param, in)
	}
	return dims
}

func without[T any](s []T, i int) []T { return slices.Concat(s[:i], s[i+1:]) }
