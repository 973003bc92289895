package contract

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfx/tfx/internal/run/lower"
)

// Steps that do little arithmetic on large tensors wait for memory. If a label runs through
// several such steps, they can all be done for one part of its range before the next, and
// what they pass to each other never leaves a core's cache.

// Blocking holds the sizes, in bytes, that decide it. Tests shrink them.
var Blocking = struct {
	Large float64 // the least intermediate that is worth keeping out of memory
	Block float64 // the most of a tensor that is in cache at a time
	Run   float64 // the least that is read or written in a row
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
	Cuts  []cut // fastest first
}

// cut gives the extent of a block along a label. Only a chain's first may be more than 1.
type cut struct{ Label, Extent int }

// chains returns the chains of more than one step, by their last. It leaves out taken steps.
func (l *layout) chains(threads int, taken []bool) map[int]chain {
	chains, first := map[int]chain{}, len(l.Operands)
	for i, st := range l.Steps {
		for _, id := range st.Inputs {
			if j := id - first; j >= 0 && !taken[j] && l.bytes(l.Labels[id]) >= Blocking.Large && l.memoryBound(i) && l.memoryBound(j) {
				steps := Distinct(slices.Concat(chains[i].steps, chains[j].steps, []int{i, j}))
				if cuts := l.cut(steps, threads); cuts != nil {
					chains[i] = chain{steps, cuts}
					delete(chains, j)
				}
			}
		}
	}
	return chains
}

// memoryBound reports whether step i is limited by memory.
func (s *Schedule) memoryBound(i int) bool { return s.Steps[i].cost <= maxIntensity*s.moved(i) }

// cut returns the blocks for the steps, or nil if they would gain nothing.
func (l *layout) cut(steps []int, threads int) []cut {
	inner, outer := l.ends(steps)
	labels := l.Labels[outer[0]]
	for _, id := range inner {
		labels = intersection(labels, l.Labels[id])
	}
	// Labels that all large tensors have are cut first, and of those the slowest, because a
	// cut ends each run of memory at its label's stride.
	run, lacking := map[int]float64{}, map[int]int{}
	for _, label := range labels {
		run[label] = math.Inf(1)
		for _, id := range outer {
			switch v := l.views[id]; {
			case l.bytes(v.labels) <= Blocking.Block:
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
		largest, saved = max(largest, l.bytes(l.Labels[id])), saved+l.bytes(l.Labels[id])
	}
	var cuts []cut
	blocks := 1.0
	for _, label := range labels {
		if largest/blocks <= Blocking.Block {
			break
		}
		size := l.Sizes[label]
		extent := max(1, int(Blocking.Block*blocks*float64(size)/largest))
		if extent > vectorLength {
			extent -= extent % vectorLength
		}
		if run[label]*float64(extent) < Blocking.Run {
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
		part := l.bytes(l.Labels[id])
		for _, c := range cuts {
			if Has(l.Labels[id], c.Label) {
				part *= float64(c.Extent) / float64(l.Sizes[c.Label])
			}
		}
		reread += part*blocks - l.bytes(l.Labels[id])
	}
	if largest/blocks > Blocking.Block || blocks < float64(3*threads) || reread > saved/2 || len(steps) > maxChain {
		return nil
	}
	return cuts
}

// vectorLength is a multiple of the lanes of most vectors.
const vectorLength = 8

// lowerChain adds the whole blocks, and then any that are left short.
func (l *layout) lowerChain(b *lower.Builder, c chain, tc teamContext) {
	edge, size := c.Cuts[0], l.Sizes[c.Cuts[0].Label]
	l.lowerBlocks(b, c, tc, 0, edge.Extent, size/edge.Extent)
	if rest := size % edge.Extent; rest > 0 {
		l.lowerBlocks(b, c, tc, size-rest, rest, 1)
	}
}

// lowerBlocks adds count blocks of the given extent along the first cut, from start on.
func (l *layout) lowerBlocks(b *lower.Builder, c chain, tc teamContext, start, extent, count int) {
	bound, s := *l.Binding, *l.Schedule
	bound.Sizes, s.Binding = tc.sizes, &bound
	defer func() {
		for _, cut := range c.Cuts {
			tc.sizes[cut.Label] = l.Sizes[cut.Label]
		}
	}()
	repeats := make([]lower.Repeat, len(c.Cuts))
	for k, cut := range c.Cuts {
		bound.Sizes[cut.Label], repeats[k].Count = 1, l.Sizes[cut.Label]
	}
	edge := c.Cuts[0].Label
	bound.Sizes[edge], repeats[0].Count = extent, count

	team := b.NewTeam(tc.serial)
	l.lowerInTeam(team, &s, c.steps, func(v view) lower.Array {
		for k, cut := range c.Cuts {
			repeats[k].Steps = append(repeats[k].Steps, v.stride(cut.Label)*bound.Sizes[cut.Label])
		}
		return v.array.View(s.Shape(v.labels), v.strides, start*v.stride(edge))
	})
	team.EndTask()
	team.Join(tc.threads, repeats)
}
