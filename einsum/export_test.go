package einsum

import (
	"testing"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
)

// UseTeams makes small contractions run in blocks of the given bytes, and in branches of steps
// with the given work, until the test ends.
func UseTeams(t *testing.T, block, work float64) {
	oldBlocking, oldBranching := blocking, branching
	t.Cleanup(func() { blocking, branching = oldBlocking, oldBranching })
	blocking.large, blocking.block, blocking.run = block, block, 0
	branching.small, branching.fork = work, 0
}

// Teams returns the number of p's branches, and of its chains with whole blocks only and with
// a short one, on column-major operands.
func (p *Plan) Teams(t *testing.T) (branches, even, ragged int) {
	b, s := &lower.Builder{Backend: p.backend, Context: t.Context()}, p.schedule
	var operands []lower.Array
	for _, op := range p.operands {
		operands = append(operands, b.Input(op.DType, op.Shape, strided.ColMajor(op.Shape)))
	}
	found, chains := s.layOut(b, b.New(s.result.DType, s.result.Shape), operands).teams(threads(p.backend))
	for _, c := range chains {
		if s.sizes[c.cuts[0].label]%c.cuts[0].extent == 0 {
			even++
		} else {
			ragged++
		}
	}
	return len(found), even, ragged
}
