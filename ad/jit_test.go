package ad_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

type oneToOne = func(value) value

func repeat(o control.Options, n int, f oneToOne) oneToOne {
	return func(x value) value {
		last, _, err := o.ScanN(n, func(c, _ values) (_, _ values) { return values{f(c[0])}, nil }, values{x}, nil)
		return first(last, err)
	}
}

func gradOfSum(f oneToOne) oneToOne { return ad.Grad(func(x value) value { return f(x).Sum() }) }

// enclosures put a function of vectors into the ops that hold graphs. Each is equal to the
// function applied some times, in Go.
var enclosures = []struct {
	name  string
	times int
	wrap  func(oneToOne) oneToOne
}{
	{"nothing", 1, func(f oneToOne) oneToOne { return f }},
	{"Jit", 1, ad.Jit[oneToOne]},
	{"Remat", 1, ad.Remat[oneToOne]},
	{"Vmap", 1, func(f oneToOne) oneToOne {
		return func(x value) value { return ad.Vmap(f, nil, 0)(x.Reshape(1, -1)).Reshape(-1) }
	}},
	{"Cond", 1, func(f oneToOne) oneToOne {
		return func(x value) value {
			return control.Cond(x.Sum().Less(graph.Scalar(1e9)), func() value { return f(x) }, x.Neg)
		}
	}},
	{"Scan", 2, func(f oneToOne) oneToOne { return repeat(control.Options{}, 2, f) }},
	{"Scan of Scan", 4, func(f oneToOne) oneToOne { return repeat(control.Options{}, 2, repeat(control.Options{}, 2, f)) }},
	{"rematerialized Scan", 5, func(f oneToOne) oneToOne { return repeat(control.Options{Rematerialize: true}, 5, f) }},
	{"While", 2, func(f oneToOne) oneToOne {
		return func(x value) value {
			return first(control.While(func(c values) value { return c[1].Less(graph.Scalar(2)) },
				func(c values) values { return values{f(c[0]), c[1].Add(graph.Scalar(1))} }, x, graph.Scalar(0)))
		}
	}},
}

func inGo(times int, f oneToOne) oneToOne {
	return func(x value) value {
		for range times {
			x = f(x)
		}
		return x
	}
}

// scaledBy multiplies by a tensor that is its attribute.
type scaledBy struct{ factor *tensor.Tensor }

func (scaledBy) Name() string                                { return "scaled_by" }
func (op scaledBy) Attrs() []graph.Attr                      { return []graph.Attr{{Name: "factor", Value: op.factor}} }
func (scaledBy) Infer(in []graph.Meta) ([]graph.Meta, error) { return in, nil }
func (op scaledBy) Expand(_ context.Context, in values) ([]value, error) {
	return values{in[0].Mul(graph.Eager(nil, op.factor))}, nil
}

func TestChangedCapturesAreSeen(t *testing.T) {
	var call int
	var w value
	buffer := make([]float64, 3)
	rewritten := graph.Eager(nil, must(tensor.FromColMajor(buffer, 3)))
	number := func() float64 { return 0.5 + float64(call)/8 }
	customRule := ad.Custom("rule", value.Sin, ad.Rules{JVP: func(_, _, t values) ([]value, error) { return values{t[0].Scale(number())}, nil }})
	for name, f := range map[string]oneToOne{
		"a value":      func(x value) value { return x.Mul(w).Sin() },
		"a buffer":     func(x value) value { return x.Mul(rewritten).Add(rewritten.Scale(0.25)).Sin() },
		"a number":     func(x value) value { return x.Scale(number()).Sin() },
		"an exponent":  func(x value) value { return x.Abs().Pow(graph.Scalar(number())) },
		"a flag":       func(x value) value { return []oneToOne{value.Sin, value.Cos}[call%2](x) },
		"a wire":       func(x value) value { y := x.Sin(); return y.Mul(values{x, y}[call%2]) },
		"an output":    func(x value) value { return values{x.Sin(), x, w}[call%3] },
		"an alias":     func(x value) value { return x.Mul(w).Add(values{w, rewritten}[call%2]) },
		"a slice":      func(x value) value { return x.Mul(x.Slice(0, call%3, call%3+1, 1)) },
		"labels":       func(x value) value { return einsum.Apply([]string{"i,j->i", "i,j->j"}[call%2], x.Sin(), w) },
		"a length":     func(x value) value { return repeat(control.Options{}, call%3, value.Sin)(x) },
		"an attribute": func(x value) value { return graph.Apply(scaledBy{tensor.Scalar(1 + 1e-10*float64(call))}, x) },
		"a rule":       customRule,
		"a custom body": ad.Custom("body", func(x value) value { return x.Mul(w) }, ad.Rules{
			JVP: func(_, _, t values) ([]value, error) { return values{t[0].Mul(w)}, nil },
		}),
	} {
		for _, e := range enclosures {
			g, plain := e.wrap(f), inGo(e.times, f)
			ways := map[string][2]oneToOne{
				"Jit": {ad.Jit(g), plain}, "Grad": {gradOfSum(g), gradOfSum(plain)}, "Jit of Grad": {ad.Jit(gradOfSum(g)), gradOfSum(plain)},
			}
			for _, call = range []int{0, 1, 0} {
				w, buffer[call] = random(f64, call+1, 3), buffer[0]+0.25
				x := random(f64, call+10, 3)
				for way, pair := range ways {
					near(t, fmt.Sprintf("%s of %s in %s, call %d", way, name, e.name, call), pair[0](x), pair[1](x), 1e-13)
				}
			}
		}
	}
}

