package einsum

import (
	"context"
	"fmt"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/tensor"
)

// Semiring returns the one from the plan's [Options].
func (p *Plan) Semiring() dotgeneral.Semiring { return p.core().Semiring }

// Assignment returns a value for each of [Plan.Labels] at which the product of the operands is
// greatest, or in dotgeneral.MinPlus least. So it attains the result, up to rounding, or if that has
// axes its best element. The semiring must be MaxPlus, MinPlus or MaxTimes. It is an error if a
// label has size 0, or if the result has a NaN.
//
// The operands are as for [Plan.Run]. No intermediate is kept: it contracts ever smaller parts of
// the network again, within [Plan.PeakMemory] and a few MiB. If the best product in MaxTimes
// overflows or underflows, it goes by the logarithms of the operands, of which it makes copies.
func (p *Plan) Assignment(ctx context.Context, operands ...*tensor.Tensor) ([]int, error) {
	return p.core().Assignment(ctx, operands...)
}

// bindIn is bind for a contraction in a semiring.
func (e *Expr) bindIn(s dotgeneral.Semiring, operands []tensor.Spec) (*contract.Binding, error) {
	b, err := e.bind(operands)
	if err != nil {
		return nil, err
	}
	if err := s.Check(b.Result.DType); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOperand, err)
	}
	b.Semiring = s
	return b, nil
}
