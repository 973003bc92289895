package strided

import (
	"iter"
	"unsafe"

	"github.com/tfx/tfx/internal/base/ints"
)

// tile is the side, in elements, of the squares in which Runs transposes.
const tile = 32

// All yields each index, in column-major order, with its offset in elements
// from Data. The index is reused, and the caller must not change it.
func (a *Array) All() iter.Seq2[[]int, int] {
	return func(yield func([]int, int) bool) {
		count := a.Len()
		if count == 0 {
			return
		}
		index, offset := make([]int, len(a.shape)), 0
		for range count {
			if !yield(index, offset) {
				return
			}
			offset += advance(index, a.shape, a.strides)
		}
	}
}

// advance steps index to its column-major successor and returns the change in offset.
func advance(index, shape, strides []int) (delta int) {
	for axis := range index {
		if index[axis]++; index[axis] < shape[axis] {
			return delta + strides[axis]
		}
		index[axis] = 0
		delta -= (shape[axis] - 1) * strides[axis]
	}
	return delta
}

// Runs covers a with calls of run, in an order that suits the cache. Each names
// the n elements at offsets from, from+step, ..., whose column-major positions
// are to, to+1, ....
func (a *Array) Runs(run func(to, from, step, n int)) {
	if a.Len() == 0 {
		return
	}
	f := a.Fused()
	packed := ColMajor(f.shape)
	rows, step := f.shape[0], f.strides[0]

	// If another axis is faster in memory than the first, the two go in tiles.
	fast := 0
	for axis, s := range f.strides {
		if s != 0 && ints.Abs(s) < ints.Abs(f.strides[fast]) {
			fast = axis
		}
	}
	cols, height := 1, rows
	if fast > 0 {
		cols, height = f.shape[fast], tile
	}
	f.shape[0], f.shape[fast] = 1, 1

	index, to := make([]int, len(f.shape)), 0
	for _, from := range f.All() {
		for j0 := 0; j0 < cols; j0 += tile {
			for i := 0; i < rows; i += height {
				for j := j0; j < min(j0+tile, cols); j++ {
					run(to+i+j*packed[fast], from+i*step+j*f.strides[fast], step, min(height, rows-i))
				}
			}
		}
		to += advance(index, f.shape, packed)
	}
}

// At returns the address of the T that lies offset elements from data.
func At[T any](data unsafe.Pointer, offset int) *T {
	var elem T
	return (*T)(unsafe.Add(data, offset*int(unsafe.Sizeof(elem))))
}

// Gather copies the elements of a, which have type T, to dst in column-major order.
func Gather[T any](dst []T, a *Array) {
	a.Runs(func(to, from, step, n int) {
		out, src := dst[to:to+n], At[T](a.Data(), from)
		if step == 1 {
			copy(out, unsafe.Slice(src, n))
			return
		}
		for i := range out {
			out[i] = *At[T](unsafe.Pointer(src), i*step)
		}
	})
}
