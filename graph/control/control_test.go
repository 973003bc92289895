package control_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

type (
	value  = *graph.Value
	values = []value
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func vector(x ...float64) value { return graph.Eager(nil, must(tensor.FromColMajor(x, len(x)))) }

func number(x float64) value { return graph.Eager(nil, tensor.Scalar(x)) }

func random(seed uint64, shape ...int) value {
	return graph.Eager(nil, must(tensor.Random(tensor.Float64, seed, shape...)))
}

func data(v value) value { return graph.SymbolicData(must(v.Tensor())) }

func floats(v value) (all []float64) {
	for x := range must(must(engine.Eval(v)).Cast(tensor.Float64)).Values() {
		all = append(all, x.(float64))
	}
	return all
}

func expect(t *testing.T, what string, got value, want ...float64) {
	t.Helper()
	if x := floats(got); !slices.EqualFunc(x, want, func(x, y float64) bool { return math.Abs(x-y) <= 1e-12*max(1, math.Abs(y)) }) {
		t.Errorf("%s is %v, want %v", what, x, want)
	}
}

func first(results values, err error) value {
	if err != nil {
		return graph.Fail("test", err)
	}
	return results[0]
}

// counted is the identity, and counts how often it runs.
type counted struct{ runs *atomic.Int64 }

func (counted) Name() string { return "counted" }
func (c counted) Attrs() []graph.Attr {
	return []graph.Attr{{Name: "at", Value: fmt.Sprintf("%p", c.runs)}}
}
func (counted) Infer(in []graph.Meta) ([]graph.Meta, error)  { return in, nil }
func (counted) JVP(_, _, tangents values) ([]value, error)   { return tangents, nil }
func (c counted) Batch(in values, _ []bool) ([]value, error) { return graph.ApplyAll(c, in...) }
func (c counted) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	c.runs.Add(1)
	return in, nil
}

var counters []*atomic.Int64 // kept, so that no two have one address

func counter() (count func(value) value, runs *atomic.Int64) {
	runs = new(atomic.Int64)
	counters = append(counters, runs)
	return func(v value) value { return graph.Apply(counted{runs}, v) }, runs
}

func TestCondRunsOnlyTheBranchTaken(t *testing.T) {
	for name, wrap := range map[string]func(func(value) value) func(value) value{
		"eager":  func(f func(value) value) func(value) value { return f },
		"traced": func(f func(value) value) func(value) value { return func(x value) value { return f(data(x)) } },
		"jitted": ad.Jit[func(value) value],
	} {
		left, leftRuns := counter()
		right, rightRuns := counter()
		f := func(x value) value {
			return control.Cond(x.Less(graph.Scalar(0)), func() value { return left(x).Neg() }, func() value { return right(x).Exp() })
		}
		expect(t, name, wrap(f)(number(-2)), 2)
		expect(t, name+" gradient", wrap(ad.Grad(f))(number(-2)), -1)
		if n := rightRuns.Load(); n != 0 {
			t.Errorf("%s: the other branch ran %d times", name, n)
		}
		leftRuns.Store(0)
		expect(t, name+" value and gradient", wrap(func(x value) value {
			y, grads, err := ad.ValueAndGrad(f)(x)
			return y.Add(first(grads, err))
		})(number(1)), 2*math.E)
		if leftRuns.Load() != 0 || rightRuns.Load() != 1 {
			t.Errorf("%s: the branches ran %d and %d times, want 0 and 1", name, leftRuns.Load(), rightRuns.Load())
		}
	}
}

func TestCondPutsOffWorkOnEagerOperands(t *testing.T) {
	count, runs := counter()
	results, err := control.CondWith(graph.Data(tensor.Scalar(false)),
		func(x values) values { return values{count(x[0]), x[1]} },
		func(x values) values { return values{x[1], x[0]} }, number(1), number(2))
	if expect(t, "the result", first(results, err), 2); runs.Load() != 0 {
		t.Error("the true branch ran")
	}
}

