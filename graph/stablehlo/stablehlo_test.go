package stablehlo_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

func export(t *testing.T, outputs ...value) (*stablehlo.Module, error) {
	return stablehlo.Export(t.Context(), must(engine.Compile(outputs...)))
}

// opaque is a user's op that can only be evaluated.
type opaque struct{ name string }

func (op opaque) Name() string { return op.name }

func (opaque) Attrs() []graph.Attr { return nil }

func (opaque) Infer(in []graph.Meta) ([]graph.Meta, error) { return in, nil }

func (opaque) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return in, nil
}

// expanding is one that can also expand.
type expanding struct {
	opaque
	into func(value) value
}

func (op expanding) Expand(_ context.Context, in []value) ([]value, error) {
	return []value{op.into(in[0])}, nil
}

type maxPlus float64

var maxPlusDType = must(tensor.Register(tensor.Semiring[maxPlus]{
	Identity: "stablehlo_test.maxPlus", Zero: maxPlus(math.Inf(-1)),
	Add: func(a, b maxPlus) maxPlus { return max(a, b) }, Mul: func(a, b maxPlus) maxPlus { return a + b },
}))

func doubleUntilLarge(x value) value {
	return must(control.While(func(c []value) value { return c[0].Sum().Less(graph.Scalar(9)) }, func(c []value) []value { return []value{c[0].Mul(c[0])} }, x))[0]
}

func TestRefusalsNameTheOpAndItsLine(t *testing.T) {
	a, user := graph.Input(tensor.Float64, 3, 3), graph.Input(maxPlusDType, 2)
	u, _, _ := linalg.SVD(a)
	q, _ := linalg.QR(a)
	w, _ := linalg.Eigh(a)
	grown, _, err := control.ScanN(2, func(c, _ []value) (next, y []value) { return []value{c[0].Pad(0, 1, 0)}, nil }, []value{a}, nil)
	for _, c := range []struct {
		v       value
		op, why string
	}{
		{u, "svd", "no such op"}, {q, "qr", "no such op"}, {w, "eigh", "no such op"},
		{linalg.Solve(a, a), "solve", "no such op"}, {linalg.Expm(a), "expm", "no such op"},
		{ad.Remat(linalg.Expm)(a), "expm", "no such op"},
		{control.Cond(a.Sum().Less(a.Max()), a.Neg, func() value { return linalg.Expm(a) }), "expm", "no such op"},
		{a.DynamicTruncate(a.Sum(), 0), "dynamic_truncate", "depend on data"},
		{a.DynamicTruncate(a.Sum(), 0).ShapeOf(0), "dynamic_truncate", "depend on data"},
		{ad.GradOf(doubleUntilLarge(a).Sum(), a), "while", "reverse mode through a While"},
		{must(grown, err)[0], "scan", "sizes of a carry change"},
		{user.Add(user), "add", "stablehlo_test.maxPlus is a user-defined scalar"},
		{graph.Apply(opaque{"neg"}, a), "neg", "does not expand"},
	} {
		_, err := export(t, c.v)
		refused, ok := errors.AsType[*graph.Error](err)
		if !ok || !errors.Is(err, errors.ErrUnsupported) || refused.Op != c.op || !strings.Contains(err.Error(), c.why) || filepath.Base(refused.File) != "stablehlo_test.go" {
			t.Errorf("got %v, want a refusal of %s: %s", err, c.op, c.why)
		} else if _, line := a.Node().Position(); refused.Line < line-10 {
			t.Errorf("%v is reported where it was exported, not traced", err)
		}
	}
	for _, v := range []value{user, graph.Data(must(tensor.Zeros(maxPlusDType, 2)))} {
		if _, err := export(t, v); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("returning a user-defined scalar gave %v", err)
		}
	}
}

func TestOnlyWhatIsNeededMustBeExportable(t *testing.T) {
	a := graph.Input(tensor.Float64, 3, 3)
	for _, v := range []value{linalg.Expm(a).ShapeOf(0), ad.Remat(value.Sin)(linalg.Expm(a).ShapeOf(0))} {
		if _, err := export(t, v); err != nil {
			t.Error(err)
		}
	}
}

func TestUsersOpsExpand(t *testing.T) {
	x := graph.SymbolicInput(tensor.Float64, 1)
	binding := engine.Bind(x, must(tensor.Zeros(tensor.Float64, 2)))
	m, err := stablehlo.Export(t.Context(), must(engine.Compile(graph.Apply(expanding{opaque{"neg"}, value.Sin}, x))), binding)
	if err != nil || !strings.Contains(m.Text, "stablehlo.sine") {
		t.Errorf("got %v, %v", m, err)
	}
	endless := expanding{opaque: opaque{"endless"}}
	endless.into = ad.Custom("again", func(v value) value { return graph.Apply(&endless, v) }, ad.Rules{Zero: true})
	if _, err := stablehlo.Export(t.Context(), must(engine.Compile(endless.into(x))), binding); err == nil || !strings.Contains(err.Error(), "nested more than") {
		t.Errorf("an endless expansion gave %v", err)
	}
}

