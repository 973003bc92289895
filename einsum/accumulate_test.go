package einsum_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// combined returns alpha*x + beta*y in x's dtype.
func combined(alpha complex128, x *tensor.Tensor, beta complex128, y *tensor.Tensor) *tensor.Tensor {
	sums := append([]complex128{}, dense(x).ColMajor()...)
	for i, old := range dense(y).ColMajor() {
		sums[i] = alpha*sums[i] + beta*old
	}
	return must(must(tensor.FromColMajor(sums, x.Shape()...)).Cast(x.DType()))
}

func TestAccumulateAgainstNaiveLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(21, 22))
	for i := range trials(1200) {
		einsum.UseTeams(t, float64(int(16)<<rng.IntN(8)), []float64{0, 1}[i%2])
		p := randomProblem(rng, 100<<(i%6))
		opts, operands, product := randomSlicing(rng, p), p.operands, p.naive()
		if rng.IntN(3) > 0 {
			opts.Sliced, opts.MaxSize = nil, 0
		}
		dst := randomView(rng, p.dtype, p.shape(), false)
		want := must(dst.Clone())
		if i%4 == 0 {
			opts.Backend, operands, dst = gpu, must(gpu.Twins(operands...)), must(gpu.Twins(dst))[0]
		}
		plan := p.plan(t, opts)
		// One plan takes several factors in turn, and some of them again.
		for range 3 {
			alpha, beta := complex(float64(2*rng.IntN(2)-1), 0), complex(float64(rng.IntN(3)), 0)
			if p.dtype == tensor.Bool {
				alpha, beta = 1, 1
			} else if p.dtype.IsComplex() {
				alpha *= 1i
			}
			want = combined(alpha, product, beta, want)
			if err := plan.Accumulate(t.Context(), dst, alpha, beta, operands...); err != nil || !equal(must(device.Download(dst)), want) {
				t.Fatalf("case %d with alpha %v and beta %v: error %v\n%v\ngot  %v\nwant %v", i, alpha, beta, err, plan, dst, want)
			}
		}
		if err := plan.RunInto(t.Context(), dst, operands...); err != nil || !equal(must(device.Download(dst)), product) {
			t.Fatalf("case %d: RunInto kept the factors; error %v", i, err)
		}
	}
}

func TestAccumulateAtItsEdges(t *testing.T) {
	for _, opts := range []einsum.Options{{}, {Sliced: []int{'j'}}} {
		x := matrix(2, 1, 2, 3, 4)
		plan := must(einsum.NewPlan(t.Context(), must(einsum.Parse("ij,jk->ik")), einsum.Specs(x, x), opts))
		square, nan := must(plan.Run(t.Context(), x, x)), math.NaN()
		dst := matrix(2, nan, nan, nan, nan)
		if err := plan.Accumulate(t.Context(), dst, 2, 0, x, x); err != nil || !equal(dst, combined(2, square, 0, x)) {
			t.Errorf("a beta of 0 gave %v, error %v", dst, err)
		}
		want := combined(2, square, 3, x)
		if err := plan.Accumulate(t.Context(), x, 2, 3, x, x); err != nil || !equal(x, want) {
			t.Errorf("into an operand: got %v, error %v; want %v", x, err, want)
		}
		for _, alpha := range []complex128{1i, complex(nan, 0), complex(math.Inf(1), 0)} {
			if err := plan.Accumulate(t.Context(), x, alpha, 1, dst, dst); !errors.Is(err, einsum.ErrOperand) || !equal(x, want) {
				t.Errorf("alpha %v: error %v, and the destination is %v", alpha, err, x)
			}
		}
	}
}

func TestAccumulateInASemiring(t *testing.T) {
	x := matrix(2, 1, 2, 2, 4)
	for _, sliced := range [][]int{nil, {'j'}} {
		plan := must(einsum.NewPlan(t.Context(), must(einsum.Parse("ij,jk->ik")), einsum.Specs(x, x), einsum.Options{Semiring: dotgeneral.MaxPlus, Sliced: sliced}))
		dst := matrix(2, 5, 0, 0, 7) // and the product is 4, 6, 6, 8
		if err := plan.Accumulate(t.Context(), dst, 1, 1, x, x); err != nil || !equal(dst, matrix(2, 5, 6, 6, 8)) {
			t.Errorf("got %v, error %v", dst, err)
		}
		if err := plan.Accumulate(t.Context(), dst, 2, 1, x, x); !errors.Is(err, einsum.ErrOperand) {
			t.Errorf("an alpha of 2: error %v", err)
		}
	}
}
