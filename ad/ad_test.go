package ad_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

func data(v value) value { return graph.Data(must(v.Tensor())) }

func cube(x value) value { return x.Mul(x).Mul(x).Sum() }

// instructions counts a program's instructions whose op has the given name.
func instructions(name string, outputs ...value) (n int) {
	for in := range must(engine.Compile(outputs...)).View().Instructions() {
		if in.Op.Name() == name {
			n++
		}
	}
	return n
}

func TestIndependenceIsNotZero(t *testing.T) {
	x, y, one := data(vector(1.0, 2)), data(vector(3.0, 4)), vector(1.0, 1)
	for name, c := range map[string]struct {
		f       value
		depends bool
	}{
		"a cancellation": {x.Sub(x), true}, "another value": {y.Exp(), false}, "a stopped gradient": {x.StopGradient(), false},
		"a size": {y.Mul(x.ShapeOf(0)), false}, "a comparison": {x.Less(y).Select(y, y), false},
		"an unused result": {must(ad.Remat(func(x ...value) ([]value, error) { return x, nil })(x, y))[1], false},
	} {
		found := slices.Concat(must(ad.GradsOf(c.f.Sum(), x)), must(ad.JVPOf(values{c.f}, values{x}, values{one})), must(ad.VJPOf(values{c.f}, values{x}, values{one})))
		if slices.ContainsFunc(found, func(v value) bool { return (v != nil) != c.depends }) {
			t.Errorf("%s gave %v", name, found)
		}
		near(t, name, ad.GradOf(c.f.Sum(), x), vector(0.0, 0), 0)
	}
}

func TestTargetsInsideAGraph(t *testing.T) {
	x := data(scalar(3.0))
	y := x.Mul(x)
	loss := y.Mul(x)
	allNear(t, "the gradients", must(ad.GradsOf(loss, x, y, loss, x)), values{scalar(27.0), scalar(3.0), scalar(1.0), scalar(27.0)}, 0)
	near(t, "the third derivative", ad.GradOf(ad.GradOf(ad.GradOf(loss, x), x), x), scalar(6.0), 0)
}

func TestNestedDerivativesAreNotConfused(t *testing.T) {
	// d/dx (x · d/dy (x + y)) is 1, not 2.
	f := ad.Grad(func(x value) value { return x.Mul(ad.Grad(func(y value) value { return x.Add(y) })(x)) })
	near(t, "the derivative", everyWay(t, "f", single(func(x ...value) value { return f(x[0]) }), values{scalar(1.0)})[0], scalar(1.0), 0)
}

func TestGradCanReadItsValues(t *testing.T) {
	f := func(x value) value {
		for real(elements(x)[0]) < 10 {
			x = x.Mul(x)
		}
		return x
	}
	near(t, "the second derivative of x^4", ad.Grad(ad.Grad(f))(scalar(2.0)), scalar(48.0), 0)
}

func TestDerivativesKeepTheirDTypes(t *testing.T) {
	_, grads, err := ad.ValueAndGrad(func(x, y, z value) value { return x.Mul(y).Mul(z).Real().Sum() })(vector[float32](2), vector[complex64](1+3i), vector(5.0))
	near(t, "float32", first(grads, err), vector[float32](5), 0)
	near(t, "complex64", grads[1], vector[complex64](10), 0)
	near(t, "float64", grads[2], vector(2.0), 0)
	near(t, "|z|²", ad.Grad(func(z value) value { return z.Mul(z.Conj()).Real() })(scalar(1+3i)), scalar(2+6i), 0)
}

