package residencytest

import (
	"errors"
	"math"
	"runtime"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func (s suite) plans(text string, opts einsum.Options, operands ...*tensor.Tensor) (onCPU, onDevice *einsum.Plan) {
	expr, err := einsum.Parse(text)
	s.check(err)
	onCPU, err = einsum.NewPlan(s.Context(), expr, einsum.Specs(operands...), opts)
	s.check(err)
	opts.Backend = s.gpu
	onDevice, err = einsum.NewPlan(s.Context(), expr, einsum.Specs(operands...), opts)
	s.check(err)
	return onCPU, onDevice
}

func (s suite) contract() {
	for _, c := range []struct {
		expr   string
		dtype  tensor.DType
		shapes [][]int
	}{
		{"ij,jk,kl->il", tensor.Float32, [][]int{{30, 20}, {20, 40}, {40, 25}}},
		{"abi,icb->cba", tensor.Complex128, [][]int{{3, 4, 5}, {5, 6, 4}}},
		{"iij,j->ii", tensor.Int64, [][]int{{3, 3, 4}, {4}}},
		{"ij,j", tensor.Bool, [][]int{{5, 2}, {2}}},
		{"ij,jk", f64, [][]int{{3, 0}, {0, 2}}},
		{"ij,jk", f64, [][]int{{0, 2}, {2, 2}}},
		{",", f64, [][]int{{}, {}}},
	} {
		host := s.random(c.dtype, c.shapes...)
		operands := s.upload(host...)
		var got *tensor.Tensor
		s.stays(0, func() { got = s.must(einsum.Contract(c.expr, operands...)) })
		s.same(got, s.must(einsum.Contract(c.expr, host...)))
	}
}

// arena checks that however many steps a run has, it allocates twice and keeps only its result.
func (s suite) arena() {
	square := []int{6, 6}
	host := s.random(f64, square, square, square, square, square)
	operands := s.upload(host...)
	onCPU, plan := s.plans("ab,bc,cd,de,ef", einsum.Options{}, host...)
	var got *tensor.Tensor
	seen, allocations := s.gpu.during(func() { got = s.must(plan.Run(s.Context(), operands...)) })
	if live := s.gpu.tensors(); seen != (traffic{}) || allocations != 2 || live != len(operands)+1 {
		s.Errorf("a run caused %+v and %d allocations, and %d are live", seen, allocations, live)
	}
	want := s.must(onCPU.Run(s.Context(), host...))
	s.same(got, want)
	s.check(plan.RunInto(s.Context(), operands[2], operands...))
	s.same(operands[2], want)
	runtime.KeepAlive(operands)
}

func (s suite) sliced() {
	for _, c := range []struct {
		expr   string
		dtype  tensor.DType
		sliced []int
		shape  []int
	}{
		{"ij,jk,kl->il", f64, []int{'j', 'k'}, []int{17, 17}},
		{"ij,jk,kl->il", tensor.Complex64, []int{'i', 'k'}, []int{4, 4}},
		{"ij,jk,ki->ii", tensor.Int32, []int{'i', 'j'}, []int{3, 3}},
	} {
		host := s.random(c.dtype, c.shape, c.shape, c.shape)
		operands, want := s.upload(host...), s.must(einsum.Contract(c.expr, host...))
		_, plan := s.plans(c.expr, einsum.Options{Sliced: c.sliced}, host...)
		before := s.gpu.tensors()
		var got *tensor.Tensor
		if s.stays(0, func() { got = s.must(plan.Run(s.Context(), operands...)) }); s.gpu.tensors() > before+1 {
			s.Errorf("%s: %d allocations are live, after %d", c.expr, s.gpu.tensors(), before)
		}
		s.same(got, want)
		for _, dst := range []*tensor.Tensor{s.must(got.Transpose(1, 0)), operands[0]} {
			s.stays(0, func() { s.check(plan.RunInto(s.Context(), dst, operands...)) })
			s.same(dst, want)
		}
	}
}

// scaled contracts tensors whose product is far out of range, in both directions.
func (s suite) scaled() {
	for _, c := range []struct {
		dtype  tensor.DType
		power  int
		sliced []int
	}{{f64, 900, nil}, {tensor.Complex64, -110, []int{'i', 'j'}}, {tensor.Float32, 7, []int{'k'}}} {
		plain := s.random(c.dtype, []int{3, 4}, []int{4, 4}, []int{4, 5})
		var host []*tensor.Tensor
		for _, t := range plain {
			host = append(host, s.must(graph.Eager(nil, t).Scale(math.Ldexp(1, c.power)).Tensor()))
		}
		operands := s.upload(host...)
		_, plan := s.plans("ij,jk,kl", einsum.Options{Sliced: c.sliced}, host...)
		var mantissa *tensor.Tensor
		var exponent int
		s.stays(-1, func() {
			var err error
			mantissa, exponent, err = plan.RunScaled(s.Context(), operands...)
			s.check(err)
		})
		want := graph.Eager(nil, s.must(einsum.Contract("ij,jk,kl", plain...))).Scale(math.Ldexp(1, 3*c.power-exponent))
		s.same(mantissa, s.must(want.Tensor()))
		s.same(operands[0], host[0])
	}
}

// fit gives a device less memory than one intermediate takes.
func (s suite) fit() {
	const n = 800
	host := s.random(f64, []int{n}, []int{n}, []int{n}, []int{n})
	operands := s.upload(host...)
	want := s.must(einsum.Contract("i,j,i,j->", host...))
	_, plan := s.plans("i,j,i,j->", einsum.Options{Path: pathopt.Path{{0, 1}, {0, 2}, {0, 1}}}, host...)
	if s.gpu.limit = 4 << 20; plan.PeakMemory() < float64(s.gpu.limit) {
		s.Fatalf("the plan needs only %v bytes", plan.PeakMemory())
	}
	fitted, err := plan.Fit(s.Context(), 0)
	if s.check(err); fitted.PeakMemory() > float64(s.gpu.limit) {
		s.Errorf("the fitted plan needs %v bytes", fitted.PeakMemory())
	}
	var got *tensor.Tensor
	s.stays(0, func() { got = s.must(plan.Run(s.Context(), operands...)) })
	s.same(got, want)
	if _, err := einsum.Contract("i,j", operands[:2]...); !errors.Is(err, tensor.ErrNoMemory) {
		s.Errorf("a result larger than the device gave error %v", err)
	}
}
