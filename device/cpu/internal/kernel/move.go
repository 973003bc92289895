package kernel

import (
	"unsafe"

	"github.com/tfx/tfx/internal/base/ints"
)

// Hop is a pair of byte offsets into the source and the destination of a copy.
type Hop struct{ Src, Dst int }

// Runs is a copy of Bytes adjacent bytes at each sum of an Outer and an Inner
// hop. No list is empty. The assembly depends on the order of the fields.
type Runs struct {
	Outer, Inner []Hop
	Bytes        int
}

// Strip is up to one vector of elements that are adjacent in one tensor of a
// Transpose and scattered in the other.
type Strip struct {
	start     int
	mask      uint64
	n         int
	scattered [16]int
}

// Transpose is a copy by square tiles, turned in registers. There is a tile at
// each Outer hop for each pair of a strip adjacent in the source and one
// adjacent in the destination. No list is empty. The assembly depends on the
// order of the fields.
type Transpose struct {
	Outer    []Hop
	Src, Dst []Strip
}

// TransposeFunc performs a Transpose.
type TransposeFunc func(t *Transpose, dst, src unsafe.Pointer)

// Order says which tensor a copy walks in the order of its addresses.
type Order int

// The orders.
const (
	SourceOrder Order = iota
	DestinationOrder
)

// TransposeSide returns the side of a transposed tile of elements of the given
// size, or 0 if the set cannot transpose them.
func (s *Set) TransposeSide(elemBytes int) int {
	if _, ok := s.transposes[elemBytes]; !ok {
		return 0
	}
	return s.vectorBytes / elemBytes
}

// Transposer returns the kernel for elements whose TransposeSide is not 0.
func (s *Set) Transposer(elemBytes int, order Order) TransposeFunc {
	return s.transposes[elemBytes][order]
}

// Strips cuts a run of adjacent elements into strips. scattered holds the byte
// offset of each in the other tensor.
func (s *Set) Strips(elemBytes int, scattered []int) []Strip {
	side := s.TransposeSide(elemBytes)
	strips := make([]Strip, ints.CeilDiv(len(scattered), side))
	for i := range strips {
		// The unused offsets stay 0, which is always safe to load from.
		n := copy(strips[i].scattered[:side], scattered[i*side:])
		strips[i].start = i * s.vectorBytes
		strips[i].mask = s.mask(n*elemBytes, 4)
		strips[i].n = n
	}
	return strips
}

func copyRunsPortable(r *Runs, dst, src unsafe.Pointer) {
	switch r.Bytes {
	case 1:
		gather[uint8](r, dst, src)
	case 4:
		gather[[4]byte](r, dst, src)
	case 8:
		gather[[8]byte](r, dst, src)
	case 16:
		gather[[16]byte](r, dst, src)
	default:
		for _, o := range r.Outer {
			for _, h := range r.Inner {
				copy(unsafe.Slice(at[byte](dst, o.Dst+h.Dst), r.Bytes), unsafe.Slice(at[byte](src, o.Src+h.Src), r.Bytes))
			}
		}
	}
}

func gather[T any](r *Runs, dst, src unsafe.Pointer) {
	for _, o := range r.Outer {
		d, s := unsafe.Add(dst, o.Dst), unsafe.Add(src, o.Src)
		for _, h := range r.Inner {
			*at[T](d, h.Dst) = *at[T](s, h.Src)
		}
	}
}

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }
