package doctest

import (
	"fmt"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// printing shows what a back end is asked to prepare.
type printing struct{ device.Backend }

func (p printing) Dot(problem dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	fmt.Printf("kept %+v\nsummed %+v\n", problem.Kept, problem.Summed)
	return p.Backend.Dot(problem, dst, a, b)
}

func Example_expressionToKernel() {
	expr, err := einsum.Parse("abc,cd,de->abe")
	check(err)
	specs := []tensor.Spec{
		{DType: tensor.Float64, Shape: []int{20, 30, 40}},
		{DType: tensor.Float64, Shape: []int{40, 50}},
		{DType: tensor.Float64, Shape: []int{50, 60}},
	}
	plan, err := einsum.NewPlan(ctx, expr, specs, einsum.Options{Backend: printing{cpu.Default()}})
	check(err)
	fmt.Println(plan)
	// Output:
	// kept [{Size:60 A:0 B:50 C:1} {Size:40 A:1 B:0 C:60}]
	// summed [{Size:50 A:40 B:1 C:0}]
	// kept [{Size:600 A:1 B:0 C:1} {Size:60 A:0 B:1 C:600}]
	// summed [{Size:40 A:600 B:60 C:0}]
	// expression            abc,cd,de->abe
	// result                float64[20,30,60]
	// multiply-adds         1560000
	// largest intermediate  2400 elements
	// peak memory           300.0 KiB, besides the operands
	//
	// step    contraction  multiply-adds  elements
	// 1,2->3  cd,de->ce    120000         2400
	// 0,3->4  abc,ce->abe  1440000        36000
}
