package pathopt

import (
	"context"
	"fmt"
	"strings"
)

var named = []struct {
	name string
	make func(Search) Optimizer
}{
	{"auto", func(s Search) Optimizer { return once{Auto{Seed: s.Seed, Limit: s.Limit}, s} }},
	{"greedy", func(s Search) Optimizer { return once{Greedy{}, s} }},
	{"random-greedy", func(s Search) Optimizer {
		if s.Time == 0 && s.Objective == Flops {
			return once{RandomGreedy{Seed: s.Seed}, s}
		}
		return method{starts: []start{greedyStart}}.with(s)
	}},
	{"optimal", func(s Search) Optimizer { return once{Optimal{}, s} }},
	{"connected", func(s Search) Optimizer { return once{Optimal{Connected: true}, s} }},
	{"min-fill", method{starts: []start{minFillStart}, refine: true}.with},
	{"bisection", method{starts: []start{bisectionStart}, refine: true}.with},
	{"anneal", method{starts: []start{greedyStart}, anneal: true}.with},
	{"search", func(s Search) Optimizer { return s }},
}

// Names returns the names that [ByName] accepts.
func Names() []string {
	names := make([]string, len(named))
	for i, o := range named {
		names[i] = o.name
	}
	return names
}

// IgnoresBudget reports whether name is "auto", "greedy", "optimal" or "connected", which ignore
// Time, Threads and Objective.
func IgnoresBudget(name string) bool {
	return name == "auto" || name == "greedy" || name == "optimal" || name == "connected"
}

// ByName returns the optimizer with one of the [Names], set up with those of
// the settings that apply to it. All meet the Limit and call Progress.
func ByName(name string, settings Search) (Optimizer, error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	for _, o := range named {
		if o.name == name {
			return o.make(settings), nil
		}
	}
	return nil, fmt.Errorf("pathopt: unknown optimizer %q: want one of %s", name, strings.Join(Names(), ", "))
}

// once gives a limit and a progress report to an optimizer that makes one tree.
type once struct {
	Optimizer
	settings Search
}

func (o once) Optimize(ctx context.Context, net *Network) (*Tree, error) {
	t, err := o.Optimizer.Optimize(ctx, net)
	if err != nil {
		return nil, err
	}
	t, err = Slice(ctx, t, o.settings.Limit)
	if err == nil && o.settings.Progress != nil {
		o.settings.Progress(t)
	}
	return t, err
}
