package contract

import (
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/run/lower"
)

// teamSlack is the most bytes that running steps in teams may add to the intermediates.
const teamSlack = 4 << 20

// teamContext is the threads of a CPU back end, each to be used by itself.
type teamContext struct {
	serial  device.Backend
	threads int
	sizes   []int // a copy of the labels' sizes, which a chain changes to a block's and puts back
}

// Lower adds the kernels that contract operands into dst. On the CPU, it runs small branches
// side by side and chains of steps block by block.
func (s *Schedule) Lower(b *lower.Builder, dst lower.Array, operands []lower.Array) {
	backend, ok := b.Backend.(*cpu.Backend)
	if !ok || backend.Kernels() == "" || len(s.Steps) < 2 {
		s.lowerSteps(b, dst, operands, func(int, lower.Array) {})
		return
	}
	l, tc := s.LayOut(b, dst, operands), teamContext{backend.Serial(), backend.Threads(), slices.Clone(s.Sizes)}
	if b.Err() != nil {
		return
	}
	branches, chains := l.Teams(tc.threads)
	if branches != nil {
		l.lowerBranches(b, branches, tc)
	}
	taken := s.marked(branches...)
	for _, c := range chains {
		for _, i := range c.steps {
			taken[i] = true
		}
	}
	for i := range s.Steps {
		if c, ok := chains[i]; ok {
			l.lowerChain(b, c, tc)
		} else if !taken[i] {
			s.lowerStep(b, i, l.view)
		}
	}
}

// lowerInTeam adds steps, which form a tree and have the sizes that s gives them, to a
// team's task. Of each tensor that outlives them, the task gets what part returns.
func (l *layout) lowerInTeam(team *lower.Team, s *Schedule, steps []int, part func(view) lower.Array) {
	views := map[int]view{}
	inner, outer := l.ends(steps)
	for _, id := range outer {
		v := l.views[id]
		v.array = team.Share(part(v))
		views[id] = v
	}
	for _, id := range inner {
		views[id] = s.intermediate(team.Builder, l.views[id].order())
	}
	for _, i := range steps {
		s.lowerStep(team.Builder, i, func(id int) view { return views[id] })
	}
}

// Teams returns the branches and the chains that are worth running, and that fit in memory.
func (l *layout) Teams(threads int) (branches [][]int, chains map[int]chain) {
	if branches = l.branches(threads); !l.affords(branches, nil) {
		branches = nil
	}
	if chains = l.chains(threads, l.marked(branches...)); !l.affords(branches, chains) {
		chains = nil
	}
	return branches, chains
}

// marked returns whether each step is in one of the lists.
func (s *Schedule) marked(lists ...[]int) []bool {
	marks := make([]bool, len(s.Steps))
	for _, i := range slices.Concat(lists...) {
		marks[i] = true
	}
	return marks
}

// ends returns the tensors that the given steps, which are sorted and form a tree, pass to
// each other, and the others that they use. The first of those is the last step's result.
func (s *Schedule) ends(steps []int) (inner, outer []int) {
	first := len(s.Operands)
	outer = []int{first + steps[len(steps)-1]}
	for _, i := range steps {
		for _, id := range s.Steps[i].Inputs {
			if Has(steps, id-first) {
				inner = append(inner, id)
			} else {
				outer = append(outer, id)
			}
		}
	}
	return inner, outer
}

// affords reports whether the plan has the memory to run the branches first, and each chain
// at its last step. Both keep some intermediates for longer.
func (s *Schedule) affords(branches [][]int, chains map[int]chain) bool {
	if len(branches)+len(chains) == 0 {
		return true
	}
	coarse, first := *s, len(s.Operands)
	coarse.Steps = slices.Clone(s.Steps)
	hidden := make([]bool, len(s.Labels))
	merge := func(steps []int) (result int) {
		inner, outer := s.ends(steps)
		coarse.Steps[outer[0]-first].Inputs = outer[1:]
		for _, id := range inner {
			hidden[id] = true
		}
		return outer[0]
	}
	var order []int
	for _, steps := range branches {
		id := merge(steps)
		order, hidden[id] = append(order, id), true
	}
	for _, c := range chains {
		merge(c.steps)
	}
	for id := first; id < len(s.Labels); id++ {
		if !hidden[id] {
			order = append(order, id)
		}
	}
	return coarse.reordered(order).arenaBytes(nil) <= s.arenaBytes(nil)+teamSlack
}
