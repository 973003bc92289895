package lower

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// Gather fills dst with the elements of table whose positions along axis are in indices. On the
// other axes, both broadcast to dst.
func (b *Builder) Gather(dst, table, indices Array, axis int) {
	indices = b.Converted(indices, tensor.Int64)
	b.callOnHost(newIndexed(false, dst.Shape, dst, table, indices, axis), dst, table, indices)
}

// ScatterAdd is the transpose of Gather: it adds terms to table. Its loops have the given shape,
// to which the others broadcast, but for the table's axis.
func (b *Builder) ScatterAdd(table, terms, indices Array, axis int, shape []int) {
	if !slices.Contains(shape, 0) {
		terms, indices = b.Converted(terms, table.DType), b.Converted(indices, tensor.Int64)
		b.callOnHost(newIndexed(true, shape, terms, table, indices, axis), table, terms, indices)
	}
}

// Converted returns a, or a copy of it in a dtype that it promotes to.
func (b *Builder) Converted(a Array, dtype tensor.DType) Array {
	if a.DType == dtype {
		return a
	}
	wide := b.New(dtype, a.Shape)
	b.Copy(wide, a)
	return wide
}

// indexed is the kernel that moves elements between a dense array and indexed places in a table.
type indexed struct {
	scatters           bool
	dtype              tensor.DType
	loops              []indexedLoop // innermost first
	axis, size, stride int           // of the table
}

type indexedLoop struct{ size, dense, table, indices int }

func newIndexed(scatters bool, shape []int, dense, table, indices Array, axis int) indexed {
	k := indexed{scatters: scatters, dtype: table.DType, axis: axis, size: table.Shape[axis], stride: table.Strides[axis]}
	dense, table, indices = dense.Broadcast(shape, nil), table.Slice(axis, 0, 1, 1).Broadcast(shape, nil), indices.Broadcast(shape, nil)
	for i, size := range shape {
		if size != 1 {
			k.loops = append(k.loops, indexedLoop{size, dense.Strides[i], table.Strides[i], indices.Strides[i]})
		}
	}
	k.loops = strided.Fuse(append(k.loops, indexedLoop{size: 1}), func(a, b indexedLoop) (indexedLoop, bool) {
		both := indexedLoop{a.size * b.size, a.dense, a.table, a.indices}
		return both, b.size == 1 || b == indexedLoop{b.size, a.size * a.dense, a.size * a.table, a.size * a.indices}
	})
	return k
}

func (indexed) Memory() (held, workspace int) { return 0, 0 }

// An indexedRun does one loop, and returns the first index that is out of range, or nil.
type indexedRun func(l indexedLoop, size, stride int, dense, table, indices unsafe.Pointer) *int64

var indexedRuns = map[tensor.DType]struct{ gather, scatter indexedRun }{
	tensor.Bool:       {gatherRun[bool], scatterBools},
	tensor.Int32:      {gatherRun[int32], scatterRun[int32]},
	tensor.Int64:      {gatherRun[int64], scatterRun[int64]},
	tensor.Float32:    {gatherRun[float32], scatterRun[float32]},
	tensor.Float64:    {gatherRun[float64], scatterRun[float64]},
	tensor.Complex64:  {gatherRun[complex64], scatterRun[complex64]},
	tensor.Complex128: {gatherRun[complex128], scatterRun[complex128]},
}

type number interface {
	int32 | int64 | float32 | float64 | complex64 | complex128
}

func gatherRun[T any](l indexedLoop, size, stride int, dense, table, indices unsafe.Pointer) *int64 {
	for i := range l.size {
		at := strided.At[int64](indices, i*l.indices)
		if uint64(*at) >= uint64(size) {
			return at
		}
		*strided.At[T](dense, i*l.dense) = *strided.At[T](table, i*l.table+int(*at)*stride)
	}
	return nil
}

