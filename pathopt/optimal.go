package pathopt

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Optimal finds a tree with the fewest multiply-adds, outer products included,
// by dynamic programming over subsets of the operands.
//
// It solves any network of up to 18 operands. From 19 to 64 it visits only the
// subsets cheaper than a heuristic tree, and gives up if they are too many,
// after a fixed amount of work or memory. It refuses more than 64 operands, and
// may refuse if the product of all sizes is over 2^960. These errors wrap
// [ErrTooLarge].
type Optimal struct {
	// Connected leaves out the steps whose tensors share no label. Far fewer subsets remain, so
	// a long chain is solved at once, but a tree with an outer product may be cheaper. The separate
	// parts of a network are multiplied last, smallest first.
	Connected bool
}

// The limits of a cappedSolver.
const (
	maxCappedTensors = 64
	maxCappedWork    = 1.5e9
	maxCappedSubsets = 1 << 18
)

// Optimize implements [Optimizer].
func (o Optimal) Optimize(ctx context.Context, net *Network) (*Tree, error) {
	return optimize(ctx, net, func(g *graph, m *meter) []merge {
		best := o.solve(g, m)
		switch {
		case best != nil || m.err != nil:
		case o.Connected:
			m.err = fmt.Errorf("%w for an optimal search: it has %d operands, and the limit is %d, or fewer if they are densely joined",
				ErrTooLarge, len(g.terms), maxCappedTensors)
		default:
			m.err = fmt.Errorf("%w for an optimal search: it has %d operands, and the limit is %d, or up to %d if most orders are far dearer than the best; the connected search, with no outer products, reaches further",
				ErrTooLarge, len(g.terms), maxSubsetTensors, maxCappedTensors)
		}
		return best
	})
}

func (o Optimal) solve(g *graph, m *meter) []merge {
	n := len(g.terms)
	if n > maxCappedTensors {
		return nil
	}
	solver := newSubsetSolver(g, m, 0)
	if n <= fewTensors+2 && !o.Connected {
		if best := solver.solveAll(math.Inf(1)); best != nil {
			return best
		}
	}
	p := &portfolio{Search: Search{Threads: 1}, method: everything, settle: autoSettle}
	p.budget = func(*Tree) float64 { return min(2e7, math.Pow(3, float64(n))/4) }
	heuristic, err := p.run(m.ctx, g, time.Time{})
	if m.err = cmp.Or(err, m.ctx.Err()); m.err != nil {
		return nil
	}
	s := newState(g, m)
	s.reset()
	for _, pair := range heuristic.pairs {
		s.merge(pair[0], pair[1])
	}
	limit := math.Exp2(s.cost.log2()) * (1 + slack)
	if limit > maxProduct {
		return nil
	}
	m.limit = maxCappedWork
	if o.Connected {
		return solveConnected(solver, limit)
	}
	if n <= maxSubsetTensors {
		if best := solver.solveAll(limit); best != nil {
			return best
		}
	}
	return newCappedSolver(solver, limit).solve()
}

// cappedSolver builds, by increasing number of tensors, only those subsets
// that can be part of a tree costing at most limit.
type cappedSolver struct {
	meter    *meter
	limit    float64
	bonds    [][]bond  // by operand
	operands []float64 // their sizes
	leaves   []part    // by operand
	levels   [][]part  // by number of tensors, each sorted by cost
	index    map[uint64]int32

	all       uint64 // the operands that are being contracted
	connected bool   // whether the two sides of each step must share a label
}

// bond is a label that is on two or more operands.
type bond struct {
	holders uint64
	size    float64
	output  bool
}

// part is the cheapest known way to contract a subset.
type part struct {
	set       uint64
	neighbors uint64 // the operands that share a label with it
	cost      float64
	size      float64
	side      uint64 // one side of its last step
}

