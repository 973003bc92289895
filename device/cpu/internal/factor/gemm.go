package factor

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/scratch"
)

// A factorization multiplies matrices of hundreds of shapes, once each, and mostly adds
// to the result. Planning each as a contraction would cost more than it saved, so this
// file drives the GEMM micro-kernels itself.

// mode modifies a product C = AB.
type mode int

const (
	adjointA mode = 1 << iota
	adjointB
	add      // C += AB
	subtract // C -= AB
)

const (
	blockDepth = 256
	// packedBytes is the size of a block of A, which stays in the second-level cache.
	packedBytes = 384 << 10
	// callCols bounds a call of assembly, which cannot be preempted.
	callCols = 192
	// leastProduct is the bytes times multiplications that repay a thread.
	leastProduct = 2 << 20
)

// seat is the memory of one thread.
type seat struct {
	packed            unsafe.Pointer
	block             kernel.Block
	batch             [1]kernel.Entry
	rows, cols, depth []kernel.Entry
}

// multiply sets C = AB, as modified by how.
func (s *solver[T, R]) multiply(c, a, b matrix[T], how mode) {
	depth := a.cols
	if how&adjointA != 0 {
		depth = a.rows
	}
	shares := s.shares(c.rows*c.cols*depth*sizeOf[T](), leastProduct)
	if shares == 1 {
		s.multiplyAt(0, c, a, b, how)
		return
	}
	s.each(shares, func(seat, i int) {
		if c.rows > c.cols {
			i0, i1 := lineStart[T](c.rows*i/shares), c.rows
			if i+1 < shares {
				i1 = lineStart[T](c.rows * (i + 1) / shares)
			}
			s.multiplyAt(seat, c.slice(i0, i1, 0, c.cols), a.part(how&adjointA != 0, i0, i1, 0, depth), b, how)
			return
		}
		j0, j1 := c.cols*i/shares, c.cols*(i+1)/shares
		s.multiplyAt(seat, c.slice(0, c.rows, j0, j1), a, b.part(how&adjointB != 0, 0, depth, j0, j1), how)
	})
}

// part is slice, with the bounds those of the transpose if transposed is set.
func (a matrix[T]) part(transposed bool, i0, i1, j0, j1 int) matrix[T] {
	if transposed {
		return a.slice(j0, j1, i0, i1)
	}
	return a.slice(i0, i1, j0, j1)
}

// multiplyAt is multiply on one thread. It gives up if the work is cancelled.
func (s *solver[T, R]) multiplyAt(index int, c, a, b matrix[T], how mode) {
	depth := a.cols
	if how&adjointA != 0 {
		depth = a.rows
	}
	if c.rows == 0 || c.cols == 0 {
		return
	}
	accumulate := how&(add|subtract) != 0
	if depth == 0 {
		for j := 0; j < c.cols && !accumulate; j++ {
			clear(c.col(j))
		}
		return
	}
	t, size := &s.seats[index], sizeOf[T]()
	if t.packed == nil {
		p := hostmem.Uninit(packedBytes + scratch.Align)
		t.packed = unsafe.Add(p, -uintptr(p)%scratch.Align)
	}
	depthStep, colStep := size, b.stride*size
	if how&adjointB != 0 {
		depthStep, colStep = colStep, depthStep
	}
	t.cols = slices.Grow(t.cols[:0], c.cols)[:c.cols]
	for j := range t.cols {
		t.cols[j] = kernel.Entry{B: j * colStep, C: j * c.stride * size}
	}
	t.block = kernel.Block{Batch: t.batch[:], ConjA: isComplex[T, R]() && how&adjointA != 0, ConjB: isComplex[T, R]() && how&adjointB != 0}

	mr, _ := s.tiles.MaxTile(kernel.AlongRows)
	height := mr * s.tiles.Lanes
	kc := ints.CeilDiv(depth, ints.CeilDiv(depth, blockDepth))
	mc := packedBytes / (kc * size * height) * height
	t.depth = slices.Grow(t.depth[:0], kc)[:kc]
	for p := range t.depth {
		t.depth[p] = kernel.Entry{A: p * height * size, B: p * depthStep, C: p * depthStep}
	}
	for p0 := 0; p0 < depth; p0 += kc {
		p1 := min(p0+kc, depth)
		t.block.Depth = t.depth[:p1-p0]
		for i0 := 0; i0 < c.rows; i0 += mc {
			if (p0 > 0 || i0 > 0) && s.ctx.Err() != nil {
				return
			}
			i1 := min(i0+mc, c.rows)
			s.pack(t, a.part(how&adjointA != 0, i0, i1, p0, p1), height, how)
			s.runTiles(t, unsafe.Add(pointer(b.data), p0*depthStep), pointer(c.data[i0:]), accumulate || p0 > 0)
		}
	}
}

// pack copies a block of A into panels of the given height, and lists their vectors.
func (s *solver[T, R]) pack(t *seat, a matrix[T], height int, how mode) {
	rows, depth := a.rows, a.cols
	if how&adjointA != 0 {
		rows, depth = depth, rows
	}
	size, lanes := sizeOf[T](), s.tiles.Lanes
	packed := unsafe.Slice((*T)(t.packed), packedBytes/size)
	full := s.set.Mask(s.dtype, lanes)
	t.rows = t.rows[:0]
	for i0 := 0; i0 < rows; i0 += height {
		n, panel := min(height, rows-i0), packed[i0*depth:][:height*depth]
		if how&adjointA != 0 {
			for i := range n {
				for p, x := range a.col(i0 + i) {
					panel[p*height+i] = x
				}
			}
		} else {
			for p := range depth {
				copy(panel[p*height:], a.data[i0+p*a.stride:][:n])
			}
		}
		if how&subtract != 0 {
			s.scale(panel, panel, -1)
		}
		for i := 0; i < n; i += lanes {
			t.rows = append(t.rows, kernel.Entry{A: (i0*depth + i) * size, C: (i0 + i) * size, Mask: full})
		}
	}
	if rest := rows % lanes; rest > 0 {
		t.rows[len(t.rows)-1].Mask = s.set.Mask(s.dtype, rest)
	}
}

// runTiles multiplies the packed block by the listed columns of B.
func (s *solver[T, R]) runTiles(t *seat, b, c unsafe.Pointer, accumulate bool) {
	mr, nr := s.tiles.MaxTile(kernel.AlongRows)
	for cols := t.cols; len(cols) > 0; cols = cols[len(t.block.Cols):] {
		width := min(nr, len(cols))
		t.block.Cols = cols[:min(len(cols), callCols)/width*width]
		for rows := t.rows; len(rows) > 0; rows = rows[len(t.block.Rows):] {
			height := min(mr, len(rows))
			t.block.Rows = rows[:len(rows)/height*height]
			s.tiles.Tile(kernel.AlongRows, height, width)(&t.block, t.packed, b, c, accumulate)
		}
	}
}
