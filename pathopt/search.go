package pathopt

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"
)

// Search runs a portfolio of methods on all cores, and keeps the best tree.
//
// Unlike the other optimizers, it returns its best tree and no error if its
// context ends during the search.
type Search struct {
	// Time is the budget. If it is zero, the search is bounded by counted work,
	// and gives the same tree for the same network, settings and Threads.
	Time time.Duration

	Seed      uint64    // selects the random sequence
	Threads   int       // up to 1024; 0 means GOMAXPROCS
	Objective Objective // what to minimize
	Limit     Limit     // met by slicing

	// Progress, if not nil, is called with better and better trees, each within
	// Limit, and last with the result. Calls never overlap.
	Progress func(best *Tree)

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

const maxThreads = 1024

func (s Search) check() error {
	if s.Time < 0 || s.Threads < 0 || s.Threads > maxThreads || !s.Objective.valid() {
		return fmt.Errorf("pathopt: bad search settings: time %v, %d threads, objective %v", s.Time, s.Threads, s.Objective)
	}
	return s.Limit.check()
}

// Optimize implements [Optimizer].
func (s Search) Optimize(ctx context.Context, net *Network) (*Tree, error) {
	return everything.with(s).Optimize(ctx, net)
}

// restricted is a Search by only some of its methods.
type restricted struct {
	Search
	method
	maxWork float64 // of a thread, if there is no Time
}

func (m method) with(s Search) Optimizer { return restricted{s, m, maxSearchWork} }

// With no Time, a thread does this much work for each tensor, up to a limit.
const (
	workPerTensor = 2e6
	maxSearchWork = 2e9
)

func (s restricted) Optimize(ctx context.Context, net *Network) (*Tree, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	var started time.Time
	if s.Time > 0 {
		started = time.Now()
	}
	g, err := prepare(ctx, net)
	if err != nil {
		return nil, err
	}
	budget := min(s.maxWork, workPerTensor*float64(len(g.terms)))
	cores := runtime.GOMAXPROCS(0)
	if s.Threads = cmp.Or(s.Threads, min(cores, maxThreads)); s.Time > 0 {
		budget, s.Threads = float64(s.Time), min(s.Threads, cores)
	}
	p := &portfolio{Search: s.Search, method: s.method, budget: func(*Tree) float64 { return budget }}
	best, err := p.run(ctx, g, started)
	return best.tree, err
}