func TestArguments(t *testing.T) {
	first, second, unused := graph.Input(tensor.Int32, 1), graph.SymbolicInput(tensor.Float32, 2), graph.SymbolicInput(tensor.Bool, 0)
	p := must(engine.Compile(first.Add(second).Add(graph.Data(tensor.Scalar(2.0)))))
	matrix := must(tensor.Zeros(tensor.Float32, 2, 3))
	m := must(stablehlo.Export(t.Context(), p, engine.Bind(unused, tensor.Scalar(true)), engine.Bind(second, matrix)))
	if want := "(%arg0: tensor<i1>, %arg1: tensor<2x3xf32>, %arg2: tensor<1xi32>) -> (tensor<2x3xf64>)"; !strings.Contains(m.Text, want) || m.Failures != nil {
		t.Errorf("got %v, want %s", m, want)
	}

	_, err := stablehlo.Export(t.Context(), p)
	if _, ok := errors.AsType[*engine.UnboundInputError](err); !ok {
		t.Errorf("with no binding: %v", err)
	}
	_, err = stablehlo.Export(t.Context(), p, engine.Bind(second, nil))
	if _, ok := errors.AsType[*engine.DTypeError](err); !ok {
		t.Errorf("with a nil tensor: %v", err)
	}
	if _, err = stablehlo.Export(t.Context(), must(engine.Compile(second.MatMul(second))), engine.Bind(second, matrix)); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("with sizes that clash: %v", err)
	}
	if _, err = stablehlo.Export(t.Context(), nil); err == nil {
		t.Error("a nil program was exported")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err = stablehlo.Export(cancelled, p, engine.Bind(second, matrix)); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}

func TestLargeConstants(t *testing.T) {
	repeated := must(must(tensor.Random(tensor.Float64, 1, 2)).Broadcast(1<<30, 2))
	if m := must(export(t, graph.Data(repeated))); len(m.Text) > 1000 {
		t.Errorf("a broadcast takes %d bytes", len(m.Text))
	}
	if _, err := export(t, graph.Data(must(tensor.Zeros(tensor.Float64, 1<<25+1)))); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestNothingIsDownloadedSilently(t *testing.T) {
	far := must(device.Upload(devicesim.New("sim:0", 1<<20), must(tensor.Random(tensor.Float64, 1, 2))))
	if _, err := export(t, graph.Data(far).Neg()); !errors.Is(err, tensor.ErrDevice) {
		t.Errorf("data on a device gave %v", err)
	}
	x := graph.SymbolicInput(tensor.Float64, 1)
	if _, err := stablehlo.Export(t.Context(), must(engine.Compile(x.Neg())), engine.Bind(x, far)); err != nil {
		t.Errorf("a binding on a device gave %v", err)
	}
}

func TestModulesRepeatNoWork(t *testing.T) {
	a, b := graph.SymbolicInput(tensor.Float64, 2), graph.SymbolicInput(tensor.Float64, 2)
	square := must(tensor.Zeros(tensor.Float64, 3, 3))
	carry, _, err := control.Scan(func(c, x []value) (next, y []value) { return []value{c[0].Mul(x[0]).Sin()}, nil }, []value{a}, []value{b})
	for _, c := range []struct {
		y     value
		op    string
		count int
	}{
		{einsum.Apply("ij,jk,kl->il", a, b, b), "dot_general", 2 + 4},
		{must(carry, err)[0], "while", 2},
		{ad.Remat(value.Exp)(a).Mul(b), "optimization_barrier", 1},
	} {
		loss := c.y.Tanh().Sum()
		p := must(engine.Compile(append(must(ad.GradsOf(loss, a, b)), loss)...))
		text := func() string {
			return must(stablehlo.Export(t.Context(), p, engine.Bind(a, square), engine.Bind(b, square))).Text
		}
		if got := strings.Count(text(), `"stablehlo.`+c.op+`"`); got != c.count {
			t.Errorf("a loss and its gradient have %d of %s, want %d", got, c.op, c.count)
		}
		if first := text(); text() != first {
			t.Error("two exports differ")
		}
	}
}

func TestFileNamesStayInComments(t *testing.T) {
	m := must(export(t, oddlyPlaced(graph.Input(tensor.Int32))))
	comments, _, _ := strings.Cut(m.Text, "module @tfx")
	if len(m.Failures) != 1 || !strings.Contains(m.Failures[0].Error(), "}\n") {
		t.Fatalf("the failures are %q", m.Failures)
	}
	for line := range strings.Lines(comments) {
		if !strings.HasPrefix(line, "// ") || strings.ContainsFunc(line, func(r rune) bool { return r > '~' }) {
			t.Errorf("the module has the line %q", line)
		}
	}
}

func oddlyPlaced(x value) value {
	/*line }
	"é_test.go:1*/
	return x.Pow(x)
}
