package plan

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
)

// wantsTiles reports whether transpose.cu would be faster than elementwise.cu on loops
// in the result's order: if the largest operand is not read in long runs, or there
// are so many axes that dividing by them for each element would take the most time.
func (p Planner) wantsTiles(e expression, loops nest) bool {
	t, _ := e.largest(loops)
	if t == 0 || len(e.operands) > 3 || len(loops) < 2 || p.Route == Direct {
		return false
	}
	first := loops[0]
	scattered := first.step[t] != 0 && (first.distance(t) > loops.nearest(t) || first.size*e.operands[t-1].Size() < 128)
	// What is smaller lies in the cache, and has too few tiles to fill the GPU.
	return p.Route == Tiled || loops.count() >= 1<<16 && (scattered || len(loops) > 4)
}

func (p Planner) transposition(e expression, source Source, loops nest) (l launch, overlaps bool) {
	source.Kind, source.columns = "transpose", 1+len(e.operands)+2
	if len(e.operands) == 1 && e.result.Size() <= 8 && !source.wide {
		source.each = 8
	}
	t, _ := e.largest(loops)
	var tile, tiles nest
	for i, extent := range tileExtents(loops, t, source.each*Threads) {
		x := loops[i]
		overlaps = overlaps || x.size%extent != 0
		if extent > 1 {
			tile = append(tile, axis{extent, slices.Concat(x.step, []int{tile.count()})})
		}
		if extent < x.size {
			tiles = append(tiles, axis{ints.CeilDiv(x.size, extent), slices.Concat(x.step, []int{extent, x.size - extent})})
		}
	}
	// A block takes several tiles once there are blocks enough for a few waves.
	perBlock := min(ints.CeilDiv(tiles.count(), 16*p.Processors), 32)
	return launch{
		Source: source, blocks: ints.CeilDiv(tiles.count(), perBlock),
		options: [6]int{perBlock}, nests: [4]nest{tile.ordered(t), tile, tiles},
	}, overlaps
}

// tileExtents returns the shape of a tile of up to capacity elements, whose runs in
// the result and in tensor t are both long. It keeps doubling the shorter.
func tileExtents(loops nest, t, capacity int) []int {
	extents, volume := slices.Repeat([]int{1}, len(loops)), 1
	written := ints.Range(len(loops))
	read := slices.SortedStableFunc(slices.Values(written), func(i, j int) int {
		return cmp.Compare(loops[i].distance(t), loops[j].distance(t))
	})
	// run returns the length of a run, and the axis that ends it.
	run := func(order []int) (length, open int) {
		length = 1
		for _, open = range order {
			if length *= extents[open]; extents[open] < loops[open].size {
				break
			}
		}
		return length, open
	}
	grow := func(i int) bool {
		others := volume / extents[i]
		extent := min(2*extents[i], loops[i].size, capacity/others)
		grew := extent > extents[i]
		extents[i], volume = extent, others*extent
		return grew
	}
	for {
		writtenRun, i := run(written)
		readRun, j := run(read)
		if readRun < writtenRun {
			i, j = j, i
		}
		if !grow(i) && !grow(j) {
			break
		}
	}
	// Tiles of even extents overlap least at the edge.
	for i, x := range loops {
		extents[i] = ints.CeilDiv(x.size, ints.CeilDiv(x.size, extents[i]))
	}
	return extents
}