func TestPointsThatAreNotSmooth(t *testing.T) {
	zero, two := scalar(0.0), graph.Scalar(2.0)
	for name, c := range map[string]struct {
		f       func(value) value
		x, want value
	}{
		"abs":            {value.Abs, zero, zero},
		"complex abs":    {value.Abs, scalar(0i), scalar(0i)},
		"sign":           {value.Sign, zero, zero},
		"complex sign":   {func(z value) value { return z.Sign().Real() }, scalar(0i), scalar(0i)},
		"x to the 0":     {func(x value) value { return x.Pow(graph.Scalar(0)) }, zero, zero},
		"x squared":      {ad.Grad(func(x value) value { return x.Pow(two) }), zero, scalar(2.0)},
		"x cubed":        {ad.Grad(ad.Grad(func(x value) value { return x.Pow(graph.Scalar(3)) })), zero, scalar(6.0)},
		"0 to the x":     {zero.Pow, scalar(2.0), zero},
		"a tied maximum": {func(x value) value { return x.Maximum(two) }, scalar(2.0), scalar(0.5)},
		"a tied max":     {value.Max, vector(1.0, 3, 3), vector(0, 0.5, 0.5)},
		"clamp":          {func(x value) value { return x.Clamp(zero, two).Sum() }, vector(-1.0, 0, 2, 3), vector(0.0, 1, 1, 0)},
	} {
		near(t, name, ad.Grad(c.f)(c.x), c.want, 0)
	}
}

func TestJacobians(t *testing.T) {
	a, x := random(f64, 1, 2, 3, 4), random(f64, 2, 4)
	for _, a := range (values{a, a.ScaleComplex(1 + 2i)}) {
		f := ad.Jacobian(func(x ...value) value { return einsum.Apply("ijk,k->ij", x[1], x[0].Exp()) })
		near(t, "the Jacobian", everyWay(t, "the Jacobian", single(f), values{x, a})[0], a.Mul(x.Exp()), 1e-14)
	}
	for _, f := range []func(value) value{value.Exp, ad.Custom("reverse only", value.Exp, ad.Rules{VJP: func(_, y, ct values) ([]value, error) { return values{ct[0].Mul(y[0])}, nil }})} {
		near(t, "a tall Jacobian", ad.Jacobian(func(s value) value { return f(x.Mul(s)) })(scalar(1.0)), x.Exp().Mul(x), 1e-14)
	}
	z := random(c128, 3, 2)
	near(t, "a complex derivative", ad.Jacobian(value.Sin)(z), z.Cos().EmbedDiag(0, 1), 1e-14)
	near(t, "the Hessian", ad.Jacobian(ad.Grad(cube))(x), x.Scale(6).EmbedDiag(0, 1), 1e-14)
}

func TestLinearizeRepeatsNoNonlinearWork(t *testing.T) {
	_, tangent, err := ad.Linearize(func(x value) value { return x.Sin().Exp().Tanh() }, vector(1.0, 2))
	dy := first(tangent(graph.Input(f64, 2)))
	if all := must(engine.Compile(dy)).View().NumSlots(); err != nil || instructions("mul", dy) != 3 || all != 7 {
		t.Errorf("the tangent function is\n%v", must(engine.Compile(dy)))
	}
}

func TestEinsumGradientIsOneSweep(t *testing.T) {
	const n = 12
	var operands values
	var terms [][]int
	for i := range n {
		operands, terms = append(operands, graph.SymbolicData(must(random(f64, i, 3, 3).Tensor()))), append(terms, []int{i, (i + 1) % n})
	}
	loss, grads, err := ad.ValueAndGrad(must(einsum.FromLabels(terms, nil)).Apply)(operands...)
	if err != nil {
		t.Fatal(err)
	}
	bound := must(shared.Bind(t.Context(), must(engine.Compile(append(grads, loss)...))))
	if dots := strings.Count(bound.String(), "dot_general"); dots != 3*(n-1) {
		t.Errorf("there are %d products, want %d:\n%v", dots, 3*(n-1), bound)
	}
}

func TestBatchedEinsumStaysWhole(t *testing.T) {
	f := ad.Vmap(func(a, b, c value) value { return einsum.Apply("ab,bc,cd->ad", a, b, c) }, []int{2, ad.Unbatched, 2}, 2)
	y := f(graph.SymbolicInput(f64, 3), graph.SymbolicInput(f64, 2), graph.Input(f64, 2, 2, 5))
	if program := must(engine.Compile(y)).String(); instructions("einsum", y) != 1 || !strings.Contains(program, "abe,bc,cde->ade") {
		t.Errorf("the program is\n%v", program)
	}
}

