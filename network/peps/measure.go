package peps

import (
	"context"
	"fmt"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

// A window is the least rectangle around some points.
type window struct{ first, last Point }

// maxPoints bounds those of one operator, whose matrix grows exponentially.
const maxPoints = 8

// windowOf fails unless the points are distinct and can be measured together.
func windowOf(at []Point) (w window, err error) {
	if len(at) == 0 || len(at) > maxPoints {
		return w, fmt.Errorf("%w: an operator needs from 1 to %d points, not %d", tensor.ErrShape, maxPoints, len(at))
	}
	w = window{at[0], at[0]}
	for k, p := range at {
		if slices.Contains(at[:k], p) {
			return w, fmt.Errorf("%w: the point %v is given twice", tensor.ErrIndex, p)
		}
		w = window{Point{min(w.first.X, p.X), min(w.first.Y, p.Y)}, Point{max(w.last.X, p.X), max(w.last.Y, p.Y)}}
	}
	if span := w.last.minus(w.first); uint(span.X) > maxSide || uint(span.Y) > maxSide || min(span.X, span.Y) > 0 && span != (Point{1, 1}) {
		return w, fmt.Errorf("%w: the points %v must be in one 2×2 square, or within %d steps in one row or column", tensor.ErrShape, at, maxSide)
	}
	return w, nil
}

// density returns the density matrix of some points, which have a window, up to a factor. The
// bra has the primed indices.
func (s surroundings) density(at []Point) *network.Tensor {
	w, _ := windowOf(at)
	if w.last == w.first.to(east, south) {
		quadrant := func(d direction, p Point) *network.Tensor { return s.quadrant(d, p, slices.Contains(at, p)) }
		return network.Contract(quadrant(west, w.first), quadrant(north, w.first.to(east)), quadrant(east, w.last), quadrant(south, w.first.to(south)))
	}
	d := east
	if w.last.Y > w.first.Y {
		d = south
	}
	// The two ends take a site in turn, until they meet.
	ends, next := [2]*network.Tensor{s.end(d, w.first), s.end(d+2, w.last)}, [2]Point{w.first, w.last}
	for k := 0; next[0] != next[1].to(d); k = 1 - k {
		ends[k] = s.advance(ends[k], d, next[k], slices.Contains(at, next[k]))
		next[k] = next[k].to(d + direction(2*k))
	}
	return ends[0].Mul(ends[1])
}

// end returns the half of the plane that is behind p, for one who goes in the direction d.
func (s surroundings) end(d direction, p Point) *network.Tensor {
	p = p.to(d + 2)
	return normalized(network.Contract(s.corner(d+1, p.to(d+1)), s.edge(d+2, p), s.corner(d+2, p.to(d+3))))
}

// extended adds to a half of the plane the line through p that is across the direction d.
func (s surroundings) extended(half *network.Tensor, d direction, p Point, open bool) *network.Tensor {
	bra, ket := s.pair(p, open)
	return network.Contract(half, s.edge(d+1, p.to(d+1)), bra, ket, s.edge(d+3, p.to(d+3)))
}

// advance is like extended, and normalizes.
func (s surroundings) advance(half *network.Tensor, d direction, p Point, open bool) *network.Tensor {
	return normalized(s.extended(half, d, p, open))
}

// mean returns the expectation value of an operator in a density matrix of its points.
func (s *State) mean(op operator, density *network.Tensor) *graph.Value {
	trace := density
	for _, i := range lists.Map(op.at, s.physical) {
		trace = trace.Mul(network.Identity(tensor.Float64, i.Prime(), i))
	}
	return density.Mul(op.Tensor).Value().Div(trace.Value())
}

func finite(v *graph.Value) (complex128, error) {
	x, err := graph.Item[complex128](v)
	if err == nil && (cmplx.IsNaN(x) || cmplx.IsInf(x)) {
		err = fmt.Errorf("%w: the state has no norm in its environment", linalg.ErrNotFinite)
	}
	if err != nil {
		return 0, fmt.Errorf("peps: %w", err)
	}
	return x, nil
}

func (e *Environment) surroundings() surroundings {
	return e.scheme.surround(e.state.layers(), e.scheme.tensors())
}

// Expect returns the expectation value of a sum of operators on the sites 0, 1, ..., which are put on the
// given points. Those must be in one row, one column or one 2×2 square.
func (e *Environment) Expect(op mps.Sum, at ...Point) (complex128, error) {
	if err := e.check(); err != nil {
		return 0, err
	}
	o, err := e.state.operator(op, at)
	if err != nil {
		return 0, fmt.Errorf("peps: %w", err)
	}
	return finite(e.state.mean(o, e.surroundings().density(at)))
}

const maxDistance = 1 << 16

// Correlations returns the expectation values of an operator on two sites, with site 0 at a point
// and site 1 at each of the n points to its east. Its time is linear in n, which may be up to 65,536.
func (e *Environment) Correlations(ctx context.Context, op mps.Sum, from Point, n int) ([]complex128, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	if n < 0 || n > maxDistance {
		return nil, fmt.Errorf("peps: %w: the number of correlations must be from 0 to %d, not %d", tensor.ErrShape, maxDistance, n)
	}
	from = e.state.home(from)
	o, err := e.state.operator(op, []Point{from, from.to(east)})
	if err != nil {
		return nil, fmt.Errorf("peps: %w", err)
	}
	s := e.surroundings()
	left := s.advance(s.end(east, from), east, from, true)
	var values []complex128
	for p := from.to(east); len(values) < n; p = p.to(east) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		o = s.relocated(o, []Point{from, p})
		value, err := finite(s.mean(o, left.Mul(s.advance(s.end(west, p), east, p, true))))
		if err != nil {
			return nil, err
		}
		values, left = append(values, value), s.advance(left, east, p, false)
	}
	return values, nil
}
