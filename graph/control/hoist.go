package control

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/symbolic/transform"
)

// traceGuarded is trace for a caller's step. The work that trace leaves outside is done
// even if no step is, so it is gated: its derivative, times zero, could be NaN.
func (l loop) traceGuarded(init, xs []value, step stepFunc) (loop, []value, error) {
	start := transform.Now()
	l, in, err := l.trace(init, xs, step)
	if err != nil {
		return l, nil, err
	}
	_, _, captured := parts(l, in)
	sources := transform.Sources(start, captured)
	if len(sources) == 0 {
		return l, in, nil
	}
	runs := l.takesStep(in)
	if !runs.IsTraced() {
		if surely, err := graph.Item[bool](runs); surely || err != nil {
			return l, in, err
		}
	}
	captured, err = transform.Redo(start, sources, gated(runs, sources), captured)
	return l, slices.Concat(init, xs, captured), err
}

// takesStep returns whether the loop takes any step on the given inputs.
func (l loop) takesStep(in []value) value {
	if l.while {
		return in[0]
	}
	if l.xs == 0 {
		return graph.Scalar(l.length > 0)
	}
	x := in[l.carries]
	if n, fixed := x.Dim(x.Rank() - 1).Int(); fixed {
		return graph.Scalar(n > 0)
	}
	return x.ShapeOf(x.Rank() - 1).Greater(graph.Scalar(0))
}
