package graph_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

func TestABoundIsNotASize(t *testing.T) {
	exact := graph.ExactMeta(tensor.Float64, graph.Sizes(2, 3)...)
	if shape, ok := exact.ExactShape(); !ok || exact.Rank() != 2 || len(exact.Extents) != 2 || !shape[1].Equal(graph.Size(3)) {
		t.Errorf("%v has the exact shape %v", exact, shape)
	}
	if shape, ok := graph.ExactMeta(tensor.Float64, graph.Size(4)).ExactShape(); !ok || len(shape) != 1 || !shape[0].Equal(graph.Size(4)) {
		t.Errorf("got %v", shape)
	}
	bounded := graph.Meta{DType: tensor.Float64, Extents: []graph.Extent{graph.AtMost(graph.Size(8))}}
	_, isExact := bounded.ExactShape()
	_, err := bounded.Concrete()
	if bound, ok := bounded.BoundShape(); isExact || err == nil || !ok || !bound[0].Equal(graph.Size(8)) {
		t.Errorf("%v is exact, or has the bound %v", bounded, bound)
	}
	if _, ok := (graph.Meta{Extents: make([]graph.Extent, 1)}).BoundShape(); ok {
		t.Error("an unknown extent has a bound")
	}
}

func TestInferredExtents(t *testing.T) {
	x, k := graph.SymbolicInput(tensor.Float32, 2), graph.Input(tensor.Int64)
	rows, cols := x.Dim(0), x.Dim(1)
	cut := x.DynamicTruncate(k, 1)
	for want, v := range map[string]value{
		"x[0]*x[1]":     x.Reshape(-1),
		"x[1],x[0]":     x.ReshapeSym(cols, graph.Size(-1)),
		"2*x[0]+3,x[1]": graph.Concatenate(0, x, x).Pad(0, 1, 2),
		"x[0]-1,x[1]":   x.SliceSym(0, graph.Size(1), rows, 1),
		"x[0],5":        x.Add(graph.Input(tensor.Float32, 5)),
		"x[0],x[0]":     cut.MatMul(cut.Transpose(1, 0)),
		"x[0],<=x[1]":   cut.Exp().Mul(cut),
		"<=x[0]*x[1]":   cut.ReshapeSym(cut.Dim(0).Mul(cut.Dim(1))),
		"x[0],<=2*x[1]": graph.Concatenate(1, x, cut),
		"x[0],x[1]":     cut.PadToMatch(x, 1),
		"?":             x.Sum().BroadcastInDimSym([]graph.Dim{cols.Sub(cut.Dim(1))}, nil),
		"div(x[0],2),2": x.SumAxes(1).Reshape(-1, 2),
	} {
		if got := backstage.MetaText(v.Meta(), func(value) string { return "x" }); got != "float32["+want+"]" {
			t.Errorf("got %s, want %s; error %v", got, want, v.Err())
		}
	}
	for i, v := range []value{
		x.Pad(0, 0, 1).ExtractDiag(0, 0),
		graph.Concatenate(1, x, x.Pad(0, 0, 1)),
		x.ReshapeSym(rows.Mul(cols).Add(graph.Size(1))),
		graph.Input(tensor.Float32, 4).DynamicTruncate(k, 0).Reshape(5),
	} {
		if v.Err() == nil {
			t.Errorf("the certain failure %d was traced", i)
		}
	}
}

func TestDimsHaveANormalForm(t *testing.T) {
	x := graph.SymbolicInput(tensor.Bool, 2)
	m, n, one := x.Dim(0), x.Dim(1), graph.Size(1)
	for i, pair := range [][2]graph.Dim{
		{m.Mul(n), n.Mul(m)},
		{m.Add(n).Mul(m.Sub(n)), m.Mul(m).Sub(n.Mul(n))},
		{m.Mul(n).Add(n).Div(n), m.Add(one)},
		{m.Max(n), n.Max(m)},
		{m.Min(m.Add(n)), m},
		{m.Sub(m), graph.Dim{}},
	} {
		if !pair[0].Equal(pair[1]) {
			t.Errorf("%d: %v is not %v", i, pair[0], pair[1])
		}
	}
	if m.Equal(n) || m.Div(graph.Size(2)).Mul(graph.Size(2)).Equal(m) {
		t.Error("unequal sizes are equal")
	}
}

// A random formula, simplified while tracing, must have the value that ints give.
func TestDimArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := graph.SymbolicInput(tensor.Bool, 2)
		values := []int{rapid.IntRange(0, 5).Draw(t, "m"), rapid.IntRange(0, 5).Draw(t, "n"), 1, 2, -3}
		dims := append(x.Dims(), graph.Sizes(values[2:]...)...)
		for range 4 {
			i, j := rapid.IntRange(0, len(dims)-1).Draw(t, "i"), rapid.IntRange(0, len(dims)-1).Draw(t, "j")
			a, b, op := values[i], values[j], rapid.IntRange(0, 5).Draw(t, "op")
			quotient := 0
			if b == 0 {
				op = min(op, 4)
			} else if quotient = a / b; a%b != 0 && (a < 0) != (b < 0) {
				quotient--
			}
			values = append(values, []int{a + b, a - b, a * b, min(a, b), max(a, b), quotient}[op])
			dims = append(dims, []func(graph.Dim) graph.Dim{dims[i].Add, dims[i].Sub, dims[i].Mul, dims[i].Min, dims[i].Max, dims[i].Div}[op](dims[j]))
		}
		const offset = 1 << 50
		last := len(dims) - 1
		size := x.Sum().BroadcastInDimSym([]graph.Dim{dims[last].Add(graph.Size(offset))}, nil).ShapeOf(0)
		got, err := engine.Eval(size, engine.Bind(x, must(tensor.Zeros(tensor.Bool, values[:2]...))))
		if err != nil || must(got.At()) != float64(offset+values[last]) {
			t.Fatalf("%v at %v is %+v, error %v; want %d more than the offset", dims[last], values[:2], got, err, values[last])
		}
	})
}

func TestMetaEqual(t *testing.T) {
	x := graph.SymbolicInput(tensor.Float64, 2)
	rows, cols := x.Dim(0), x.Dim(1)
	of := func(extents ...graph.Extent) graph.Meta { return graph.Meta{DType: tensor.Float64, Extents: extents} }
	// Each row spells one Meta twice.
	rowsOfSame := [][2]graph.Meta{
		{of(), x.Sum().Meta()},
		{graph.ExactMeta(tensor.Float32), x.Sum().Cast(tensor.Float32).Meta()},
		{of(graph.Exactly(cols.Mul(rows))), x.Reshape(-1).Meta()},
		{of(graph.AtMost(rows.Mul(cols))), x.Reshape(-1).DynamicTruncate(x.Sum(), 0).Meta()},
		{of(graph.Exactly(graph.Size(0))), graph.Input(tensor.Float64, 0).Meta()},
		{of(graph.Extent{}), of(graph.AtMost(rows.Div(graph.Size(0))))},
		{x.Meta(), x.Exp().Meta()},
		{x.Transpose(1, 0).Meta(), graph.ExactMeta(tensor.Float64, cols, rows)},
	}
	for i, m := range rowsOfSame {
		for j, n := range rowsOfSame {
			if got := m[0].Equal(n[1]); got != (i == j) {
				t.Errorf("%v equals %v: %t", m[0], n[1], got)
			}
		}
	}
}
