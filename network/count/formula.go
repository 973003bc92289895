// Package count counts the assignments that satisfy a Boolean formula, exactly or with weights, by
// contracting it. Package network/formats/cnf reads formulas from files.
package count

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/build"
)

// MaxVariables is the most that a [Formula] may have.
const MaxVariables = 1_000_000

// Formula is a conjunction of clauses, each a disjunction of literals. Variables count from 1, and
// the literal -v is the negation of v. A clause may be empty, or have a variable more than once.
type Formula struct {
	Variables int
	Clauses   [][]int
	// Weights is nil if the formula is not weighted. A literal that it lacks has the weight 1.
	Weights map[int]float64
}

func variable(literal int) int { return max(literal, -literal) }

func (f Formula) check() error {
	if f.Variables < 0 || f.Variables > MaxVariables {
		return fmt.Errorf("a formula has from 0 to %d variables, not %d", MaxVariables, f.Variables)
	}
	unknown := func(literal int) bool { return literal == 0 || literal < -f.Variables || literal > f.Variables }
	for i, clause := range f.Clauses {
		if k := slices.IndexFunc(clause, unknown); k >= 0 {
			return fmt.Errorf("clause %d: there is no literal %d among %d variables", i, clause[k], f.Variables)
		}
	}
	for literal, w := range f.Weights {
		if unknown(literal) || math.IsNaN(w) || math.IsInf(w, 0) {
			return fmt.Errorf("literal %d cannot have the weight %v in a formula of %d variables", literal, w, f.Variables)
		}
	}
	return nil
}

// Contraction returns the network whose value is the count, in float64 if the formula has weights
// and otherwise in int64, which wraps. Label v-1 is the variable v. The size of the network is
// linear in that of the formula.
func (f Formula) Contraction() (network.Contraction, error) {
	if f.Weights == nil {
		return encode(f, func(int) int64 { return 1 })
	}
	return f.weighted()
}

func (f Formula) weighted() (network.Contraction, error) {
	return encode(f, func(literal int) float64 {
		if w, given := f.Weights[literal]; given {
			return w
		}
		return 1
	})
}

func encode[T int64 | float64](f Formula, weight func(literal int) T) (network.Contraction, error) {
	if err := f.check(); err != nil {
		return network.Contraction{}, err
	}
	var n build.Network[T]
	for range f.Variables {
		n.Label(2)
	}
	used := make([]bool, f.Variables+1)
	for _, group := range groups(f.Clauses) {
		for _, literal := range group[0] {
			used[variable(literal)] = true
		}
		if len(group[0]) <= maxDense {
			addTable(&n, group)
			continue
		}
		for part := range slices.Chunk(group, maxGroup) {
			addChain(&n, part)
		}
	}
	for v := 1; v <= f.Variables; v++ {
		if no, yes := weight(-v), weight(v); !used[v] || no != 1 || yes != 1 {
			n.Add([]T{no, yes}, v-1)
		}
	}
	if n.Len() == 0 {
		n.Add([]T{1})
	}
	return n.Contraction()
}

// groups sorts the literals of each clause by variable, drops repeats and tautologies, and gathers
// the clauses that have the same variables.
func groups(clauses [][]int) (all [][][]int) {
	byVariable := func(a, b int) int { return cmp.Compare(variable(a), variable(b)) }
	var tidy [][]int
	for _, clause := range clauses {
		clause = slices.Compact(slices.Sorted(slices.Values(clause)))
		slices.SortFunc(clause, byVariable)
		if n := len(clause); len(slices.CompactFunc(clause, func(a, b int) bool { return a == -b })) == n {
			tidy = append(tidy, clause)
		}
	}
	slices.SortFunc(tidy, func(a, b []int) int { return cmp.Or(slices.CompareFunc(a, b, byVariable), slices.Compare(a, b)) })
	for i, clause := range tidy {
		if i == 0 || slices.CompareFunc(clause, tidy[i-1], byVariable) != 0 {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], clause)
	}
	return all
}

const (
	maxDense = 4  // variables of a clause that is one tensor
	maxGroup = 64 // clauses in a chain
)

// falsifier returns the value of its variable that makes a literal false.
func falsifier(literal int) int {
	if literal < 0 {
		return 1
	}
	return 0
}

// addTable adds the truth table of clauses that have the same variables.
func addTable[T int64 | float64](n *build.Network[T], clauses [][]int) {
	table := slices.Repeat([]T{1}, 1<<len(clauses[0]))
	for _, clause := range clauses {
		row := 0
		for _, literal := range clause {
			row = 2*row + falsifier(literal)
		}
		table[row] = 0
	}
	var labels []int
	for _, literal := range clauses[0] {
		labels = append(labels, variable(literal)-1)
	}
	n.Add(table, labels...)
}

// addChain adds clauses that have the same variables as an automaton that reads those in turn. Its
// state is 0 once all are satisfied. Any other stands for the clauses that are still false, which
// have begun alike. So m clauses need a bond of m+1 at most, where separate chains would have 2^m.
func addChain[T int64 | float64](n *build.Network[T], clauses [][]int) {
	state, states := slices.Repeat([]int{1}, len(clauses)), 2
	bond := n.Label(states)
	n.Add([]T{0, 1}, bond)
	for i, literal := range clauses[0] {
		next, count := make([]int, 2*states), 1 // by state and value
		for k, clause := range clauses {
			move := 2*state[k] + falsifier(clause[i])
			if next[move] == 0 {
				next[move], count = count, count+1
			}
			state[k] = next[move]
		}
		table := make([]T, len(next)*count)
		for move, to := range next {
			table[move*count+to] = 1
		}
		after := n.Label(count)
		n.Add(table, bond, variable(literal)-1, after)
		bond, states = after, count
	}
	accept := make([]T, states)
	accept[0] = 1
	n.Add(accept, bond)
}
