// Package plan turns the operations of a device.Backend into launches of generated
// CUDA kernels and calls of cuBLAS. It touches no device.
package plan

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// Threads is the size of every block.
const Threads = 256

// Planner makes plans for one GPU.
type Planner struct {
	Processors int // streaming multiprocessors

	// These let tests reach with small tensors what large ones would. Route is taken
	// wherever it can be, Wide asks for 64-bit indices, and Span replaces maxSpan.
	Route Route
	Wide  bool
	Span  int
}

// Plan is a sequence of steps on one stream. If one cannot be queued, it may be begun again.
type Plan struct {
	Steps     []Step
	Workspace int // bytes
	// MayFail says that a kernel sets the workspace's first byte, which must start as
	// 0, if it meets a negative integer power.
	MayFail bool
}

// Step is a call of cuBLAS if GEMM is set, and otherwise a launch.
type Step struct {
	// Tensors are the step's result, then its operands.
	Tensors []Place

	GEMM        *dotgeneral.GEMM
	DType       tensor.DType
	Alpha, Beta complex128

	Source Source
	Blocks int
	// Parameter starts with room for the addresses of Tensors and of the workspace.
	Parameter []uint64
}

// Place is an address in the plan's result (Tensor 0), in an operand or in the workspace.
type Place struct{ Tensor, Offset int }

// Workspace is the Tensor of a Place in the workspace.
const Workspace = -1

// builder collects a plan.
type builder struct {
	Planner
	Plan
	problem dotgeneral.Problem // for its semiring, alpha and beta
	err     error
}

func (b *builder) finish() (*Plan, error) { return &b.Plan, b.err }

// reserve returns room in the workspace, aligned as cuBLAS's fastest kernels want.
func (b *builder) reserve(elements int, dtype tensor.DType) Place {
	if elements > (math.MaxInt/4-b.Workspace)/dtype.Size() {
		b.err = fmt.Errorf("%w: a temporary of %d elements", tensor.ErrNoMemory, elements)
		return Place{}
	}
	place := Place{Workspace, b.Workspace}
	b.Workspace += ints.RoundUp(elements*dtype.Size(), 256)
	return place
}

// places returns the plan's own result and operands.
func places(operands int) []Place {
	all := make([]Place, 1+operands)
	for i := range all {
		all[i].Tensor = i
	}
	return all
}
