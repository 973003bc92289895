package transform

import (
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
)

// Halves is a derivative of a function, split where the seeds come in.
type Halves struct {
	// Outputs and Residuals follow from the function's arguments alone.
	Outputs, Residuals []value
	// Rest takes the seeds and then the residuals, and returns the derivatives that
	// are found. It is linear in the seeds.
	Rest *Function
}

// Split differentiates f at params. If recompute is set, Rest does all the work of
// the derivative, and no residual is an intermediate of f.
func Split(f *Function, params []value, d Derivation, recompute bool) (h Halves, err error) {
	if h.Outputs, err = f.Call(params...); err != nil {
		return h, err
	}
	like := params
	if d.Mode == Reverse {
		like = h.Outputs
	}
	seeds := opkit.Parameters(lists.Pick(like, d.Seeded()))
	in := slices.Clone(params)
	if recompute {
		in = lists.Map(params, func(v value) value { return barrier(v, seeds[0]) })
	}
	outputs, found, err := d.Differentiate(f.Call, in, opkit.Place(seeds, d.Seeded()))
	if err != nil {
		return h, err
	}
	if !recompute {
		h.Outputs = outputs
	}
	h.Rest, h.Residuals, err = Close(seeds, lists.Pick(found, d.Found()))
	// A residual that only renames a parameter is that parameter.
	for i, v := range h.Residuals {
		for isIdentity(v) {
			v = v.Node().Inputs()[0]
		}
		h.Residuals[i] = v
	}
	return h, err
}

func isIdentity(v value) bool {
	_, ok := v.Node().Op().(lower.Identity)
	return ok
}
