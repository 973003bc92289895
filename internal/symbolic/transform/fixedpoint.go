package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/tensor"
)

// FixedPointOptions are those of package ad. Zero stands for a default.
type FixedPointOptions struct {
	Tolerance           float64
	MaxIterations       int
	DerivativeTolerance float64
	MaxProducts         int
	Progress            func(iteration int, change float64)
}

func (o FixedPointOptions) check() error {
	switch {
	case !(min(o.Tolerance, o.DerivativeTolerance) >= 0 && max(o.Tolerance, o.DerivativeTolerance) < 1):
		return fmt.Errorf("the Tolerance is %v and the DerivativeTolerance %v; each must be at least 0 and under 1", o.Tolerance, o.DerivativeTolerance)
	case o.MaxIterations < 0 || o.MaxProducts < 0:
		return fmt.Errorf("MaxIterations is %d and MaxProducts %d; neither may be negative", o.MaxIterations, o.MaxProducts)
	}
	return nil
}

// Step is the function of a fixed point. It reports whether the elements of its results correspond
// to those of its arguments, if their shapes do.
type Step func(x ...value) (next []value, corresponds bool, err error)

const fixedPointOp = "fixed_point"

// FixedPoint iterates step from start, and returns the first arguments that it gives back
// within the tolerance. Their derivatives are with respect to what step captures.
func FixedPoint(ctx context.Context, step Step, start []value, opts FixedPointOptions) ([]value, error) {
	fail := func(cause error) error { return graph.Fail(fixedPointOp, cause, start...).Err() }
	if ctx == nil || len(start) == 0 {
		return nil, fail(errors.New("it needs a context, and at least one value to start from"))
	}
	if err := cmp.Or(opts.check(), checkIterate(start, len(start))); err != nil {
		return nil, fail(err)
	}
	corresponds := false
	f := func(x ...value) (next []value, err error) {
		if next, corresponds, err = step(x...); err != nil {
			return nil, err
		}
		if err := checkIterate(next, len(x)); err != nil {
			return nil, graph.Fail(fixedPointOp, err, next...).Err()
		}
		return slices.Clone(next), nil
	}
	op := implicit{opts: opts}
	op.opts.Progress = nil
	x, limit := constants(start), cmp.Or(opts.MaxIterations, defaultLimit)
	if slices.ContainsFunc(x, value.IsTraced) {
		return op.trace(f, x, &corresponds)
	}
	gauge := gauge{patience: 12}
	var change float64
	// A step is recorded only if the one before has shown that there is something to differentiate.
	for iteration, recorded := 1, true; iteration <= limit; iteration++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r, next, err := recordIf(recorded, f, x)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(next, value.IsTraced) {
			return op.trace(f, x, &corresponds)
		}
		recorded = slices.ContainsFunc(next, value.IsRecorded)
		if next, change = constants(next), math.Inf(1); corresponds && alike(x, next) {
			if change, err = gauge.change(x, next); err != nil {
				return nil, fail(fmt.Errorf("in iteration %d: %w", iteration, err))
			}
		}
		if opts.Progress != nil {
			opts.Progress(iteration, change)
		}
		if change <= orDefault(opts.Tolerance, gauge.epsilon) && (r != nil || !recorded) {
			return op.solvedBy(x, r)
		}
		x = next
	}
	if math.IsInf(change, 1) {
		return nil, fail(fmt.Errorf("%w: the shapes, dtypes or sectors still change after %d iterations; fix the ranks of truncations, or raise MaxIterations", ErrNotConverged, limit))
	}
	return nil, fail(fmt.Errorf("%w: the relative change is %.1e after %d iterations; fix any free sign, phase or gauge, or raise MaxIterations or Tolerance", ErrNotConverged, change, limit))
}

