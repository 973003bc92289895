package contract

import (
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/arena"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// A rough model of time on one thread, in multiply-adds of a large float64 product.
const (
	workPerSecond = 25e9
	workPerStep   = 1500
	workPerByte   = 2
	// portableWork is a multiply-add of a dtype that has no vector kernels.
	portableWork = 10
	// threadedWork is the step that gains half of what its threads could give.
	threadedWork = 2e6
	// wakeWork is the cost of starting the other threads.
	wakeWork = 2e6
)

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
	// The functions of a user-defined scalar need not be safe for concurrent use.
	if n := int(min(float64(threads), Combinations(s.Labels))); n > 1 && !whole.Result.DType.IsUserDefined() {
		options = append(options, n)
	}
	for _, base.workers = range options {
		l := base.caching(math.MaxFloat64)
		for l.peak() > limit && l.largestCached() > 0 {
			l = base.caching(l.largestCached() / 2)
		}
		if l.peak() <= limit && l.work(threads) < best.work(threads) {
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

// work estimates the time of all slices.
func (l *loop) work(threads int) float64 { return l.workAmong(1, threads) }

// workAmong estimates the time of the busiest of several processes.
func (l *loop) workAmong(processes, threads int) float64 {
	total := wakeWork * float64(min(l.workers-1, 1))
	for i := range l.body.Steps {
		work := l.body.work(i)
		if l.workers == 1 {
			work = shared(work, threads)
		}
		total += work * math.Ceil(l.runs(i)/float64(processes*l.workers))
	}
	return total
}

// shared estimates the time of a step whose work is spread over threads.
func shared(work float64, threads int) float64 {
	return work / (1 + float64(threads-1)/(1+threadedWork/work))
}

// work estimates the time of step i.
func (s *Schedule) work(i int) float64 {
	dtype := s.Result.DType
	return workPerStep + multiplyAddWork(dtype)*s.Steps[i].cost + workPerByte*float64(dtype.Size())*s.moved(i)
}

// moved returns the elements that step i reads and writes.
func (s *Schedule) moved(i int) float64 {
	elements := s.Elements(s.Labels[len(s.Operands)+i])
	for _, id := range s.Steps[i].Inputs {
		elements += s.Elements(s.Labels[id])
	}
	return elements
}

func multiplyAddWork(dtype tensor.DType) float64 {
	switch dtype {
	case tensor.Float32:
		return 0.5
	case tensor.Float64:
		return 1
	case tensor.Complex64:
		return 2
	case tensor.Complex128:
		return 4
	}
	return portableWork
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
