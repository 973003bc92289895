package ad_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/tensor"
)

func backward(t *testing.T, tape *ad.Tape, loss value) {
	t.Helper()
	if err := tape.Backward(loss); err != nil {
		t.Fatal(err)
	}
}

func inGoroutine(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

func TestNoGradLeavesOtherGoroutinesAlone(t *testing.T) {
	var tape ad.Tape
	x := tape.Variable(scalar(2.0))
	entered, leave := make(chan bool), make(chan bool)
	var wg sync.WaitGroup
	wg.Go(func() { tape.NoGrad(func() { entered <- tape.Recording(); <-leave }) })
	if <-entered || !tape.Recording() {
		t.Error("the wrong goroutine is recording")
	}
	square := x.Value().Mul(x.Value())
	close(leave)
	wg.Wait()
	backward(t, &tape, square.Add(x.Value()))
	near(t, "the gradient", x.Grad(), scalar(5.0), 0)
}

func TestGoroutinesInsideNoGrad(t *testing.T) {
	var tape ad.Tape
	x := tape.Variable(scalar(2.0))
	var square value
	work := func() { square = x.Value().Mul(x.Value()) }
	tape.NoGrad(func() { inGoroutine(func() { inGoroutine(work) }) })
	expectError(t, graph.Fail("", tape.Backward(square.Add(x.Value()))), "backward(", "call NoGrad there too")

	tape.NoGrad(func() { inGoroutine(func() { tape.NoGrad(work) }) })
	backward(t, &tape, square.Add(x.Value()))
	near(t, "the gradient", x.Grad(), scalar(1.0), 0)
}

func TestNoGradInsideTracedFunctions(t *testing.T) {
	var tape, other ad.Tape
	w := tape.Variable(vector(0.5, 0.25))
	f := func(x value) value {
		var constant value
		tape.NoGrad(func() { constant = x.Cos() })
		y := x.Mul(w.Value())
		tape.NoGrad(func() { constant = constant.Mul(y) })
		return y.Add(constant)
	}
	stopped := func(x value) value { y := x.Mul(w.Value()); return y.Add(x.Cos().Mul(y).StopGradient()) }
	gradient := func(f oneToOne) value {
		w.ClearGrad()
		backward(t, &tape, f(vector(1.0, 2)).Sum())
		return w.Grad()
	}
	for _, e := range enclosures {
		near(t, e.name, gradient(e.wrap(f)), gradient(inGo(e.times, stopped)), 1e-14)
	}

	// The other tape still records, but this one takes what that gives as a constant.
	x := other.Variable(vector(1.0, 2))
	near(t, "beside another tape", gradient(func(value) value { return f(x.Value()) }), gradient(stopped), 1e-14)
	expectError(t, repeat(control.Options{}, 2, f)(x.Value()), "NoGrad", "StopGradient")
}

func TestSetBeforeBackward(t *testing.T) {
	var tape ad.Tape
	x, y, unused := tape.Variable(scalar(2.0)), tape.Variable(scalar(3.0)), tape.Variable(scalar(1.0))
	old := y.Value()
	loss := x.Value().Mul(old)
	if err := unused.Set(scalar(4.0)); err != nil {
		t.Fatal(err)
	}
	backward(t, &tape, loss)
	if err := y.Set(scalar(3.0)); err != nil {
		t.Fatal(err)
	}
	for _, loss := range (values{loss, loss.Add(y.Value())}) {
		expectError(t, graph.Fail("", tape.Backward(loss)), "backward(", "has been Set")
	}
	near(t, "the gradient after a failure", x.Grad(), scalar(3.0), 0)
	expectError(t, ad.GradOf(loss, y.Value()), "grad(", "has been Set")
	expectError(t, first(ad.JVPOf(values{loss}, values{y.Value()}, values{old})), "jvp(", "has been Set")
	near(t, "the gradient at the old value", ad.GradOf(loss, old), scalar(2.0), 0)
	backward(t, &tape, loss.StopGradient().Mul(y.Value()))
	near(t, "the gradient at the new value", y.Grad(), scalar(6.0), 0)
}

// borrow returns a vector over a slice, and a function that fills the slice.
func borrow(n int) (v value, fill func(x float64)) {
	buffer := make([]float64, n)
	return graph.Eager(nil, must(tensor.FromColMajor(buffer, n))), func(x float64) {
		for i := range buffer {
			buffer[i] = x
		}
	}
}

func TestHistoriesOutliveTheirBuffers(t *testing.T) {
	for _, n := range []int{2, 1000} {
		x, fillX := borrow(n)
		c, fillC := borrow(n)
		passed := ad.Custom("passed", func(x ...value) ([]value, error) { return values{x[0].Mul(c), c}, nil }, ad.Rules{
			JVP: func(_, out, t values) ([]value, error) { return values{t[0].Mul(out[1]), nil}, nil },
		})
		for name, times := range map[string]oneToOne{
			"a constant":  c.Mul,
			"a view":      c.Reshape(1, n).Transpose(1, 0).Slice(0, n-1, -1, -1).Reshape(n).StopGradient().Mul,
			"a broadcast": c.Index(0, 1).BroadcastInDim([]int{n}, nil).Mul,
			"Custom":      func(x value) value { return first(passed(x)) },
		} {
			for _, e := range enclosures {
				f := e.wrap(times)
				loss := func(x value) value { return f(x.Mul(x)).Sum() }
				for _, factor := range []float64{2, 0.5} {
					fillX(3)
					fillC(factor)
					want := graph.FromRowMajor(slices.Repeat([]float64{6 * math.Pow(factor, float64(e.times))}, n), n)
					var tape ad.Tape
					v := tape.Variable(x)
					taped := loss(v.Value())
					_, pullback, _ := ad.VJP(loss, x)
					_, tangent, _ := ad.Linearize(loss, x)
					fillX(100)
					fillC(100)
					backward(t, &tape, taped)
					allNear(t, name+" in "+e.name, values{v.Grad(), first(pullback(scalar(1.0))), first(tangent(want))}, values{want, want, want.Mul(want).Sum()}, 1e-14)
				}
			}
		}
	}
}

func TestFunctionsMayReuseABuffer(t *testing.T) {
	buffer := make([]float64, 1)
	f := func(x value) value {
		for _, buffer[0] = range []float64{2, 3} {
			x = x.Mul(graph.Eager(nil, must(tensor.FromColMajor(buffer, 1))))
		}
		return x
	}
	for _, e := range enclosures {
		want := vector(math.Pow(6, float64(e.times)))
		for _, f := range []oneToOne{e.wrap(f), gradOfSum(e.wrap(f))} {
			allNear(t, e.name, values{f(vector(1.0)), ad.Jit(f)(vector(1.0))}, values{want, want}, 0)
		}
	}
}

func TestHistoriesCopyOnlyBorrowedMemoryAndOnce(t *testing.T) {
	const n, uses = 1 << 17, 20
	c, fill := borrow(n)
	fill(1)
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (8 * n)
	}
	for copies, c := range (values{c.Neg(), c}) {
		var tape ad.Tape
		x, loss, before := tape.Variable(c.Neg()), scalar(0.0), live()
		for range uses {
			loss = loss.Add(x.Value().MatMul(c))
		}
		if got := live() - before; math.Abs(got-float64(copies)) > 0.5 {
			t.Errorf("the history has %.1f copies, want %d", got, copies)
		}
		runtime.KeepAlive(values{loss, c})
	}
}

