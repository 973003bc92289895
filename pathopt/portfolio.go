package pathopt

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

// method says which parts of the portfolio run.
type method struct {
	starts []start
	anneal bool
	recut  bool
	refine bool // solve small subtrees exactly
}

var everything = method{
	starts: []start{eliminationStart, sweepStart, greedyStart, bisectionStart, minFillStart},
	anneal: true, recut: true, refine: true,
}

// portfolio is one run of a search. Workers first make many trees, and then
// improve fewer and fewer of the best. They meet only between stages, so if
// work is counted, the result does not depend on their timing.
type portfolio struct {
	Search
	method

	// budget returns the work that each worker may do in all, given its best tree.
	budget func(best *Tree) float64

	// ceiling, if not nil, bounds that work, given the seconds of the best tree. Most of it may go
	// on the first stage, since a better tree raises it.
	ceiling func(seconds float64) float64

	// settle is how many starts must end at the best cost for a worker to
	// stop making more, or 0.
	settle int

	full    *graph
	core    *region // full, less the merges that are too cheap to matter
	traffic float64
	workers []*worker

	mu   sync.Mutex
	best result
}

// result is a tree of the full graph.
type result struct {
	tree   *Tree // nil if it does not fit
	pairs  []merge
	score  float64
	worker int
}

// stages gives the share of the budget at which each stage ends, and how many
// trees it works on. The first makes the trees.
var stages = []struct {
	end  float64
	pool int
}{{0.45, 8}, {0.65, 6}, {0.82, 3}, {0.95, 1}}

// firstTreeGrace is the time that a first tree may take, whatever the budget.
const firstTreeGrace = 400 * time.Millisecond

// run returns the best tree. It fails only if it has none that fits.
func (p *portfolio) run(ctx context.Context, g *graph, started time.Time) (result, error) {
	p.full, p.best = g, result{score: math.Inf(1)}
	if p.Objective == Time {
		p.traffic = g.net.rates.traffic()
	}
	for i := range p.Threads {
		m := newMeter(ctx)
		m.start = started
		p.workers = append(p.workers, newWorker(p, i, m))
	}
	lead := p.workers[0]
	if len(g.terms) <= 2 {
		lead.publish([]merge{{0, 1}}, nil)
		lead.finished = true
	} else if !p.begin(lead) {
		return result{}, lead.meter.err
	}
	pool := lead.pool
	for i, stage := range stages {
		if i > 0 && !p.anneal || lead.finished {
			break
		}
		p.each(func(w *worker) {
			w.pool, w.poolSize = slices.Clone(pool[:min(len(pool), stage.pool)]), stage.pool
			w.runStage(i == 0, stage.end)
		})
		pool = nil
		for _, w := range p.workers {
			for _, d := range w.pool {
				pool = admit(pool, d, stage.pool)
			}
		}
	}
	if p.refine && !lead.finished {
		best := p.best
		p.each(func(w *worker) { w.polish(best) })
	}
	if p.best.tree == nil {
		return result{}, cmp.Or(ctx.Err(), p.Limit.refusal(g.tree(p.best.pairs)))
	}
	return p.best, nil
}

func (p *portfolio) each(f func(*worker)) {
	var wg sync.WaitGroup
	for _, w := range p.workers[1:] {
		wg.Go(func() { f(w) })
	}
	f(p.workers[0])
	wg.Wait()
}

// begin makes a first tree and sets the core. It reports whether it did.
func (p *portfolio) begin(w *worker) bool {
	const negligible = 8 // bits below the first tree's cost
	m := w.meter
	if p.Time > 0 {
		m.limit = int64(max(p.Time, firstTreeGrace))
	}
	s := newGreedy(p.full, m)
	s.reset()
	if p.anneal || p.refine {
		s.resume(heuristic{absorb: true}, math.Inf(1))
	}
	absorbed := len(s.merges)
	if s.resume(plainGreedy, math.Inf(1)); m.err != nil {
		return false
	}
	pairs := s.pairOff()
	w.publish(pairs, nil)
	for _, other := range p.workers {
		other.best = w.best
	}
	inner := slices.Repeat([]bool{true}, len(pairs))
	var sum logSum
	for i, bits := range s.flops[:min(absorbed, len(pairs)-2)] {
		if sum.add(bits, 1); sum.exceeds(s.cost.log2() - negligible) {
			break
		}
		inner[i] = false
	}
	if w.setLimit(1); m.stopped() {
		w.finished = true
		return true
	}
	p.core = newRegion(p.full, pairs, inner, m)
	w.pool = []*draft{w.judge(p.core.merges, nil)}
	w.finished = p.refine && w.solveExactly()
	return true
}

// record keeps r if it is the best so far. Ties go to the first worker.
func (p *portfolio) record(r result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.best.pairs == nil || cmp.Or(cmp.Compare(r.score, p.best.score), r.worker-p.best.worker) < 0 {
		if p.best = r; r.tree != nil && p.Progress != nil {
			p.Progress(r.tree)
		}
	}
}

// draft is a tree of the core. It is immutable.
type draft struct {
	*Tree
	score  float64
	recipe recipe // of its start
	family uint64 // shared by all that come from one start
}

// admit adds d to a pool that is sorted best first, and has one draft of each
// family and at most size in all.
func admit(pool []*draft, d *draft, size int) []*draft {
	if i := slices.IndexFunc(pool, func(e *draft) bool { return e.family == d.family }); i >= 0 {
		if pool[i].score < d.score {
			return pool
		}
		pool = slices.Delete(pool, i, i+1)
	}
	i, _ := slices.BinarySearchFunc(pool, d, func(e, d *draft) int { return cmp.Or(cmp.Compare(e.score, d.score), -1) })
	pool = slices.Insert(pool, i, d)
	return pool[:min(len(pool), size)]
}
