package ad_test

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/tensor"
)

type (
	value    = *graph.Value
	function = func(...value) ([]value, error)
	values   = []value
)

const (
	f64  = tensor.Float64
	c128 = tensor.Complex128
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func random(dtype tensor.DType, seed int, shape ...int) value {
	return graph.Eager(nil, must(tensor.Random(dtype, uint64(seed), shape...)))
}

func vector[T tensor.Element](x ...T) value {
	return graph.Eager(nil, must(tensor.FromColMajor(x, len(x))))
}

func scalar[T tensor.Element](x T) value { return graph.Eager(nil, tensor.Scalar(x)) }

func shapeOf(v value) []int { shape, _ := v.Shape(); return shape }

// like returns a random value like each one that has a derivative, and nil for the others.
func like(seed int, of values) values {
	all := make(values, len(of))
	for i, v := range of {
		if v.DType() == f64 || v.DType() == c128 {
			all[i] = random(v.DType(), 100*seed+i, shapeOf(v)...)
		}
	}
	return all
}

func elements(v value) (all []complex128) {
	t, err := v.Tensor()
	if v.IsTraced() {
		t, err = engine.Eval(v)
	}
	for x := range must(must(t, err).Cast(c128)).Values() {
		all = append(all, x.(complex128))
	}
	return all
}

// inner returns Re<a, b>.
func inner(a, b values) (sum float64) {
	for i := range a {
		if a[i] == nil {
			continue
		}
		y := elements(b[i])
		for k, x := range elements(a[i]) {
			sum += real(cmplx.Conj(x) * y[k])
		}
	}
	return sum
}

func near(t testing.TB, what string, got, want value, tolerance float64) {
	t.Helper()
	if err := got.Err(); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if !got.IsTraced() && !slices.Equal(shapeOf(got), shapeOf(want)) || got.DType() != want.DType() {
		t.Fatalf("%s is %v, want %v", what, got.Meta(), want.Meta())
	}
	x, y := elements(got), elements(want)
	scale := 1.0
	for _, z := range y {
		scale = max(scale, cmplx.Abs(z))
	}
	if !slices.EqualFunc(x, y, func(x, y complex128) bool { return cmplx.Abs(x-y) <= tolerance*scale }) {
		t.Fatalf("%s is\n%v\nwant\n%v", what, x, y)
	}
}

func allNear(t testing.TB, what string, got, want values, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: there are %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		near(t, fmt.Sprintf("%s, result %d", what, i), got[i], want[i], tolerance)
	}
}

func single(f func(x ...value) value) function {
	return func(x ...value) ([]value, error) { y := f(x...); return values{y}, y.Err() }
}

var shared = engine.New(engine.Options{})

// traced runs f as a program on placeholders.
func traced(placeholder func(value) value, f function, args values) (values, error) {
	var in values
	var bindings []engine.Binding
	for _, v := range args {
		in = append(in, placeholder(v))
		bindings = append(bindings, engine.Bind(in[len(in)-1], must(v.Tensor())))
	}
	out, err := f(in...)
	if err != nil {
		return nil, err
	}
	program, err := engine.Compile(out...)
	if err != nil {
		return nil, err
	}
	data, err := shared.Run(context.Background(), program, bindings...)
	for i, t := range data {
		out[i] = graph.Eager(nil, t)
	}
	return out, err
}

func concrete(v value) value { return graph.Input(v.DType(), shapeOf(v)...) }

func symbolic(v value) value { return graph.SymbolicInput(v.DType(), v.Rank()) }

// everyWay returns what f gives eagerly, after checking that it gives the same when traced.
func everyWay(t testing.TB, what string, f function, args values) values {
	t.Helper()
	want, err := f(args...)
	if err != nil {
		t.Fatalf("%s, eager: %v", what, err)
	}
	ways := []struct {
		name string
		run  func() (values, error)
	}{
		{"concrete", func() (values, error) { return traced(concrete, f, args) }},
		{"symbolic", func() (values, error) { return traced(symbolic, f, args) }},
		{"jitted", func() (values, error) { return ad.Jit(f)(args...) }},
	}
	if testing.Short() {
		// Take one way. The many derivatives and batches of a function spread over all three.
		ways = ways[crc32.ChecksumIEEE([]byte(t.Name()+what))%3:][:1]
	}
	for _, way := range ways {
		got, err := way.run()
		if err != nil {
			t.Fatalf("%s, %s: %v", what, way.name, err)
		}
		allNear(t, what+", "+way.name, got, want, 1e-11)
	}
	if *onDevice {
		allNear(t, what+", eager on a device", resident(t, what, f, args), want, 1e-11)
		allNear(t, what+", jitted on a device", resident(t, what, ad.Jit(f), args), want, 1e-11)
	}
	return want
}

var (
	onDevice = flag.Bool("device", false, "check every derivative on a simulated device too")
	gpu      = devicesim.New("sim:0", 1<<28)
)

