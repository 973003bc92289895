package engine_test

import (
	"context"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/control"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

// bySign splits a vector into its negative elements and the rest.
type bySign struct{ lie bool }

func (bySign) Name() string { return "by_sign" }

func (op bySign) Attrs() []graph.Attr { return []graph.Attr{{Name: "lie", Value: op.lie}} }

func (op bySign) Infer(in []graph.Meta) ([]graph.Meta, error) {
	bound, _ := in[0].Extents[0].Bound()
	if op.lie {
		bound = graph.Size(0)
	}
	part := graph.Meta{DType: f64, Extents: []graph.Extent{graph.AtMost(bound)}}
	return []graph.Meta{part, part}, nil
}

func (bySign) Eval(_ context.Context, _ device.Backend, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	sorted := slices.Sorted(must(tensor.As[float64](in[0])).Values())
	split, _ := slices.BinarySearch(sorted, 0)
	return []*tensor.Tensor{vector(sorted[:split]...), vector(sorted[split:]...)}, nil
}

// mean divides by a size that it needs as a number.
type mean struct{ expansions *int }

func (mean) Name() string        { return "mean" }
func (mean) Attrs() []graph.Attr { return nil }

func (mean) Infer([]graph.Meta) ([]graph.Meta, error) { return []graph.Meta{{DType: f64}}, nil }

func (op mean) Expand(_ context.Context, in []value) ([]value, error) {
	*op.expansions++
	shape, _ := in[0].Shape()
	return []value{in[0].Sum().Div(graph.Scalar(shape[0]))}, nil
}

func TestOpsDefinedOutside(t *testing.T) {
	var expansions int
	data := vector(3, -1, 5, -2, 1)
	f := func(x value) value {
		parts := must(graph.ApplyAll(bySign{}, x.Scale(2)))
		return graph.Apply(mean{&expansions}, parts[1]).Add(parts[0])
	}
	p, e := must(engine.Compile(f(graph.Data(data)))), engine.New(engine.Options{})
	for range 2 {
		if got := fmt.Sprint(must(e.Run(t.Context(), p))); got != "[[2 4]]" || expansions != 1 {
			t.Errorf("got %s after %d expansions", got, expansions)
		}
	}
	if got := f(graph.Eager(nil, data)).String(); got != "[2 4]" {
		t.Errorf("eagerly, got %s", got)
	}
	if got := names(must(engine.Compile(graph.Apply(mean{&expansions}, graph.Data(data))))); slices.Contains(got, "mean") {
		t.Errorf("with a concrete shape, got %v", got)
	}
	if _, err := engine.Eval(must(graph.ApplyAll(bySign{lie: true}, graph.Data(data)))[0]); err == nil || !strings.Contains(err.Error(), "but its Infer") {
		t.Errorf("a wrong bound gave %v", err)
	}
	for _, op := range []graph.Op{nil, bySign{}, struct{ graph.Op }{bySign{}}} {
		if graph.Apply(op, graph.Data(data)).Err() == nil {
			t.Errorf("%T gave no error", op)
		}
	}
}

type (
	whole struct{ *big.Int }
	other struct{ *big.Int }
)

func register[T ~struct{ *big.Int }](identity string) tensor.DType {
	of := func(x T) *big.Int { return struct{ *big.Int }(x).Int }
	return must(tensor.Register(tensor.Semiring[T]{
		Identity: identity, Zero: T{big.NewInt(0)}, One: T{big.NewInt(1)},
		Add: func(a, b T) T { return T{new(big.Int).Add(of(a), of(b))} },
		Mul: func(a, b T) T {
			// Whatever the collector cannot see is lost here.
			if of(a).Int64() == 4 {
				runtime.GC()
			}
			return T{new(big.Int).Mul(of(a), of(b))}
		},
	}))
}

// The second process registers the scalars in the other order.
var wholeType, otherType = func() (a, b tensor.DType) {
	if os.Getenv("FINGERPRINT") != "" {
		b = register[other]("test.other.v1")
		return register[whole]("test.whole.v1"), b
	}
	return register[whole]("test.whole.v1"), register[other]("test.other.v1")
}()

func TestUserScalarsAgreeWithIntegers(t *testing.T) {
	f := func(x value) value {
		y := einsum.Apply("ij,jk,kl->ill", x, x.Mul(x), x.Transpose(1, 0).Add(x)).SumAxes(2)
		y = graph.Eager(nil, must(tensor.FromColMajor([]bool{true, false, true}, 3))).Select(y, x.Slice(1, 1, 2, 1))
		return graph.Concatenate(1, y, x.Slice(1, 2, -1, -2).Pad(1, 1, 0)).Reshape(-1).EmbedDiag(0, 1).SumAxes(0)
	}
	ints, bigs := make([]int64, 9), make([]whole, 9)
	for i := range ints {
		ints[i], bigs[i] = int64(i-4), whole{big.NewInt(int64(i - 4))}
	}
	want := f(graph.Eager(nil, must(tensor.FromColMajor(ints, 3, 3)))).String()
	x := must(tensor.DenseFromColMajor(bigs, 3, 3)).Tensor()
	for _, leaf := range []value{graph.Eager(nil, x), graph.Data(x), graph.SymbolicData(x)} {
		if got, err := engine.Eval(f(leaf)); err != nil || got.String() != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
		for i, v := range []value{leaf.Neg(), leaf.Scale(2), leaf.Max(), leaf.Cast(i64), einsum.Apply("ij,", leaf, graph.Scalar(1))} {
			if v.Err() == nil {
				t.Errorf("operation %d is defined for a semiring", i)
			}
		}
	}
}

func fingerprint(dtype tensor.DType, axes ...int) string {
	x, y := graph.SymbolicInput(dtype, 2), graph.SymbolicInput(dtype, 2)
	return must(engine.Compile(einsum.Apply("ij,jk", x, y.Transpose(axes...)).ReshapeSym(y.Dim(0), x.Dim(0)))).Fingerprint()
}

func TestFingerprint(t *testing.T) {
	own := fingerprint(wholeType, 1, 0)
	if os.Getenv("FINGERPRINT") != "" {
		fmt.Println(own)
		return
	}
	if m := graph.ExactMeta(wholeType, graph.Size(2)); m.DType.String() != "test.whole.v1" || !m.DType.IsUserDefined() || f64.IsUserDefined() {
		t.Errorf("the identity of %v is lost", m)
	}
	if own != fingerprint(wholeType, 1, 0) || own == fingerprint(otherType, 1, 0) || own == fingerprint(wholeType, 0, 1) {
		t.Error("the fingerprint does not follow the structure and the identity")
	}
	child := exec.Command(os.Args[0], "-test.run=^TestFingerprint$")
	child.Env = append(os.Environ(), "FINGERPRINT=1")
	if out, err := child.Output(); err != nil || !strings.HasPrefix(string(out), own) {
		t.Errorf("another process gave %s, %v; want %s", out, err, own)
	}
}

func TestUserScalarsInBatchesThatPartWays(t *testing.T) {
	// Member i squares its matrix i times, and then transposes it if it did so once.
	f := func(times, x value) value {
		out := must(control.While(func(c []value) value { return c[0].Less(times) }, func(c []value) []value {
			return []value{c[0].Add(graph.Scalar(1)), c[1].MatMul(c[1])}
		}, graph.Scalar(0), x))
		return control.Cond(times.Equal(graph.Scalar(1)), func() value { return out[1].Transpose(1, 0) }, func() value { return out[1] })
	}
	ints, bigs := make([]int64, 12), make([]whole, 12)
	for i := range ints {
		ints[i], bigs[i] = int64(i+5), whole{big.NewInt(int64(i + 5))}
	}
	x, times := graph.Eager(nil, must(tensor.FromRowMajor(ints, 3, 2, 2))), graph.Eager(nil, must(tensor.FromColMajor([]int64{0, 1, 2}, 3)))
	var members []value
	for i := range 3 {
		members = append(members, f(graph.Scalar(i), x.Slice(0, i, i+1, 1).Reshape(2, 2)).Reshape(1, 2, 2))
	}
	want, batch := graph.Concatenate(0, members...).String(), must(tensor.DenseFromRowMajor(bigs, 3, 2, 2)).Tensor()
	for _, leaf := range []value{graph.Eager(nil, batch), graph.Data(batch), graph.SymbolicData(batch)} {
		if got, err := engine.Eval(ad.Vmap(f, nil, 0)(times, leaf)); err != nil || got.String() != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}

	_, tangents, err := ad.JVP(func(value) value { return graph.Eager(nil, batch).Sum() }, []value{graph.Scalar(1.0)}, []value{graph.Scalar(1.0)})
	if err != nil || tangents[0].DType() != wholeType || tangents[0].String() != "0" {
		t.Errorf("the tangent of a user-defined scalar is %v, %v", tangents, err)
	}
}
