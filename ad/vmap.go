package ad

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// Unbatched is the axis of an argument that is the same for a whole batch.
const Unbatched = -1

// Vmap returns the function that applies f to each position along an axis of its
// arguments, and stacks each result along outAxis. inAxes has an axis or [Unbatched]
// for each argument, or one for all; nil means axis 0.
//
// f is traced once, and each of its operations is applied to the whole batch.
func Vmap[F Func](f F, inAxes []int, outAxis int) F {
	const op = "vmap"
	inAxes = slices.Clone(inAxes)
	return special[F](op, func(args ...value) ([]value, error) {
		moved, batched, err := batchLast(args, inAxes)
		if err != nil {
			return nil, fail(op, err, args...)
		}
		results, err := transform.BatchAll(general(op, f), moved, batched, nil)
		if errors.Is(err, ErrNoDerivative) && !slices.ContainsFunc(args, value.IsTraced) {
			// Eagerly, a derivative can be taken at nearby points.
			results, err = oneByOne(general(op, f), moved, batched)
		}
		for i, v := range results {
			if outAxis < 0 || outAxis >= v.Rank() {
				return nil, fail(op, fmt.Errorf("%w: result %d has no axis %d for the batch; choose one from 0 to %d", tensor.ErrIndex, i, outAxis, v.Rank()-1), args...)
			}
			results[i] = opkit.MoveAxis(v, v.Rank()-1, outAxis)
		}
		return results, err
	})
}

// oneByOne calls f on each position of the last axis of the marked arguments, which are eager.
func oneByOne(f transform.Func, args []value, batched []bool) ([]value, error) {
	size, _ := transform.BatchSize(args, batched).Int()
	var columns [][]value
	for position := range size {
		single := slices.Clone(args)
		for i, v := range args {
			if batched[i] {
				single[i] = v.Index(v.Rank()-1, position)
			}
		}
		results, err := f(single...)
		if err != nil {
			return nil, err
		}
		for i, v := range results {
			if i == len(columns) {
				columns = append(columns, nil)
			}
			columns[i] = append(columns[i], transform.Repeat(v, graph.Size(1)))
		}
	}
	stacked := lists.Map(columns, func(column []value) value { return graph.Concatenate(column[0].Rank()-1, column...) })
	if err := opkit.Failure(stacked); err != nil {
		return nil, err
	}
	return stacked, nil
}

// batchLast returns the arguments with their batch axes last, and marks those that have one.
func batchLast(args []value, axes []int) (moved []value, batched []bool, err error) {
	switch len(axes) {
	case 0:
		axes = make([]int, len(args))
	case 1:
		axes = slices.Repeat(axes, len(args))
	}
	if len(axes) != len(args) {
		return nil, nil, fmt.Errorf("there are %d axes for %d arguments; give one for each", len(axes), len(args))
	}
	batched = lists.Map(axes, func(axis int) bool { return axis != Unbatched })
	if !slices.Contains(batched, true) {
		return nil, nil, errors.New("no argument has a batch axis; give one an axis")
	}
	moved = slices.Clone(args)
	for i, axis := range axes {
		if !batched[i] {
			continue
		}
		if axis < 0 || axis >= args[i].Rank() {
			return nil, nil, fmt.Errorf("%w: argument %d has no axis %d; give it another, or Unbatched", tensor.ErrIndex, i, axis)
		}
		last := args[i].Rank() - 1
		moved[i] = opkit.MoveAxis(args[i], axis, last)
		shape := append(moved[i].Dims()[:last], transform.BatchSize(moved, batched))
		moved[i] = transform.Expect("vmap", fmt.Sprintf("with its batch axis last, argument %d", i), moved[i], shape)
	}
	return moved, batched, opkit.Failure(moved)
}
