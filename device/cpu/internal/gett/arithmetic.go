package gett

import (
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// arithmetic is the semiring, alpha and beta of a contraction. If C is written in place the
// kernels apply them, and otherwise the copy from its buffer does.
type arithmetic struct {
	family      *kernel.Family
	semiring    dotgeneral.Semiring
	result      tensor.DType
	alpha, beta complex128
}

func newArithmetic(s *Spec) arithmetic {
	p := &s.Problem
	return arithmetic{s.Set.FamilyIn(p.Semiring, s.C), p.Semiring, s.C, p.Factor(), p.Beta}
}

// buffersC reports whether alpha or beta is beyond the kernels.
func (a *arithmetic) buffersC() bool {
	return a.beta != 0 && a.beta != 1 || a.alpha != 1 && !a.family.Scales
}

// inKernel returns the kernels' Block.Alpha, and whether they add to C from the start.
func (a *arithmetic) inKernel(buffered bool) (alpha *kernel.Factor, add bool) {
	if !buffered && a.alpha != 1 {
		alpha = kernel.NewFactor(a.alpha, a.result)
	}
	return alpha, !buffered && a.beta != 0
}

// finisher returns the permute.Spec.Convert that empties C's buffers, of which there
// are several if the depth is split.
func (a *arithmetic) finisher(split bool) kernel.ConvertFunc {
	if a.alpha == 1 && a.beta == 0 && (a.semiring == dotgeneral.Ordinary || !split) {
		return nil
	}
	return kernel.Finisher(&dotgeneral.Problem{Semiring: a.semiring, Alpha: new(a.alpha), Beta: a.beta}, a.result)
}
