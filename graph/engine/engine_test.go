package engine_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

func vector(data ...float64) *tensor.Tensor { return must(tensor.FromColMajor(data, len(data))) }

func random(shape ...int) *tensor.Tensor { return must(tensor.Random(f64, 7, shape...)) }

// spy records the kernels that run.
type spy struct {
	device.Backend
	ran []string
}

type spyKernel struct {
	device.Kernel
	spy  *spy
	name string
}

func newSpy() (*spy, *engine.Engine) {
	s := &spy{Backend: cpu.Default()}
	return s, engine.New(engine.Options{Backend: s})
}

func (k spyKernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	k.spy.ran = append(k.spy.ran, k.name)
	return k.Kernel.Run(ctx, dst, operands)
}

func (s *spy) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	k, err := s.Backend.Dot(p, dst, a, b)
	return spyKernel{k, s, fmt.Sprintf("dot %d", dotgeneral.Count(p.Kept))}, err
}

func (s *spy) Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (device.Kernel, error) {
	k, err := s.Backend.Sum(kept, summed, dst, src)
	return spyKernel{k, s, "sum"}, err
}

func (s *spy) Map(m device.Map) (device.Kernel, error) {
	k, err := s.Backend.Map(m)
	return spyKernel{k, s, fmt.Sprintf("map %d", len(m.Terms))}, err
}

func names(p *engine.Program) (ops []string) {
	for in := range p.View().Instructions() {
		ops = append(ops, in.Op.Name())
	}
	return ops
}

func TestProgramDescribesItself(t *testing.T) {
	x, y := graph.Data(vector(1, 2, 3)), graph.Data(vector(4, 5, 6))
	if p := must(engine.Compile(x.Add(x))); p.NumInputs() != 1 || p.NumOutputs() != 1 || len(p.View().OutputSlots()) != 1 || !p.Inputs()[0].HasData {
		t.Errorf("got\n%v", p)
	}
	sum, product := x.Add(y), x.Mul(y)
	p := must(engine.Compile(sum, product))
	if got := fmt.Sprint(must(engine.New(engine.Options{}).Run(t.Context(), p))); got != "[[5 7 9] [ 4 10 18]]" {
		t.Errorf("got %s", got)
	}
	view := p.View()
	second := slices.Collect(view.Instructions())[1]
	slot, ok := view.Slot(product)
	if !ok || second.Outputs[0] != slot || view.OutputSlots()[1] != slot || !slices.Equal(second.Inputs, view.InputSlots()) || view.NumSlots() != 4 {
		t.Errorf("the product is in slot %d of\n%v", slot, p)
	}
	before := p.String()
	second.Inputs[0], view.OutputSlots()[0], view.Meta(0).Extents[0] = 9, 9, graph.Extent{}
	if _, ok := view.Slot(x.Neg()); ok || p.String() != before {
		t.Error("the view has a foreign value, or can change the program")
	}
}

