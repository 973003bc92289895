package cpu

import (
	"context"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/internal/base/pool"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

const (
	// ringChunk is how many products are taken between two looks at the context.
	ringChunk = 1024
	// ringWork is how many products repay one more thread.
	ringWork = 1024
)

// ringKernel computes with a user-defined scalar.
type ringKernel struct {
	elem         *elem.Type
	kept, summed grid.Grid
	count        int             // of kept positions
	inner        dotgeneral.Axis // the longest summed axis, which summed cuts into chunks
	chunk        grid.Cut
	adds         bool // whether it adds its two operands, in place of multiplying them
	accumulates  bool // whether it adds to the result

	threads, tasks int
	parts          int // that each sum is split into, if there are too few to go round
}

func newRingKernel(p dotgeneral.Problem, dtype tensor.DType, threads int) *ringKernel {
	const tasksPerThread = 8
	k := &ringKernel{elem: elem.Lookup(uint32(dtype)), count: dotgeneral.Count(p.Kept), inner: dotgeneral.Axis{Size: 1}, accumulates: p.Beta != 0, parts: 1}
	if k.count == 0 || dotgeneral.Count(p.Summed) == 0 {
		k.inner.Size, p.Summed = 0, nil
	}
	if k.count == 0 {
		return k
	}
	p = p.Fuse()
	var cutter grid.Cutter
	cut := func(g *grid.Grid, x dotgeneral.Axis, extent int) grid.Cut {
		return cutter.Cut(g, x.Size, extent, [3]int{x.A * dtype.Size(), x.B * dtype.Size(), x.C * dtype.Size()})
	}
	for _, x := range p.Kept {
		cut(&k.kept, x, 1)
	}
	slices.SortStableFunc(p.Summed, func(x, y dotgeneral.Axis) int { return y.Size - x.Size })
	k.chunk = grid.Cut{Size: 1, Extent: 1}
	for i, x := range p.Summed {
		if i == 0 {
			k.inner, k.chunk = x, cut(&k.summed, x, min(x.Size, ringChunk))
		} else {
			cut(&k.summed, x, 1)
		}
	}
	k.threads = int(max(1, min(float64(k.count)*float64(dotgeneral.Count(p.Summed))/ringWork, float64(threads))))
	k.tasks = min(k.count, k.threads*tasksPerThread)
	if k.count < k.threads {
		k.parts = min(k.threads, k.summed.Len())
	}
	return k
}

// ringRun is one call of Run.
type ringRun struct {
	*ringKernel
	ctx           context.Context
	dst, partials unsafe.Pointer
	operands      [2]unsafe.Pointer
	panicked      atomic.Pointer[any]
}

func (k *ringKernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	r := &ringRun{ringKernel: k, ctx: ctx, dst: dst}
	copy(r.operands[:], operands)
	if k.parts > 1 {
		r.partials = k.elem.Make(k.count * k.parts)
	}
	pool.Run(r, k.tasks*k.parts, k.threads)
	if cause := r.panicked.Load(); cause != nil {
		panic(*cause)
	}
	if err := ctx.Err(); err != nil || k.parts == 1 {
		return err
	}
	for i := range k.count {
		k.elem.Ring.Dot(unsafe.Add(dst, k.kept.At(i).Offset[2]), r.partial(i*k.parts), nil, 1, 0, k.parts, k.accumulates)
	}
	return nil
}

func (r *ringRun) partial(i int) unsafe.Pointer { return unsafe.Add(r.partials, i*r.elem.Size) }

// Do implements pool.Job.
func (r *ringRun) Do(_, task int) {
	if r.threads > 1 {
		// A panic of the user's functions goes to the caller, who may recover from it.
		defer func() {
			if cause := recover(); cause != nil {
				r.panicked.CompareAndSwap(nil, new(cause))
			}
		}()
	}
	ring, part, share := r.elem.Ring, task%r.parts, task/r.parts
	first, end := r.summed.Len()*part/r.parts, r.summed.Len()*(part+1)/r.parts
	for i := r.count * share / r.tasks; i < r.count*(share+1)/r.tasks; i++ {
		at := r.kept.At(i)
		c, add := unsafe.Add(r.dst, at.Offset[2]), r.accumulates
		if r.parts > 1 {
			c, add = r.partial(task), false
		}
		if r.inner.Size == 0 {
			if !add {
				ring.Set(c, false)
			}
			continue
		}
		for j := first; j < end; j++ {
			if r.ctx.Err() != nil || r.panicked.Load() != nil {
				return
			}
			box, ab := at.Plus(r.summed.At(j)), r.operands
			for t, operand := range ab {
				if operand != nil {
					ab[t] = unsafe.Add(operand, box.Offset[t])
				}
			}
			if r.adds {
				ring.Sum(c, ab[0], ab[1])
			} else {
				ring.Dot(c, ab[0], ab[1], r.inner.A, r.inner.B, r.chunk.In(box.Shape), add || j > first)
			}
		}
	}
}

func (k *ringKernel) Memory() (held, workspace int) { return int(unsafe.Sizeof(*k)), 0 }

// ringSelect is a Select between user-defined scalars.
type ringSelect struct {
	elem     *elem.Type
	result   *strided.Array // with no data
	operands [3][]int       // their strides
}

func newRingSelect(m device.Map, dtype tensor.DType) *ringSelect {
	k := &ringSelect{elem: elem.Lookup(uint32(dtype)), result: strided.New(nil, uint32(dtype), slices.Clone(m.Shape), slices.Clone(m.Strides))}
	for t := range k.operands {
		k.operands[t] = slices.Clone(m.Operands[t].Strides)
	}
	return k
}

func (k *ringSelect) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	for index, to := range k.result.All() {
		if err := ctx.Err(); err != nil {
			return err
		}
		var from [3]int
		for t, strides := range k.operands {
			for axis, i := range index {
				from[t] += i * strides[axis]
			}
		}
		chosen := 2
		if *strided.At[bool](operands[0], from[0]) {
			chosen = 1
		}
		// A sum of one term is a copy that the collector sees.
		k.elem.Ring.Dot(unsafe.Add(dst, to*k.elem.Size), unsafe.Add(operands[chosen], from[chosen]*k.elem.Size), nil, 0, 0, 1, false)
	}
	return nil
}

func (k *ringSelect) Memory() (held, workspace int) { return int(unsafe.Sizeof(*k)), 0 }
