package einsum

import (
	"fmt"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/tensor"
)

// Semiring returns the one from the plan's [Options].
func (p *Plan) Semiring() dotgeneral.Semiring { return p.core().Semiring }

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
