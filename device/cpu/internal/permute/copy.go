package permute

import (
	"context"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/pool"
)

const (
	// boxBytes lets a box of both tensors stay in the second-level cache.
	boxBytes = 64 << 10
	// boxesPerThread is the least work that is worth another thread.
	boxesPerThread = 2
)

// Copy is a copy of any size, in boxes that have long runs in both tensors.
type Copy struct {
	boxes   grid.Grid
	movers  []*Mover // by shape of box
	threads int
}

// NewCopy plans a copy with no axis of size 0 on up to the given number of threads.
func NewCopy(set *kernel.Set, s Spec, threads int) *Copy {
	axes := fuse(make([]Axis, 0, 8), s.Axes, s.Order)
	var (
		c      Copy
		cutter grid.Cutter
	)
	cuts, sizes, src, dst := make([]grid.Cut, 0, 8), make([]int, 0, 8), make([]int, 0, 8), make([]int, 0, 8)
	for _, x := range axes {
		sizes, src, dst = append(sizes, x.Size), append(src, x.Src), append(dst, x.Dst)
	}
	for i, extent := range grid.Extents(sizes, [][]int{src, dst}, boxBytes/s.Dst.Size()) {
		cuts = append(cuts, cutter.Cut(&c.boxes, axes[i].Size, extent, [3]int{axes[i].Src, axes[i].Dst}))
	}
	s.Axes = axes
	for shape := range cutter.Shapes() {
		for i, cut := range cuts {
			axes[i].Size = cut.In(shape)
		}
		c.movers = append(c.movers, NewMover(set, s))
	}
	c.threads = min(threads, c.boxes.Len()/boxesPerThread)
	return &c
}

// Memory implements device.Kernel.
func (c *Copy) Memory() (held, workspace int) {
	for _, m := range c.movers {
		held += m.Held()
	}
	return held, 0
}

// Run implements device.Kernel.
func (c *Copy) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	job := runs.Get()
	defer runs.Put(job)
	*job = copying{c, ctx, dst, operands[0]}
	pool.Run(job, c.boxes.Len(), c.threads)
	return ctx.Err()
}

var runs pool.Recycler[copying]

type copying struct {
	*Copy
	ctx      context.Context
	dst, src unsafe.Pointer
}

func (c *copying) Do(_, task int) {
	if c.ctx.Err() == nil {
		box := c.boxes.At(task)
		c.movers[box.Shape].Run(unsafe.Add(c.dst, box.Offset[1]), unsafe.Add(c.src, box.Offset[0]))
	}
}