func checkIterate(x []value, n int) error {
	if len(x) != n {
		return fmt.Errorf("the step returned %d values for %d", len(x), n)
	}
	if i := slices.IndexFunc(x, func(v value) bool { return !opkit.IsInexact(v.DType()) }); i >= 0 {
		return fmt.Errorf("%w: value %d is %v; it must be floating-point or complex", tensor.ErrDType, i, x[i].DType())
	}
	return nil
}

// constants returns values with no history, which nobody can write.
func constants(values []value) []value {
	return lists.Map(values, func(v value) value { return backstage.Keep(v.StopGradient()) })
}

func recordIf(wanted bool, f Func, x []value) (*recording, []value, error) {
	if wanted {
		return record(f, x)
	}
	next, err := f(slices.Clone(x)...)
	return nil, next, err
}

// trace returns the fixed point as the result of one op, which a program iterates.
func (op implicit) trace(f Func, start []value, corresponds *bool) ([]value, error) {
	body, captured, err := Trace(func(x ...value) ([]value, error) {
		next, err := f(slices.Clone(x)...)
		if err != nil {
			return nil, err
		}
		if !*corresponds || !slices.EqualFunc(x, next, func(v, w value) bool { return v.DType() == w.DType() }) {
			return nil, graph.Fail(fixedPointOp, fmt.Errorf("%w: a traced step must give values like its arguments, not %v", tensor.ErrShape, opkit.Metas(next)), x...).Err()
		}
		for i, v := range next {
			next[i] = Expect(fixedPointOp, fmt.Sprintf("result %d of a traced step", i), v, x[i].Dims())
		}
		return next, opkit.Failure(next)
	}, start)
	if err != nil {
		return nil, err
	}
	op.unknowns, op.body = len(start), body
	return graph.ApplyAll(op, slices.Concat(start, captured)...)
}

// gauge measures the steps of an iteration.
type gauge struct {
	before, after []float64
	epsilon       float64
	courses       []course
	// patience is how many steps it takes to tell rounding errors from a tensor in small units.
	patience int
}

// course has the records of one tensor, and the number of steps since it broke any. One that
// converges or grows goes on breaking them, and rounding errors soon stop.
type course struct {
	least, peak, leastStep float64
	idle                   int
}

func (c *course) add(size, step float64) {
	if c.idle++; size < c.least || size > c.peak || step < c.leastStep {
		c.idle = 0
	}
	c.least, c.peak, c.leastStep = min(c.least, size), max(c.peak, size), min(c.leastStep, step)
}

// change returns the greatest relative change of a tensor. One that holds only rounding errors
// of the others does not count, and neither does one that is on its way to zero.
func (g *gauge) change(x, next []value) (float64, error) {
	from, to := lists.Map(x, backstage.Data), lists.Map(next, backstage.Data)
	layout := opkit.LayoutOf(from)
	if g.epsilon = layout.Epsilon(); len(g.before) != layout.Len() {
		g.before, g.after = make([]float64, layout.Len()), make([]float64, layout.Len())
	}
	if err := cmp.Or(opkit.Failure(x), opkit.Failure(next), layout.Flatten(g.before, from), layout.Flatten(g.after, to)); err != nil {
		return 0, err
	}
	floats.Sub(g.after, g.before)
	sizes, steps := lists.Map(layout.Parts(g.before), norm), lists.Map(layout.Parts(g.after), norm)
	if !(slices.Max(steps) <= math.MaxFloat64) {
		return 0, fmt.Errorf("%w: a value has NaN or an infinity", ErrNotConverged)
	}
	if g.courses == nil {
		g.courses = slices.Repeat([]course{{least: math.Inf(1), leastStep: math.Inf(1)}}, len(x))
	}
	largest, change := slices.Max(sizes), 0.0
	for i, step := range steps {
		c, size := &g.courses[i], max(sizes[i], step)
		c.add(sizes[i], step)
		beside := largest
		if c.idle < g.patience {
			beside = min(largest, c.peak)
		}
		if size > max(16*beside, g.epsilon*c.peak)*g.epsilon {
			change = max(change, step/size)
		}
	}
	return change, nil
}
