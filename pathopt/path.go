package pathopt

import (
	"fmt"
	"math/bits"
	"slices"
)

// Path is a contraction order in opt_einsum's linear format. Each step lists
// positions in the current list of tensors, which starts as the operands. The
// step removes those tensors and appends their contraction.
type Path [][]int

// merge holds the SSA ids of a step's inputs. The second is none in a
// one-tensor step.
type merge = [2]int32

const none = -1

// span marks the merges, first to last inclusive, that stand for one step of
// three or more tensors.
type span struct{ first, last int }

// parsePath converts a path over n operands to SSA form. Steps of three or
// more tensors are paired off in arbitrary order and reported as spans.
func parsePath(n int, path Path) ([]merge, []span, error) {
	var (
		merges = make([]merge, 0, max(n, len(path)))
		spans  []span
		ids    []int32
		sorted []int
	)
	live := newLiveSet(n, 2*n+len(path))
	count := n
	for i, step := range path {
		if len(step) == 0 {
			return nil, nil, fmt.Errorf("pathopt: step %d of the path is empty", i)
		}
		ids = ids[:0]
		for _, pos := range step {
			if pos < 0 || pos >= count {
				return nil, nil, fmt.Errorf("pathopt: step %d of the path has position %d, but the positions left are 0 to %d", i, pos, count-1)
			}
			ids = append(ids, live.at(pos))
		}
		sorted = append(sorted[:0], step...)
		slices.Sort(sorted)
		for j, pos := range sorted[1:] {
			if pos == sorted[j] {
				return nil, nil, fmt.Errorf("pathopt: step %d of the path has position %d twice", i, pos)
			}
		}
		for _, id := range ids {
			live.add(id, -1)
		}
		if len(step) == 1 {
			ids = append(ids, none)
		} else if len(step) > 2 {
			spans = append(spans, span{len(merges), len(merges) + len(step) - 2})
		}
		for j := 0; j+1 < len(ids); j += 2 {
			ids = append(ids, int32(n+len(merges)))
			merges = append(merges, merge{ids[j], ids[j+1]})
		}
		live.add(ids[len(ids)-1], 1)
		count -= len(step) - 1
	}
	if count > 1 {
		return nil, nil, fmt.Errorf("pathopt: the path ends after %d steps with %d tensors left, not one", len(path), count)
	}
	if n == 1 {
		merges = append(merges[:0], merge{0, none})
	}
	return merges, spans, nil
}

// Path returns the tree's steps in linear format, one or two tensors each.
func (t *Tree) Path() Path {
	if !t.made() {
		return nil
	}
	steps := make([][]int, len(t.merges))
	for i, m := range t.merges {
		steps[i] = []int{int(m[0]), int(m[1])}[:len(inputs(&m))]
	}
	path, _ := FromSSA(steps) // a tree's steps are valid
	return path
}

// FromSSA converts steps in static single assignment form, like cotengra's ssa_path. In
// those, the n operands are 0 to n-1, and the result of step i is n+i.
func FromSSA(steps [][]int) (Path, error) {
	n := 1
	for _, step := range steps {
		n += max(len(step)-1, 0)
	}
	live, used := newLiveSet(n, n+len(steps)), make([]bool, n+len(steps))
	path, positions := make(Path, len(steps)), make([]int, 0, n+len(steps))
	for i, step := range steps {
		for _, id := range step {
			if id < 0 || id >= n+i || used[id] {
				return nil, fmt.Errorf("pathopt: step %d takes tensor %d, which is not made yet or is used up", i, id)
			}
			positions, used[id] = append(positions, live.position(int32(id))), true
		}
		for _, id := range step {
			live.add(int32(id), -1)
		}
		live.add(int32(n+i), 1)
		path[i], positions = slices.Clip(positions), positions[len(positions):]
	}
	return path, nil
}

func inputs(m *merge) []int32 {
	if m[1] == none {
		return m[:1]
	}
	return m[:]
}

// liveSet is a Fenwick tree over SSA ids that counts those not yet consumed.
// A tensor's position in the linear format is the number of live ids below it.
type liveSet []int32

// newLiveSet returns a set with room for size ids, of which the first n are live.
func newLiveSet(n, size int) liveSet {
	s := make(liveSet, size+1)
	for i := 1; i <= size; i++ {
		s[i] = int32(min(i, n) - min(i&(i-1), n))
	}
	return s
}

func (s liveSet) add(id, delta int32) {
	for i := int(id) + 1; i < len(s); i += i & -i {
		s[i] += delta
	}
}

func (s liveSet) position(id int32) int {
	pos := 0
	for i := id; i > 0; i &= i - 1 {
		pos += int(s[i])
	}
	return pos
}

func (s liveSet) at(pos int) int32 {
	id := 0
	for stride := 1 << bits.Len(uint(len(s))); stride > 0; stride >>= 1 {
		if next := id + stride; next < len(s) && int(s[next]) <= pos {
			id = next
			pos -= int(s[next])
		}
	}
	return int32(id)
}
