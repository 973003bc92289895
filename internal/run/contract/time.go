package contract

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// Slices returns the number of slices.
func (p *Plan) Slices() float64 {
	if p.loop == nil {
		return 1
	}
	return Combinations(p.loop.Labels)
}

// Seconds predicts the time of the busiest of some processes that share the slices.
func (p *Plan) Seconds(processes int) float64 {
	if p.loop != nil {
		return p.loop.workAmong(processes, threads(p.Backend)) / workPerSecond
	}
	var work float64
	for i := range p.Steps {
		work += shared(p.work(i), threads(p.Backend))
	}
	return work / workPerSecond
}

// SliceSeconds predicts the time from the start of one slice to its end.
func (p *Plan) SliceSeconds() float64 {
	seconds := p.Seconds(1)
	if p.loop != nil {
		seconds *= float64(p.loop.workers) / p.Slices()
	}
	if p.Memory != nil {
		return seconds / deviceSpeed
	}
	return seconds
}

// SliceForTime slices one label after another, while that saves a twentieth of the seconds that
// predict gives. That also gives the least to which more slices could bring them.
func (p *Plan) SliceForTime(ctx context.Context, predict func(*Plan) (seconds, least float64)) (*Plan, error) {
	for {
		seconds, least := predict(p)
		best, target := p, 0.95*seconds
		if p.Empty() || target <= least {
			return p, nil
		}
		for _, label := range p.busiestLabels() {
			opts := p.samePath()
			opts.Sliced = append(opts.Sliced, p.Written[label])
			if q, err := Choose(ctx, p.Binding, opts); ctx.Err() != nil {
				return nil, ctx.Err()
			} else if err != nil {
				continue
			} else if seconds, _ := predict(q); seconds < target {
				best, target = q, seconds
			}
		}
		if best == p {
			return p, nil
		}
		p = best
	}
}

// busiestLabels returns the few labels of a slice on which most of its work depends.
func (p *Plan) busiestLabels() []int {
	const few = 8
	s, runs := p.body()
	work := map[int]float64{}
	for i, st := range s.Steps {
		var labels []int
		for _, id := range st.Inputs {
			labels = append(labels, s.Labels[id]...)
		}
		for _, label := range Distinct(labels) {
			work[label] += s.work(i) * runs(i)
		}
	}
	labels := slices.SortedFunc(maps.Keys(work), func(a, b int) int { return cmp.Or(cmp.Compare(work[b], work[a]), a-b) })
	return labels[:min(len(labels), few)]
}
