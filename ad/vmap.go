package ad

import (
	"errors"
	"fmt"
	"slices"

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
			results, err = transform.InTurn(general(op, f), moved, batched)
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
