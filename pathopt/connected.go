package pathopt

import (
	"math"
	"math/bits"

	"github.com/tfx/tfx/pathopt/internal/heap"
)

// solveConnected returns the cheapest merges of each component that need no outer product, and
// then those that multiply the components. The limit is a guess at the cost. It returns nil if it
// runs out of work or memory.
func solveConnected(g *subsetSolver, limit float64) []merge {
	solver, s := newCappedSolver(g, limit), newState(g.graph, g.meter)
	solver.connected = true
	s.reset()
	var build func(set uint64) int32
	build = func(set uint64) int32 {
		if set&(set-1) == 0 {
			return int32(bits.TrailingZeros64(set))
		}
		side := solver.side(set)
		return s.merge(build(set^side), build(side))
	}
	for left := uint64(1)<<len(g.terms) - 1; left != 0; {
		set := solver.component(left & -left)
		// The guess may come from a tree with outer products, and be too low.
		for solver.limit = limit; ; solver.limit *= 2 {
			if solver.limit > maxProduct || !solver.fill(set) {
				return nil
			}
			if len(solver.levels[bits.OnesCount64(set)]) > 0 {
				break
			}
		}
		build(set)
		left &^= set
	}
	if !s.finish(new(heap.Queue), math.Inf(1)) {
		return nil
	}
	return s.merges
}

// component returns the operands that a path of shared labels joins to those in set.
func (s *cappedSolver) component(set uint64) uint64 {
	for seen := uint64(0); seen != set; {
		next := bits.TrailingZeros64(set &^ seen)
		seen, set = seen|1<<next, set|s.leaves[next].neighbors
	}
	return set
}
