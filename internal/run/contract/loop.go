package contract

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/arena"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/pathopt"
)

// wakeSeconds is the time to start the other threads.
const wakeSeconds = 74e-6

// sparePerThread is the memory that a loop with no limit may always spend on speed.
const sparePerThread = 32 << 20

// fanIn is the most terms that are added in sequence. Longer floating-point sums
// are sums of such sums, so that their error hardly grows with their length.
const fanIn = 256

// loop is the plan for running the slices of a contraction.
//
// A slice's number has a digit for each sliced label, in a mixed radix, fastest
// first. So the slices that add up to one block of the result are
// consecutive. A step's level is the fastest label that makes it run again; the
// steps are in order of falling level, so that each slice runs a tail of them.
type loop struct {
	*Slicing
	whole   *Binding
	body    *Schedule // one slice, into a compact block
	levels  []int     // of each tensor of body
	kept    []bool    // for each, whether its reader runs more often than its writer
	summed  int       // how many of the labels are
	workers int       // that run slices side by side
}

// newLoop returns the fastest loop that needs at most limit bytes, or else the
// leanest. A limit of 0 allows about twice the least.
func newLoop(whole *Binding, s *Slicing, backend device.Backend, limit float64) *loop {
	block, body := *s.One.Binding, *s.One
	block.Output = FirstOfEach(block.Output)
	block.Result.Shape, body.Binding = block.Shape(block.Output), &block
	base := loop{Slicing: s, whole: whole, body: &body, workers: 1}
	for base.summed < len(s.Labels) && len(s.Labels[base.summed].Output) == 0 {
		base.summed++
	}
	best, threads := base.caching(0), threads(backend)
	if limit == 0 {
		limit = best.peak() + max(best.peak()-whole.ResultBytes(), sparePerThread*float64(threads))
	}
	options := []int{1}
	if n := int(min(float64(threads), Combinations(s.Labels))); n > 1 {
		options = append(options, n)
	}
	for _, base.workers = range options {
		l := base.caching(math.MaxFloat64)
		for l.peak() > limit && l.largestCached() > 0 {
			l = base.caching(l.largestCached() / 2)
		}
		if l.peak() <= limit && l.seconds(1, threads) < best.seconds(1, threads) {
			best = l
		}
	}
	return best
}

// asLoop returns the loop of s as one slice.
func (s *Schedule) asLoop() *loop { return newLoop(s.Binding, &Slicing{One: s}, nil, 0) }

func threads(backend device.Backend) int {
	if b, ok := backend.(*cpu.Backend); ok && b != nil {
		return max(b.Threads(), 1)
	}
	return 1
}

// caching returns the loop that keeps tensors of up to the given number of
// elements between slices, and computes larger ones anew for their readers.
func (l loop) caching(elements float64) *loop {
	s, first := l.body, len(l.body.Operands)
	levels, kept := s.Levels(l.Labels), make([]bool, len(s.Labels))
	order := make([]int, len(s.Steps))
	for i, st := range slices.Backward(s.Steps) {
		order[i] = first + i
		for _, id := range st.Inputs {
			if id >= first && s.Elements(s.Labels[id]) > elements {
				levels[id] = levels[first+i]
			}
			kept[id] = id >= first && levels[id] > levels[first+i]
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return levels[b] - levels[a] })
	l.body, l.levels, l.kept = s.reordered(order), levels[:first:first], kept[:first:first]
	for _, id := range order {
		l.levels, l.kept = append(l.levels, levels[id]), append(l.kept, kept[id])
	}
	return &l
}

func (l *loop) largestCached() (elements float64) {
	for id, kept := range l.kept {
		if kept {
			elements = max(elements, l.body.Elements(l.body.Labels[id]))
		}
	}
	return elements
}

// runs returns how often one worker would run step i, over all slices.
func (l *loop) runs(i int) float64 { return Combinations(l.Labels[l.levels[len(l.body.Operands)+i]:]) }

