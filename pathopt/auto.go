package pathopt

import (
	"cmp"
	"context"
	"math"
	"time"
)

// Auto looks for the tree that will run fastest, with effort in proportion to
// the predicted run time of the best tree so far: microseconds for a few small
// tensors, and a few seconds at most. The prediction counts memory traffic as
// well as multiply-adds. Effort is counted in operations, not read from a
// clock, so the result does not depend on the machine's speed or load.
//
// It spends only what it expects to win back: its search and the runs of its tree are
// predicted to take at most a tenth longer than those of [Greedy].
type Auto struct {
	Seed  uint64 // selects the random sequence
	Limit Limit  // met by slicing, if the tree does not fit
	// Runs is how often the tree will be run, which repays a longer search. 0 means once.
	Runs uint

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

const (
	// Up to fewTensors, an exact solution costs no more than starting a search.
	fewTensors = 8

	workTime    = 1.25 // of a meter's unit, in nanoseconds
	maxAutoWork = 3e9
	autoSettle  = 6

	// gamble is the part of a greedy plan's time that may go on a search that finds nothing.
	// It is half of what we can bear to lose, since both times are only predicted.
	gamble = 0.1
	// stepSetup is about the seconds that it takes to prepare the kernel of a step.
	stepSetup = 5e-6
	// setupWork is the least, for each tensor, with which a portfolio gets to a second tree.
	setupWork = 2000

	// A tree that still takes more than these seconds, about a million years, once every kind of
	// start has had its turn, will not be brought within reach by a longer search.
	hopeless                            = 3e13
	hopelessWork, hopelessWorkPerTensor = 4e8, 2e5
)

// Optimize implements [Optimizer].
func (a Auto) Optimize(ctx context.Context, net *Network) (*Tree, error) {
	t, _, err := a.search(ctx, net)
	return t, err
}

// search also returns the work that it did.
func (a Auto) search(ctx context.Context, net *Network) (*Tree, int64, error) {
	if err := a.Limit.check(); err != nil {
		return nil, 0, err
	}
	g, err := prepare(ctx, net)
	if err != nil {
		return nil, 0, err
	}
	if len(g.terms) <= fewTensors {
		m := newMeter(ctx)
		if pairs := newSubsetSolver(g, m, g.net.rates.traffic()).solveAll(math.Inf(1)); pairs != nil {
			if t := g.tree(pairs); a.Limit.excess(t) <= 0 {
				return t, m.work, nil
			}
		}
	}
	m, runs := newMeter(ctx), float64(max(a.Runs, 1))
	pairs := Greedy{}.search(g, m)
	if m.err != nil {
		return nil, 0, m.err
	}
	greedy := g.tree(pairs).depthFirst()
	fits := a.Limit.excess(greedy) <= 0
	// afforded returns the work after which a tree of the given time is still no great loss.
	afforded := func(seconds float64) float64 {
		if !fits || math.IsInf(greedy.Seconds(), 1) {
			return math.Inf(1)
		}
		saved := max(greedy.Seconds()-seconds, 0)
		return 1e9 / workTime * (gamble*stepSetup*float64(len(g.terms)) + runs*(gamble*greedy.Seconds()+saved))
	}
	if afforded(greedy.Seconds()) < setupWork*float64(len(g.terms)) {
		return greedy, m.work, nil
	}
	// A unit of work takes longer once the graph outgrows the caches.
	most := maxAutoWork / min(1+float64(g.axes)/1e5, 4)
	p := &portfolio{
		Search: Search{Seed: a.Seed, Threads: 1, Objective: Time, Limit: a.Limit},
		method: everything,
		settle: autoSettle,
		budget: func(best *Tree) float64 {
			if best == nil {
				return most
			}
			if best.Seconds() > hopeless {
				return min(most, max(hopelessWork, hopelessWorkPerTensor*float64(len(g.terms))))
			}
			// Half of a short run, and an allowance that only trivial jobs forgo. After the
			// first tenth of a second, doubling a search seldom gains more than a tenth.
			runTime := 1e9 * runs * best.Seconds()
			return min(most, (min(runTime/2, 100e6+runTime/10)+min(10e6, 20*runTime))/workTime)
		},
		ceiling: afforded,
	}
	best, err := p.run(ctx, g, time.Time{})
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, 0, err
	}
	if fits && greedy.time < best.tree.time {
		best.tree = greedy
	}
	return best.tree, m.work + p.workers[0].meter.work, nil
}
