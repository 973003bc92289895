package pathopt

import (
	"math/rand/v2"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/pathopt/internal/bisect"
)

// dissector builds and mends trees with light cuts through a graph.
type dissector struct {
	*graph
	meter  *meter
	cutter bisect.Cutter
	hyper  *bisect.Hypergraph // a vertex for each tensor, and a last for the output
	merges []merge
}

func newDissector(g *graph, m *meter, rng *rand.PCG) *dissector {
	spend := func(work int) bool {
		m.spend(work)
		return !m.stopped()
	}
	return &dissector{
		graph: g, meter: m,
		cutter: bisect.Cutter{Rand: rand.New(rng), Spend: spend},
		hyper:  bisect.New(append(g.terms[:len(g.terms):len(g.terms)], g.output()), g.labelBits()),
	}
}

// join appends the merge of a and b, either of which may be none.
func (d *dissector) join(a, b int32) int32 {
	if a == none || b == none {
		return max(a, b)
	}
	d.merges = append(d.merges, merge{a, b})
	return int32(len(d.terms) + len(d.merges) - 1)
}

// build returns a tree made by cutting the graph again and again, or nil if the
// meter stops. The smaller side has at least the share first of the tensors in
// the first cut, and the share rest in the others.
func (d *dissector) build(first, rest float64) []merge {
	n := len(d.terms)
	d.merges = make([]merge, 0, n-1)
	ids := ints.Range(int32(n + 1))
	ids[n] = none
	if d.divide(d.hyper, ids, first, rest); d.meter.stopped() {
		return nil
	}
	return d.merges
}

func (d *dissector) divide(h *bisect.Hypergraph, ids []int32, share, rest float64) int32 {
	if len(ids) <= 3 || d.meter.stopped() {
		top := int32(none)
		for _, id := range ids {
			top = d.join(top, id)
		}
		return top
	}
	least := max(1, int(share*float64(len(ids))))
	sides := d.cutter.Cut(h, least, len(ids)-least)
	var parts [2][]int32
	for v, side := range sides {
		parts[side] = append(parts[side], ids[v])
	}
	d.meter.spend(1000)
	return d.join(d.divide(h.Side(sides, 0), parts[0], rest, rest), d.divide(h.Side(sides, 1), parts[1], rest, rest))
}

// recut returns the tree with a lighter cut around the tensors under one step,
// whose number may change by the given share. Each side keeps the old tree's
// order among its own tensors. As the weight of cuts is submodular, that seldom
// makes another of them heavier.
func (d *dissector) recut(merges []merge, step int, tolerance float64) []merge {
	n := len(d.terms)
	waist := int32(n + step)
	under := make([]uint8, 2*n-1)
	under[waist] = 1
	for i := step; i >= 0; i-- {
		under[merges[i][0]], under[merges[i][1]] = under[n+i], under[n+i]
	}
	sides, count := append(under[:n:n], 0), 0
	for _, side := range sides {
		count += int(side)
	}
	margin := 1 + int(tolerance*float64(min(count, n-count)))
	sides = d.cutter.Improve(d.hyper, sides, max(1, count-margin), min(n, count+margin))

	// parts holds each subtree's share of the outside and of the inside.
	d.merges = make([]merge, 0, n-1)
	parts := make([][2]int32, 2*n-1)
	for i := range n {
		parts[i] = [2]int32{none, none}
		parts[i][sides[i]^sides[n]] = int32(i)
	}
	var branches []int32 // off the way from the waist to the root
	for i, way := 0, waist; i < len(merges); i++ {
		m, id := merges[i], int32(n+i)
		if m[0] == way || m[1] == way {
			branches, way = append(branches, m[0]^m[1]^way), id
			continue
		}
		a, b := parts[m[0]], parts[m[1]]
		parts[id] = [2]int32{d.join(a[0], b[0]), d.join(a[1], b[1])}
	}
	top := int32(none)
	for i := range branches {
		top = d.join(top, parts[branches[len(branches)-1-i]][1])
	}
	top = d.join(d.join(top, parts[waist][1]), parts[waist][0])
	for _, id := range branches {
		top = d.join(top, parts[id][0])
	}
	d.meter.spend(30 * n)
	return d.merges
}