// An op with many results finds in another way which of them are views of the caller's memory.
func TestManyViewsOfBorrowedMemory(t *testing.T) {
	buffer := make([]float64, 40)
	for i := range buffer {
		buffer[i] = float64(i)
	}
	parts := values{vector(buffer...)}
	for i := range 10 {
		parts = append(parts, vector(buffer[3*i:][:2]...), vector(1.0).Neg())
	}
	views := must(graph.ApplyAll(lastElements{}, parts...))
	_, pullback, err := ad.VJP(func(x value) value {
		terms := make(values, len(views))
		for i, v := range views {
			terms[i] = v.Mul(x)
		}
		return graph.Stack(0, terms...).Sum()
	}, scalar(1.0))
	clear(buffer)
	near(t, "the cotangent", first(must(pullback, err)(scalar(1.0))), scalar(39.0+145-10), 0)
}

// lastElements gives a view of the last element of each vector.
type lastElements struct{}

func (lastElements) Name() string { return "last_elements" }

func (lastElements) Attrs() []graph.Attr { return nil }

func (lastElements) Infer(in []graph.Meta) ([]graph.Meta, error) {
	return slices.Repeat([]graph.Meta{{DType: f64}}, len(in)), nil
}

func (lastElements) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) (out []*tensor.Tensor, _ error) {
	for _, t := range in {
		out = append(out, must(t.Index(0, t.Len()-1)))
	}
	return out, nil
}
