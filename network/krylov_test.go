package network_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

func TestKrylovOnSymmetricTensors(t *testing.T) {
	ctx := t.Context()
	for _, factor := range []symmetry.Factor{symmetry.U1("N"), symmetry.Fermions(symmetry.U1("N"))} {
		space := must(symmetry.FromCharges(symmetry.Group{factor}, symmetry.Charge{0}, symmetry.Charge{1}, symmetry.Charge{1}))
		i, j := network.NewSymmetricIndex(space), network.NewSymmetricIndex(space)
		matrix := network.RandomSymmetric(tensor.Complex128, 1, nil, i.Prime().Out(), j.Prime().Out(), j.In(), i.In())
		start := network.RandomSymmetric(tensor.Complex128, 2, symmetry.Charge{1}, i.Out(), j.Out())
		operator := func(m *network.Tensor) network.Operator {
			return func(v *network.Tensor) *network.Tensor { return m.Mul(v).Unprime() }
		}
		weight := func(v *network.Tensor) *graph.Value { return start.Inner(v).Abs() }
		residual := func(a, b *network.Tensor) float64 { return must(graph.Item[float64](a.Sub(b).Norm())) }

		pairs := must(network.Arnoldi(ctx, operator(matrix), start, linalg.ArnoldiOptions{Count: 2}))
		x := must(network.GMRES(ctx, operator(matrix), start, start.Permute(j, i), linalg.GMRESOptions{}))
		if v := pairs.Vectors[1]; residual(operator(matrix)(v), v.ScaleComplex(pairs.Values[1])) > 1e-12 || cmplx.Abs(pairs.Values[0]) < cmplx.Abs(pairs.Values[1]) {
			t.Errorf("%v: Arnoldi gave %v", factor, pairs)
		}
		if off := residual(operator(matrix)(x), start); off > 1e-11 {
			t.Errorf("%v: GMRES left a residual of %g", factor, off)
		}

		for name, f := range map[string]func(*network.Tensor) *graph.Value{
			"GMRES": func(m *network.Tensor) *graph.Value {
				return weight(must(network.GMRES(ctx, operator(m), start, nil, linalg.GMRESOptions{})))
			},
			"Arnoldi": func(m *network.Tensor) *graph.Value {
				pairs := must(network.Arnoldi(ctx, operator(m), start, linalg.ArnoldiOptions{}))
				return weight(pairs.Vectors[0]).Add(pairs.Eigenvalues[0].Imag())
			},
			"Lanczos": func(m *network.Tensor) *graph.Value {
				square := func(v *network.Tensor) *network.Tensor { return m.Conj().Mul(m.Mul(v)) }
				pairs := must(network.Lanczos(ctx, square, start, linalg.LanczosOptions{}))
				return weight(pairs.Vectors[0]).Add(pairs.Eigenvalues[0])
			},
		} {
			loss := func(v *graph.Value) *graph.Value { return f(matrix.Map(func(*graph.Value) *graph.Value { return v })) }
			at, along := matrix.Stored(), matrix.Stored().Sin()
			const h = 1e-6
			want := must(graph.Item[float64](loss(at.Add(along.Scale(h))).Sub(loss(at.Sub(along.Scale(h)))))) / (2 * h)
			got := must(graph.Item[float64](ad.Grad(loss)(at).Conj().Mul(along).Sum().Real()))
			if math.Abs(got-want) > 1e-6*(1+math.Abs(want)) {
				t.Errorf("%v: the derivative of %s is %v, and a difference gives %v", factor, name, got, want)
			}
		}
	}
}
