// Package reach tells tests which bytes a kernel may touch.
package reach

import (
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Range is Len bytes that start Start bytes from a tensor's address. Start is
// never positive, and an empty tensor has the zero Range.
type Range struct{ Start, Len int }

// Dot returns the ranges of the result and then the operands of a contraction, or
// of a sum if there is one operand.
func Dot(p dotgeneral.Problem, dst tensor.DType, operands ...tensor.DType) []Range {
	var shape, c []int
	var strides [2][]int
	for _, x := range slices.Concat(p.Kept, p.Summed) {
		shape, c = append(shape, x.Size), append(c, x.C)
		strides[0], strides[1] = append(strides[0], x.A), append(strides[1], x.B)
	}
	ranges := []Range{of(dst, shape[:len(p.Kept)], c)}
	for i, dtype := range operands {
		ranges = append(ranges, of(dtype, shape, strides[i]))
	}
	return ranges
}

// Map is like Dot for a valid map.
func Map(m device.Map) []Range {
	kept := slices.Clone(m.Shape)
	for _, axis := range m.Reduced {
		kept[axis] = 1
	}
	ranges := []Range{of(m.DType(len(m.Operands)+len(m.Terms)-1), kept, m.Strides)}
	for _, op := range m.Operands {
		ranges = append(ranges, of(op.DType, m.Shape, op.Strides))
	}
	return ranges
}

func of(dtype tensor.DType, shape, strides []int) Range {
	var lo, hi int
	for i, size := range shape {
		if size == 0 {
			return Range{}
		}
		lo, hi = lo+min((size-1)*strides[i], 0), hi+max((size-1)*strides[i], 0)
	}
	return Range{lo * dtype.Size(), (hi - lo + 1) * dtype.Size()}
}