func TestBatchedBranchesKeepNaNToThemselves(t *testing.T) {
	root := func(x, w value) value {
		return control.Cond(x.Greater(graph.Scalar(0)), func() value { return x.Mul(w).Sqrt() }, func() value { return x })
	}
	halve := func(x, w value) value {
		return first(control.While(func(c values) value { return c[0].Greater(graph.Scalar(1)) },
			func(c values) values { return values{c[0].Sub(graph.Scalar(1)).Mul(w).Sqrt().Scale(0.25)} }, x))
	}
	for name, c := range map[string]struct {
		f      func(x, w value) value
		x      value
		dx, dw float64
	}{"cond": {root, vector(4, -1), 0.25, 1}, "while": {halve, vector(5, 0), 0.0625, 0.25}} {
		batched := ad.Vmap(c.f, []int{0, ad.Unbatched}, 0)
		_, grads, err := ad.ValueAndGrad(func(x, w value) value { return batched(x, w).Sum() })(c.x, number(1))
		expect(t, name+": the gradient for x", first(grads, err), c.dx, 1)
		expect(t, name+": the gradient for w", grads[1], c.dw)
		expect(t, name+": the batch of gradients", ad.Vmap(ad.Grad(c.f), []int{0, ad.Unbatched}, 0)(c.x, number(1)), c.dx, 1)
	}
}

func TestScan(t *testing.T) {
	step := func(c, x values) (next, y values) {
		return values{c[0].Add(x[0]), c[1].Add(graph.Scalar(1))}, values{c[0].Mul(x[1])}
	}
	init, xs := values{number(0), graph.Scalar(0)}, values{vector(1, 2, 3), graph.Eager(nil, must(tensor.FromRowMajor([]float64{1, 2, 3, 4, 5, 6}, 3, 2)))}
	for n, want := range [][]float64{{}, {0, 0}, {0, 3, 0, 4}, {0, 3, 15, 0, 4, 18}} {
		for _, xs := range []values{xs, {data(xs[0]), xs[1]}} {
			carry, ys, err := control.ScanN(n, step, init, xs)
			expect(t, "the total", first(carry, err), float64(n*(n+1)/2))
			expect(t, "the count", carry[1], float64(n))
			if expect(t, "ys", ys[0], want...); !slices.Equal(must(engine.Eval(ys[0])).Shape(), []int{n, 2}) {
				t.Errorf("%d steps gave %v", n, ys[0])
			}
		}
	}
}

// TestScanIsALoop compares values and gradients with those of a loop in Go, at lengths
// that leave every remainder to a rematerialized scan.
func TestScanIsALoop(t *testing.T) {
	for _, n := range []int{0, 1, 3, 4, 5, 11, 16} {
		step := func(w, c, x value) (next, y value) { return w.MatMul(c).Add(x).Tanh(), c.Mul(x) }
		args := values{random(1, 3, 3), random(2, 3), random(3, n, 3)}
		want, wantGrads, _ := ad.ValueAndGrad(func(w, c, xs value) value {
			total := number(0)
			for i := range n {
				var y value
				c, y = step(w, c, xs.Slice(0, i, i+1, 1).Reshape(3))
				total = total.Add(y.Sin().Sum())
			}
			return total.Add(c.Sum())
		})(args...)
		for _, o := range []control.Options{{}, {Rematerialize: true}} {
			f := ad.ValueAndGrad(func(w, c, xs value) value {
				last, ys, err := o.Scan(func(c, x values) (_, _ values) {
					next, y := step(w, c[0], x[0])
					return values{next}, values{y}
				}, values{c}, values{xs})
				return first(ys, err).Sin().Sum().Add(first(last, err).Sum())
			})
			for _, args := range []values{args, {data(args[0]), data(args[1]), data(args[2])}} {
				got, grads, err := f(args...)
				if err != nil {
					t.Fatal(err)
				}
				for i, want := range append(wantGrads, want) {
					expect(t, fmt.Sprint("result ", i, " of ", n, " steps with ", o), append(grads, got)[i], floats(want)...)
				}
			}
		}
	}
}