// seconds predicts the time of the busiest of some processes, each with the given threads.
func (l *loop) seconds(processes, threads int) (total float64) {
	if l.workers > 1 {
		total, threads = wakeSeconds, 1
	}
	for i := range l.body.Steps {
		total += l.body.seconds(i, threads) * math.Ceil(l.runs(i)/float64(processes*l.workers))
	}
	return total
}

// depth returns how many blocks a worker needs: one for a slice, and one for each
// level of sums.
func (l *loop) depth() int {
	terms := Combinations(l.Labels[:l.summed])
	if !l.whole.Result.DType.Real().IsFloat() {
		return int(min(terms, 2))
	}
	depth := 1
	for reach := 1.0; reach < terms; reach *= fanIn {
		depth++
	}
	return depth
}

// direct reports whether a new result can serve as a block, being laid out alike.
func (l *loop) direct() bool { return l.body.ResultBytes() == l.whole.ResultBytes() }

// peak returns the bytes that a run needs for the result, blocks and intermediates.
func (l *loop) peak() float64 {
	blocks := l.workers * l.depth()
	if l.direct() {
		blocks--
	}
	return l.whole.ResultBytes() + float64(blocks)*l.body.ResultBytes() + float64(l.workers)*l.body.arenaBytes(l.kept)
}

// arenaBytes returns the room that lowering will give the intermediates, gaps
// included. Those that are marked in kept, which may be nil, are never freed.
func (s *Schedule) arenaBytes(kept []bool) float64 {
	if live := s.liveBytes(); live > lower.MaxBytes {
		return live
	}
	planner, first := arena.New(), len(s.Operands)
	spans := make([]arena.Span, len(s.Labels))
	for i, st := range s.Steps[:max(len(s.Steps)-1, 0)] {
		if planner.Size() > lower.MaxBytes {
			break
		}
		spans[first+i] = planner.Alloc(scratch.RoundUp(max(int(s.bytes(s.Labels[first+i])), 1)))
		for _, id := range st.Inputs {
			if id >= first && (kept == nil || !kept[id]) {
				planner.Free(spans[id])
			}
		}
	}
	return float64(planner.Size())
}

// Slices returns the number of slices.
func (p *Plan) Slices() float64 { return Combinations(p.Slicing().Labels) }

// seconds predicts the time of step i.
func (s *Schedule) seconds(i, threads int) float64 {
	return s.rates.Seconds(s.Steps[i].cost, s.moved(i), threads)
}

// moved returns the elements that step i reads and writes.
func (s *Schedule) moved(i int) float64 {
	elements := s.Elements(s.Labels[len(s.Operands)+i])
	for _, id := range s.Steps[i].Inputs {
		elements += s.Elements(s.Labels[id])
	}
	return elements
}

// Seconds predicts the time of the busiest of some processes that share the slices.
func (p *Plan) Seconds(processes int) (total float64) {
	if p.loop != nil {
		return p.loop.seconds(processes, threads(p.Backend))
	}
	for i := range p.Steps {
		total += p.seconds(i, threads(p.Backend))
	}
	return total
}

// speedup is how many times as fast as Seconds says the plan is at best. That is 1, except on a device
// that has no rates of its own.
func (p *Plan) speedup() float64 {
	if p.Memory != nil && p.Backend.Rates(p.kind(), p.Result.DType) == (pathopt.Rates{}) {
		return deviceSpeed
	}
	return 1
}

// SliceSeconds predicts the time from the start of one slice to its end.
func (p *Plan) SliceSeconds() float64 {
	seconds := p.Seconds(1) / p.speedup()
	if p.loop != nil {
		seconds *= float64(p.loop.workers) / p.Slices()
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
		for _, label := range Distinct(slices.Concat(lists.At(s.Labels, st.Inputs)...)) {
			work[label] += s.seconds(i, 1) * runs(i)
		}
	}
	labels := slices.SortedFunc(maps.Keys(work), func(a, b int) int { return cmp.Or(cmp.Compare(work[b], work[a]), a-b) })
	return labels[:min(len(labels), few)]
}
