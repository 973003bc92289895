package contract

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
)

// Threads gain little within a small step. But branches of the tree that have only such steps
// depend on nothing but operands, so they can all run first, side by side.

// Branching holds the seconds on one thread that decide it. Tests change it.
var Branching = struct {
	Small float64 // the most in a step of a branch
	Fork  float64 // what starting the branches costs
}{150e-6, 5e-6}

// branches returns the steps of each branch to run side by side, longest first, or nil if
// that would gain too little.
func (s *Schedule) branches(threads int) [][]int {
	// Each split of the longest branch is tried, until it is this much of a thread's share.
	const evenEnough, worthwhile = 0.25, 0.9
	alone, threaded, small := make([]float64, len(s.Steps)), make([]float64, len(s.Steps)), make([]bool, len(s.Steps))
	var roots []int // of the branches, shortest first
	var total, threadedTotal float64
	for i := range s.Steps {
		alone[i] = s.seconds(i, 1)
		threaded[i], small[i] = s.seconds(i, threads), alone[i] <= Branching.Small && i < len(s.Steps)-1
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
		roots, total, after = roots[:len(roots)-1], total-s.seconds(i, 1), after+s.seconds(i, threads)
		for j := range s.feeding(i) {
			at, _ := slices.BinarySearchFunc(roots, j, byWork)
			roots = slices.Insert(roots, at, j)
		}
	}
	best, splits := worthwhile*threadedTotal, -1
	for n := 0; len(roots) > 0; n++ {
		longest, share := alone[roots[len(roots)-1]], total/float64(threads)
		if time := Branching.Fork + max(longest, share+longest/4) + after; time < best {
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
func (s *Schedule) feeding(i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, id := range s.Steps[i].Inputs {
			if j := id - len(s.Operands); j >= 0 && !yield(j) {
				return
			}
		}
	}
}

// subtree returns a step and all that it depends on, sorted.
func (s *Schedule) subtree(root int) []int {
	steps := []int{root}
	for k := 0; k < len(steps); k++ {
		steps = slices.AppendSeq(steps, s.feeding(steps[k]))
	}
	return Distinct(steps)
}

// lowerBranches gives each branch to the thread that has least so far.
func (l *layout) lowerBranches(b *lower.Builder, branches [][]int, tc teamContext) {
	tasks := make([][][]int, min(tc.threads, len(branches)))
	loads := make([]float64, len(tasks))
	for _, steps := range branches {
		k := slices.Index(loads, slices.Min(loads))
		tasks[k] = append(tasks[k], steps)
		for _, i := range steps {
			loads[k] += l.seconds(i, 1)
		}
	}
	team := b.NewTeam(tc.serial)
	for _, task := range tasks {
		for _, steps := range task {
			l.lowerInTeam(team, l.Schedule, steps, func(v view) lower.Array { return v.array })
		}
		team.EndTask()
	}
	team.Join(tc.threads, nil)
}
