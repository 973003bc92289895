package device_test

import (
	"context"
	"fmt"
	"log"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// plainLoops contracts float64 itself, and leaves all else to another back end.
type plainLoops struct{ device.Backend }

func (l plainLoops) Dot(p dotgeneral.Problem, dst, a, b tensor.DType) (device.Kernel, error) {
	if dst != tensor.Float64 || a != dst || b != dst {
		return l.Backend.Dot(p, dst, a, b)
	}
	return loopNest(p), p.Validate()
}

type loopNest dotgeneral.Problem

func (loopNest) Memory() (held, workspace int) { return 0, 0 }

func (p loopNest) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	at := func(first unsafe.Pointer, i int) *float64 { return (*float64)(unsafe.Add(first, 8*i)) }
	walk(p.Kept, 0, 0, 0, func(a, b, c int) bool {
		sum := 0.0
		walk(p.Summed, a, b, c, func(a, b, _ int) bool {
			sum += *at(operands[0], a) * *at(operands[1], b)
			return true
		})
		*at(dst, c) = sum
		return ctx.Err() == nil
	})
	return ctx.Err()
}

// walk calls visit with the offsets in the three tensors of each point of the axes, until it returns false.
func walk(axes []dotgeneral.Axis, a, b, c int, visit func(a, b, c int) bool) bool {
	if len(axes) == 0 {
		return visit(a, b, c)
	}
	for i := range axes[0].Size {
		if !walk(axes[1:], a+i*axes[0].A, b+i*axes[0].B, c+i*axes[0].C, visit) {
			return false
		}
	}
	return true
}

// A new back end runs the steps of a plan.
func ExampleBackend_new() {
	ctx := context.Background()
	m, _ := tensor.FromRowMajor([]float64{1, 2, 3, 4}, 2, 2)
	expr, _ := einsum.Parse("ij,jk,kl->il")

	plan, err := einsum.NewPlan(ctx, expr, einsum.Specs(m, m, m), einsum.Options{Backend: plainLoops{cpu.Default()}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Run(ctx, m, m, m))
	// Output:
	// [[ 37  54]
	//  [ 81 118]] <nil>
}
