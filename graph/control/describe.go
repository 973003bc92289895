package control

import (
	"fmt"

	"github.com/tfx/tfx/internal/symbolic/transform"
)

// Branches implements transform.Branching.
func (c cond) Branches() [2]transform.Branch {
	return [2]transform.Branch{{Function: c.branches[0], Args: c.args[0]}, {Function: c.branches[1], Args: c.args[1]}}
}

// Loop implements transform.Looping.
func (l loop) Loop() transform.Loop {
	described := transform.Loop{Body: l.body, Carries: l.carries, Xs: l.xs, Reverse: l.reverse, Length: l.length}
	if l.while {
		described.Overrun = overrun(l.length)
	}
	return described
}

func overrun(steps int) error {
	return fmt.Errorf("%w: the test is still true after %d; make the loop end, or raise Options.MaxIterations", ErrIterations, steps)
}
