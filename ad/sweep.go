package ad

import (
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// ErrNoDerivative is matched by the error for a derivative through degenerate or zero
// values of a factorization, if it does not exist or cannot be found accurately.
var ErrNoDerivative = transform.ErrNoDerivative

// pose calls f, keeping the history of its first n arguments.
func pose(op string, keep tracker, f transform.Func, args []value, n int) (transform.Problem, error) {
	args = slices.Clone(args)
	again := func(moved []value) (transform.Path, error) {
		all := slices.Clone(args)
		copy(all, opkit.OrElse(slices.Clone(moved), args))
		sources, outputs, err := track(op, keep, f, all, n)
		return transform.Path{Sources: sources, Outputs: outputs}, err
	}
	path, err := again(nil)
	return transform.Problem{Path: path, Again: again}, err
}

// along narrows p to the derivative along the given tangents.
func along(p transform.Problem, tangents []value) transform.Problem {
	p.Sources, p.Direction = only(p.Sources, tangents), tangents
	return p
}

// only returns the values that have a seed, and nil for the others.
func only(values, seeds []value) []value {
	seeded := opkit.Present(seeds)
	return opkit.Place(lists.Pick(values, seeded), seeded)
}

func push(stencil transform.Stencil, mode transform.Mode, tangents []value) ([]value, error) {
	return stencil.Sum(func(path transform.Path) ([]value, error) {
		return transform.Push(mode, path.Sources, tangents, path.Outputs)
	})
}

// pull returns the cotangents of p's sources.
func pull(p transform.Problem, cotangents []value) ([]value, error) {
	p.Outputs = only(p.Outputs, cotangents)
	stencil, err := transform.Locate(p)
	if err != nil {
		return nil, err
	}
	sweep := transform.Pull
	if p.Constant {
		sweep = transform.PullConstants
	}
	return stencil.Sum(func(path transform.Path) ([]value, error) { return sweep(path.Sources, path.Outputs, cotangents) })
}
