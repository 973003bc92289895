package pathopt

import (
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/pathopt/internal/heap"
)

// region is a connected set of a tree's steps, as a graph of its own. Its
// tensors are the subtrees that those steps take, and its output is the result
// of the last.
type region struct {
	*graph
	merges []merge // the region's steps
	origin []int32 // by label: its number in the whole graph

	whole []merge
	inner []bool  // by step of whole: it is in the region
	last  int     // the last of those steps
	ids   []int32 // by tensor: its id in whole
}

// newRegion takes time linear in the size of g.
func newRegion(g *graph, whole []merge, inner []bool, m *meter) *region {
	n := len(g.terms)
	r := &region{whole: whole, inner: inner}
	local := filled(2*n-1, none) // the id in the region that holds each tensor
	for i, step := range whole {
		for _, in := range step {
			if inner[i] && (int(in) < n || !inner[int(in)-n]) {
				local[in], r.ids, r.last = int32(len(r.ids)), append(r.ids, in), i
			}
		}
	}
	for i, step := range whole {
		if inner[i] {
			local[n+i], r.last = int32(len(r.ids)+len(r.merges)), i
			r.merges = append(r.merges, merge{local[step[0]], local[step[1]]})
		}
	}
	for i, step := range slices.Backward(whole) {
		if !inner[i] {
			local[step[0]], local[step[1]] = local[n+i], local[n+i]
		}
	}
	r.graph, r.origin = g.quotient(local[:n], len(r.ids))
	m.spend(100*n + 30*g.axes + 10*len(g.labels))
	return r
}

// quotient returns the graph in which the tensors of each of n groups have been
// contracted, and those of no group stand for the output. It also returns the
// old number of each label.
func (g *graph) quotient(groups []int32, n int) (*graph, []int32) {
	type use struct {
		group             int32 // the first that has the label
		inside, elsewhere bool
		outside           bool
	}
	uses := make([]use, len(g.labels))
	for i, term := range g.terms {
		for _, l := range term {
			switch u := &uses[l]; {
			case groups[i] == none:
				u.outside = true
			case !u.inside:
				u.inside, u.group = true, groups[i]
			case u.group != groups[i]:
				u.elsewhere = true
			}
		}
	}
	c := &checked{terms: make([][]int32, n), rates: g.net.rates}
	var origin []int32
	local := filled(len(g.labels), none)
	for l, u := range uses {
		if output := u.outside || g.labels[l].output; u.inside && (u.elsewhere || output) {
			local[l], origin = int32(len(origin)), append(origin, int32(l))
			c.labels = append(c.labels, labelInfo{bits: g.labels[l].bits, output: output})
		}
	}
	for i, term := range g.terms {
		for _, l := range term {
			if groups[i] != none && local[l] != none {
				c.terms[groups[i]] = append(c.terms[groups[i]], local[l])
			}
		}
	}
	for i := range c.terms {
		c.settle(i)
	}
	return newGraph(c), origin
}

// splice returns the whole tree with the region contracted by merges.
func (r *region) splice(merges []merge) []merge {
	n := len(r.whole) + 1
	out := make([]merge, 0, n-1)
	add := func(a, b int32) int32 {
		out = append(out, merge{a, b})
		return int32(n + len(out) - 1)
	}
	ids := append(make([]int32, 0, 2*n-1), ints.Range(int32(n))...) // by id in whole
	for i, step := range r.whole {
		id := int32(none)
		if !r.inner[i] {
			id = add(ids[step[0]], ids[step[1]])
		} else if i == r.last {
			local := make([]int32, 0, 2*len(r.ids))
			for _, in := range r.ids {
				local = append(local, ids[in])
			}
			for _, m := range merges {
				id = add(local[m[0]], local[m[1]])
				local = append(local, id)
			}
		}
		ids = append(ids, id)
	}
	return out
}

// lift returns the numbers that labels have in the whole graph.
func (r *region) lift(labels []int32) []int32 {
	lifted := make([]int32, len(labels))
	for i, l := range labels {
		lifted[i] = r.origin[l]
	}
	return lifted
}

// around marks a connected set of steps that grows from one, dearest first.
func (t *Tree) around(seed, steps int) []bool {
	n := int32(len(t.net.terms))
	parents := filled(len(t.merges), none)
	for i, m := range t.merges {
		for _, in := range m {
			if in >= n {
				parents[in-n] = int32(i)
			}
		}
	}
	inner := make([]bool, len(t.merges))
	rim := heap.Queue{{B: int32(seed)}}
	for age := int32(0); int(age) < steps && len(rim) > 0; age++ {
		i := rim.Pop().B
		inner[i] = true
		for _, next := range [3]int32{parents[i], t.merges[i][0] - n, t.merges[i][1] - n} {
			if next >= 0 && !inner[next] {
				rim.Push(heap.Item{Score: -t.costs[next].flops.bits, A: age, B: next})
			}
		}
	}
	return inner
}