func TestSymbolicSizesOfOneBroadcast(t *testing.T) {
	f := ad.ValueAndGrad(func(x, y value) value { return einsum.Apply("i,i", x.Mul(y), x) })
	flat := func(x ...value) ([]value, error) { _, grads, err := f(x...); return grads, err }
	allNear(t, "x of size 1", must(traced(symbolic, flat, values{vector(2.0), vector(3.0, 4)})), values{vector(28.0), vector(4.0, 4)}, 0)
	allNear(t, "y of size 1", must(traced(symbolic, flat, values{vector(3.0, 4), vector(2.0)})), values{vector(12.0, 16), vector(25.0)}, 0)
}

func TestCheckpoint(t *testing.T) {
	x := graph.SymbolicData(must(scalar(3.0).Tensor()))
	y := ad.Checkpoint(t.Context(), nil, x.Mul(x))
	z := ad.Checkpoint(t.Context(), shared, y.Mul(y)).Add(y)
	if near(t, "the checkpoint", graph.Eager(nil, must(y.Tensor())), scalar(9.0), 0); instructions("mul", z) != 0 {
		t.Errorf("what follows it is\n%v", must(engine.Compile(z)))
	}
	near(t, "the value", z, scalar(90.0), 0)
	near(t, "the gradient", ad.GradOf(z, x), scalar(114.0), 0)
	near(t, "the second derivative", ad.GradOf(ad.GradOf(z, x), x), scalar(110.0), 0)
	if _, unbound := errors.AsType[*engine.UnboundInputError](ad.Checkpoint(context.Background(), nil, graph.Input(f64).Exp()).Err()); !unbound {
		t.Error("a placeholder was computed")
	}
}

// watch returns a function that reports whether v has become garbage.
func watch(v value) (collected func() bool) {
	p := weak.Make(v)
	return func() bool { runtime.GC(); return p.Value() == nil }
}

func TestRematKeepsNoIntermediates(t *testing.T) {
	var collected func() bool
	f := func(x value) value {
		inner := x.Sin()
		collected = watch(inner)
		return inner.Exp()
	}
	for remat, f := range map[bool]func(value) value{false: f, true: ad.Remat(f)} {
		_, pullback, _ := ad.VJP(f, scalar(0.0))
		if collected() != remat {
			t.Errorf("with Remat %v, the intermediate is collected: %v", remat, !remat)
		}
		near(t, "the gradient", first(pullback(scalar(2.0))), scalar(2.0), 0)
	}
	y, grads, _ := ad.ValueAndGrad(ad.Remat(f))(graph.Input(f64))
	if text := must(shared.Bind(t.Context(), must(engine.Compile(y, grads[0])), engine.Bind(y.Node().Inputs()[0].Node().Inputs()[0], tensor.Scalar(1.0)))).String(); strings.Count(text, "sin(") != 2 {
		t.Errorf("the program does not compute the sine twice:\n%s", text)
	}
}

