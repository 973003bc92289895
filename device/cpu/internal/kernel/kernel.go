// Package kernel holds the innermost loops of the CPU back end, for each
// instruction set.
//
// The loops know nothing of shapes or strides. They walk lists of byte offsets
// made when a contraction is planned, so one kernel serves packed buffers and
// tensors of any layout alike.
package kernel

import (
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

// Entry is one position along a loop of a Block, as byte offsets into the three
// tensors. In the vectorized loop it stands for the adjacent elements that
// Mask selects.
type Entry struct {
	A, B, C int
	Mask    uint64
}

// Block is a batched matrix product given by lists of offsets:
//
//	C[h+i+j] = sum over p of A[h+i+p] * B[h+j+p]
//
// for h in Batch, i in Rows, j in Cols and p in Depth. No list is empty.
// In the form AlongRows, the C of a Depth entry is an offset from a tile's
// first column of B, which is prefetched and so may be anything. The assembly
// depends on the order of the fields.
type Block struct {
	Batch, Rows, Cols, Depth []Entry
	ConjA, ConjB             bool
	// Stream hints that C will have left the caches before it is read, so that it need not
	// be fetched to be overwritten.
	Stream bool
	// Fetch hints that each tile should first prefetch what lies Ahead bytes after its part of C.
	Fetch bool
	Ahead int32
	// Distant hints that A is read from main memory, in long runs.
	Distant bool
	// The first strided entries of Depth come in runs of runLength, within which the
	// offsets rise by the strides.
	strided, strideA, strideB int
	// Alpha, if not nil, multiplies the sum. It is only for a family that Scales.
	Alpha *Factor
}

const runLength = 4

// FindStrides lets the kernels that can do so step through Depth without reading each entry.
// They then spread its prefetches over runLength tiles.
func (b *Block) FindStrides() {
	if b.strided = 0; len(b.Depth) < runLength {
		return
	}
	b.strideA, b.strideB = b.Depth[1].A-b.Depth[0].A, b.Depth[1].B-b.Depth[0].B
	for ; b.strided+runLength <= len(b.Depth); b.strided += runLength {
		run := b.Depth[b.strided:][:runLength]
		for i, e := range run[1:] {
			if e.A-run[i].A != b.strideA || e.B-run[i].B != b.strideB {
				return
			}
		}
	}
}

// SetStrides is FindStrides for a Depth that is known to be evenly spaced.
func (b *Block) SetStrides(strideA, strideB int) {
	b.strided, b.strideA, b.strideB = len(b.Depth)/runLength*runLength, strideA, strideB
}

// Func computes a Block whose rows and columns are whole tiles. It adds to C
// if add is set, and otherwise never reads C.
type Func func(blk *Block, a, b, c unsafe.Pointer, add bool)

// Form says which loop of a Block is vectorized. The tensors which that loop
// indexes must be contiguous within each of its entries.
type Form int

// The forms.
const (
	AlongRows  Form = iota // vectors of A times elements of B: the GEMM micro-kernel
	AlongBatch             // vectors of A times vectors of B
	AlongDepth             // the same, then summed across the lanes
	numForms
)

// Family is the kernels of one instruction set for one element type.
type Family struct {
	// Lanes is the number of elements in a vector.
	Lanes int
	// Extra is the time of a product and a sum beyond that of ordinary floats, as a multiple of that.
	Extra float64
	// Scales says that the kernels heed Block.Alpha.
	Scales bool
	// tiles[form][mr-1][nr-1] keeps mr rows by nr columns in registers.
	tiles [numForms][][]Func
}

// Has reports whether the family has kernels of the form.
func (f *Family) Has(form Form) bool { return f.tiles[form] != nil }

// MaxTile returns the most entries of Rows and Cols that a tile can take.
func (f *Family) MaxTile(form Form) (mr, nr int) {
	return len(f.tiles[form]), len(f.tiles[form][0])
}

// Tile returns the kernel for tiles of mr entries of Rows by nr of Cols.
func (f *Family) Tile(form Form, mr, nr int) Func { return f.tiles[form][mr-1][nr-1] }

// families is indexed by dtype.
type families [tensor.Complex128 + 1]*Family

// Set is the kernels of one instruction set.
type Set struct {
	Name string
	// CopyRuns copies runs of bytes.
	CopyRuns func(r *Runs, dst, src unsafe.Pointer)

	vectorBytes int
	families    families
	semirings   map[algebra]*Family
	transposes  map[int][2]TransposeFunc // by element size, then Order
	columns     map[tensor.DType]*Columns
	poles       *Poles
	mask        func(bytes, elemBytes int) uint64
}

// Family returns the kernels for a valid dtype. They are the portable ones
// where the set has none of its own.
func (s *Set) Family(dtype tensor.DType) *Family {
	if f := s.families[dtype]; f != nil {
		return f
	}
	return portable.families[dtype]
}

// Mask returns the Entry.Mask that selects the first n elements of a vector.
func (s *Set) Mask(dtype tensor.DType, n int) uint64 {
	size := dtype.Size()
	if dtype == tensor.Bool {
		return uint64(n)
	} else if dtype.IsComplex() {
		return s.mask(n*size, size/2)
	}
	return s.mask(n*size, size)
}

// Supported returns the sets that this processor can run, fastest first.
func Supported() []*Set { return append(native(), portable) }