func TestJitPassesDerivativesToCaptures(t *testing.T) {
	var w value
	f := func(x value) value { return x.Mul(w).Sin() }
	x := vector(3.0, 1)
	for _, e := range enclosures {
		jitted := ad.Jit(e.wrap(f))
		w = vector(2.0, 2)
		jitted(x)
		through := func(g oneToOne) oneToOne { return gradOfSum(func(p value) value { w = p; return g(x) }) }
		want := through(inGo(e.times, f))(vector(0.5, 0.25))
		near(t, e.name, through(jitted)(vector(0.5, 0.25)), want, 1e-14)
		near(t, e.name+", in Jit", ad.Jit(through(jitted))(vector(0.5, 0.25)), want, 1e-14)

		mixed := func(wrap func(oneToOne) oneToOne, g oneToOne) value {
			return through(wrap(gradOfSum(g)))(vector(0.5, 0.25))
		}
		near(t, e.name+", a mixed derivative", mixed(ad.Jit, e.wrap(f)), mixed(enclosures[0].wrap, inGo(e.times, f)), 1e-13)
	}
}

func TestJitTellsProductsApart(t *testing.T) {
	var config dotgeneral.Config
	f := func(x, y value) value { return x.DotGeneral(y, config).Reshape(-1) }
	jitted, x, y := ad.Jit(f), random(c128, 1, 2, 2), random(c128, 2, 2, 2)
	for choice := range 32 {
		a, b := choice&1, choice>>1&1
		config = dotgeneral.Config{ContractA: []int{a}, ContractB: []int{b}, ConjA: choice&4 != 0, ConjB: choice&8 != 0}
		if choice&16 != 0 {
			config.BatchA, config.BatchB = []int{1 - a}, []int{1 - b}
		}
		near(t, config.String(), jitted(x, y), f(x, y), 1e-15)
	}
}

// planned is the identity, and counts how often a program with it is planned.
type planned struct {
	name  string
	count *atomic.Int64
}

func (op planned) Name() string                             { return op.name }
func (planned) Attrs() []graph.Attr                         { return nil }
func (planned) Infer(in []graph.Meta) ([]graph.Meta, error) { return in, nil }
func (op planned) Expand(_ context.Context, in values) ([]value, error) {
	op.count.Add(1)
	return in, nil
}

func TestJitCompilesOnceForChangingNumbers(t *testing.T) {
	var rate float64
	for _, e := range enclosures {
		for _, custom := range []bool{false, true} {
			op := planned{fmt.Sprint(e.name, custom, graph.Scalar(0).Node().ID()), new(atomic.Int64)}
			step := func(x value) value { return x.Scale(rate).Add(vector(rate)) }
			if custom {
				step = ad.Custom("step", step, ad.Rules{JVP: func(_, _, t values) ([]value, error) { return values{t[0].Scale(2)}, nil }})
			}
			g := gradOfSum(e.wrap(func(x value) value { return step(x).Sin() }))
			jitted := ad.Jit(func(x value) value { return graph.Apply(op, x.Sub(g(x).Scale(rate))) })
			for _, rate = range []float64{1, 0.5, 0, 2} {
				if err := jitted(vector(1.0, 2)).Err(); err != nil || op.count.Load() != 1 {
					t.Fatalf("in %s, Custom %v: at the rate %v there were %d plans: %v", e.name, custom, rate, op.count.Load(), err)
				}
			}
		}
	}
}

func TestJitKeepsNoCaptures(t *testing.T) {
	var w value
	f := ad.Jit(gradOfSum(repeat(control.Options{}, 2, func(x value) value { return x.Mul(w) })))
	w = vector(2.0)
	collected := watch(w)
	near(t, "the gradient", f(vector(1.0)), vector(4.0), 0)
	if w = nil; !collected() {
		t.Error("a value that was captured once is kept")
	}
	runtime.KeepAlive(f)
}

