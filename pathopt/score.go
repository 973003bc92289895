package pathopt

import (
	"math"
	"slices"
)

// scoreWork is the work of newTree for each step.
const scoreWork = 400

// extent is a product of sizes from which a factor, even 0, can be removed.
type extent struct {
	bits  float64
	zeros int32
}

// scale multiplies e by the size of l to the given power.
func (e *extent) scale(l labelInfo, power int32) {
	e.bits += float64(power) * l.bits
	if l.empty {
		e.zeros += power
	}
}

func (e *extent) mul(f extent) {
	e.bits += f.bits
	e.zeros += f.zeros
}

func (e extent) log2() float64 {
	if e.zeros > 0 {
		return math.Inf(-1)
	}
	return max(e.bits, 0)
}

// newTree scores merges without listing the labels of any intermediate, which
// can take quadratic time. A step's cost is the product of its inputs' sizes
// less the labels they share, and its size is that less the labels it sums.
func newTree(whole *checked, merges []merge, sliced ...int32) *Tree {
	t := &Tree{whole: whole, merges: merges, costs: make([]stepCost, len(merges)), size: math.Inf(-1)}
	t.sliced = slices.Compact(slices.Sorted(slices.Values(sliced)))
	t.net = whole.without(t.sliced)
	for _, l := range t.sliced {
		t.slices += whole.labels[l].bits
	}
	t.placeLabels()
	var flops, total logSum
	traffic, log2FlopSeconds := whole.rates.traffic(), math.Log2(1/whole.rates.MultiplyAdds)
	for i, m := range merges {
		cost := &t.costs[i]
		var time logSum // Rates.Seconds, in multiply-adds
		for _, in := range inputs(&m) {
			size, perSlice := t.describe(in)
			cost.flops.mul(size)
			cost.perSlice = cost.perSlice || perSlice
			time.add(size.log2(), traffic)
		}
		cost.size.mul(cost.flops)
		time.add(cost.size.log2(), traffic)
		time.add(cost.flops.log2(), 1)
		time.add(0, whole.rates.MultiplyAdds/whole.rates.Steps)
		cost.time = time.log2() + log2FlopSeconds
		if cost.perSlice {
			total.add(cost.time+t.slices, 1)
		} else {
			total.add(cost.time, 1)
		}
		flops.add(cost.flops.log2(), 1)
		t.size = max(t.size, cost.size.log2())
	}
	t.flops, t.time = flops.log2()+t.slices, total.log2()
	t.peak, _ = t.findPeak()
	return t
}

// describe returns a tensor's size, and whether it differs between slices.
func (t *Tree) describe(id int32) (size extent, perSlice bool) {
	if step := int(id) - len(t.net.terms); step >= 0 {
		return t.costs[step].size, t.costs[step].perSlice
	}
	for _, l := range t.net.terms[id] {
		size.scale(t.net.labels[l], 1)
	}
	return size, len(t.net.terms[id]) < len(t.whole.terms[id])
}

// findPeak returns log2 of the peak, and the first step that reaches it.
func (t *Tree) findPeak() (bits float64, step int) {
	if math.IsInf(t.size, -1) {
		return t.size, 0
	}
	n := int32(len(t.net.terms))
	share := func(step int32) float64 { return math.Exp2(t.costs[step].size.log2() - t.size) }
	held, peak := 0.0, 0.0
	for i, m := range t.merges {
		if held += share(int32(i)); held > peak {
			peak, step = held, i
		}
		for _, in := range inputs(&m) {
			if in >= n {
				held -= share(in - n)
			}
		}
	}
	return t.size + math.Log2(peak), step
}

// placeLabels divides each step's flops by the labels that its inputs share,
// and its size by those that it sums. Taking a label's operands in depth-first
// order, it is shared at the lowest common ancestor of each consecutive two,
// and summed at the highest of these. Tarjan's offline method finds them.
func (t *Tree) placeLabels() {
	c := t.net
	n := int32(len(c.terms))
	root := n + int32(len(t.merges)) - 1
	t.summedAt = filled(len(c.labels), none)
	lastSeen := filled(len(c.labels), none)
	up := filled(int(root)+1, none) // an ancestor, once the subtree is finished

	type visit struct {
		id, parent int32
		entered    bool
	}
	stack := append(make([]visit, 0, 16), visit{id: root, parent: none})
	for len(stack) > 0 {
		v := &stack[len(stack)-1]
		id := v.id
		if id >= n && !v.entered {
			v.entered = true
			for _, in := range inputs(&t.merges[id-n]) {
				stack = append(stack, visit{id: in, parent: id})
			}
			continue
		}
		if id < n {
			for _, l := range c.terms[id] {
				at := v.parent
				if lastSeen[l] != none {
					at = unfinishedAncestor(up, lastSeen[l])
					t.costs[at-n].flops.scale(c.labels[l], -1)
				}
				lastSeen[l] = id
				if !c.labels[l].output {
					t.summedAt[l] = max(t.summedAt[l], at)
				}
			}
		}
		up[id] = v.parent
		stack = stack[:len(stack)-1]
	}
	for l, at := range t.summedAt {
		if at != none {
			t.costs[at-n].size.scale(c.labels[l], -1)
		}
	}
}

func unfinishedAncestor(up []int32, id int32) int32 {
	top := id
	for up[top] != none {
		top = up[top]
	}
	for id != top {
		id, up[id] = up[id], top
	}
	return top
}

func filled(n int, v int32) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = v
	}
	return s
}
