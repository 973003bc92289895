package solve

import (
	"context"
	"math"
	"math/cmplx"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

const (
	// maxGamble is the longest run, in seconds, that may have to be done again.
	maxGamble = 60
	// maxGain is the most that the operands may magnify a number by, in bits.
	maxGain = 850
)

// unscaled contracts without the pass over every intermediate that a scaled run makes. It returns
// nil unless it can show that nothing overflowed, and that no underflow can have changed the result.
//
// Any part of the network magnifies by at most the product of its operands' 1-norms. That bounds
// the intermediates, and what becomes of the error of 2^-1074 that each operation can add.
func (p Problem) unscaled(ctx context.Context, plan *einsum.Plan) (mantissa *tensor.Tensor, exponent int, err error) {
	job, dtype := p.Options.Job, plan.Result().DType
	if dtype != tensor.Float64 && dtype != tensor.Complex128 || plan.Semiring() != dotgeneral.Ordinary ||
		job.Checkpoint != "" || job.Ranks != nil || plan.Seconds() > maxGamble {
		return nil, 0, nil
	}
	gain := 0.0
	for _, t := range p.Network.Tensors {
		norm, _ := moduli(t)
		if gain += math.Log2(max(norm, 1)); !(gain < maxGain) {
			return nil, 0, nil
		}
	}
	job.Scaled = false
	outcome, err := job.Run(ctx, plan, p.Network.Tensors...)
	if err != nil {
		return nil, 0, err
	}
	const lastBit, margin = -1074, 64
	if _, least := moduli(outcome.Value); math.Log2(least) < lastBit+margin+gain+max(plan.Tree().Log2Flops(), 0) {
		return nil, 0, nil
	}
	same, err := einsum.Parse("...")
	if err == nil {
		plan, err = einsum.NewPlan(ctx, same, einsum.Specs(outcome.Value), einsum.Options{})
	}
	if err != nil {
		return nil, 0, err
	}
	return plan.RunScaled(ctx, outcome.Value)
}

// moduli returns the sum and the least of those of t's elements. The sum is NaN unless they are
// in double precision and on the host.
func moduli(t *tensor.Tensor) (sum, least float64) {
	least = math.Inf(1)
	if reals, err := tensor.As[float64](t); err == nil {
		for x := range reals.Values() {
			sum, least = sum+math.Abs(x), min(least, math.Abs(x))
		}
	} else if complexes, err := tensor.As[complex128](t); err == nil {
		for x := range complexes.Values() {
			sum, least = sum+cmplx.Abs(x), min(least, cmplx.Abs(x))
		}
	} else {
		sum = math.NaN()
	}
	return sum, least
}