// resident runs f on a device, where its results must be.
func resident(t testing.TB, what string, f function, args values) values {
	t.Helper()
	in := make(values, len(args))
	for i, v := range args {
		in[i] = graph.Eager(nil, must(device.Upload(gpu, must(v.Tensor()))))
	}
	out, err := f(in...)
	if err != nil {
		t.Fatalf("%s, on a device: %v", what, err)
	}
	for i, v := range out {
		if device.Of(must(v.Tensor())) == nil {
			t.Errorf("%s: result %d is on the host", what, i)
		}
		out[i] = graph.Eager(nil, must(device.Download(must(v.Tensor()))))
	}
	return out
}

// jvp returns the function of n primals and then their tangents.
func jvp(f function, n int) function {
	return func(x ...value) ([]value, error) { _, tangents, err := ad.JVP(f, x[:n], x[n:]); return tangents, err }
}

func linearized(f function, n int) function {
	return func(x ...value) ([]value, error) {
		_, tangent, err := ad.Linearize(f, x[:n]...)
		if err != nil {
			return nil, err
		}
		return tangent(x[n:]...)
	}
}

// vjp returns the function of n primals and then the cotangents of their results.
func vjp(f function, n int) function {
	return func(x ...value) ([]value, error) {
		_, pullback, err := ad.VJP(f, x[:n]...)
		if err != nil {
			return nil, err
		}
		return pullback(x[n:]...)
	}
}

// differences returns central differences of f along v.
func differences(f function, x, v values) values {
	const h = 1e-6
	at := func(step float64) values {
		moved := make(values, len(x))
		for i := range x {
			moved[i] = x[i].Add(v[i].Scale(step))
		}
		return must(f(moved...))
	}
	ahead := at(h)
	for i, behind := range at(-h) {
		ahead[i] = ahead[i].Sub(behind).Scale(0.5 / h)
	}
	return ahead
}

// checkDerivatives checks f to the given order. Its arguments and results must be float64 or complex128.
func checkDerivatives(t testing.TB, what string, f function, x values, order int) {
	t.Helper()
	n := len(x)
	v, u := like(2*order, x), like(2*order+1, everyWay(t, what, f, x))
	pushed := everyWay(t, "JVP of "+what, jvp(f, n), slices.Concat(x, v))
	allNear(t, "JVP of "+what, pushed, differences(f, x, v), 2e-6)
	allNear(t, "linearized "+what, everyWay(t, "linearized "+what, linearized(f, n), slices.Concat(x, v)), pushed, 1e-11)

	pulled := everyWay(t, "VJP of "+what, vjp(f, n), slices.Concat(x, u))
	for i, g := range pulled {
		near(t, "the Meta of a cotangent of "+what, g.Scale(0), x[i].Scale(0), 0)
	}
	if left, right := inner(u, pushed), inner(pulled, v); !(math.Abs(left-right) <= 1e-10*max(1, math.Abs(left))) {
		t.Fatalf("%s: Re<u, Jv> is %v, but Re<J*u, v> is %v", what, left, right)
	}
	if order > 1 {
		checkDerivatives(t, "JVP of "+what, jvp(f, n), slices.Concat(x, v), order-1)
		checkDerivatives(t, "VJP of "+what, vjp(f, n), slices.Concat(x, u), order-1)
	}
}

func stack(members values) value {
	rows := make(values, len(members))
	for i, v := range members {
		rows[i] = v.Reshape(append([]int{1}, shapeOf(v)...)...)
	}
	return graph.Concatenate(0, rows...)
}

// checkVmap compares Vmap with a loop over sets of arguments, with all of them batched
// and then each alone. It returns the first of these batches.
func checkVmap(t testing.TB, what string, f function, members ...values) (all values) {
	t.Helper()
	for only := -1; only < len(members[0]); only++ {
		axes, args := make([]int, len(members[0])), slices.Clone(members[0])
		calls := make([]values, len(members))
		for i := range args {
			var column values
			for m, member := range members {
				if column = append(column, member[i]); only >= 0 && only != i {
					member = members[0]
				}
				calls[m] = append(calls[m], member[i])
			}
			if axes[i] = ad.Unbatched; only < 0 || only == i {
				axes[i], args[i] = 0, stack(column)
			}
		}
		name := fmt.Sprintf("Vmap%v of %s", axes, what)
		got := everyWay(t, name, ad.Vmap(f, axes, 0), args)
		columns := make([]values, len(got))
		for _, call := range calls {
			for k, v := range must(f(call...)) {
				columns[k] = append(columns[k], v)
			}
		}
		for k, column := range columns {
			near(t, name, got[k], stack(column), 1e-11)
		}
		if only < 0 {
			all = args
		}
	}
	return all
}

// checkAll checks derivatives, batches, and each of the other.
func checkAll(t testing.TB, f function, members ...values) {
	t.Helper()
	checkDerivatives(t, "f", f, members[0], 2)
	checkDerivatives(t, "Vmap of f", ad.Vmap(f, nil, 0), checkVmap(t, "f", f, members...), 1)
	var seeded []values
	for m, x := range members {
		seeded = append(seeded, slices.Concat(x, like(m, must(f(x...)))))
	}
	checkVmap(t, "VJP of f", vjp(f, len(members[0])), seeded...)
}
