package linalg_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

func solution(a linalg.Operator, b value) value {
	x, err := linalg.GMRES(context.Background(), a, b, linalg.GMRESOptions{})
	if err != nil {
		return graph.Fail("test", err)
	}
	return x
}

// An eigenpairOf gives an eigenvalue of a matrix, and the projector on its vector.
type eigenpairOf func(a value) (eigenvalue, projector value)

func startFor(a value) value { return random(a.DType(), 5, must(a.Tensor()).Dim(0)) }

func projectorOn(v value) value { return v.Reshape(-1, 1).MatMul(v.Conj().Reshape(1, -1)) }

func byLanczos(opts linalg.LanczosOptions) eigenpairOf {
	return func(a value) (eigenvalue, projector value) {
		pairs, err := linalg.Lanczos(context.Background(), operator(a.Add(adjoint(a)).Scale(0.5)), startFor(a), opts)
		if err != nil {
			return graph.Fail("test", err), nil
		}
		last := len(pairs.Values) - 1
		return pairs.Eigenvalues[last], projectorOn(pairs.Vectors[last])
	}
}

func byArnoldi(opts linalg.ArnoldiOptions) eigenpairOf {
	return func(a value) (eigenvalue, projector value) {
		pairs, err := linalg.Arnoldi(context.Background(), operator(a), startFor(a), opts)
		if err != nil {
			return graph.Fail("test", err), nil
		}
		last := len(pairs.Values) - 1
		return pairs.Eigenvalues[last], projectorOn(pairs.Vectors[last])
	}
}

func (f eigenpairOf) ofValue(a value) value { eigenvalue, _ := f(a); return probe(eigenvalue) }

func (f eigenpairOf) ofBoth(a value) value {
	eigenvalue, projector := f(a)
	return probe(eigenvalue).Add(probe(projector))
}

func krylovLosses() map[string]loss {
	return map[string]loss{
		"solution": func(a value) value { return probe(solution(operator(a), a.Sin().SumAxes(0))) },
		"operator": func(a value) value {
			return probe(solution(func(v value) value { return a.Sin().MatMul(v).Add(v.Scale(3)) }, startFor(a)))
		},
		"right-hand side": func(a value) value {
			return probe(solution(operator(similarTo(a.DType(), 6, 2)), a.SumAxes(1).Scale(0.01)))
		},
		"nested": func(a value) value {
			shifted := func(v value) value { return a.MatMul(v).Sub(v.Scale(2.5)) }
			pairs, err := linalg.Arnoldi(context.Background(), func(v value) value { return solution(shifted, v) }, startFor(a), linalg.ArnoldiOptions{Tolerance: 1e-11})
			if err != nil {
				return graph.Fail("test", err)
			}
			return probe(projectorOn(pairs.Vectors[0]))
		},
		"lowest value":    byLanczos(linalg.LanczosOptions{}).ofValue,
		"lowest pair":     byLanczos(linalg.LanczosOptions{}).ofBoth,
		"second highest":  byLanczos(linalg.LanczosOptions{Count: 2, Highest: true}).ofBoth,
		"leading value":   byArnoldi(linalg.ArnoldiOptions{}).ofValue,
		"leading pair":    byArnoldi(linalg.ArnoldiOptions{}).ofBoth,
		"complex pair":    byArnoldi(linalg.ArnoldiOptions{Count: 2}).ofBoth,
		"rightmost value": byArnoldi(linalg.ArnoldiOptions{Rightmost: true}).ofValue,
	}
}

func dot(a, b value) value { return a.Conj().Mul(b).Sum().Real() }

func slope(f loss, a, along value) value {
	const h = 1e-5
	return f(a.Add(along.Scale(h))).Sub(f(a.Sub(along.Scale(h)))).Scale(0.5 / h)
}

func tangentOf(f loss, a, along value) value {
	_, tangents, err := ad.JVP(f, []value{a}, []value{along})
	if err != nil {
		return graph.Fail("test", err)
	}
	return tangents[0]
}

func TestKrylovDerivatives(t *testing.T) {
	for _, dtype := range doubles {
		a, along := similarTo(dtype, 6, 2, 0.3+1.2i, -1), random(dtype, 3, 6, 6)
		for name, f := range krylovLosses() {
			t.Run(fmt.Sprint(name, " ", dtype), func(t *testing.T) {
				want := slope(f, a, along)
				within := 1e-6 * (1 + size(want))
				near(t, "forward", tangentOf(f, a, along), want, within)
				near(t, "reverse", dot(ad.Grad(f)(a), along), want, within)
				if testing.Short() && name != "solution" && name != "lowest pair" {
					return
				}
				want = slope(ad.Grad(f), a, along)
				near(t, "forward over reverse", tangentOf(ad.Grad(f), a, along), want, 1e-6*(1+size(want)))
				near(t, "reverse over reverse", ad.Grad(func(a value) value { return dot(ad.Grad(f)(a), along) })(a), want, 1e-6*(1+size(want)))
				single := a.Cast(map[bool]tensor.DType{false: tensor.Float32, true: tensor.Complex64}[dtype.IsComplex()])
				if want = ad.Grad(f)(a); name != "nested" && name != "operator" {
					near(t, "single precision", ad.Grad(f)(single), want, 1e-2*size(want))
				}
			})
		}
	}
}

