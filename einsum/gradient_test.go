package einsum_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

type value = *graph.Value

func eager(tensors ...*tensor.Tensor) (values []value) {
	for _, t := range tensors {
		values = append(values, graph.Eager(nil, t))
	}
	return values
}

func number(v value) float64 { return real(must(dense(must(engine.Eval(v))).At())) }

// pullback returns the cotangents of f's operands, followed by its result.
func pullback(f func(...value) value) func(...value) ([]value, error) {
	return func(args ...value) ([]value, error) {
		result, pull, err := ad.VJP(f, args[1:]...)
		if err != nil {
			return nil, err
		}
		found, err := pull(args[0])
		return append(found, result...), err
	}
}

func unscaled(plan *einsum.Plan) func(...value) value {
	return func(x ...value) value {
		mantissa, exponent := plan.ApplyScaled(x...)
		return mantissa.Mul(graph.Scalar(2.0).Pow(exponent).Cast(mantissa.DType()))
	}
}

func TestSlicedGradientsEqualUnsliced(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	var sliced int
	for i := range trials(300) {
		p := randomProblem(rng, 100<<(i%4))
		for k, x := range p.operands {
			p.operands[k] = must(x.Cast(tensor.Promote(x.DType(), tensor.Float64)))
			p.dtype = tensor.Promote(p.dtype, p.operands[k].DType())
		}
		plan := p.plan(t, randomSlicing(rng, p))
		if plan.Tree().Log2Slices() > 0 {
			sliced++
		}
		args := eager(append([]*tensor.Tensor{randomView(rng, p.dtype, p.shape(), true)}, p.operands...)...)
		want := must(pullback(must(einsum.FromLabels(p.inputs, p.output)).Apply)(args...))
		for _, f := range []func(...value) ([]value, error){pullback(plan.Apply), ad.Jit(pullback(plan.Apply)), pullback(unscaled(plan))} {
			got, err := f(args...)
			if err != nil || !slices.EqualFunc(got, want, func(v, w value) bool { return equal(must(v.Tensor()), must(w.Tensor())) }) {
				t.Fatalf("case %d: error %v\n%v\ngot  %v\nwant %v", i, err, plan, got, want)
			}
		}
	}
	if sliced < trials(100) {
		t.Errorf("only %d cases were sliced", sliced)
	}
}

// The intermediates of a slice take several times the peak, so some are computed again.
func TestGradientsOfLongSlices(t *testing.T) {
	p := problem{inputs: [][]int{{0, 100, 101}}, output: []int{100}, operands: []*tensor.Tensor{must(tensor.Random(tensor.Float64, 0, 4, 1<<14, 2))}}
	path := pathopt.Path{{0, 1}}
	for i := range 24 {
		p.inputs, p.operands = append(p.inputs, []int{i, i + 1, 101}), append(p.operands, must(tensor.Random(tensor.Float64, uint64(i), 4, 4, 2)))
		if i > 0 {
			path = append(path, []int{0, 24 - i})
		}
	}
	plan := p.plan(t, einsum.Options{Path: path, Sliced: []int{101}})
	args := eager(append([]*tensor.Tensor{must(tensor.Random(tensor.Float64, 1, 1<<14))}, p.operands...)...)
	want := must(pullback(must(einsum.FromLabels(p.inputs, p.output)).Apply)(args...))
	for _, f := range []func(...value) value{plan.Apply, unscaled(plan)} {
		for i, got := range must(pullback(f)(args...)) {
			if e := relativeError(must(got.Tensor()), must(want[i].Tensor())); !(e < 1e-11) {
				t.Errorf("result %d is off by %v", i, e)
			}
		}
	}
}

func TestIsingEnergy(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	lattice := spins(16, boltzmann(1))
	tree := lattice.plan(t, einsum.Options{}).Tree()
	signs := eager(must(tensor.FromColMajor([]float64{1, -1, -1, 1}, 2, 2)))[0]
	for _, sliced := range [][]int{nil, {0, 100}} {
		plan := lattice.plan(t, einsum.Options{Path: tree.Path(), Sliced: sliced})
		f := ad.ValueAndGrad(func(beta value) value {
			mantissa, exponent := plan.ApplyScaled(slices.Repeat([]value{signs.Mul(beta).Exp()}, len(lattice.inputs))...)
			return mantissa.Log().Add(exponent.Scale(math.Ln2))
		})
		lnZ, slope, err := f(graph.Scalar(0.4406867935097715))
		if err != nil || !(math.Abs(number(lnZ)-232.59961020568805) < 1e-10 && math.Abs(number(slope[0])-300.11314823) < 1e-7) {
			t.Errorf("at the critical point, ln Z is %v and its slope %v: %v", lnZ, slope, err)
		}
		// Z overflows here, but differences of its logarithm do not.
		at := func(beta float64) float64 {
			mantissa, exponent, _ := plan.RunScaled(t.Context(), spins(16, boltzmann(beta)).operands...)
			return math.Log(number(eager(mantissa)[0])) + math.Ln2*float64(exponent)
		}
		lnZ, slope, err = f(graph.Scalar(2.0))
		if want := (at(2.0001) - at(1.9999)) / 0.0002; err != nil || !(math.Abs(number(lnZ)-960.69491202892551) < 1e-10 && math.Abs(number(slope[0])-want) < 1e-7) {
			t.Errorf("at beta = 2, ln Z is %v and its slope %v, want %v: %v", lnZ, slope, want, err)
		}
	}
}

