package cpu

import (
	"context"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/grid"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// zeros is the kernel of an empty sum.
type zeros struct {
	runs     grid.Grid
	count    int
	runBytes int
}

func newZeros(kept []dotgeneral.Axis, dtype tensor.DType) *zeros {
	z := &zeros{runBytes: dtype.Size()}
	if dotgeneral.Count(kept) == 0 {
		return z
	}
	var cutter grid.Cutter
	for _, x := range (dotgeneral.Problem{Kept: scale(kept, 0, dtype.Size())}).Fuse().Kept {
		if x.C == z.runBytes {
			z.runBytes *= x.Size
		} else {
			cutter.Cut(&z.runs, x.Size, 1, [3]int{x.C})
		}
	}
	z.count = z.runs.Len()
	return z
}

func (z *zeros) Run(ctx context.Context, dst unsafe.Pointer, _ []unsafe.Pointer) error {
	for i := 0; i < z.count && ctx.Err() == nil; i++ {
		clear(unsafe.Slice((*byte)(unsafe.Add(dst, z.runs.At(i).Offset[0])), z.runBytes))
	}
	return ctx.Err()
}

func (z *zeros) Memory() (held, workspace int) { return int(unsafe.Sizeof(*z)), 0 }

// emptySum returns the kernel for a problem with no terms that is not plain.
func (b *Backend) emptySum(p dotgeneral.Problem, dtype tensor.DType) (device.Kernel, error) {
	zero, err := p.Semiring.Zero(dtype)
	if err != nil {
		return nil, err
	}
	return &fill{b.move(scale(p.Kept, 0, 1), dtype, dtype, kernel.Finisher(new(p), dtype)), []unsafe.Pointer{(*strided.Array)(zero).Data()}}, nil
}

// fill is a copy from a constant.
type fill struct {
	*permute.Copy
	constant []unsafe.Pointer
}

func (f *fill) Run(ctx context.Context, dst unsafe.Pointer, _ []unsafe.Pointer) error {
	return f.Copy.Run(ctx, dst, f.constant)
}
