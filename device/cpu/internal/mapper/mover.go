package mapper

import (
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/device/cpu/internal/loops"
	"github.com/tfx/tfx/device/cpu/internal/permute"
	"github.com/tfx/tfx/tensor"
)

// leastRepeats is the shortest run that is worth a call to fill it.
const leastRepeats = 16

// mover copies between a box of a tensor and a buffer.
type mover interface {
	Run(dst, src unsafe.Pointer)
	Held() int
}

// newMover returns the mover of tensor t, or nil if its box is laid out like a buffer.
func newMover(set *kernel.Set, axes []axis, extents []int, t int, dtype tensor.DType, isResult bool) mover {
	spec, step, alike := permute.Spec{Src: dtype, Dst: dtype, Axes: make([]permute.Axis, 0, 8)}, dtype.Size(), true
	for i, x := range axes {
		if extents[i] == 1 || isResult && x.reduced {
			continue
		}
		a := permute.Axis{Size: extents[i], Src: x.strides[t], Dst: step}
		if isResult {
			a.Src, a.Dst, spec.Order = a.Dst, a.Src, kernel.DestinationOrder
		}
		spec.Axes, step, alike = append(spec.Axes, a), step*extents[i], alike && a.Src == a.Dst
	}
	if alike {
		return nil
	}
	repeats, rest := 1, spec.Axes
	for ; len(rest) > 0 && rest[0].Src == 0; rest = rest[1:] {
		repeats *= rest[0].Size
	}
	if repeats >= leastRepeats {
		return &repeater{loops.Repeat(set, dtype), permute.SourceOffsets(rest), repeats, repeats * dtype.Size()}
	}
	return permute.NewMover(set, spec)
}

// repeater gathers an operand that is broadcast along the buffer's first axes.
type repeater struct {
	fill              loops.Loop
	sources           []int // the offset of each run's element
	repeats, runBytes int
}

func (r *repeater) Run(dst, src unsafe.Pointer) {
	for i, offset := range r.sources {
		_ = r.fill(unsafe.Add(dst, i*r.runBytes), unsafe.Add(src, offset), nil, nil, r.repeats) // it cannot fail
	}
}

func (r *repeater) Held() int { return int(unsafe.Sizeof(*r)) + 8*len(r.sources) }
