package blocks

import (
	"context"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

const (
	// From these sizes, a block repays a kernel of its own: for its threads, or for its vectorized transposes.
	largeBlock, largeTranspose = 1 << 17, 1 << 13
	// elementsPerTask is about what repays handing work to another thread.
	elementsPerTask = 1 << 14
)

// An axis is a loop of a copy, with its steps in elements.
type axis struct{ size, dst, src int }

// A move copies one block. Its two fastest axes are given in place, and any others lie in a shared list.
type move struct {
	dst, src     int
	inner, outer axis
	first, end   int32
	negate       bool
}

// mover collects the moves of a copy. On the CPU, all but the largest run as one kernel.
type mover struct {
	b        *lower.Builder
	dst, src lower.Array
	small    *moves
	axes     []axis
	elements int // since the last task
}

func newMover(b *lower.Builder, dst, src lower.Array, blocks int) *mover {
	m := &mover{b: b, dst: dst, src: src}
	if n := threads(b); n > 0 {
		m.small = &moves{run: moveFuncs[dst.DType], threads: n, list: make([]move, 0, blocks), tasks: []int{0}}
	}
	return m
}

// add takes the blocks from the last to the first.
func (m *mover) add(sizes []int, dst, src *Block, negate bool) {
	axes, elements := m.axes[:0], 1
	for k, size := range sizes {
		if elements *= size; size > 1 {
			at := len(axes)
			for axes = append(axes, axis{}); at > 0 && axes[at-1].dst > dst.Strides[k]; at-- {
				axes[at] = axes[at-1]
			}
			axes[at] = axis{size, dst.Strides[k], src.Strides[k]}
		}
	}
	m.axes, axes = axes, fuse(axes)
	transposes := len(axes) > 1 && axes[0].src > 1
	if m.small == nil || elements >= largeBlock || elements >= largeTranspose && transposes && !negate {
		m.addKernel(axes, dst.Offset, src.Offset, negate)
		return
	}
	k := m.small
	next := move{dst: dst.Offset, src: src.Offset, inner: axis{1, 1, 1}, outer: axis{size: 1}, negate: negate}
	if len(axes) > 0 {
		next.inner = axes[0]
	}
	if len(axes) > 1 {
		next.outer, next.first, k.axes = axes[1], int32(len(k.axes)), append(k.axes, axes[2:]...)
		next.end = int32(len(k.axes))
	}
	if k.list, m.elements = append(k.list, next), m.elements+elements+16; m.elements >= elementsPerTask {
		k.tasks, m.elements = append(k.tasks, len(k.list)), 0
	}
}

// fuse joins the axes that follow each other in both blocks.
func fuse(axes []axis) []axis {
	fused := axes[:min(len(axes), 1)]
	for _, x := range axes[len(fused):] {
		if last := &fused[len(fused)-1]; x.dst == last.dst*last.size && x.src == last.src*last.size {
			last.size *= x.size
		} else {
			fused = append(fused, x)
		}
	}
	return fused
}

func (m *mover) addKernel(axes []axis, dstOffset, srcOffset int, negate bool) {
	var shape, dstStrides, srcStrides []int
	for _, x := range axes {
		shape, dstStrides, srcStrides = append(shape, x.size), append(dstStrides, x.dst), append(srcStrides, x.src)
	}
	src := m.src.View(shape, srcStrides, srcOffset)
	if negate {
		e := m.b.Expr(shape)
		src = e.Store(e.Apply(device.Neg, e.Load(src)))
	}
	m.b.Copy(m.dst.View(shape, dstStrides, dstOffset), src)
}

func (m *mover) finish(key string) {
	k := m.small
	if k == nil || len(k.list) == 0 {
		return
	}
	// Forwards suits the prefetchers.
	slices.Reverse(k.list)
	if m.elements > 0 {
		k.tasks = append(k.tasks, len(k.list))
	}
	slices.Reverse(k.tasks)
	for i, end := range k.tasks {
		k.tasks[i] = len(k.list) - end
	}
	m.b.Call(key, k, m.dst, m.src)
}

// moves is the kernel that copies many small blocks on the host.
type moves struct {
	run     moveFunc
	threads int
	list    []move
	axes    []axis
	tasks   []int // where each starts in the list, and where the last ends
}

func (k *moves) Memory() (held, workspace int) {
	return cap(k.list)*int(unsafe.Sizeof(move{})) + cap(k.axes)*int(unsafe.Sizeof(axis{})), 0
}

func (k *moves) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	src := operands[0]
	pool.Each(len(k.tasks)-1, k.threads, func(task int) {
		if ctx.Err() == nil {
			k.run(k, k.list[k.tasks[task]:k.tasks[task+1]], dst, src)
		}
	})
	return ctx.Err()
}

type moveFunc func(k *moves, list []move, dst, src unsafe.Pointer)

var moveFuncs = map[tensor.DType]moveFunc{
	tensor.Float32: moveAll[float32], tensor.Float64: moveAll[float64], tensor.Complex64: moveAll[complex64], tensor.Complex128: moveAll[complex128],
}

type element interface {
	float32 | float64 | complex64 | complex128
}

func moveAll[T element](k *moves, list []move, dst, src unsafe.Pointer) {
	for i := range list {
		m := &list[i]
		moveBlock(m, k.axes[m.first:m.end], step((*T)(dst), m.dst), step((*T)(src), m.src))
	}
}

func step[T element](p *T, n int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(p), n*int(unsafe.Sizeof(*p))))
}

func moveBlock[T element](m *move, rest []axis, dst, src *T) {
	if last := len(rest) - 1; last >= 0 {
		for i := range rest[last].size {
			moveBlock(m, rest[:last], step(dst, i*rest[last].dst), step(src, i*rest[last].src))
		}
		return
	}
	x, y := m.inner, m.outer
	for j := range y.size {
		to, from := step(dst, j*y.dst), step(src, j*y.src)
		switch {
		case m.negate:
			for i := range x.size {
				*step(to, i*x.dst) = -*step(from, i*x.src)
			}
		case x.dst == 1 && x.src == 1 && x.size > 3:
			copy(unsafe.Slice(to, x.size), unsafe.Slice(from, x.size))
		default:
			for i := range x.size {
				*step(to, i*x.dst) = *step(from, i*x.src)
			}
		}
	}
}
