package einsum

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
)

// Steps that do little arithmetic on large tensors wait for memory. If a label runs through
// several such steps, they can all be done for one part of its range before the next, and
// what they pass to each other never leaves a core's cache.

// blocking holds the sizes, in bytes, that decide it. Tests shrink them.
var blocking = struct {
	large float64 // the least intermediate that is worth keeping out of memory
	block float64 // the most of a tensor that is in cache at a time
	run   float64 // the least that is read or written in a row
}{1 << 20, 448 << 10, 128}

const (
	// maxIntensity is the most multiply-adds for each element moved in a step that is blocked.
	// Past it memory is not the limit, and small products are slower than large ones.
	maxIntensity = 24
	// maxChain bounds the search.
	maxChain = 64
)

// chain is steps that run block by block. All but the last feed a later one.
type chain struct {
	steps []int
	cuts  []cut // fastest first
}

// cut gives the extent of a block along a label. Only a chain's first may be more than 1.
type cut struct{ label, extent int }

// chains returns the chains of more than one step, by their last. It leaves out taken steps.
func (l *layout) chains(threads int, taken []bool) map[int]chain {
	chains, first := map[int]chain{}, len(l.operands)
	for i, st := range l.steps {
		for _, id := range st.inputs {
			if j := id - first; j >= 0 && !taken[j] && l.bytes(l.labels[id]) >= blocking.large && l.waits(i) && l.waits(j) {
				steps := distinct(slices.Concat(chains[i].steps, chains[j].steps, []int{i, j}))
				if cuts := l.cut(steps, threads); cuts != nil {
					chains[i] = chain{steps, cuts}
					delete(chains, j)
				}
			}
		}
	}
	return chains
}

// waits reports whether step i is limited by memory.
func (s *schedule) waits(i int) bool { return s.steps[i].cost <= maxIntensity*s.moved(i) }

// cut returns the blocks for the steps, or nil if they would gain nothing.
func (l *layout) cut(steps []int, threads int) []cut {
	inner, outer := l.ends(steps)
	labels := l.labels[outer[0]]
	for _, id := range inner {
		labels = intersection(labels, l.labels[id])
	}
	// Labels that all large tensors have are cut first, and of those the slowest, because a
	// cut ends each run of memory at its label's stride.
	run, lacking := map[int]float64{}, map[int]int{}
	for _, label := range labels {
		run[label] = math.Inf(1)
		for _, id := range outer {
			switch v := l.views[id]; {
			case l.bytes(v.labels) <= blocking.block:
			case v.stride(label) == 0:
				lacking[label]++
			default:
				run[label] = min(run[label], math.Abs(float64(v.stride(label)*v.array.DType.Size())))
			}
		}
	}
	slices.SortStableFunc(labels, func(a, b int) int { return cmp.Or(lacking[a]-lacking[b], cmp.Compare(run[b], run[a])) })

	var largest, saved float64
	for _, id := range inner {
		largest, saved = max(largest, l.bytes(l.labels[id])), saved+l.bytes(l.labels[id])
	}
	var cuts []cut
	blocks := 1.0
	for _, label := range labels {
		if largest/blocks <= blocking.block {
			break
		}
		size := l.sizes[label]
		extent := max(1, int(blocking.block*blocks*float64(size)/largest))
		if extent > vectorLength {
			extent -= extent % vectorLength
		}
		if run[label]*float64(extent) < blocking.run {
			return nil
		}
		cuts, blocks = slices.Insert(cuts, 0, cut{label, extent}), blocks*float64(size)/float64(extent)
		if extent > 1 {
			break
		}
	}
	// An operand that lacks a cut label is read again for each block, if only from cache.
	var reread float64
	for _, id := range outer {
		part := l.bytes(l.labels[id])
		for _, c := range cuts {
			if has(l.labels[id], c.label) {
				part *= float64(c.extent) / float64(l.sizes[c.label])
			}
		}
		reread += part*blocks - l.bytes(l.labels[id])
	}
	if largest/blocks > blocking.block || blocks < float64(3*threads) || reread > saved/2 || len(steps) > maxChain {
		return nil
	}
	return cuts
}

// vectorLength is a multiple of the lanes of most vectors.
const vectorLength = 8

// lowerChain adds the whole blocks, and then any that are left short.
func (l *layout) lowerChain(b *lower.Builder, c chain, crew crew) {
	edge, size := c.cuts[0], l.sizes[c.cuts[0].label]
	l.lowerBlocks(b, c, crew, 0, edge.extent, size/edge.extent)
	if rest := size % edge.extent; rest > 0 {
		l.lowerBlocks(b, c, crew, size-rest, rest, 1)
	}
}

// lowerBlocks adds count blocks of the given extent along the first cut, from start on.
func (l *layout) lowerBlocks(b *lower.Builder, c chain, crew crew, start, extent, count int) {
	bound, s := *l.binding, *l.schedule
	bound.sizes, s.binding = crew.sizes, &bound
	defer func() {
		for _, cut := range c.cuts {
			crew.sizes[cut.label] = l.sizes[cut.label]
		}
	}()
	repeats := make([]lower.Repeat, len(c.cuts))
	for k, cut := range c.cuts {
		bound.sizes[cut.label], repeats[k].Count = 1, l.sizes[cut.label]
	}
	edge := c.cuts[0].label
	bound.sizes[edge], repeats[0].Count = extent, count

	team := b.NewTeam(crew.serial)
	l.lowerInTeam(team, &s, c.steps, func(v view) lower.Array {
		for k, cut := range c.cuts {
			repeats[k].Steps = append(repeats[k].Steps, v.stride(cut.label)*bound.sizes[cut.label])
		}
		return v.array.View(s.shape(v.labels), v.strides, start*v.stride(edge))
	})
	team.EndTask()
	team.Join(crew.threads, repeats)
}