func TestWeakScalarsStayWeak(t *testing.T) {
	x, two := vector[float32](3), graph.Scalar(2.0)
	mul := func(x, y value) value { return x.Mul(y.Add(graph.Scalar(1))) }
	custom := ad.Custom("mul", mul, ad.Rules{JVP: func(_, _, t values) ([]value, error) { return values{t[0].Scale(3)}, nil }})
	branch := func(in values) values { return values{mul(in[0], in[1])} }
	for name, f := range map[string]func(x, y value) value{
		"plain": mul, "Remat": ad.Remat(mul), "Custom": custom,
		"CondWith": func(x, y value) value { return first(control.CondWith(x.Sum().Less(y), branch, branch, x, y)) },
	} {
		for _, f := range []func(x, y value) value{f, ad.Jit(f)} {
			near(t, name, f(x, two), vector[float32](9), 0)
			near(t, name+", a strong scalar", f(x, scalar(2.0)), vector(9.0), 0)
		}
	}
	choose := func(x value) value {
		return x.Mul(control.Cond(x.Sum().Less(two), two.Neg, func() value { return two }))
	}
	allNear(t, "a result of Cond", values{choose(x), ad.Jit(choose)(x)}, values{vector(6.0), vector(6.0)}, 0)
	near(t, "a weak result", x.Mul(ad.Jit(value.Neg)(two)), vector[float32](-6), 0)
}

func TestJitIsSafeForConcurrentUse(t *testing.T) {
	f := ad.Jit(ad.Grad(func(x, k value) value { return repeat(control.Options{}, 2, k.Mul)(x).Sum() }))
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for k := range 20 {
				if got := elements(f(random(f64, i, 1+k%3), graph.Scalar(i+k))); real(got[0]) != float64((i+k)*(i+k)) {
					t.Errorf("goroutine %d got %v in call %d", i, got, k)
				}
			}
		})
	}
	wg.Wait()
}

func TestJitOnADeviceSeesNewNumbers(t *testing.T) {
	var rate float64
	f := ad.Jit(func(x value) value { return x.Scale(rate) })
	x := graph.Eager(nil, must(device.Upload(gpu, tensor.Scalar(3.0))))
	for _, rate = range []float64{1, 1, 2, 1} {
		if got := must(graph.Item[float64](f(x))); got != 3*rate {
			t.Errorf("3 times %v is %v", rate, got)
		}
	}
}

func TestJitReportsTheLineOfAFailure(t *testing.T) {
	var line int
	f := ad.Jit(func(x value) value {
		_, _, line, _ = runtime.Caller(0)
		return x.Pow(x)
	})
	for _, x := range (values{vector[int64](1), vector[int64](2), vector[int64](-1), vector[int64](1, -1)}) {
		failure, failed := errors.AsType[*graph.Error](f(x).Err())
		if failed != strings.Contains(x.String(), "-") || failed && failure.Line != line+1 {
			t.Errorf("on %v, the error is %v", x, failure)
		}
	}
}

func TestProgramsDoNotShareTheResultsOfRules(t *testing.T) {
	var slope float64
	f := gradOfSum(repeat(control.Options{}, 2, ad.Custom("f", value.Sin, ad.Rules{
		JVP: func(_, _, t values) ([]value, error) { return values{t[0].Scale(slope)}, nil },
	})))
	for _, slope = range []float64{2, 3} {
		for _, x := range (values{graph.Input(f64, 1), graph.SymbolicInput(f64, 1)}) {
			got := must(engine.Eval(f(x), engine.Bind(x, must(vector(1.0).Tensor()))))
			near(t, "the gradient", graph.Eager(nil, got), vector(slope*slope), 0)
		}
	}
}

func TestRematDoesNotSeeLaterCaptures(t *testing.T) {
	shift := 1.0
	f := ad.Custom("shift", func(x value) value { return x.Add(scalar(shift)) }, ad.Rules{JVP: func(_, _, t values) ([]value, error) { return t, nil }})
	_, pullback, _ := ad.VJP(ad.Remat(func(x value) value { return cube(f(x)) }), scalar(1.0))
	shift = 100
	near(t, "the gradient", first(pullback(scalar(1.0))), scalar(12.0), 0)
}

func TestCopiedValuesAreNoTargets(t *testing.T) {
	var inner value
	f := func(x value) value { inner = x.Sin(); return inner.Exp() }
	results, _, err := ad.JVP(f, values{data(scalar(1.0))}, values{scalar(1.0)})
	expectError(t, ad.GradOf(first(results, err), inner), "grad(", "copy of it")
	expectError(t, ad.Jit(func(x value) value { return ad.GradOf(ad.Grad(f)(x), inner) })(scalar(1.0)), "grad(", "copy of it")
}