func scatterRun[T number](l indexedLoop, size, stride int, dense, table, indices unsafe.Pointer) *int64 {
	for i := range l.size {
		at := strided.At[int64](indices, i*l.indices)
		if uint64(*at) >= uint64(size) {
			return at
		}
		*strided.At[T](table, i*l.table+int(*at)*stride) += *strided.At[T](dense, i*l.dense)
	}
	return nil
}

func scatterBools(l indexedLoop, size, stride int, dense, table, indices unsafe.Pointer) *int64 {
	for i := range l.size {
		at := strided.At[int64](indices, i*l.indices)
		if uint64(*at) >= uint64(size) {
			return at
		} else if *strided.At[bool](dense, i*l.dense) {
			*strided.At[bool](table, i*l.table+int(*at)*stride) = true
		}
	}
	return nil
}

// pollEvery is the number of elements between two looks at a context.
const pollEvery = 1 << 20

func (k indexed) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	run, dense, table := indexedRuns[k.dtype].gather, dst, operands[0]
	if k.scatters {
		run, dense, table = indexedRuns[k.dtype].scatter, operands[0], dst
	}
	bytes, done := k.dtype.Size(), 0
	var walk func(depth int, at indexedLoop) error
	walk = func(depth int, at indexedLoop) error {
		l := k.loops[depth]
		for i := 0; depth > 0 && i < l.size; i++ {
			if err := walk(depth-1, indexedLoop{0, at.dense + i*l.dense, at.table + i*l.table, at.indices + i*l.indices}); err != nil {
				return err
			}
		}
		if depth > 0 {
			return nil
		}
		if bad := run(l, k.size, k.stride, unsafe.Add(dense, at.dense*bytes), unsafe.Add(table, at.table*bytes), unsafe.Add(operands[1], at.indices*8)); bad != nil {
			return fmt.Errorf("%w: the index %d is out of range for axis %d, of size %d", tensor.ErrIndex, *bad, k.axis, k.size)
		}
		if done += l.size; done < pollEvery {
			return nil
		}
		done = 0
		return ctx.Err()
	}
	return walk(len(k.loops)-1, indexedLoop{})
}

// callOnHost adds a kernel that no back end has. It fills dst, which is compact, or adds to it.
func (b *Builder) callOnHost(k indexed, dst Array, operands ...Array) {
	var kernel device.Kernel = k
	key := fmt.Sprint(k)
	if m := MemoryOf(b.Backend); m != nil {
		s := staged{Kernel: k, memory: m, readsResult: k.scatters}
		for _, a := range append([]Array{dst}, operands...) {
			lo, hi := a.layout().Span()
			s.spans = append(s.spans, [2]int{lo * a.DType.Size(), (hi + 1) * a.DType.Size()})
		}
		kernel, key = s, fmt.Sprint(key, s.spans)
	}
	b.Call(key, kernel, dst, operands...)
}

// staged runs a kernel of the host on copies of tensors that are on a device.
type staged struct {
	device.Kernel
	memory      device.Memory
	readsResult bool
	spans       [][2]int // in bytes, of the result and then the operands
}

func (s staged) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	var result []byte
	copies := make([]unsafe.Pointer, len(s.spans))
	for i, address := range append([]unsafe.Pointer{dst}, operands...) {
		lo, bytes := s.spans[i][0], s.spans[i][1]-s.spans[i][0]
		if err := hostmem.Check(float64(bytes)); err != nil {
			return err
		}
		start := unsafe.Pointer(unsafe.SliceData(make([]uint64, (bytes+7)/8)))
		room := unsafe.Slice((*byte)(start), bytes)
		if copies[i] = unsafe.Add(start, -lo); i == 0 {
			result = room
		}
		if i > 0 || s.readsResult {
			if err := s.memory.Download(room, unsafe.Add(address, lo)); err != nil {
				return err
			}
		}
	}
	if err := s.Kernel.Run(ctx, copies[0], copies[1:]); err != nil {
		return err
	}
	return s.memory.Upload(dst, result)
}
