package contract

import (
	"context"
	"math"

	"github.com/tfx/tfx/pathopt"
)

// The system must map and clear the memory of a plan's intermediates before they are first
// written. Often a few slices avoid most of that, and add next to no arithmetic.

// FreshMemory holds the figures that decide it. Tests change them.
var FreshMemory = struct {
	Least float64 // the bytes of intermediates from which slices are tried
	Rate  float64 // in bytes a second
}{128 << 20, 4e9}

// sliceForSpeed slices a plan from the default search, if that is predicted to save a twentieth of
// the time of a first run. The choice depends on neither the threads nor the machine, as processes
// that share the slices must agree on them.
func (p *Plan) sliceForSpeed(ctx context.Context) error {
	if p.options.Optimizer == nil || p.loop != nil || p.Memory != nil || p.Empty() {
		return nil
	}
	live := p.liveBytes() - p.ResultBytes()
	if live < FreshMemory.Least || p.refusal() != nil {
		return nil
	}
	var best *pathopt.Tree
	var slicing *Slicing
	target := 0.95 * p.asLoop().firstRun()
	for tree, last := p.Tree, math.Inf(1); tree.Log2Size() >= 1; {
		var err error
		if tree, err = pathopt.Slice(ctx, tree, pathopt.Limit{Size: math.Exp2(tree.Log2Size() - 1)}); err != nil {
			break
		}
		s, err := newSlicing(p.Binding, tree)
		if err != nil {
			return err
		}
		seconds := newLoop(p.Binding, s, nil, p.Allowance).firstRun()
		if seconds < target {
			best, slicing, target = tree, s, seconds
		}
		if seconds >= last {
			break
		}
		last = seconds
	}
	if best != nil {
		if l := newLoop(p.Binding, slicing, p.Backend, p.Allowance); p.Allowance == 0 || l.peak() <= p.Allowance {
			p.Tree, p.loop, p.forSpeed = best, l, true
		}
	}
	return ctx.Err()
}

// firstRun predicts the seconds of a loop with one worker in new memory, on the threads of its rates.
func (l *loop) firstRun() float64 {
	threads := max(l.whole.rates.Threads, 1)
	seconds := l.seconds(1, threads) + l.peak()/FreshMemory.Rate
	if len(l.Labels) > 0 {
		// Each slice's block is added to another, or stored.
		seconds += Combinations(l.Labels) * l.whole.rates.Seconds(0, 3*l.body.Elements(l.body.Output), 1)
	}
	return seconds
}
