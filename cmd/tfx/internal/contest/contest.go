// Package contest compares path optimizers over networks, budgets and seeds.
package contest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tfx/tfx/pathopt"
)

// Entry is an optimizer with a budget, on a network.
type Entry struct {
	Network   string
	Optimizer string
	Budget    time.Duration // 0 if the optimizer takes none
	net       *pathopt.Network
}

// Entries returns each optimizer with each budget that it can use.
func Entries(name string, net *pathopt.Network, optimizers []string, budgets []time.Duration) (entries []Entry) {
	for _, optimizer := range optimizers {
		own := budgets
		if pathopt.IgnoresBudget(optimizer) {
			own = []time.Duration{0}
		}
		for _, budget := range own {
			entries = append(entries, Entry{name, optimizer, budget, net})
		}
	}
	return entries
}

// Run is the outcome of one search.
type Run struct {
	Entry
	Seed                            uint64
	Seconds                         float64
	Log2Flops, Log2Size, Log2Slices float64
	Refusal                         error // why the optimizer found no path
}

// Run searches once. It replaces the Time of settings.
func (e Entry) Run(ctx context.Context, settings pathopt.Search) (Run, error) {
	settings.Time = e.Budget
	optimizer, err := pathopt.ByName(e.Optimizer, settings)
	if err != nil {
		return Run{}, err
	}
	// What the last search left behind is not this one's to collect.
	runtime.GC()
	start := time.Now()
	tree, err := optimizer.Optimize(ctx, e.net)
	r := Run{Entry: e, Seed: settings.Seed, Seconds: time.Since(start).Seconds()}
	switch {
	case ctx.Err() != nil:
		return r, ctx.Err()
	case errors.Is(err, pathopt.ErrTooLarge):
		r.Refusal = err
	case err != nil:
		return r, fmt.Errorf("%s on %s: %w", e.Optimizer, e.Network, err)
	default:
		r.Log2Flops, r.Log2Size, r.Log2Slices = tree.Log2Flops(), tree.Log2Size(), tree.Log2Slices()
	}
	return r, nil
}

// Spread is how a figure varies over seeds.
type Spread struct{ Min, Median, Max float64 }

// Summary is the runs of one entry that found a path.
type Summary struct {
	Entry
	Runs                         int // if 0, the spreads mean nothing
	Seconds, Log2Flops, Log2Size Spread
}

// Summarize merges neighboring runs of the same entry.
func Summarize(runs []Run) (summaries []Summary) {
	for len(runs) > 0 {
		var seconds, flops, sizes []float64
		entry := runs[0].Entry
		for ; len(runs) > 0 && runs[0].Entry == entry; runs = runs[1:] {
			if r := runs[0]; r.Refusal == nil {
				seconds, flops, sizes = append(seconds, r.Seconds), append(flops, r.Log2Flops), append(sizes, r.Log2Size)
			}
		}
		summaries = append(summaries, Summary{entry, len(flops), spread(seconds), spread(flops), spread(sizes)})
	}
	return summaries
}

func spread(values []float64) Spread {
	n := len(values)
	if n == 0 {
		return Spread{}
	}
	slices.Sort(values)
	return Spread{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}
