package emit

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/tensor"
)

// positions returns where in the flattened table each element of a shape is to be found.
// StableHLO lets an index be out of range, so that is reported here.
func (e *emitter) positions(s *step, table, indices value, axis int, shape []int) value {
	indices = e.cast(indices, tensor.Int64)
	size, strides := table.Shape[axis], strided.RowMajor(table.Shape)
	outside := e.apply("or", e.test(indices, "LT", 0), e.test(indices, "GE", float64(size)))
	e.failIf(e.any(outside), s.error(fmt.Errorf("%w: an index is out of range for axis %d, of size %d", tensor.ErrIndex, axis, size)))
	times := func(v value, stride int) value { return e.apply("multiply", v, e.uniform(v.Spec, int64(stride))) }
	sum := e.broadcast(times(indices, strides[axis]), shape, ints.Range(len(shape)))
	for k, n := range table.Shape {
		if k != axis && n > 1 {
			sum = e.apply("add", sum, times(e.op("iota", sum.Spec, nil, fmt.Sprintf("iota_dimension = %d : i64", k)), strides[k]))
		}
	}
	return sum
}

func (e *emitter) flatten(v value) value {
	n, _ := strided.Count(v.Shape, 1) // It has been checked.
	return e.reshape(v, []int{n})
}

func (e *emitter) gather(s *step, table, indices value, axis int) value {
	out := s.out[0]
	return e.op("gather", out, []value{e.flatten(table), e.positions(s, table, indices, axis, out.Shape)},
		fmt.Sprintf("dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = %d>", len(out.Shape)),
		array("slice_sizes", []int{1}))
}

func (e *emitter) scatterAdd(s *step, table, indices, terms value, axis int) value {
	shape := with(table.Shape, axis, 1)
	for _, v := range []value{indices, terms} {
		for k, n := range v.Shape {
			if n != 1 {
				shape[k] = n
			}
		}
	}
	if slices.Contains(shape, 0) {
		return table
	}
	flat := e.flatten(table)
	in := []value{flat, e.positions(s, table, indices, axis, shape), e.broadcast(terms, shape, ints.Range(len(shape)))}
	return e.reshape(e.general("scatter", []tensor.Spec{flat.Spec}, in, e.adder(table),
		fmt.Sprintf("scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = %d>", len(shape)))[0], table.Shape)
}

// adder returns the region that adds two elements of v.
func (e *emitter) adder(v value) []string {
	scalar := v.shaped(nil)
	return []string{e.region([]tensor.Spec{scalar, scalar}, func(in []value) []value { return []value{e.arithmetic("add", in[0], in[1])} })}
}

// cumSum is a sliding window, which XLA knows for a running sum and does not evaluate term by term.
func (e *emitter) cumSum(v value, axis int) value {
	n := v.Shape[axis]
	padding := list(ints.Range(v.rank()), func(k int) string { return fmt.Sprintf("[%d, 0]", with(make([]int, v.rank()), axis, n-1)[k]) })
	return e.general("reduce_window", []tensor.Spec{v.Spec}, []value{v, e.fill(v.shaped(nil), 0)}, e.adder(v),
		array("window_dimensions", with(slices.Repeat([]int{1}, v.rank()), axis, n)),
		fmt.Sprintf("padding = dense<[%s]> : tensor<%dx2xi64>", padding, v.rank()))[0]
}
