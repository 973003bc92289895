package cpu

import (
	"context"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu/internal/gett"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Sum implements device.Backend.
func (b *Backend) Sum(kept, summed []dotgeneral.Axis, dst, src tensor.DType) (device.Kernel, error) {
	p := dotgeneral.Problem{Kept: scale(kept, 1, 1), Summed: scale(summed, 1, 1)}
	if err := b.check(p, dst, src); err != nil {
		return nil, err
	}
	switch terms := dotgeneral.Count(summed); {
	case dst.IsUserDefined():
		return newRingKernel(p, dst, b.threads), nil
	case terms == 0 || dotgeneral.Count(kept) == 0:
		return newZeros(kept, dst), nil
	case terms == 1:
		return b.copy(kept, dst, src), nil
	case !dst.IsComplex():
		return &sum{dot: b.dot(p, dst, src, dst), one: ones[dst]}, nil
	}
	// The parts are summed as real numbers: a complex product with 1 would turn
	// an infinity into NaN.
	s := &sum{one: ones[dst.Real()]}
	if src.IsComplex() {
		p.Kept, p.Summed = append(scale(kept, 2, 2), dotgeneral.Axis{Size: 2, A: 1, C: 1}), scale(summed, 2, 2)
		src = src.Real()
	} else {
		p.Kept, s.clear = scale(kept, 1, 2), newZeros(kept, dst)
	}
	s.dot = b.dot(p, dst.Real(), src, dst.Real())
	return s, nil
}

// scale returns axes with their steps in A and C multiplied, and none in B.
func scale(axes []dotgeneral.Axis, a, c int) []dotgeneral.Axis {
	axes = slices.Clone(axes)
	for i, x := range axes {
		axes[i] = dotgeneral.Axis{Size: x.Size, A: a * x.A, C: c * x.C}
	}
	return axes
}

func (b *Backend) copy(axes []dotgeneral.Axis, dst, src tensor.DType) *permute.Copy {
	return b.move(axes, dst, src, nil)
}

// move is a copy, or else applies convert.
func (b *Backend) move(axes []dotgeneral.Axis, dst, src tensor.DType, convert kernel.ConvertFunc) *permute.Copy {
	spec := permute.Spec{Dst: dst, Src: src, Convert: convert, Order: kernel.DestinationOrder, Axes: make([]permute.Axis, 0, 8)}
	for _, x := range axes {
		spec.Axes = append(spec.Axes, permute.Axis{Size: x.Size, Src: x.A * src.Size(), Dst: x.C * dst.Size()})
	}
	return permute.NewCopy(b.set, spec, b.threads)
}

var ones = map[tensor.DType]unsafe.Pointer{
	tensor.Bool:    unsafe.Pointer(new(true)),
	tensor.Int32:   unsafe.Pointer(new(int32(1))),
	tensor.Int64:   unsafe.Pointer(new(int64(1))),
	tensor.Float32: unsafe.Pointer(new(float32(1))),
	tensor.Float64: unsafe.Pointer(new(float64(1))),
}

// sum is a reduction, as a contraction with a broadcast 1.
type sum struct {
	clear *zeros // if not nil, writes the imaginary parts first
	dot   *gett.Plan
	one   unsafe.Pointer
}

func (s *sum) Run(ctx context.Context, dst unsafe.Pointer, operands []unsafe.Pointer) error {
	if s.clear != nil {
		if err := s.clear.Run(ctx, dst, nil); err != nil {
			return err
		}
	}
	return s.dot.Run(ctx, dst, []unsafe.Pointer{operands[0], s.one})
}

func (s *sum) Memory() (held, workspace int) { return s.dot.Memory() }
