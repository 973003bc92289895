package gett

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/tensor"
)

// stagger writes a box of C past the caches although its runs do not all start cache lines.
// Runs that start alike are taken together, with their vectors shifted to fill whole lines.
// What is left at the two ends of each is stored in the ordinary way.
type stagger struct {
	family      *kernel.Family
	block       kernel.Block
	elemBytes   int
	batch, cols []alike   // the batch includes the axes of the rows beyond a run
	rows        []shifted // by the elements of a run that precede its first whole line
}

// alike is entries whose offsets in C all lie start bytes into a cache line. They have that taken off.
type alike struct {
	entries []kernel.Entry
	start   int
}

type shifted struct{ whole, ends []kernel.Entry }

const (
	// The bounds on the cache lines of a run, of which there is a list for each shift.
	minStaggered, maxStaggered = 10, 256
	// linesPerFence is the least that a call of a kernel should write, as it waits for them to drain.
	linesPerFence = 128
	// minAlike is the least columns that should start alike, as tiles of one are slow.
	minAlike = 2
)

// staggers reports whether a product is so shallow that streaming gains more than
// unaligned loads of A lose. A buffer of A then has no panels.
func staggers(family *kernel.Family, dtype tensor.DType, depth int) bool {
	if dtype.IsComplex() {
		depth *= 2
	}
	return family.WholeLines && depth <= minPanelDepth/2
}

// newStagger returns nil unless it would pay. The rows of the block are runs of the given length in both A and C.
func newStagger(set *kernel.Set, family *kernel.Family, dtype tensor.DType, b *kernel.Block, run int) *stagger {
	lanes, size := family.Lanes, dtype.Size()
	lines, all := ints.CeilDiv(run, lanes), len(b.Batch)*len(b.Rows)*len(b.Cols)
	if !staggers(family, dtype, len(b.Depth)) || lines < minStaggered || lines > maxStaggered || len(b.Batch)*len(b.Rows) > maxTrips*lines {
		return nil
	}
	var starts []kernel.Entry
	for _, h := range b.Batch {
		for rows := range slices.Chunk(b.Rows, lines) {
			starts = append(starts, kernel.Entry{A: h.A + rows[0].A, B: h.B, C: h.C + rows[0].C})
		}
	}
	s := &stagger{family: family, block: *b, elemBytes: size, batch: byStart(starts), cols: byStart(b.Cols)}
	if each := all / len(s.batch) / len(s.cols); each < linesPerFence || len(b.Cols) < minAlike*len(s.cols) || each*len(b.Depth) > 4*maxCallSteps {
		return nil
	}
	entry := func(start, n int) kernel.Entry {
		return kernel.Entry{A: start * size, C: start * size, Mask: set.Mask(dtype, n)}
	}
	s.rows = make([]shifted, lanes)
	for head := range s.rows {
		r, start := &s.rows[head], head
		for r.whole = make([]kernel.Entry, 0, lines); start+lanes <= run; start += lanes {
			r.whole = append(r.whole, entry(start, lanes))
		}
		if head > 0 {
			r.ends = append(r.ends, entry(0, head))
		}
		if start < run {
			r.ends = append(r.ends, entry(start, run-start))
		}
	}
	return s
}

func byStart(list []kernel.Entry) (groups []alike) {
	for _, e := range list {
		start := e.C & (scratch.Align - 1)
		i := slices.IndexFunc(groups, func(g alike) bool { return g.start == start })
		if e.C -= start; i < 0 {
			i, groups = len(groups), append(groups, alike{start: start})
		}
		groups[i].entries = append(groups[i].entries, e)
	}
	return groups
}

// held returns the size of the lists in bytes.
func (s *stagger) held() (n int) {
	if s == nil {
		return 0
	}
	for _, g := range slices.Concat(s.batch, s.cols) {
		n += cap(g.entries)
	}
	for _, r := range s.rows {
		n += cap(r.whole) + cap(r.ends)
	}
	return n * int(unsafe.Sizeof(kernel.Entry{}))
}

// multiply overwrites the box of C, given a copy of s.block to change. The kernels check
// the alignment again, so any address will do.
func (s *stagger) multiply(own *kernel.Block, a, b, c unsafe.Pointer) {
	_, nr := s.family.MaxTile(kernel.AlongRows)
	for _, batch := range s.batch {
		own.Batch = batch.entries
		for _, cols := range s.cols {
			c := unsafe.Add(c, batch.start+cols.start) // within the first run, which has more than two lines
			rows := s.rows[-uintptr(c)%scratch.Align/uintptr(s.elemBytes)]
			own.Stream, own.Fetch = true, false
			s.cover(own, rows.whole, cols.entries, a, b, c)
			if len(rows.ends) == 0 {
				continue
			}
			ahead := cols.entries[min(nr, len(cols.entries)-1)].C - cols.entries[0].C
			if len(cols.entries) <= nr {
				ahead = batch.entries[min(2, len(batch.entries)-1)].C - batch.entries[0].C
			}
			own.Stream, own.Fetch, own.Ahead = false, ints.Abs(ahead) <= math.MaxInt32, int32(ahead)
			s.cover(own, rows.ends, cols.entries, a, b, c)
		}
	}
}

func (s *stagger) cover(own *kernel.Block, rows, cols []kernel.Entry, a, b, c unsafe.Pointer) {
	mr, nr := s.family.MaxTile(kernel.AlongRows)
	downs, nDown := segments(rows, mr)
	acrosses, nAcross := segments(cols, nr)
	for _, across := range acrosses[:nAcross] {
		for _, down := range downs[:nDown] {
			own.Rows, own.Cols = down.entries, across.entries
			s.family.Tile(kernel.AlongRows, down.tile, across.tile)(own, a, b, c, false)
		}
	}
}
