package einsum

import (
	"testing"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/lower"
)

// OpenFewLabels makes assignments take many rounds, stretches and parts on small networks.
func OpenFewLabels(t *testing.T) {
	before := contract.Opening
	t.Cleanup(func() { contract.Opening = before })
	contract.Opening.Most, contract.Opening.Few = 4, 1
}

// UseTeams makes small contractions run in blocks of the given bytes, and in branches of steps
// with the given seconds, until the test ends.
func UseTeams(t *testing.T, block, seconds float64) {
	blocking, branching := contract.Blocking, contract.Branching
	t.Cleanup(func() { contract.Blocking, contract.Branching = blocking, branching })
	contract.Blocking.Large, contract.Blocking.Block, contract.Blocking.Run = block, block, 0
	contract.Branching.Small, contract.Branching.Fork = seconds, 0
}

// UseFreshMemory sets what decides whether default plans are sliced for speed, until the test ends.
func UseFreshMemory(t *testing.T, least, rate float64) {
	before := contract.FreshMemory
	t.Cleanup(func() { contract.FreshMemory = before })
	contract.FreshMemory.Least, contract.FreshMemory.Rate = least, rate
}

// Teams returns the number of p's branches, and of its chains with whole blocks only and with
// a short one, on column-major operands.
func (p *Plan) Teams(t *testing.T) (branches, even, ragged int) {
	b, s := &lower.Builder{Backend: p.plan.Backend, Context: t.Context()}, p.plan
	var operands []lower.Array
	for _, op := range s.Specs {
		operands = append(operands, b.Input(op.DType, op.Shape, strided.ColMajor(op.Shape)))
	}
	found, chains := s.LayOut(b, b.New(s.Result.DType, s.Result.Shape), operands).Teams(s.Backend.(*cpu.Backend).Threads())
	for _, c := range chains {
		if s.Sizes[c.Cuts[0].Label]%c.Cuts[0].Extent == 0 {
			even++
		} else {
			ragged++
		}
	}
	return len(found), even, ragged
}
