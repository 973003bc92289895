package blocks

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/pathopt"
)

const (
	// maxExhaustive is the most operands for which every path is tried.
	maxExhaustive = 8
	// elementCost is the multiply-adds that take as long as writing an element and copying it once.
	elementCost = 16
	// reuses is how often a plan with fixed operands is taken to run.
	reuses = 6
)

// A path is pairs of nodes, which are numbered as the operands and then as the pairs' products.
type path [][2]int

// findPath returns an order of contraction that is cheap in the multiply-adds of the blocks.
func findPath(operands []Operand, fixed int) (path, error) {
	if len(operands) <= 2 {
		return path{{0, 1}}[:len(operands)-1], nil
	}
	c := &costs{group: operands[0].Group}
	for k, o := range operands {
		t := tally{total: o.Total, fixed: k < fixed}
		for axis, label := range o.Labels {
			end := 2 * label
			if label == len(c.legs)/2 {
				c.legs = append(c.legs, o.Legs[axis], o.Legs[axis].Flip())
			} else {
				end++
			}
			t.ends = append(t.ends, end)
		}
		slices.Sort(t.ends)
		c.operands = append(c.operands, t)
	}
	if len(operands) <= maxExhaustive {
		if p := c.exhaustive(); p != nil {
			return p, nil
		}
	}
	return c.bestOfSearches()
}

// A tally is what the cost of a product needs to know of a tensor. Its legs are ends: 2l is
// the first leg that has the label l, and 2l+1 the second.
type tally struct {
	ends  []int
	total abelian.Charge
	fixed bool
}

type costs struct {
	group    *abelian.Group
	legs     []abelian.Leg // by end
	operands []tally
}

// sizes returns the sectors of the product of some ends, with no Fusion if there are too many. It
// starts from those with the fewest, whose products are small and recur.
func (c *costs) sizes(ends []int) (sizes sectorSizes) {
	legs := make([]abelian.Leg, 0, 8)
	for _, end := range ends {
		legs = append(legs, c.legs[end])
	}
	slices.SortStableFunc(legs, func(a, b abelian.Leg) int { return len(a.Sectors()) - len(b.Sectors()) })
	// A product and its opposite are one entry in the cache.
	sizes.group, sizes.flipped = c.group, len(legs) > 0 && legs[0].In
	for k := 0; k < len(legs) && sizes.flipped; k++ {
		legs[k] = legs[k].Flip()
	}
	sizes.Fusion, _ = abelian.Fuse(legs)
	return sizes
}

type sectorSizes struct {
	*abelian.Fusion
	group   *abelian.Group
	flipped bool
}

// own turns a charge of the product into that of the fusion, or back.
func (s sectorSizes) own(q abelian.Charge) abelian.Charge {
	if s.flipped {
		return s.group.Neg(q)
	}
	return q
}

func (s sectorSizes) of(q abelian.Charge) float64 {
	if sector, found := s.Find(s.own(q)); found {
		return float64(s.Sectors[sector].Dim)
	}
	return 0
}

// sides returns the ends that only x has, those of x that y shares, and those that only y has.
func sides(x, y tally) (rows, summed, cols []int) {
	rows, summed = make([]int, 0, len(x.ends)), make([]int, 0, len(x.ends))
	for _, end := range x.ends {
		if slices.Contains(y.ends, end^1) {
			summed = append(summed, end)
		} else {
			rows = append(rows, end)
		}
	}
	return rows, summed, slices.DeleteFunc(slices.Clone(y.ends), func(end int) bool { return slices.Contains(summed, end^1) })
}

