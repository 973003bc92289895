package plan

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/ints"
)

// reduction is how reduce.cu shares out its loops.
type reduction struct {
	expression
	kept, summed nest
	lanes        int  // the threads that share a result, a power of 2
	adjacent     bool // whether those are neighbours, or else threads of different results are
	chunk        int  // the terms that a block takes of each result
}

// Limits on the terms of a result that one thread takes.
const (
	fewTerms  = 32      // are not worth a second launch
	manyTerms = 1 << 16 // are as many as its three levels of sums keep accurate
)

func (p Planner) newReduction(e expression, kept, summed nest) reduction {
	t, bytes := e.largest(slices.Concat(kept, summed))
	r := reduction{expression: e, kept: kept.ordered(0), summed: summed.ordered(t), lanes: 1}
	results, terms := kept.count(), summed.count()
	if bytes > float64(results)*float64(e.result.Size()) {
		r.kept = kept.ordered(t)
	}
	// Neighbours go along the largest operand's memory: a whole warp of them if that is
	// the summed axis, and otherwise enough to use whole sectors.
	r.adjacent = r.summed.nearest(t) < r.kept.nearest(t)
	wanted, most := 1, Threads
	if r.adjacent {
		wanted = 32
	} else {
		most /= min(8, 1<<bits.Len(uint(results-1)))
	}
	busy := 2048 * p.Processors
	for r.lanes < most && 2*r.lanes*e.each() <= terms && (r.lanes < wanted || results < busy/r.lanes) {
		r.lanes *= 2
	}

	perThread := ints.CeilDiv(terms, r.lanes)
	chunks := ints.CeilDiv(perThread, manyTerms)
	if perThread > 2*fewTerms {
		chunks = max(chunks, min(perThread/fewTerms, ints.CeilDiv(busy/Threads, r.blocksPerChunk())))
	}
	r.chunk = ints.RoundUp(ints.CeilDiv(terms, chunks), r.lanes*e.each())
	return r
}

func (r reduction) blocksPerChunk() int { return ints.CeilDiv(r.kept.count(), Threads/r.lanes) }
func (r reduction) chunks() int         { return ints.CeilDiv(r.summed.count(), r.chunk) }

func (b *builder) reduce(r reduction, f device.Func, tensors []Place) {
	results, chunks := r.kept.count(), r.chunks()
	if float64(chunks)*float64(r.blocksPerChunk()) > math.MaxInt32 {
		b.err = errTooLarge
		return
	}
	final := tensors[0]
	var gather nest
	if chunks > 1 {
		// Each chunk's results are compact, in the order of the loops.
		tensors = append([]Place{b.reserve(results*chunks, r.result)}, tensors[1:]...)
		r.kept = slices.Clone(r.kept)
		for i, x := range r.kept {
			step := gather.count()
			gather = append(gather, axis{x.size, []int{x.step[0], step}})
			r.kept[i].step = append([]int{step}, x.step[1:]...)
		}
	}
	b.launch(launch{
		Source: Source{
			Kind: "reduce", each: r.each(), definitions: r.definitions() + reducer(f),
			wide: needsWide(r.kept, r.summed) || max(results, r.chunk)*chunks > math.MaxInt32,
		},
		blocks:  chunks * r.blocksPerChunk(),
		options: [6]int{bits.TrailingZeros(uint(r.lanes)), boolean(r.adjacent), r.blocksPerChunk(), r.chunk},
		nests:   [4]nest{r.kept, r.summed},
	}, tensors)
	if chunks > 1 {
		b.evaluate(copyOf(r.result), f, gather, nest{{chunks, []int{0, results}}}, []Place{final, tensors[0]})
	}
}
