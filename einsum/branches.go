package einsum

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
)

// Threads gain little within a small step. But branches of the tree that have only such steps
// depend on nothing but operands, so they can all run first, side by side.

// branching holds the work that decides it. Tests change it.
var branching = struct {
	small float64 // the most in a step of a branch
	fork  float64 // what starting the branches costs
}{2 * threadedWork, 2e5}

// branches returns the steps of each branch to run side by side, longest first, or nil if
// that would gain too little.
func (s *schedule) branches(threads int) [][]int {
	// Each split of the longest branch is tried, until it is this much of a thread's share.
	const evenEnough, worthwhile = 0.25, 0.9
	alone, threaded, small := make([]float64, len(s.steps)), make([]float64, len(s.steps)), make([]bool, len(s.steps))
	var roots []int // of the branches, shortest first
	var total, threadedTotal float64
	for i := range s.steps {
		alone[i] = s.work(i)
		threaded[i], small[i] = shared(alone[i], threads), alone[i] <= branching.small && i < len(s.steps)-1
		for j := range s.feeding(i) {
			alone[i], threaded[i], small[i] = alone[i]+alone[j], threaded[i]+threaded[j], small[i] && small[j]
		}
		for j := range s.feeding(i) {
			if small[j] && !small[i] {
				roots, total, threadedTotal = append(roots, j), total+alone[j], threadedTotal+threaded[j]
			}
		}
	}
	byWork := func(i, j int) int { return cmp.Compare(alone[i], alone[j]) }
	slices.SortStableFunc(roots, byWork)
	initial := slices.Clone(roots)

	// split leaves the root of the longest branch to run afterwards, on all threads.
	var after float64
	split := func() {
		i := roots[len(roots)-1]
		roots, total, after = roots[:len(roots)-1], total-s.work(i), after+shared(s.work(i), threads)
		for j := range s.feeding(i) {
			at, _ := slices.BinarySearchFunc(roots, j, byWork)
			roots = slices.Insert(roots, at, j)
		}
	}
	best, splits := worthwhile*threadedTotal, -1
	for n := 0; len(roots) > 0; n++ {
		longest, share := alone[roots[len(roots)-1]], total/float64(threads)
		if time := branching.fork + max(longest, share+longest/4) + after; time < best {
			best, splits = time, n
		}
		if longest < evenEnough*share {
			break
		}
		split()
	}
	if splits < 0 {
		return nil
	}
	roots = initial
	for range splits {
		split()
	}
	var branches [][]int
	for _, root := range slices.Backward(roots) {
		branches = append(branches, s.subtree(root))
	}
	return branches
}

// feeding yields the steps whose results step i reads.
func (s *schedule) feeding(i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, id := range s.steps[i].inputs {
			if j := id - len(s.operands); j >= 0 && !yield(j) {
				return
			}
		}
	}
}

// subtree returns a step and all that it depends on, sorted.
func (s *schedule) subtree(root int) []int {
	steps := []int{root}
	for k := 0; k < len(steps); k++ {
		steps = slices.AppendSeq(steps, s.feeding(steps[k]))
	}
	return distinct(steps)
}

// lowerBranches deals the branches out, each to the thread that has least so far.
func (l *layout) lowerBranches(b *lower.Builder, branches [][]int, crew crew) {
	hands := make([][][]int, min(crew.threads, len(branches)))
	loads := make([]float64, len(hands))
	for _, steps := range branches {
		k := slices.Index(loads, slices.Min(loads))
		hands[k] = append(hands[k], steps)
		for _, i := range steps {
			loads[k] += l.work(i)
		}
	}
	team := b.NewTeam(crew.serial)
	for _, hand := range hands {
		for _, steps := range hand {
			l.lowerInTeam(team, l.schedule, steps, func(v view) lower.Array { return v.array })
		}
		team.EndTask()
	}
	team.Join(crew.threads, nil)
}
