package network_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/stablehlo"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

type function = func(*graph.Value) *graph.Value

func holding(t *network.Tensor, v *graph.Value) *network.Tensor {
	return t.Map(func(*graph.Value) *graph.Value { return v })
}

// checkDerivatives compares both modes with a central difference along one direction.
func checkDerivatives(t *testing.T, what string, f function, x, direction *graph.Value) {
	t.Helper()
	const h = 1e-5
	want := number(f(x.Add(direction.Scale(h))).Sub(f(x.Sub(direction.Scale(h)))).Scale(0.5 / h))
	_, tangents, err := ad.JVP(f, []*graph.Value{x}, []*graph.Value{direction})
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	for mode, got := range map[string]*graph.Value{"forward": tangents[0], "reverse": ad.Grad(f)(x).Conj().Mul(direction).Sum().Real()} {
		if got.Err() != nil || !(math.Abs(number(got)-want) < 1e-6*(1+math.Abs(want))) {
			t.Errorf("%s: %s mode gives %v, want %v", what, mode, got, want)
		}
	}
}

func TestSymmetricDerivatives(t *testing.T) {
	forSamplers(t, 16, func(t *testing.T, s sampler) {
		s.dtype = tensor.Promote(s.dtype, tensor.Float64)
		s.group[0].Fermionic = s.group[0].Modulus%2 == 0 && s.IntN(2) == 0
		var a *network.Tensor
		var legs []network.Leg
		for a == nil || size(a) < 2 {
			legs = s.legs(3)
			a = s.tensor(s.charge(), legs...)
		}
		i, j, k := legs[0].Index, legs[1].Index, legs[2].Index
		b, fused := s.tensor(a.Charge(), legs...), network.NewFusedIndex(legs[:2]...)
		sum := network.NewIndexSum(i, i)
		square := func(x *network.Tensor) *network.Tensor { return x.Prime(i).Mul(x.Conj()) }
		rows, cols := []network.Index{i.Prime()}, []network.Index{i}
		cut := linalg.Truncation{MaxRank: 2, Floor: 1e-3, Absorb: linalg.Absorb(1 + s.IntN(3))}
		for name, op := range map[string]func(x *network.Tensor) *network.Tensor{
			"contract": func(x *network.Tensor) *network.Tensor { return network.Contract(x.Prime(), x.Conj().Prime(j, k), b) },
			"prepare":  func(x *network.Tensor) *network.Tensor { return network.Prepare(b, x.Prime(), x.Conj().Prime(j, k))(x) },
			"fuse":     func(x *network.Tensor) *network.Tensor { return x.Add(b).Fuse(fused, i, j).Twist(fused) },
			"dense":    func(x *network.Tensor) *network.Tensor { return x.Dense().Symmetric(x.Charge(), legs...).At(i, 0) },
			"sum":      func(x *network.Tensor) *network.Tensor { return network.DirectSum(b, x, sum) },
			"trace":    func(x *network.Tensor) *network.Tensor { return square(x).Trace(i, i.Prime()) },
			"expm":     func(x *network.Tensor) *network.Tensor { return square(x).Scale(0.1).Expm(rows, cols) },
			"qr": func(x *network.Tensor) *network.Tensor {
				q, _ := x.QR(i, j)
				return q.Prime(i, j).Mul(q.Conj())
			},
			"svd": func(x *network.Tensor) *network.Tensor {
				f := x.SVD(linalg.Truncation{}, i)
				return network.Contract(f.Left, f.Spectrum, f.Spectrum, f.Spectrum, f.Right)
			},
			"truncated svd": func(x *network.Tensor) *network.Tensor {
				f := x.SVD(cut, j)
				return network.Contract(f.Left, f.Right, network.New(f.Discarded.Exp()))
			},
			"truncated eigh": func(x *network.Tensor) *network.Tensor {
				f := square(x).Eigh(cut, rows, cols)
				return f.Left.Mul(f.Right)
			},
		} {
			like := op(a)
			probe := holding(like, graph.Eager(nil, must(tensor.Random(s.dtype, 1, must(like.Stored().Tensor()).Shape()...))))
			f := func(v *graph.Value) *graph.Value { return probe.Inner(op(holding(a, v))).Real() }
			x, direction := a.Stored(), s.tensor(a.Charge(), legs...).Add(a).Map(func(v *graph.Value) *graph.Value { return v.Sin() }).Stored()
			checkDerivatives(t, name, f, x, direction)
			if strings.HasPrefix(name, "truncated") {
				continue
			}
			s.agree(t, name+" under Jit", holding(a, ad.Jit(ad.Grad(f))(x)), holding(a, ad.Grad(f)(x)))
			batch := ad.Vmap(f, []int{1}, 0)(graph.Concatenate(1, x.Reshape(-1, 1), direction.Reshape(-1, 1)))
			s.agree(t, name+" under Vmap", network.New(batch.Index(0, 1)), network.New(f(direction)))
		}
	})
}

func TestSymmetricTensorsAreNotExported(t *testing.T) {
	i := network.NewSymmetricIndex(must(symmetry.FromCharges(symmetry.Group{symmetry.U1("N")}, nil, symmetry.Charge{1})))
	a := holding(network.Identity(tensor.Float64, i.Prime(), i), graph.Input(tensor.Float64, 2))
	program := must(engine.Compile(a.Prime().Mul(a).Stored()))
	if _, err := stablehlo.Export(t.Context(), program); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("the error is %v", err)
	}
}

// At t = 0 the state ↑↓ + t·↓↑ has one sector on its bond, and another is about to appear.
func TestDerivativeOfASectorThatRisesFromZero(t *testing.T) {
	half := must(symmetry.FromCharges(symmetry.Group{symmetry.U1("Sz")}, symmetry.Charge{1}, symmetry.Charge{-1}))
	i, j := network.NewSymmetricIndex(half), network.NewSymmetricIndex(half)
	state := func(elements ...float64) *network.Tensor {
		return network.FromRowMajor(elements, i, j).Symmetric(nil, i.Out(), j.Out())
	}
	upDown, downUp := state(0, 1, 0, 0), state(0, 0, 1, 0)
	amplitude := func(x *graph.Value) *graph.Value {
		f := upDown.Add(downUp.Mul(network.New(x))).SVD(linalg.Truncation{Floor: 1e-14, Absorb: linalg.AbsorbRight}, i)
		return downUp.Inner(f.Left.Mul(f.Right))
	}
	checkDerivatives(t, "the amplitude", amplitude, graph.Scalar(0.0), graph.Scalar(1.0))

	if err := ad.Jit(amplitude)(graph.FromRowMajor([]float64{0.5})).Err(); err == nil || !strings.Contains(err.Error(), "truncate eagerly") {
		t.Errorf("a traced truncation gave the error %v", err)
	}
}
