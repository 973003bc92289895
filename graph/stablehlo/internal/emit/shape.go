package emit

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

func (e *emitter) transpose(v value, axes []int) value {
	if slices.IsSorted(axes) {
		return v
	}
	return e.op("transpose", v.shaped(lists.At(v.Shape, axes)), []value{v}, array("permutation", axes))
}

func (e *emitter) reverseAxes(v value) value { return e.transpose(v, Reversed(ints.Range(v.rank()))) }

func (e *emitter) moveAxis(v value, from, to int) value {
	return e.transpose(v, slices.Insert(slices.Delete(ints.Range(v.rank()), from, from+1), to, from))
}

// reshape keeps the row-major order of the elements, as StableHLO does.
func (e *emitter) reshape(v value, shape []int) value {
	if slices.Equal(v.Shape, shape) {
		return v
	}
	return e.op("reshape", v.shaped(shape), []value{v})
}

// reshapeColumns keeps their column-major order, as tfx does.
func (e *emitter) reshapeColumns(v value, shape []int) value {
	long := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
	}
	if slices.Equal(long(v.Shape), long(shape)) {
		return e.reshape(v, shape)
	}
	return e.reverseAxes(e.reshape(e.reverseAxes(v), Reversed(shape)))
}

// broadcast makes axis i of v axis axes[i] of the result.
func (e *emitter) broadcast(v value, shape, axes []int) value {
	if !slices.IsSorted(axes) {
		sorted := slices.Sorted(slices.Values(axes))
		v, axes = e.transpose(v, lists.Map(sorted, func(axis int) int { return slices.Index(axes, axis) })), sorted
	}
	if slices.Equal(v.Shape, shape) {
		return v
	}
	spread := e.op("broadcast_in_dim", v.shaped(shape), []value{v}, array("broadcast_dimensions", axes))
	spread.uniform = v.uniform
	return spread
}

func with(s []int, i, x int) []int {
	s = slices.Clone(s)
	s[i] = x
	return s
}

func (e *emitter) reverse(v value, axis int) value {
	return e.op("reverse", v.Spec, []value{v}, array("dimensions", []int{axis}))
}

// slice returns positions start, start+step, ... along an axis, of which there are n > 0.
func (e *emitter) slice(v value, axis, start, n, step int) value {
	if n == 1 {
		step = 1
	}
	if step < 0 {
		return e.reverse(e.slice(v, axis, start+(n-1)*step, n, -step), axis)
	}
	return e.op("slice", v.shaped(with(v.Shape, axis, n)), []value{v},
		array("start_indices", with(make([]int, v.rank()), axis, start)),
		array("limit_indices", with(v.Shape, axis, start+(n-1)*step+1)),
		array("strides", with(slices.Repeat([]int{1}, v.rank()), axis, step)))
}

// unslice returns zeros, with v at positions start, start+step, ... along an axis.
func (e *emitter) unslice(v value, out tensor.Spec, axis, start, step int) value {
	n := v.Shape[axis]
	switch {
	case n == 0:
		return e.fill(out, 0)
	case n == 1:
		step = 1
	case step < 0:
		v, start, step = e.reverse(v, axis), start+(n-1)*step, -step
	}
	none := make([]int, v.rank())
	return e.op("pad", out, []value{v, e.fill(v.shaped(nil), 0)},
		array("edge_padding_low", with(none, axis, start)),
		array("edge_padding_high", with(none, axis, out.Shape[axis]-start-(n-1)*step-1)),
		array("interior_padding", with(none, axis, step-1)))
}

func (e *emitter) concatenate(in []value, out tensor.Spec, axis int) value {
	in = lists.Map(in, func(v value) value { return e.cast(v, out.DType) })
	return e.op("concatenate", out, in, fmt.Sprintf("dimension = %d : i64", axis))
}

// A diagonal is every (n+1)th element of a flattened square. A mask would cost more,
// and lose the sign of a zero.

func (e *emitter) extractDiagonal(v value, keep, drop int) value {
	n := v.Shape[keep]
	others := without(ints.Range(v.rank()), []int{keep, drop})
	flat := e.reshape(e.transpose(v, slices.Concat(others, []int{keep, drop})), append(lists.At(v.Shape, others), n*n))
	if keep > drop {
		keep--
	}
	return e.moveAxis(e.slice(flat, len(others), 0, n, n+1), len(others), keep)
}

func (e *emitter) embedDiagonal(v value, repeat, insert int) value {
	n, last := v.Shape[repeat], v.rank()-1
	v = e.moveAxis(v, repeat, last)
	flat := e.unslice(v, v.shaped(with(v.Shape, last, n*n)), last, 0, n+1)
	square := e.reshape(flat, append(slices.Clone(v.Shape), n))
	axes := slices.Insert(slices.Insert(ints.Range(last), repeat, last), insert, last+1)
	return e.transpose(square, axes)
}

func without(axes, dropped []int) []int {
	return slices.DeleteFunc(axes, func(axis int) bool { return slices.Contains(dropped, axis) })
}
