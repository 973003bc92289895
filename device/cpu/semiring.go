package cpu

import (
	"context"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/elem"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// ringChunk is how many products are taken between two looks at the context.
const ringChunk = 1024

// ringKernel computes with a user-defined scalar. It runs on the caller's
// goroutine, so the scalar's functions need not be safe for concurrent use.
type ringKernel struct {
	ring         elem.Ring
	kept, summed grid.Grid
	count        int             // of kept positions
	inner        dotgeneral.Axis // the longest summed axis, which summed cuts into chunks
	chunk        grid.Cut
	adds         bool // whether it adds its two operands, in place of multiplying them
}

func newRingKernel(p dotgeneral.Problem, dtype tensor.DType) *ringKernel {
	k := &ringKernel{ring: elem.Lookup(uint32(dtype)).Ring, count: dotgeneral.Count(p.Kept), inner: dotgeneral.Axis{Size: 1}}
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
	return k
}

func (k *ringKernel) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	for i := range k.count {
		at := k.kept.At(i)
		c := unsafe.Add(dst, at.Offset[2])
		if k.inner.Size == 0 {
			k.ring.Set(c, false)
			continue
		}
		for j := range k.summed.Len() {
			if err := ctx.Err(); err != nil {
				return err
			}
			box := at.Plus(k.summed.At(j))
			var ab [2]unsafe.Pointer
			for t, operand := range operands {
				ab[t] = unsafe.Add(operand, box.Offset[t])
			}
			if k.adds {
				k.ring.Sum(c, ab[0], ab[1])
			} else {
				k.ring.Dot(c, ab[0], ab[1], k.inner.A, k.inner.B, k.chunk.In(box.Shape), j > 0)
			}
		}
	}
	return nil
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
