package pathopt

import (
	"math"
	"math/rand/v2"
)

// worker is one thread of a portfolio.
type worker struct {
	*portfolio
	index int
	meter *meter
	rng   *rand.PCG

	best     result // the best that this worker knows of
	finished bool   // there is nothing left to do
	pool     []*draft
	poolSize int

	// Each works on the core, and is made when first needed.
	greedy     *greedy
	eliminator *eliminator
	dissector  *dissector
	annealer   *annealer
	refiner    *refiner
}

func newWorker(p *portfolio, index int, m *meter) *worker {
	return &worker{portfolio: p, index: index, meter: m, rng: rand.NewPCG(p.Seed, uint64(index))}
}

// setLimit lets the worker go on up to the given share of its budget.
func (w *worker) setLimit(share float64) {
	limit := share * min(w.budget(w.best.tree), maxWork)
	if w.ceiling != nil && w.best.tree != nil {
		limit = min(limit, (3+share)/4*w.ceiling(w.best.tree.Seconds()))
	}
	w.meter.limit = int64(limit)
}

// runStage makes new trees, or else improves those in the pool, until the given
// share of the budget is spent.
func (w *worker) runStage(explore bool, end float64) {
	const sameCost = 0.01 // bits
	if !w.anneal {
		end = stages[len(stages)-1].end
	}
	w.meter.poll()
	for round, hits := 0, 0; w.settle == 0 || hits < w.settle; round++ {
		if w.setLimit(end); w.meter.stopped() {
			return
		}
		var d *draft
		if explore {
			d = w.explore(round)
		} else {
			d = w.improve(w.pool[round%len(w.pool)])
		}
		if w.meter.spend(1000); d == nil {
			continue
		}
		record := w.pool[0].score
		w.pool = admit(w.pool, d, w.poolSize)
		if d.score < record {
			w.publish(w.core.splice(d.merges), w.core.lift(d.sliced))
		}
		if d.score < record-sameCost {
			hits = 0
		} else if d.score < record+sameCost {
			hits++
		}
	}
}

// fit orders the steps of t and slices it. It returns a score that ranks any
// tree that fits ahead of any that does not.
func (w *worker) fit(t *Tree) (fitted *Tree, score float64, ok bool) {
	const unfit = 1 << 40
	w.meter.spend(scoreWork * len(t.merges))
	t = t.depthFirst()
	patience := min(patientWork, max(0, w.meter.limit-w.meter.work)/4)
	if fitted = w.Limit.fit(t, w.meter, patience); fitted == nil {
		return t, unfit + t.size, false
	}
	return fitted, w.Objective.score(fitted), true
}

// judge scores a tree of the core.
func (w *worker) judge(merges []merge, sliced []int32) *draft {
	t, score, _ := w.fit(newTree(w.core.net, merges, sliced...))
	return &draft{Tree: t, score: score}
}

// publish offers a tree of the full graph as the result.
func (w *worker) publish(pairs []merge, sliced []int32) {
	t, score, ok := w.fit(w.full.tree(pairs, sliced...))
	if w.best.pairs != nil && score >= w.best.score {
		return
	}
	if !ok {
		t = nil
	}
	w.best = result{tree: t, pairs: pairs, score: score, worker: w.index}
	w.record(w.best)
}

// solveExactly publishes the cheapest tree if the budget allows, and reports
// whether no other can be better.
func (w *worker) solveExactly() bool {
	n := len(w.full.terms)
	if n > maxSubsetTensors || n > fewTensors && math.Pow(3, float64(n)) > float64(w.meter.limit-w.meter.work)/2 {
		return false
	}
	pairs := newSubsetSolver(w.full, w.meter, w.traffic).solveAll(math.Inf(1))
	if pairs == nil {
		return false
	}
	w.publish(pairs, nil)
	return w.Objective != Size && w.Limit.excess(w.full.tree(pairs).depthFirst()) <= 0
}