func TestLoopsRunTheirStepsOnce(t *testing.T) {
	count, runs := counter()
	scan := func(o control.Options) func(value) value {
		return func(x value) value {
			last, _, err := o.ScanN(25, func(c, _ values) (next, y values) { return values{count(c[0]).Sin()}, nil }, values{x}, nil)
			return first(last, err)
		}
	}
	while := func(x value) value {
		return first(control.While(func(c values) value { return c[1].Less(graph.Scalar(25)) },
			func(c values) values { return values{count(c[0]).Sin(), c[1].Add(graph.Scalar(1))} }, x, graph.Scalar(0)))
	}
	for name, c := range map[string]struct {
		f    func(value) value
		runs int64
	}{"scan": {scan(control.Options{}), 25}, "while": {while, 25}, "rematerialized scan": {scan(control.Options{Rematerialize: true}), 50}} {
		runs.Store(0)
		if _, _, err := ad.Jit(ad.ValueAndGrad(c.f))(number(1)); err != nil || runs.Load() != c.runs {
			t.Errorf("the value and gradient of a %s ran %d steps, want %d: %v", name, runs.Load(), c.runs, err)
		}
	}
	for name, f := range map[string]func(value) value{"scan": scan(control.Options{}), "while": while} {
		_, tangent, _ := ad.Linearize(f, number(1))
		runs.Store(0)
		got := first(tangent(number(2)))
		if runs.Load() != 0 {
			t.Errorf("the tangent of a linearized %s ran %d steps", name, runs.Load())
		}
		expect(t, name, got, 2*floats(ad.Grad(f)(number(1)))[0])
	}
}

func TestCarriesChangeTheirSizes(t *testing.T) {
	grow := func(x value) value {
		return first(control.While(func(c values) value { return c[0].ShapeOf(0).Less(graph.Scalar(5)) }, func(c values) values {
			doubled := graph.Concatenate(0, c[0], c[0].Mul(c[0]))
			return values{doubled.DynamicTruncate(graph.Scalar(6), 0)}
		}, x))
	}
	expect(t, "eager", grow(vector(2)), 2, 4, 4, 16, 4, 16)
	expect(t, "traced", grow(data(vector(2, 3, 4))), 2, 3, 4, 4, 9, 16)
	expect(t, "a batch", ad.Vmap(grow, nil, 1)(vector(1, 2).Reshape(2, 1)), 1, 1, 1, 1, 1, 1, 2, 4, 4, 16, 4, 16)
	_, tangents, err := ad.JVP(grow, values{vector(2)}, values{vector(1)})
	expect(t, "the tangent", first(tangents, err), 1, 4, 4, 32, 4, 32)
	err = ad.Grad(func(x value) value { return grow(x).Sum() })(vector(2)).Err()
	if !errors.Is(err, tensor.ErrShape) || !strings.Contains(err.Error(), "PadToMatch") {
		t.Errorf("reverse mode gave %v", err)
	}
}

func TestWhileInBatchesOfBatches(t *testing.T) {
	double := func(x, limit value) value {
		return first(control.While(func(c values) value { return c[0].Less(limit) }, func(c values) values { return values{c[0].Scale(2)} }, x))
	}
	table := func(f func(x, limit value) value) value {
		return ad.Vmap(ad.Vmap(f, []int{0, ad.Unbatched}, 0), []int{ad.Unbatched, 0}, 1)(vector(1, 3, 50), vector(4, 20))
	}
	expect(t, "the values", table(double), 4, 6, 50, 32, 24, 50)
	expect(t, "the gradients", table(ad.Grad(double)), 4, 2, 1, 32, 8, 1)
}