func TestGMRESUnderTransforms(t *testing.T) {
	a, b := similarTo(tensor.Float64, 5, 2, 1, -1, 0.7, 3), random(tensor.Float64, 1, 5)
	krylov := func(a value) value { return solution(operator(a), b) }
	direct := func(a value) value { return linalg.Solve(a, b) }
	near(t, "jit", ad.Jit(krylov)(a), direct(a), 1e-10)
	near(t, "jacobian", ad.Jacobian(krylov)(a), ad.Jacobian(direct)(a), 1e-10)
	batch := graph.Concatenate(2, a.Reshape(5, 5, 1), adjoint(a).Reshape(5, 5, 1))
	near(t, "vmap", ad.Vmap(krylov, []int{2}, 0)(batch), ad.Vmap(direct, []int{2}, 0)(batch), 1e-10)
	want := ad.Grad(func(a value) value { return probe(direct(a)) })(a)
	near(t, "jit of grad", ad.Jit(ad.Grad(func(a value) value { return probe(krylov(a)) }))(a), want, 1e-10)

	// The operator is taken as it was at the call.
	var tape ad.Tape
	variable := tape.Variable(a)
	captured := variable.Value()
	x := solution(func(v value) value { return captured.MatMul(v) }, b)
	captured = identity(tensor.Float64, 5)
	if err := tape.Backward(probe(x)); err != nil {
		t.Fatal(err)
	}
	near(t, "tape", variable.Grad(), want, 1e-10)
}

func TestDerivativesOfDegeneratePairs(t *testing.T) {
	for _, dtype := range doubles {
		for name, f := range map[string]eigenpairOf{"Lanczos": byLanczos(linalg.LanczosOptions{Highest: true}), "Arnoldi": byArnoldi(linalg.ArnoldiOptions{})} {
			doublet := withEigenvalues(dtype, 2, 2, 1, 0.5, -1, 0)
			for _, v := range []value{ad.Grad(f.ofValue)(doublet), ad.Grad(f.ofBoth)(doublet), tangentOf(f.ofValue, doublet, random(dtype, 1, 6, 6))} {
				if !errors.Is(v.Err(), ad.ErrNoDerivative) {
					t.Errorf("%s, %v: a change that splits a doublet gave %v", name, dtype, v)
				}
			}
			// Each value of this matrix is a doublet, whatever a is.
			doubled := func(a value) value {
				return f.ofValue(a.Pad(0, 0, 3).Pad(1, 0, 3).Add(a.Pad(0, 3, 0).Pad(1, 3, 0)))
			}
			a := withEigenvalues(dtype, 2, 1, -0.5)
			if got := ad.Grad(doubled)(a); name == "Lanczos" || !errors.Is(got.Err(), ad.ErrNoDerivative) {
				near(t, name+" with a symmetry", got, ad.Grad(f.ofValue)(a), 1e-8)
			}
		}
		tied := ad.Grad(byArnoldi(linalg.ArnoldiOptions{}).ofValue)(withEigenvalues(dtype, 2, -2, 1))
		if !errors.Is(tied.Err(), ad.ErrNoDerivative) {
			t.Errorf("%v: the values 2 and -2 gave %v", dtype, tied)
		}
	}
}

// Neither value of a doublet has a derivative, but their sum has.
func TestDerivativeOfAWholeMultiplet(t *testing.T) {
	q := unitary(tensor.Float64, 1, 6, 6)
	sum := func(a value) value {
		pairs, err := linalg.Lanczos(t.Context(), operator(a.Add(adjoint(a)).Scale(0.5)), startFor(a), linalg.LanczosOptions{Count: 2, Highest: true})
		if err != nil {
			return graph.Fail("test", err)
		}
		return pairs.Eigenvalues[0].Add(pairs.Eigenvalues[1])
	}
	doublet := q.Slice(1, 0, 2, 1)
	near(t, "gradient", ad.Grad(sum)(withEigenvalues(tensor.Float64, 2, 2, 1, 0.5, -1, 0)), doublet.MatMul(adjoint(doublet)), 1e-6)
}

// The response of a particle on a chain to a field needs a solve with restarts, across a small gap.
func TestDerivativeOfALongVector(t *testing.T) {
	const n = 300
	position := tabulate(n, 1, func(i, _ int) float64 { return float64(i) / n }).Reshape(n)
	center := func(field value) value {
		chain := func(v value) value {
			return v.Mul(position).Mul(field).Sub(v.Slice(0, 1, n, 1).Pad(0, 0, 1)).Sub(v.Slice(0, 0, n-1, 1).Pad(0, 1, 0))
		}
		pairs, err := linalg.Lanczos(t.Context(), chain, position.Sin(), linalg.LanczosOptions{})
		if err != nil {
			return graph.Fail("test", err)
		}
		return dot(pairs.Vectors[0], pairs.Vectors[0].Mul(position))
	}
	field := graph.Scalar(0.05)
	want := slope(center, field, graph.Scalar(1.0))
	near(t, "gradient", ad.Grad(center)(field), want, 1e-5*size(want))
}