// multiply returns a product and its cost.
func (c *costs) multiply(x, y tally) (product tally, cost float64) {
	rows, summed, cols := sides(x, y)
	product = tally{slices.Concat(rows, cols), c.group.Add(x.total, y.total), x.fixed && y.fixed}
	slices.Sort(product.ends)
	height, depth, width := c.sizes(rows), c.sizes(summed), c.sizes(cols)
	if height.Fusion == nil || depth.Fusion == nil || width.Fusion == nil {
		return product, math.Inf(1)
	}
	for _, row := range height.Sectors {
		rest := c.group.Neg(height.own(row.Charge))
		cost += float64(row.Dim) * width.of(c.group.Add(product.total, rest)) * (depth.of(c.group.Add(x.total, rest)) + elementCost)
	}
	if product.fixed {
		cost /= reuses
	}
	return product, cost
}

// exhaustive returns the cheapest path with no outer product, or nil if there is none. It
// finishes the cheapest subsets first, so it never prices a product of those that cost more than the whole.
func (c *costs) exhaustive() path {
	type subset struct {
		tally
		cost float64
		left uint
		done bool
	}
	n := len(c.operands)
	all := uint(1)<<n - 1
	best := slices.Repeat([]subset{{cost: math.Inf(1)}}, 1<<n)
	for k, t := range c.operands {
		best[1<<k] = subset{tally: t}
	}
	for !best[all].done {
		next := uint(0)
		for set := range all + 1 {
			if !best[set].done && best[set].cost < best[next].cost {
				next = set
			}
		}
		if next == 0 {
			return nil
		}
		x := &best[next]
		x.done = true
		for other := all &^ next; other > 0; other = (other - 1) &^ next & all {
			y, union := &best[other], &best[next|other]
			if !y.done || x.cost+y.cost >= min(union.cost, best[all].cost) || !slices.ContainsFunc(x.ends, func(end int) bool { return slices.Contains(y.ends, end^1) }) {
				continue
			}
			if product, cost := c.multiply(x.tally, y.tally); x.cost+y.cost+cost < union.cost {
				*union = subset{tally: product, cost: x.cost + y.cost + cost, left: next}
			}
		}
	}
	var p path
	var build func(set uint) int
	build = func(set uint) int {
		if bits.OnesCount(set) == 1 {
			return bits.TrailingZeros(set)
		}
		pair := [2]int{build(best[set].left), build(set &^ best[set].left)}
		p = append(p, pair)
		return n + len(p) - 1
	}
	build(all)
	return p
}

// bestOfSearches returns the cheaper of two paths for dense tensors: those with the whole
// legs, and those with the typical sector of each.
func (c *costs) bestOfSearches() (best path, err error) {
	least := math.Inf(1)
	for _, size := range []func(abelian.Leg) int{abelian.Leg.Dim, func(l abelian.Leg) int { return max(2, int(l.Width())) }} {
		var net pathopt.Network
		uses := make([]int, len(c.legs)/2)
		for _, t := range c.operands {
			labels := make([]int, len(t.ends))
			for k, end := range t.ends {
				labels[k] = end / 2
				uses[end/2]++
			}
			net.Inputs = append(net.Inputs, labels)
		}
		for label, count := range uses {
			if net.Sizes = append(net.Sizes, size(c.legs[2*label])); count == 1 {
				net.Output = append(net.Output, label)
			}
		}
		tree, err := pathopt.Auto{}.Optimize(context.Background(), &net)
		if err != nil {
			return nil, err
		}
		if p, cost := c.follow(tree.Path()); best == nil || cost < least {
			best, least = p, cost
		}
	}
	return best, nil
}

// follow converts a path that numbers the tensors which are left, and returns its cost.
func (c *costs) follow(linear pathopt.Path) (p path, total float64) {
	nodes := slices.Clone(c.operands)
	left := make([]int, len(nodes))
	for k := range left {
		left[k] = k
	}
	for _, step := range linear {
		i, j := slices.Min(step), slices.Max(step)
		x, y := left[i], left[j]
		if left = slices.Delete(left, j, j+1); i == j {
			left = append(left, x)
			continue
		}
		product, cost := c.multiply(nodes[x], nodes[y])
		left, nodes = append(slices.Delete(left, i, i+1), len(nodes)), append(nodes, product)
		p, total = append(p, [2]int{x, y}), total+cost
	}
	return p, total
}