func TestCompileAgainstSpecs(t *testing.T) {
	x := graph.SymbolicInput(f64, 1)
	with := func(shape ...int) engine.CompileOptions {
		return engine.CompileOptions{Specs: []engine.Spec{{Input: x, Spec: tensor.Spec{DType: f64, Shape: shape}}}}
	}
	p := must(with(4).Compile(x.Neg()))
	key, _ := x.Key()
	if in := p.Inputs()[0]; in.Meta.String() != "float64[4]" || in.Key != key || in.HasData || p.View().Meta(1).String() != "float64[4]" {
		t.Errorf("got\n%v", p)
	}
	if _, err := engine.New(engine.Options{}).Run(t.Context(), p, engine.Bind(x, vector(1))); !is[*engine.ShapeError](err) {
		t.Errorf("another shape gave %v", err)
	}
	if _, err := with(4, 4).Compile(x.Neg()); !is[*engine.RankError](err) {
		t.Errorf("another rank gave %v", err)
	}
	if _, err := with(5).Compile(x.Reshape(2, 2)); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("a size that does not fit gave %v", err)
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func TestBindingErrors(t *testing.T) {
	x, fixed, data, unused := graph.SymbolicInput(f64, 1), graph.Input(f64, 2), graph.Data(vector(1, 2)), graph.Input(f64, 2)
	y, v, bind := x.Add(fixed).Add(data), vector(1, 2), engine.Bind
	for i, c := range []struct {
		bindings []engine.Binding
		is       func(error) bool
	}{
		{[]engine.Binding{bind(data, v)}, is[*engine.UnexpectedBindingError]},
		{[]engine.Binding{bind(y, v)}, is[*engine.UnexpectedBindingError]},
		{[]engine.Binding{bind(x, v), bind(x, v)}, is[*engine.DuplicateBindingError]},
		{[]engine.Binding{bind(unused, v), bind(unused, v)}, is[*engine.DuplicateBindingError]},
		{[]engine.Binding{bind(x, must(v.Cast(tensor.Float32)))}, is[*engine.DTypeError]},
		{[]engine.Binding{bind(x, nil)}, is[*engine.DTypeError]},
		{[]engine.Binding{bind(fixed, vector(1))}, is[*engine.ShapeError]},
		{[]engine.Binding{bind(fixed, random(2, 1))}, is[*engine.ShapeError]},
		{[]engine.Binding{bind(x, random(2, 1))}, is[*engine.RankError]},
		{[]engine.Binding{bind(x, v)}, is[*engine.UnboundInputError]},
		{[]engine.Binding{bind(nil, v)}, func(err error) bool { return errors.Is(err, tensor.ErrNil) }},
		{[]engine.Binding{bind(x, v), bind(fixed, v), bind(unused, v)}, func(err error) bool { return err == nil }},
	} {
		if _, err := engine.Eval(y, c.bindings...); !c.is(err) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
	if _, err := engine.Eval(y); !strings.Contains(err.Error(), "engine_test.go:") {
		t.Errorf("%v does not say where the input was made", err)
	}
}

func TestSizesAreCheckedBeforeAnyWork(t *testing.T) {
	x, y := graph.SymbolicInput(f64, 1), graph.SymbolicInput(f64, 1)
	early := x.Exp().DynamicTruncate(x.Sum(), 0).Sum()
	late := einsum.Apply("i,i,->", x, y, early)
	_, _, line, _ := runtime.Caller(0)
	s, e := newSpy()
	_, err := e.Run(t.Context(), must(engine.Compile(late)), engine.Bind(x, random(2)), engine.Bind(y, random(3)))
	if at, ok := errors.AsType[*graph.Error](err); !ok || at.Line != line-1 || !is[*einsum.SizeError](err) || len(s.ran) > 0 {
		t.Errorf("got %v after running %v", err, s.ran)
	}
}

func TestOneGraphTakesThePathThatSuitsItsSizes(t *testing.T) {
	a, b, c, k := graph.SymbolicInput(f64, 2), graph.SymbolicInput(f64, 2), graph.SymbolicInput(f64, 2), graph.Input(f64)
	p := must(engine.Compile(einsum.Apply("ij,jk,kl->il", a.DynamicTruncate(k, 0), b, c)))
	s, e := newSpy()
	// With one row the left product comes first, and with many the right one.
	for rows, want := range map[float64]string{1: "[dot 50 dot 10]", 500: "[dot 400 dot 5000]"} {
		s.ran = nil
		must(e.Run(t.Context(), p, engine.Bind(a, random(500, 40)), engine.Bind(b, random(40, 50)), engine.Bind(c, random(50, 10)), engine.Bind(k, tensor.Scalar(rows))))
		if fmt.Sprint(s.ran) != want {
			t.Errorf("with %v rows, ran %v", rows, s.ran)
		}
	}
}

func TestEinsumStaysWholeOnlyIfSymbolic(t *testing.T) {
	m := graph.Input(f64, 3, 3)
	for want, v := range map[string]value{"[dot_general dot_general]": m, "[einsum]": graph.SymbolicData(random(3, 3))} {
		if got := names(must(engine.Compile(einsum.Apply("ij,jk,kl->li", m, m, v)))); fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestCachesCountAndEvict(t *testing.T) {
	x := graph.SymbolicInput(f64, 1)
	p := must(engine.Compile(einsum.Apply("ж,ж,ж->", x, x, x)))
	roomy, tight, plans := engine.New(engine.Options{}), engine.New(engine.Options{CacheBytes: 1}), einsum.PlanCache()
	for _, e := range []*engine.Engine{roomy, tight} {
		for _, n := range []int{2, 3, 2, 2} {
			must(e.Run(t.Context(), p, engine.Bind(x, random(n))))
		}
	}
	if s := roomy.Cache(); s.Hits != 2 || s.Misses != 2 || s.Evictions != 0 || s.Entries != 2 {
		t.Errorf("got %+v", s)
	}
	if s := tight.Cache(); s.Hits != 1 || s.Misses != 3 || s.Evictions != 2 || s.Entries != 1 {
		t.Errorf("with no room, got %+v", s)
	}
	if s := einsum.PlanCache(); s.Hits-plans.Hits < 3 || s.Hits+s.Misses-plans.Hits-plans.Misses != 5 {
		t.Errorf("the plans went from %+v to %+v", plans, s)
	}
}

func TestPasses(t *testing.T) {
	x, row := graph.Data(must(tensor.Random(c128, 1, 4, 4))), graph.Data(must(tensor.Random(c128, 2, 4)))
	shared, product := x.Exp(), x.MatMul(x)
	for _, c := range []struct {
		outputs  []value
		pass     engine.Pass
		with, no string
	}{
		{[]value{x.MatMul(x).MatMul(x.MatMul(x))}, engine.CommonSubexpressions, "[dot 16 dot 16]", "[dot 16 dot 16 dot 16]"},
		{[]value{x.MatMul(x).ShapeOf(0)}, engine.DeadCode, "[sum]", "[dot 16 sum]"},
		{[]value{x.Conj().Transpose(1, 0).MatMul(x).Transpose(1, 0).Conj()}, engine.Folding, "[dot 16]", "[map 1 dot 16 map 1]"},
		{[]value{product, product.Conj()}, engine.Folding, "[dot 16 map 1]", "[dot 16 map 1]"},
		{[]value{shared.Mul(x.Tanh()).Add(shared).Sum()}, engine.Fusion, "[map 4]", "[map 1 map 1 map 1 map 1 sum]"},
		// What is broadcast, or is needed outside the chain, is computed once on its own.
		{[]value{row.Exp().Mul(x).Neg()}, engine.Fusion, "[map 1 map 2]", "[map 1 map 1 map 1]"},
		{[]value{shared.Neg().Neg(), shared}, engine.Fusion, "[map 1 map 2]", "[map 1 map 1 map 1]"},
	} {
		for without, want := range map[engine.Pass]string{0: c.with, c.pass: c.no} {
			s, e := newSpy()
			p := must(engine.CompileOptions{Without: without}.Compile(c.outputs...))
			if must(e.Run(t.Context(), p)); fmt.Sprint(s.ran) != want {
				t.Errorf("without pass %d, ran %v, want %s\n%v", without, s.ran, want, p)
			}
		}
	}
}

func TestOutputsShareNoMemory(t *testing.T) {
	x, given := graph.SymbolicInput(f64, 1), vector(1, 2)
	y := x.Neg()
	p := must(engine.Compile(x, x.DynamicTruncate(graph.Scalar(2), 0), y, y, y.Reshape(-1), x.ShapeOf(0).Reshape(1)))
	e := engine.New(engine.Options{})
	for range 2 {
		outputs := must(e.Run(t.Context(), p, engine.Bind(x, given)))
		for i, want := range []float64{1, 1, -1, -1, -1, 2} {
			if got := must(outputs[i].At(0)); got != want || outputs[i].Set(99., 0) != nil {
				t.Errorf("output %d starts with %v, or cannot be written", i, got)
			}
		}
	}
}

func TestProgramsRunConcurrently(t *testing.T) {
	x := graph.SymbolicInput(f64, 2)
	f := func(x value) value {
		return einsum.Apply("ij,ik->jk", x, x.Tanh()).DynamicTruncate(x.ShapeOf(0), 0).Abs().SumAxes(0)
	}
	p, e := must(engine.Compile(f(x))), engine.New(engine.Options{CacheBytes: 20 << 10})
	var group sync.WaitGroup
	for g := range 16 {
		group.Go(func() {
			for round := range 10 {
				data := random(1+(g+round)%7*50, 150)
				if got := must(e.Run(t.Context(), p, engine.Bind(x, data))); !naiveOf(got[0]).near(naiveOf(must(f(graph.Eager(nil, data)).Tensor())), 1e-13) {
					t.Errorf("wrong result for %v", data.Spec())
				}
			}
		})
	}
	group.Wait()
}

func TestMillionNodes(t *testing.T) {
	n := 1_000_000
	if testing.Short() {
		n = 20_000
	}
	// Any recursion over the graph would overflow so small a stack.
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	x, y := graph.SymbolicInput(f64, 1), graph.SymbolicInput(f64, 1)
	v := x
	for i := range n {
		if v = v.Add(y); i%1000 == 0 {
			v = v.DynamicTruncate(x.ShapeOf(0), 0)
		}
	}
	got, err := engine.Eval(v, engine.Bind(x, vector(0, 5)), engine.Bind(y, vector(1)))
	if err != nil || !naiveOf(got).near(naiveOf(vector(float64(n), float64(n+5))), 0) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCancellation(t *testing.T) {
	bound := must(engine.New(engine.Options{}).Bind(t.Context(), must(engine.Compile(graph.Data(vector(1)).Exp()))))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := bound.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTooMuchMemoryIsRefused(t *testing.T) {
	for _, leaf := range []value{graph.Data(vector(1)), graph.Eager(nil, vector(1))} {
		if _, err := engine.Eval(leaf.BroadcastInDim([]int{1 << 45}, []int{0}).Exp()); !errors.Is(err, tensor.ErrNoMemory) {
			t.Errorf("got %v", err)
		}
	}
}