func newCappedSolver(g *subsetSolver, limit float64) *cappedSolver {
	n := len(g.terms)
	s := &cappedSolver{
		meter: g.meter,
		limit: limit,
		bonds: make([][]bond, n),
	}
	holders := make([]uint64, len(g.labels))
	for i, term := range g.terms {
		s.operands = append(s.operands, math.Exp2(g.bits(term)))
		for _, l := range term {
			holders[l] |= 1 << i
		}
	}
	for i, term := range g.terms {
		p := part{set: 1 << i, size: s.operands[i]}
		for _, l := range term {
			if holders[l] != p.set {
				p.neighbors |= holders[l]
				s.bonds[i] = append(s.bonds[i], bond{holders[l], g.sizes[l], g.labels[l].output})
			}
		}
		s.leaves = append(s.leaves, p)
	}
	return s
}

// solve returns the best merges, or nil if it runs out of work or memory.
func (s *cappedSolver) solve() []merge {
	if n := len(s.operands); s.fill(1<<n-1) && len(s.levels[n]) > 0 {
		return unfold(n, s.side)
	}
	return nil
}

// side returns one side of the last step of a subset that fill has found.
func (s *cappedSolver) side(set uint64) uint64 {
	return s.levels[bits.OnesCount64(set)][s.index[set]].side
}

// fill builds the subsets of all. It reports false if it runs out of work or memory.
func (s *cappedSolver) fill(all uint64) bool {
	n := bits.OnesCount64(all)
	s.all, s.levels, s.index = all, make([][]part, n+1), map[uint64]int32{}
	s.levels[1] = slices.DeleteFunc(slices.Clone(s.leaves), func(p part) bool { return p.set&all == 0 })
	for k := 2; k <= n; k++ {
		for i := 1; 2*i <= k; i++ {
			for j := range s.levels[i] {
				others := s.levels[k-i]
				if 2*i == k {
					others = others[j+1:]
				}
				s.extend(&s.levels[i][j], others, k)
				if s.meter.stopped() || len(s.index) > maxCappedSubsets {
					return false
				}
			}
		}
		slices.SortFunc(s.levels[k], func(a, b part) int { return cmp.Compare(a.cost, b.cost) })
		for j, p := range s.levels[k] {
			s.index[p.set] = int32(j)
		}
		s.meter.spend(200 * len(s.levels[k]))
	}
	return true
}

// extend joins a to each of others, making subsets of k tensors.
func (s *cappedSolver) extend(a *part, others []part, k int) {
	room, work := s.limit-a.cost-a.size, 5
	for i := range others {
		b := &others[i]
		if b.cost > room {
			break
		}
		work += 2
		if a.set&b.set != 0 || s.connected && a.set&b.neighbors == 0 {
			continue
		}
		shared, summed := 1.0, 1.0
		for rim := a.set & b.neighbors; rim != 0; rim &= rim - 1 {
			t := bits.TrailingZeros64(rim)
			for _, e := range s.bonds[t] {
				// Count a bond only at its first holder in a.
				if e.holders&b.set != 0 && bits.TrailingZeros64(e.holders&a.set) == t {
					shared *= e.size
					if !e.output && e.holders&^(a.set|b.set) == 0 {
						summed *= e.size
					}
				}
			}
			work += 5 + 3*len(s.bonds[t])
		}
		work += 5
		flops := a.size / shared * b.size
		p := part{a.set | b.set, a.neighbors | b.neighbors, a.cost + b.cost + flops, flops / summed, b.set}
		if p.set == s.all && p.cost <= s.limit || p.cost+p.size <= s.limit {
			s.offer(p, k)
		}
	}
	s.meter.spend(work)
}

// offer keeps p, a subset of k tensors, if it is the cheapest of its kind and
// can be completed within the limit.
func (s *cappedSolver) offer(p part, k int) {
	s.meter.spend(40)
	if j, ok := s.index[p.set]; ok {
		if p.cost < s.levels[k][j].cost {
			s.levels[k][j] = p
		}
		return
	}
	if p.set != s.all {
		// A step costs at least the mean size of its two inputs.
		inputs := p.size
		for out := s.all &^ p.set; out != 0; out &= out - 1 {
			inputs += s.operands[bits.TrailingZeros64(out)]
		}
		if p.cost+inputs/2 > s.limit {
			return
		}
	}
	s.index[p.set] = int32(len(s.levels[k]))
	s.levels[k] = append(s.levels[k], p)
}