func TestTape(t *testing.T) {
	var tape ad.Tape
	x, unused := tape.Variable(vector(1.0, 2, 3)), tape.Variable(scalar(1i))
	square := func() value { return x.Value().Mul(x.Value()).Sum() }
	backward := func(loss value) {
		t.Helper()
		if err := tape.Backward(loss); err != nil {
			t.Fatal(err)
		}
	}
	backward(square())
	near(t, "the gradient", x.Grad(), vector(2.0, 4, 6), 0)
	backward(x.Value().Mul(x.Value().StopGradient()).Sum())
	if near(t, "the sum of two", x.Grad(), vector(3.0, 6, 9), 0); unused.Grad() != nil || x.Grad().IsRecorded() {
		t.Errorf("the unused variable has the gradient %v, or the other a history", unused.Grad())
	}
	if x.ClearGrad(); x.Grad() != nil {
		t.Error("the gradient was not cleared")
	}
	backward(ad.GradOf(cube(x.Value()), x.Value()).Sum())
	near(t, "a second derivative", x.Grad(), vector(6.0, 12, 18), 0)
	if tape.ClearGrads(); x.Grad() != nil {
		t.Error("the gradients were not cleared")
	}

	// A jitted function must see a variable's new value, even if it was first called untracked.
	jitted := ad.Jit(func(scale value) value { return square().Mul(scale) })
	tape.NoGrad(func() {
		tape.NoGrad(func() {})
		if tape.Recording() || tape.Backward(jitted(scalar(1.0))) == nil {
			t.Error("tracking is on inside NoGrad")
		}
	})
	if err := x.Set(vector(5.0)); err != nil || !tape.Recording() {
		t.Fatal("tracking is off after NoGrad, or ", err)
	}
	backward(jitted(scalar(2.0)))
	near(t, "the gradient at the new value", x.Grad(), vector(20.0), 0)
}

func TestUntrackedWorkKeepsNoHistory(t *testing.T) {
	var tape ad.Tape
	x := tape.Variable(scalar(1.0))
	var collected func() bool
	work := func(x value) value {
		inner := x.Sin()
		collected = watch(inner)
		return inner.Exp()
	}
	for name, f := range map[string]func() value{
		"tracked":      func() value { return work(x.Value()) },
		"a constant":   func() value { return work(scalar(1.0)).Mul(x.Value()) },
		"NoGrad":       func() (y value) { tape.NoGrad(func() { y = work(x.Value()) }); return y },
		"StopGradient": func() value { return work(x.Value()).StopGradient() },
		"a gradient":   func() value { _ = tape.Backward(work(x.Value())); return x.Grad() },
		"Set":          func() value { _ = x.Set(work(x.Value())); return x.Value() },
		"ValueAndGrad": func() value { y, grads, _ := ad.ValueAndGrad(work)(scalar(1.0)); return y.Add(grads[0]) },
	} {
		y := f()
		if collected() == (name == "tracked") {
			t.Errorf("%s: the history is kept: %v", name, name != "tracked")
		}
		runtime.KeepAlive(y)
	}
}