func TestWhileStops(t *testing.T) {
	count := func(o control.Options, to value) (values, error) {
		return o.While(func(c values) value { return c[0].Less(to) }, func(c values) values { return values{c[0].Add(graph.Scalar(1))} }, graph.Scalar(0))
	}
	expect(t, "the count", first(count(control.Options{}, number(100_000))), 100_000)
	for limit, o := range map[float64]control.Options{100_001: {}, 4: {MaxIterations: 3}} {
		if _, err := count(o, number(limit)); !errors.Is(err, control.ErrIterations) || !strings.Contains(err.Error(), "MaxIterations") {
			t.Errorf("counting to %v gave %v", limit, err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	endless := must(engine.Compile(first(count(control.Options{MaxIterations: math.MaxInt}, data(number(math.Inf(1)))))))
	bound := must(engine.New(engine.Options{}).Bind(ctx, endless))
	go cancel()
	if _, err := bound.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled loop gave %v", err)
	}
}

func TestBadInput(t *testing.T) {
	x, yes := vector(1, 2, 3), graph.Data(tensor.Scalar(true))
	is := func(v value) func() value { return func() value { return v } }
	same := func(c values) values { return c }
	scan := func(step control.Step, xs ...value) value {
		carry, _, err := control.Scan(step, values{x}, xs)
		return first(carry, err)
	}
	keep := func(c, _ values) (next, y values) { return c, nil }
	for _, c := range []struct {
		got  value
		want []string
	}{
		{control.Cond(number(1), is(x), is(x)), []string{"cond(", "not bool", "compare"}},
		{control.Cond(x.Less(x), is(x), is(x)), []string{"cond(", "not a scalar", "Select"}},
		{control.Cond(nil, is(x), is(x)), []string{"cond(", "nil"}},
		{control.Cond(yes, nil, is(x)), []string{"cond(", "nil"}},
		{control.Cond(yes, is(nil), is(x)), []string{"cond(", "nil"}},
		{control.Cond(yes, is(x), is(vector(1))), []string{"cond(", "float64[3] if true but float64[1] if false", "Pad"}},
		{control.Cond(yes, is(data(x)), is(data(vector(1)))), []string{"cond(", "float64[3] if true but float64[1] if false"}},
		{control.Cond(yes, is(x), is(x.Cast(tensor.Float32))), []string{"cond(", "float32[3] if false", "Convert"}},
		{first(control.CondWith(yes, same, func(c values) values { return c[:1] }, x, x)), []string{"cond(", "returns 2 values", "as many"}},
		{first(control.CondWith(yes, same, same)), []string{"cond(", "no values"}},
		{scan(nil, x), []string{"scan(", "nil"}},
		{scan(keep), []string{"scan(", "ScanN"}},
		{scan(keep, number(1)), []string{"scan(", "scalar"}},
		{scan(keep, x, vector(1)), []string{"scan(", "xs[1] has 1 steps"}},
		{scan(keep, data(x), data(vector(1))), []string{"scan(", "xs[1] has 1 steps"}},
		{scan(func(_, _ values) (next, y values) { return nil, nil }, x), []string{"scan(", "takes 1 carries but returns 0"}},
		{scan(func(_, x values) (next, y values) { return x, nil }, x), []string{"scan(", "carry 0 goes in as float64[3] but comes out as float64[]"}},
		{scan(func(c, _ values) (next, y values) { return values{c[0].Pad(0, 0, 1)}, c }, x), []string{"scan(", "step 1", "PadToMatch"}},
		{first(control.While(func(c values) value { return c[0] }, same, x)), []string{"while(", "not bool"}},
		{first(control.While(nil, same, x)), []string{"while(", "nil"}},
		{first(control.While(func(values) value { return nil }, same, x)), []string{"while(", "nil"}},
		{first(control.Options{MaxIterations: -1}.While(func(values) value { return yes }, same, x)), []string{"while(", "negative"}},
	} {
		_, err := engine.Eval(c.got)
		for _, want := range append(c.want, "control_test.go:") {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error %q lacks %q", err, want)
			}
		}
	}
}

func TestGradientOfWorkOutsideALoopThatMayNotRun(t *testing.T) {
	// It multiplies x by √w until that is 10 or more.
	grow := func(w, x value) value {
		return first(control.While(func(c values) value { return c[0].Less(graph.Scalar(10)) },
			func(c values) values { return values{c[0].Mul(w.Sqrt())} }, x))
	}
	w, x := vector(4, 0, 9), vector(3, 20, 5)
	// Two steps give x·w, none x, and one x·√w.
	expect(t, "the gradients in a batch", ad.Vmap(ad.Grad(grow), nil, 0)(w, x), 3, 0, 5.0/6)
	expect(t, "the gradient of a batch", ad.Grad(func(w value) value { return ad.Vmap(grow, nil, 0)(w, data(x)).Sum() })(data(w)), 3, 0, 5.0/6)
	expect(t, "the second derivative", ad.Grad(ad.Grad(grow))(data(number(9)), number(5)), -5.0/108)
}