func TestGraphsRefuseYearsOfWork(t *testing.T) {
	x := must(counting(1, 1).Broadcast(1<<24, 1<<24))
	for _, v := range []value{graph.Eager(nil, x), graph.Data(x), graph.SymbolicData(x)} {
		if _, err := engine.Eval(einsum.Apply("ab,ac,ad,bc,bd,cd->", v, v, v, v, v, v)); !errors.Is(err, einsum.ErrTooSlow) {
			t.Errorf("got %v for %v", err, v.Meta())
		}
	}
}

func TestPlansCheckTheirValues(t *testing.T) {
	plan, x := newPlan(t, "i,i", einsum.Options{}, []int{3}, []int{3}), graph.Data(counting(3))
	integers := must(einsum.NewPlan(t.Context(), must(einsum.Parse("i")), []tensor.Spec{{DType: tensor.Int64, Shape: []int{3}}}, einsum.Options{}))
	mantissa, _ := integers.ApplyScaled(x.Cast(tensor.Int64))
	for want, v := range map[string]value{
		"2 operands":    plan.Apply(x),
		"operand 1 is":  plan.Apply(x, x.Pad(0, 0, 1)),
		"operand 1 has": plan.Apply(x, graph.SymbolicData(counting(1))),
		"nil":           plan.Apply(x, nil),
		"NewPlan":       new(einsum.Plan).Apply(x),
		"no exponent":   mantissa,
	} {
		if _, err := engine.Eval(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %q lacks %q", err, want)
		}
	}
}

// One slice is exactly zero, but its derivative is not, and only rescaling keeps that in range.
func TestScaledGradientOfAZeroSlice(t *testing.T) {
	const n = 150
	for _, entry := range []float32{0.01, 1, 70} {
		p := problem{inputs: [][]int{{0}}, operands: []*tensor.Tensor{must(tensor.FromColMajor([]float32{1, 0}, 2))}}
		path := pathopt.Path{{0, 1}}
		for i := range n {
			p.inputs, p.operands = append(p.inputs, []int{i, i + 1}), append(p.operands, must(tensor.FromColMajor(slices.Repeat([]float32{entry}, 4), 2, 2)))
			if i > 0 {
				path = append(path, []int{0, n - i})
			}
		}
		plan := p.plan(t, einsum.Options{Path: path, Sliced: []int{0}})
		_, grads, err := ad.ValueAndGrad(func(x ...value) value { mantissa, _ := plan.ApplyScaled(x...); return mantissa.Log() })(eager(p.operands...)...)
		if err != nil || !(math.Abs(number(grads[0].Min())-1) < 1e-4 && math.Abs(number(grads[n/2].Sum())*float64(entry)-1) < 1e-4) {
			t.Errorf("with entries of %v, the gradients are %v and %v: %v", entry, grads[0], grads[n/2], err)
		}
	}
}

// No one normal number brings such operands to 1.
func TestScaledGradientAtTheEndsOfTheRange(t *testing.T) {
	for dtype, ends := range map[tensor.DType][]float64{tensor.Float32: {0x1p-140, 0x1p127}, tensor.Float64: {0x1p-1060, 0x1p1023}} {
		for _, end := range ends {
			x, y := graph.FromRowMajor([]float64{1, 3}, 2).Cast(dtype), graph.FromRowMajor([]float64{end, end / 2}, 2).Cast(dtype)
			plan := must(einsum.NewPlan(t.Context(), must(einsum.Parse("i,i,i,i->")), must(einsum.SpecsOf(x, y, y, y)), einsum.Options{}))
			got := ad.Grad(func(x value) value { mantissa, _ := plan.ApplyScaled(x, y, y, y); return mantissa.Log() })(x)
			if miss := number(got.Sub(graph.FromRowMajor([]float64{8.0 / 11, 1.0 / 11}, 2)).Abs().Max()); !(miss < 1e-6) {
				t.Errorf("with %v in %v, the gradient is %v", end, dtype, got)
			}
		}
	}
}

// Each sliced label is a loop within the next, and no transform may walk the innermost
// twice for each one around it.
func TestGradientOfManySlicedLabels(t *testing.T) {
	const n = 40
	var p problem
	var sliced []int
	var operands []value
	for i := range n {
		p.inputs, p.operands = append(p.inputs, []int{i, (i + 1) % n}), append(p.operands, must(tensor.Random(tensor.Float64, 0, 2, 2)))
		sliced, operands = append(sliced, i), append(operands, graph.Data(p.operands[i]))
	}
	result := p.plan(t, einsum.Options{Sliced: sliced}).Apply(operands...)
	if _, err := engine.Compile(ad.GradOf(result, operands[0])); err != nil {
		t.Fatal(err)
	}
}