func TestBadInput(t *testing.T) {
	var tape ad.Tape
	x, z, n := vector(1.0, 2), scalar(1i), scalar[int64](1)
	tracedX, variable := data(x), tape.Variable(x)
	failure := func(err error) value { return graph.Fail("test", err) }
	push := func(f func(value) value, x value, tangents ...value) value {
		_, found, err := ad.JVP(f, values{x}, tangents)
		return first(found, err)
	}
	_, pullback, _ := ad.VJP(value.Exp, x)
	for _, c := range []struct {
		got  value
		want []string
	}{
		{ad.Grad(value.Exp)(x), []string{"grad(float64[2])", "not a scalar", "Sum it"}},
		{ad.Grad(value.Exp)(z), []string{"grad(complex128[])", "complex", "Real"}},
		{ad.Grad(func(x value) value { return x.Less(x).Max() })(x), []string{"grad(", "loss is bool"}},
		{ad.Grad(value.Exp)(n), []string{"grad(int64[])", "Convert"}},
		{ad.GradOf(tracedX.Sum(), data(n)), []string{"grad(int64[])", "Convert"}},
		{ad.GradOf(x.Sum(), x), []string{"grad(", "not recorded", "Variable"}},
		{ad.GradOf(nil, tracedX), []string{"grad(", "nil"}},
		{ad.GradOf(tracedX.Sum(), nil), []string{"grad(", "nil"}},
		{ad.Grad(value.Exp)(nil), []string{"grad(", "nil"}},
		{ad.Grad[func(value) value](nil)(x), []string{"grad(", "function is nil"}},
		{ad.Grad(func(value) value { return nil })(x), []string{"grad(", "nil"}},
		{ad.Grad(func(x value) value { return x.Reshape(3) })(x), []string{"reshape("}},
		{ad.Grad(func(...value) value { return x })(), []string{"grad(", "no argument"}},
		{push(value.Exp, x, vector(1.0)), []string{"jvp(", "tangent 0 has shape [1]; give it shape [2]"}},
		{push(value.Exp, x, scalar(1.0)), []string{"jvp(", "give it shape [2]"}},
		{push(value.Exp, graph.SymbolicData(must(x.Tensor())), vector(1.0)), []string{"jvp(", "give it shape [2]"}},
		{push(value.Exp, x), []string{"jvp(", "0 tangents for 1"}},
		{push(value.Exp, x, x.Mul(z)), []string{"jvp(", "complex", "Real"}},
		{first(pullback(vector(1.0, 2, 3))), []string{"vjp(", "cotangent 0", "give it shape [2]"}},
		{ad.Jacobian(func(x value) value { return x.Less(x) })(x), []string{"jacobian(", "bool"}},
		{ad.Vmap(value.Add, nil, 0)(x, vector(1.0)), []string{"vmap(", "argument 1 has shape [1]; give it shape [2]"}},
		{ad.Vmap(value.Add, nil, 0)(x, graph.SymbolicData(must(vector(1.0).Tensor()))), []string{"vmap(", "argument 1"}},
		{ad.Vmap(value.Add, nil, 0)(x, z), []string{"vmap(", "no axis 0", "Unbatched"}},
		{ad.Vmap(value.Exp, []int{0, 0}, 0)(x), []string{"vmap(", "2 axes for 1"}},
		{ad.Vmap(value.Exp, []int{ad.Unbatched}, 0)(x), []string{"vmap(", "no argument has a batch axis"}},
		{ad.Vmap(value.Exp, nil, 1)(x), []string{"vmap(", "no axis 1"}},
		{ad.Vmap(func(k value) value { return x.DynamicTruncate(k, 0) }, nil, 0)(x), []string{"dynamic_truncate(", "varies over the batch"}},
		{first(ad.Jit(func(...value) ([]value, error) { return nil, nil })(x)), []string{"jit(", "no values"}},
		{tape.Variable(n).Value(), []string{"variable(", "Convert"}},
		{tape.Variable(tracedX).Value(), []string{"variable(", "traced"}},
		{failure(new(ad.Variable).Set(x)), []string{"variable(", "the Variable came from none"}},
		{failure(variable.Set(nil)), []string{"variable(", "nil"}},
		{failure(tape.Backward(variable.Value())), []string{"backward(", "not a scalar"}},
		{failure(tape.Backward(x.Sum())), []string{"backward(", "no variable"}},
		{failure(tape.Backward(tracedX.Sum())), []string{"backward(", "GradsOf"}},
	} {
		expectError(t, c.got, c.want...)
	}
}

func expectError(t *testing.T, v value, wants ...string) {
	t.Helper()
	_, err := engine.Eval(v)
	for _, want := range append(wants, "_test.go:") {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %q lacks %q", err, want)
		}
	}
}

func TestTapesInsideTransforms(t *testing.T) {
	for name, wrap := range map[string]func(func(value) value) func(value) value{
		"plain": func(f func(value) value) func(value) value { return f },
		"Jit":   ad.Jit[func(value) value],
		"Remat": ad.Remat[func(value) value],
		"Vmap":  func(f func(value) value) func(value) value { return ad.Vmap(f, nil, 0) },
	} {
		var tape, other ad.Tape
		var made *ad.Variable
		w := tape.Variable(scalar(2.0))
		y := wrap(func(x value) (y value) {
			tape.NoGrad(func() { y = x.Mul(w.Value()) })
			made = tape.Variable(scalar(5.0))
			return y.Add(x.Mul(w.Value()).Mul(made.Value()))
		})(other.Variable(vector(3.0)).Value())
		if err := tape.Backward(y.Sum()); err != nil {
			t.Fatal(err)
		}
		allNear(t, name, values{w.Grad(), made.Grad()}, values{scalar(15.0), scalar(6.0)}, 0)
	}
}
