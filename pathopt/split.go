package pathopt

import (
	"context"
	"math"
)

// reorder returns t with the merges of each span put in greedy order. A span
// keeps its number of merges, so the ids outside it stay as they are.
func (t *Tree) reorder(spans []span) *Tree {
	n := len(t.net.terms)
	labels := t.labels()
	for _, s := range spans {
		var ids []int32 // by id within the span's own network
		for _, m := range t.merges[s.first : s.last+1] {
			for _, in := range m {
				if int(in) < n+s.first {
					ids = append(ids, in)
				}
			}
		}
		sub := t.net.subnetwork(labels, ids, labels[n+s.last])
		g := newGreedy(newGraph(sub), newMeter(context.Background()))
		g.run(plainGreedy, math.Inf(1))
		for i, m := range g.merges {
			t.merges[s.first+i] = merge{ids[m[0]], ids[m[1]]}
			ids = append(ids, int32(n+s.first+i))
		}
	}
	return newTree(t.net, t.merges)
}

// subnetwork returns the network that contracts the tensors ids to output,
// with its labels renumbered. Its terms are not sorted.
func (c *checked) subnetwork(labels [][]int32, ids, output []int32) *checked {
	sub := &checked{terms: make([][]int32, len(ids)), rates: c.rates}
	local := make(map[int32]int32)
	for i, id := range ids {
		for _, l := range labels[id] {
			k, ok := local[l]
			if !ok {
				k = int32(len(sub.labels))
				local[l] = k
				sub.labels = append(sub.labels, labelInfo{bits: c.labels[l].bits})
			}
			sub.labels[k].degree++
			sub.terms[i] = append(sub.terms[i], k)
		}
	}
	for _, l := range output {
		sub.labels[local[l]].output = true
	}
	return sub
}
