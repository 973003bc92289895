package einsum

import (
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// pair is an expression that is a single dot_general. It has one path, so it needs no plan.
type pair struct {
	dot    graph.Op
	ranks  [2]int
	shared [][2]int // the axes of each label that both operands have
}

// maxPairRank keeps the searches of a pair's labels short.
const maxPairRank = 64

// newPair returns nil unless there are two inputs, and each label is once on two or three of the terms.
func newPair(inputs [][]int, output []int) *pair {
	if len(inputs) != 2 || max(len(inputs[0]), len(inputs[1]), len(output)) > maxPairRank {
		return nil
	}
	terms := [3][]int{inputs[0], inputs[1], output}
	for t, term := range terms {
		for axis, label := range term {
			lone := !slices.Contains(terms[(t+1)%3], label) && !slices.Contains(terms[(t+2)%3], label)
			if label == Ellipsis || lone || slices.Contains(term[:axis], label) {
				return nil
			}
		}
	}
	p := &pair{dot: backstage.Dot(inputs[0], inputs[1], output), ranks: [2]int{len(inputs[0]), len(inputs[1])}}
	for left, label := range inputs[0] {
		if right := slices.Index(inputs[1], label); right >= 0 {
			p.shared = append(p.shared, [2]int{left, right})
		}
	}
	return p
}

// takes reports whether operands are eager, and fit p with no broadcasting. A nil p takes none.
func (p *pair) takes(operands []*graph.Value) bool {
	if p == nil || len(operands) != 2 {
		return false
	}
	var shapes [2][]int
	for i, v := range operands {
		if v.Err() != nil || v.IsTraced() {
			return false
		}
		if shapes[i] = (*strided.Array)(backstage.Data(v)).Shape(); len(shapes[i]) != p.ranks[i] {
			return false
		}
	}
	differ := func(axes [2]int) bool { return shapes[0][axes[0]] != shapes[1][axes[1]] }
	return !slices.ContainsFunc(p.shared, differ) && tensor.Promote(operands[0].DType(), operands[1].DType()) != 0
}
