package gett

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
)

// vectorGroup is the loop that each form of kernel vectorizes, and vectorTensors
// are the tensors that must be contiguous along it.
var (
	vectorGroup   = [...]int{kernel.AlongRows: rows, kernel.AlongBatch: batch, kernel.AlongDepth: depth}
	vectorTensors = [...][]int{kernel.AlongRows: {tA, tC}, kernel.AlongBatch: {tA, tB, tC}, kernel.AlongDepth: {tA, tB}}
)

// strategy is one way to run a nest.
type strategy struct {
	*nest
	form kernel.Form
	// lead is the axes that run along the vectors. In a packed tensor they come first.
	lead   []int
	packed [3]bool
	// loops has the axes of each of the kernel's loops, fastest first. It follows
	// the axes' groups, except that all of lead is in the vectorized loop.
	loops   [numGroups][]int
	extent  []int // of a box
	threads int
	routine Routine // or nil

	packCost [3]float64 // cycles for each element
	cost     float64    // cycles for the whole contraction
}

func (s *strategy) vectorized(t int) bool { return slices.Contains(vectorTensors[s.form], t) }

// choose returns the strategy that is expected to be fastest.
func choose(spec Spec) *strategy {
	// Candidates are first compared as if all were in cache. Only those close to
	// the best have their boxes fitted, and the fewer the less there is to gain.
	const closeTo, cyclesPerFit, maxFits = 2, 100e3, 24

	leads := allLeads(spec)
	traffic := leads[0].leastTraffic()
	var candidates []*strategy
	best := math.Inf(1)
	for packs := range 8 {
		for i := range leads {
			if s := leads[i].packing(packs, closeTo*best-traffic); s != nil {
				s.cost += traffic
				candidates = append(candidates, s)
				best = min(best, s.cost)
			}
		}
	}
	byCost := func(a, b *strategy) int { return cmp.Compare(a.cost, b.cost) }
	slices.SortStableFunc(candidates, byCost)

	threads := int(min(max(best/cyclesPerThread, 1), float64(spec.Threads)))
	for _, s := range candidates {
		s.threads = threads
	}
	if threads == 1 && candidates[0].fitsFirstLevel() {
		return candidates[0]
	}
	fits := int(min(2+best/cyclesPerFit, maxFits, float64(len(candidates))))
	candidates = slices.DeleteFunc(candidates[:fits], func(s *strategy) bool { return s.cost > closeTo*best })
	for _, s := range candidates {
		s.fitBox()
	}
	return slices.MinFunc(candidates, byCost)
}

// allLeads returns the leads of every form. The forms that treat the operands
// alike take the larger as A.
func allLeads(spec Spec) []strategy {
	spec.Problem = spec.Problem.Fuse()
	straight, swapped := newNest(spec, false), newNest(spec, true)
	if straight.elements[tA] < straight.elements[tB] {
		straight, swapped = swapped, straight
	}
	return slices.Concat(straight.leads(kernel.AlongRows), swapped.leads(kernel.AlongRows),
		straight.leads(kernel.AlongBatch), straight.leads(kernel.AlongDepth))
}

// leads returns a strategy, with nothing packed, for each sensible choice of the
// axes that run along the vectors in the given form.
func (n *nest) leads(form kernel.Form) []strategy {
	if !n.family.Has(form) {
		return nil
	}
	var found []strategy
	add := func(lead []int) {
		known := slices.ContainsFunc(found, func(s strategy) bool { return slices.Equal(s.lead, lead) })
		if !known && (len(lead) > 0 || form == kernel.AlongRows) {
			found = append(found, strategy{nest: n, form: form, lead: lead, threads: 1})
		}
	}
	// In the order of a tensor's memory, that tensor may need no packing.
	var firstLines []int
	for _, t := range vectorTensors[form] {
		add(n.inOrderOf(vectorGroup[form], t))
		firstLines = append(firstLines, n.prefix(n.byMemory[t], n.family.Lanes)...)
	}
	// With the axes of each tensor's first vector last, packing is by whole
	// transposed tiles.
	var far, near []int
	for _, i := range n.inOrderOf(vectorGroup[form], tA) {
		if slices.Contains(firstLines, i) {
			near = append(near, i)
		} else {
			far = append(far, i)
		}
	}
	add(append(far, near...))
	if form == kernel.AlongBatch {
		// Any kept axes can serve as a batch, if an operand that lacks one is
		// repeated along it when packed.
		for _, t := range []int{tC, tA} {
			kept := slices.DeleteFunc(slices.Clone(n.byMemory[t]), func(i int) bool { return n.axes[i].group == depth })
			add(n.prefix(kept, 4*n.family.Lanes))
		}
	}
	return found
}

// packing returns the strategy that packs the tensors whose bits are set, as one
// box, or nil if that is impossible or would cost more than limit in cache.
func (s *strategy) packing(packs int, limit float64) *strategy {
	c := *s
	var least float64
	for t := range c.packed {
		c.packed[t] = packs>>t&1 != 0
		if c.packed[t] {
			least += packCall + c.elements[t]*float64(c.elemBytes())/32
		} else if c.mustPack(t) {
			return nil
		}
	}
	if least > limit {
		return nil
	}
	c.orderLoops()
	c.extent = make([]int, len(c.axes))
	for i, x := range c.axes {
		c.extent[i] = x.size
	}
	whole := c.measure()
	if c.cost = c.kernelCycles(&whole, 1); c.cost+least > limit {
		return nil
	}
	for t, packed := range c.packed {
		if packed {
			if s.packCost[t] == 0 {
				s.packCost[t] = c.estimatePackCost(t)
			}
			c.packCost[t] = s.packCost[t]
			c.cost += packCall + whole.volume[t]*c.packCost[t]
		}
	}
	return &c
}

// orderLoops makes each loop follow the memory of a tensor that is read in
// place, the larger if there are two. Packed tensors then follow the loops.
func (s *strategy) orderLoops() {
	holders := [numGroups][]int{batch: {tC, tA, tB}, rows: {tC, tA}, cols: {tC, tB}, depth: {tB, tA}}
	weight := func(t int) float64 {
		if s.packed[t] {
			return -1 / s.elements[t]
		}
		return s.elements[t]
	}
	for g := range s.loops {
		t := slices.MaxFunc(holders[g], func(t, u int) int { return cmp.Compare(weight(t), weight(u)) })
		s.loops[g] = s.inOrderOf(g, t)
		if inLead := func(i int) bool { return slices.Contains(s.lead, i) }; slices.ContainsFunc(s.loops[g], inLead) {
			s.loops[g] = slices.DeleteFunc(slices.Clone(s.loops[g]), inLead)
		}
	}
	g := vectorGroup[s.form]
	s.loops[g] = slices.Concat(s.lead, s.loops[g])
}
