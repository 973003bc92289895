package plan

import (
	"math"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/tensor"
)

// Estimates of a route's time, in cycles of the GPU's clock. The rates are for one
// multiprocessor of a GPU like the H100, and are reasoned from its design, not
// measured. BenchmarkRoutes in package cuda shows where they choose badly.
const (
	launchCycles = 5000
	callCycles   = 10000 // for cuBLAS to choose a kernel and launch it
	tileCycles   = 1200  // for a block to fetch one panel, waiting for memory

	memoryBytes  = 12  // a cycle
	integerOps   = 64  // a cycle
	productMuls  = 32  // a cycle, which shared memory limits
	blasMuls     = 100 // a cycle
	divisionOps  = 10  // for each axis but the last of a nest
	sectorCycles = 1.5 // for each sector that a warp touches

	// cuBLAS is tuned for each GPU and our kernels are not, so it gets the close calls.
	blasDiscount = 0.85

	warp, sectorBytes = 32, 32
)

// sectors returns how many a warp touches in tensor t, if its threads go width
// positions along one nest and then along the other.
func sectors(along, then nest, width, t int, dtype tensor.DType) float64 {
	var touched [warp]int
	for i := range touched {
		touched[i] = ints.Abs(along.offset(t, i%width)+then.offset(t, i/width)) * dtype.Size() / sectorBytes
	}
	slices.Sort(touched[:])
	return float64(len(slices.Compact(touched[:])))
}

// multiplications returns the cost of one in dtype, in real ones.
func multiplications(dtype tensor.DType) float64 {
	if dtype.IsComplex() {
		return 4
	}
	return 1
}

func indexCycles(n nest) float64 { return float64(divisionOps*max(len(n), 1)) / integerOps }

func padded(n, to int) float64 { return float64(ints.RoundUp(n, to)) }

// memoryCycles is for one pass over each tensor, on one multiprocessor.
func (c contraction) memoryCycles() (cycles float64) {
	all := nestOf(slices.Concat(c.Kept, c.Summed), 2)
	for t, dtype := range c.dtypes {
		cycles += all.elements(t) * float64(dtype.Size()) / memoryBytes
	}
	return cycles
}

func (p Planner) directCycles(c contraction) float64 {
	r := p.newReduction(c.expression(), nestOf(c.Kept, 2), nestOf(c.Summed, 2))
	touched := func(t int) float64 {
		if r.adjacent {
			return sectors(r.summed, r.kept, r.lanes, t, c.dtypes[t]) / warp
		}
		return sectors(r.kept, r.summed, Threads/r.lanes, t, c.dtypes[t]) / warp
	}
	// Most loads are repeats, which the first cache serves at two sectors a cycle.
	term := indexCycles(r.summed) + (touched(1)+touched(2))/2
	result := float64(r.lanes*r.chunks()) * (indexCycles(r.kept) + touched(0)*sectorCycles)
	cycles := float64(r.kept.count()) * (result + term*padded(r.summed.count(), r.lanes*r.each()))
	return launchCycles*float64(min(r.chunks(), 2)) + max(cycles, c.memoryCycles())/float64(p.Processors)
}

func (p Planner) productCycles(k product) float64 {
	tile, blocks := k.tile, float64(k.blocks())
	panels := float64(ints.CeilDiv(k.depth.count(), tile.depth))
	fetch := func(lines nest, width, t int) float64 {
		touched := sectors(lines, k.depth, width, t, k.dtypes[t])
		if leads(k.depth, lines, t) {
			touched = sectors(k.depth, lines, tile.depth, t, k.dtypes[t])
		}
		return touched * float64(width*tile.depth) / warp
	}
	store := sectors(k.rows, k.cols, tile.rows/4, 0, k.dtypes[0])
	if leads(k.cols, k.rows, 0) {
		store = sectors(k.cols, k.rows, tile.cols/4, 0, k.dtypes[0])
	}
	stored := float64(min(tile.rows, k.rows.count()) * min(tile.cols, k.cols.count()))
	traffic := sectorCycles * (panels*(fetch(k.rows, tile.rows, 1)+fetch(k.cols, tile.cols, 2)) + store*stored/warp)
	arithmetic := float64(tile.rows*tile.cols)*float64(k.depth.count())*multiplications(k.dtypes[0])/productMuls +
		Threads*(indexCycles(k.rows)+indexCycles(k.batch))

	// A multiprocessor holds about three blocks, and works on some while others wait.
	processors := float64(p.Processors)
	waiting := math.Ceil(blocks/(3*processors)) * (panels + 1) * tileCycles
	return launchCycles + max(waiting, math.Ceil(blocks/processors)*(arithmetic+traffic), k.memoryCycles()/processors)
}

func (p Planner) blasCycles(whole *dotgeneral.GEMM, dtype tensor.DType) float64 {
	g, calls := p.piece(whole)
	pass := float64(dtype.Size()) / memoryBytes
	m, n, k, batch := float64(g.M), float64(g.N), float64(g.K), float64(g.Batch)
	arithmetic := batch * padded(max(g.M, g.N), 64) * padded(min(g.M, g.N), 32) * padded(g.K, 16) * multiplications(dtype) / blasMuls
	// Only a single product is sure to be split along K, if its result is small.
	if tiles := batch * math.Ceil(m/64) * math.Ceil(n/64); g.Batch > 1 {
		arithmetic *= max(1, float64(p.Processors)/tiles)
	}
	read := func(x dotgeneral.Matrix, elements float64) float64 {
		if x.Stride == 0 {
			return elements
		}
		return batch * elements
	}
	// All but the first of the pieces of a sum read the result too.
	result := batch * m * n * (2 - k/float64(whole.K))
	cycles := calls * (callCycles + max(arithmetic, pass*(read(g.A, m*k)+read(g.B, k*n)+result))/float64(p.Processors))
	for _, temp := range []int{g.A.Temp, g.B.Temp, g.C.Temp} {
		if temp > 0 {
			cycles += launchCycles + 2*pass*float64(temp)/float64(p.Processors)
		}
	}
	return blasDiscount * cycles
}
