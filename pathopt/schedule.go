package pathopt

import (
	"math"

	"github.com/tfx/tfx/internal/base/ints"
)

// depthFirst returns t with its steps in the depth-first order that has the
// lowest peak (Liu, 1986): of two inputs, the first made is that which needs the
// more memory beyond its own result.
func (t *Tree) depthFirst() *Tree {
	n := int32(len(t.net.terms))
	// Both are by id, as shares of the largest result, and 0 for an operand.
	held := make([]float64, n, int(n)+len(t.merges))
	peak := make([]float64, n, cap(held))
	firsts := make([]merge, len(t.merges))
	for i, m := range t.merges {
		if m[1] != none && peak[m[1]]-held[m[1]] > peak[m[0]]-held[m[0]] {
			m[0], m[1] = m[1], m[0]
		}
		firsts[i] = m
		var most, sum float64
		for _, in := range inputs(&m) {
			most, sum = max(most, sum+peak[in]), sum+held[in]
		}
		own := math.Exp2(t.costs[i].size.log2() - max(t.size, 0))
		held, peak = append(held, own), append(peak, max(most, sum+own))
	}

	// Going backward, a step comes before its last input, and that before its first.
	ids := ints.Range(int32(len(held)))
	merges := make([]merge, len(t.merges))
	costs := make([]stepCost, len(t.merges))
	next := len(merges)
	for stack := []int32{int32(len(held) - 1)}; len(stack) > 0; {
		id := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; id >= n {
			next--
			ids[id], merges[next], costs[next] = n+int32(next), firsts[id-n], t.costs[id-n]
			stack = append(stack, inputs(&firsts[id-n])...)
		}
	}
	for i, m := range merges {
		if merges[i][0] = ids[m[0]]; m[1] != none {
			merges[i] = merge{min(ids[m[0]], ids[m[1]]), max(ids[m[0]], ids[m[1]])}
		}
	}
	ordered := *t
	ordered.merges, ordered.costs, ordered.summedAt = merges, costs, make([]int32, len(t.summedAt))
	for l, id := range t.summedAt {
		if ordered.summedAt[l] = none; id != none {
			ordered.summedAt[l] = ids[id]
		}
	}
	ordered.peak, _ = ordered.findPeak()
	return &ordered
}
